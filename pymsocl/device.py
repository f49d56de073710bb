"""Which devices there are."""

import contextlib
from dataclasses import dataclass
from typing import Literal

from pymsocl._cpu import processor
from pymsocl.backend import Backend, DeviceError
from pymsocl.backend_cpu import CpuBackend
from pymsocl.opencl_loading import prepare_for_opencl
from pymsocl.timing import Stopwatch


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
    """The Cython backend, and then every OpenCL device that this process can use, best first."""
    with contextlib.suppress(DeviceError):
        return [CPU, *_opencl_devices()]
    return [CPU]


def named_device(request: object) -> Device:
    if not isinstance(request, str | Device):
        raise TypeError(f"device={request!r} must be a string or one of pymsocl.devices()")
    name = str(request)
    if name == "cpu":
        return CPU
    if name not in ("gpu", "opencl") and not name.startswith("opencl:"):
        raise ValueError(
            f"device={name!r} is unknown; use 'auto', 'cpu', 'gpu', 'opencl' or one of"
            " pymsocl.devices()"
        )
    available = _opencl_devices()
    for device in available:
        if name in ("opencl", device.kind, str(device)):
            return device
    others = ", ".join(f"'{device}' ({device.name})" for device in [CPU, *available])
    raise DeviceError(
        f"device={name!r} was not found, only {others}; `pymsocl devices` looks for the cause"
    )


def open_backend(device: Device, bands: int, threads: int, stopwatch: Stopwatch) -> Backend:
    if device.backend == "cython":
        return CpuBackend(threads)
    from pymsocl.backend_opencl import OpenCLBackend, find_devices

    return OpenCLBackend(find_devices()[device.index], bands, stopwatch, threads=threads)


def _opencl_devices() -> list[Device]:
    prepare_for_opencl()
    try:
        from pymsocl.backend_opencl import find_devices, kind_of
    except ImportError as error:
        raise DeviceError(f"pyopencl cannot be loaded: {error}") from error
    return [
        Device("opencl", kind_of(found), found.name.strip(), index, found.vendor_id)
        for index, found in enumerate(find_devices())
    ]
