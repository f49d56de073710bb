"""Finds the GPUs that a Linux machine has and OpenCL does not list, and says what to do."""

import ctypes.util
import os
from collections.abc import Iterable
from pathlib import Path

from pymsocl.backends.device import Device

NVIDIA, AMD, INTEL = 0x10DE, 0x1002, 0x8086
MAKERS = {NVIDIA: "NVIDIA", AMD: "AMD", INTEL: "Intel"}
PACKAGES = {
    NVIDIA: "nvidia-opencl-icd on Debian, or libnvidia-compute-VERSION on Ubuntu",
    AMD: "ROCm's rocm-opencl-runtime, or mesa-opencl-icd with RUSTICL_ENABLE=radeonsi",
    INTEL: "intel-opencl-icd",
}
DISPLAY_CLASS = "0x03"


def advice(listed: Iterable[Device], root: Path = Path("/")) -> list[str]:
    """Return a sentence for each maker whose GPU is present but not among those listed."""
    working = {device.vendor_id for device in listed if device.kind == "gpu"}
    return [
        f"An {MAKERS[maker]} GPU is present, but OpenCL does not list it: {_remedy(maker, root)}."
        for maker in sorted(_makers_present(root) - working)
    ]


def _makers_present(root: Path) -> set[int]:
    makers = {NVIDIA} if (root / "dev/nvidiactl").exists() else set()
    for card in root.glob("sys/bus/pci/devices/*"):
        try:
            if (card / "class").read_text().startswith(DISPLAY_CLASS):
                makers.add(int((card / "vendor").read_text(), 16))
        except OSError:  # a container may hide them
            continue
    return makers & MAKERS.keys()


def _remedy(maker: int, root: Path) -> str:
    nodes = list(root.glob("dev/nvidiactl" if maker == NVIDIA else "dev/dri/renderD*"))
    if not nodes:
        passing = "--gpus all" if maker == NVIDIA else "--device /dev/dri"
        passing += " --device /dev/kfd" if maker == AMD else ""
        return (
            f"it has no device file; load its kernel driver, or start the container with {passing}"
        )
    if not any(os.access(node, os.R_OK | os.W_OK) for node in nodes):
        return f"you may not open {nodes[0]}; join its group, which is usually render or video"
    if maker != NVIDIA:
        return f"install its OpenCL driver, {PACKAGES[maker]}"
    if not ctypes.util.find_library("nvidia-opencl"):
        return (
            f"install its OpenCL driver, {PACKAGES[maker]}, or start the container with"
            " NVIDIA_DRIVER_CAPABILITIES=compute,utility"
        )
    if any("nvidia" in icd.name for icd in root.glob("etc/OpenCL/vendors/*.icd")):
        return "its driver is installed and does not answer; OCL_ICD_DEBUG=7 may show why"
    return (
        "its driver has no ICD file; set OCL_ICD_FILENAMES=libnvidia-opencl.so.1, or write that"
        " name to /etc/OpenCL/vendors/nvidia.icd"
    )
