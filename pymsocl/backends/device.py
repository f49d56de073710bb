"""Lists the devices, finds one by name, and opens its backend."""

import contextlib
import re
from dataclasses import dataclass
from typing import Literal

from pymsocl._cpu import processor
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.opencl.loading import prepare_for_opencl
from pymsocl.backends.protocol import Backend, DeviceError
from pymsocl.monitor import Monitor


@dataclass(frozen=True)
class Device:
    """Something that can segment. It, or `str()` of it, is a valid `device=`."""

    backend: Literal["cython", "opencl"]
    kind: Literal["cpu", "gpu", "other"]
    name: str
    index: int = 0
    """Its place among the OpenCL devices."""
    vendor_id: int = 0
    """For a GPU, its maker's PCI number."""

    def __str__(self) -> str:
        return "cpu" if self.backend == "cython" else f"opencl:{self.index}"


CPU = Device(
    "cython",
    "cpu",
    f"Cython, {processor.instruction_sets()[0]}, "
    + ("OpenMP" if processor.OPENMP else "one thread (built without OpenMP)"),
)


def devices() -> list[Device]:
    """List the Cython backend, and then every OpenCL device of this process, best first."""
    with contextlib.suppress(DeviceError):
        return [CPU, *_opencl_devices()]
    return [CPU]


def check_device(name: str, request: object) -> str:
    """Return the name of a device that may exist, or "auto"."""
    if not isinstance(request, str | Device):
        raise TypeError(f"{name}={request!r} must be a string or one of pymsocl.devices()")
    if not re.fullmatch("auto|cpu|gpu|opencl(:.*)?", str(request)):
        raise ValueError(
            f"{name}={request!r} is unknown; use 'auto', 'cpu', 'gpu', 'opencl' or one of"
            " pymsocl.devices()"
        )
    return str(request)


def named_device(request: str | Device) -> Device:
    """Find the device that the user has named, or raise DeviceError."""
    if (name := check_device("device", request)) == "cpu":
        return CPU
    available = _opencl_devices()
    for device in available:
        if name in ("opencl", device.kind, str(device)):
            return device
    others = ", ".join(f"'{device}' ({device.name})" for device in [CPU, *available])
    raise DeviceError(
        f"device={name!r} was not found, only {others}; `pymsocl devices` looks for the cause"
    )


def open_backend(device: Device, bands: int, threads: int, monitor: Monitor) -> Backend:
    """Open a device for one call on an image of so many bands."""
    if device.backend == "cython":
        return CpuBackend(threads)
    from pymsocl.backends.opencl.backend import OpenCLBackend, find_devices

    return OpenCLBackend(find_devices()[device.index], bands, monitor, threads=threads)


def _opencl_devices() -> list[Device]:
    prepare_for_opencl()
    try:
        from pymsocl.backends.opencl.backend import find_devices, kind_of
    except ImportError as error:
        raise DeviceError(f"pyopencl cannot be loaded: {error}") from error
    return [
        Device("opencl", kind_of(found), found.name.strip(), index, found.vendor_id)
        for index, found in enumerate(find_devices())
    ]
