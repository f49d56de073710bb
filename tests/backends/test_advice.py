import pytest

from pymsocl import Device
from pymsocl.backends import advice as hardware
from pymsocl.backends.advice import AMD, INTEL, NVIDIA


def machine(root, vendor, files, pci_class="0x030000"):
    card = root / "sys/bus/pci/devices/0000:01:00.0"
    card.mkdir(parents=True)
    (card / "class").write_text(f"{pci_class}\n")
    (card / "vendor").write_text(f"{vendor:#06x}\n")
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("vendor", "files", "library", "remedy"),
    [
        (NVIDIA, [], None, "--gpus all"),
        (NVIDIA, ["dev/nvidiactl"], None, "nvidia-opencl-icd"),
        (NVIDIA, ["dev/nvidiactl"], "found", "OCL_ICD_FILENAMES=libnvidia-opencl.so.1"),
        (NVIDIA, ["dev/nvidiactl", "etc/OpenCL/vendors/nvidia.icd"], "found", "OCL_ICD_DEBUG"),
        (AMD, [], None, "--device /dev/dri --device /dev/kfd"),
        (AMD, ["dev/dri/renderD128"], None, "rocm-opencl-runtime"),
        (INTEL, ["dev/dri/renderD128"], None, "intel-opencl-icd"),
    ],
)
def test_each_fault_has_its_remedy(tmp_path, monkeypatch, vendor, files, library, remedy):
    monkeypatch.setattr("ctypes.util.find_library", lambda name: library)
    root = machine(tmp_path, vendor, files)
    (line,) = hardware.advice([Device("opencl", "cpu", "a CPU", 0, vendor)], root)
    assert remedy in line
    assert hardware.advice([Device("opencl", "gpu", "that GPU", 0, vendor)], root) == []


def test_a_device_file_that_may_not_be_opened(tmp_path, monkeypatch):
    root = machine(tmp_path, INTEL, ["dev/dri/renderD128"])
    monkeypatch.setattr("os.access", lambda *_: False)
    assert "join its group" in hardware.advice([], root)[0]


def test_other_cards_get_no_advice(tmp_path):
    assert hardware.advice([], machine(tmp_path, INTEL, [], pci_class="0x020000")) == []
