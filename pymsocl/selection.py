"""Which devices there are, and which one a job runs on."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from pymsocl._cpu import processor
from pymsocl.backend import Backend, DeviceError
from pymsocl.backend_cpu import CpuBackend
from pymsocl.timing import Stopwatch

T = TypeVar("T")

OPENCL_START_SECONDS = 1.0
"""About what loading a driver and its kernels costs; "auto" keeps shorter jobs on the CPU."""


@dataclass(frozen=True)
class Device:
    """Something that can segment. It, or `str()` of it, is a valid `device=`."""

    backend: Literal["cython", "opencl"]
    kind: Literal["cpu", "gpu", "other"]
    name: str
    index: int = 0
    """Its place among the OpenCL devices."""

    def __str__(self) -> str:
        return "cpu" if self.backend == "cython" else f"opencl:{self.index}"


CPU = Device(
    "cython",
    "cpu",
    f"Cython, {processor.instruction_sets()[0]}, "
    + ("OpenMP" if processor.OPENMP else "one thread (built without OpenMP)"),
)

_failed_gpus: set[Device] = set()


def devices() -> list[Device]:
    """The Cython backend, and then every OpenCL device that a driver lists, best first."""
    return [CPU, *_opencl_devices()]


def run_on(
    request: object,
    job: Callable[[Backend], T],
    *,
    cpu_seconds: float,
    bands: int,
    threads: int,
    stopwatch: Stopwatch,
) -> tuple[T, Device]:
    """Run `job` on the device asked for. `cpu_seconds` is a rough forecast for "auto"."""

    def attempt(device: Device) -> tuple[T, Device]:
        if device.backend == "cython":
            return job(CpuBackend(threads)), device
        from pymsocl.backend_opencl import OpenCLBackend, find_devices

        return job(OpenCLBackend(find_devices()[device.index], bands, stopwatch)), device

    if not isinstance(request, str | Device):
        raise TypeError(f"device={request!r} must be a string or one of pymsocl.devices()")
    if request != "auto":
        return attempt(_named(str(request)))
    for gpu in _opencl_devices() if cpu_seconds > OPENCL_START_SECONDS else []:
        if gpu.kind == "gpu" and gpu not in _failed_gpus:
            try:
                return attempt(gpu)
            except DeviceError as error:
                _failed_gpus.add(gpu)
                warnings.warn(f"not using this GPU: {error}", RuntimeWarning, stacklevel=3)
    return attempt(CPU)


def _named(name: str) -> Device:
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
    raise DeviceError(f"device={name!r} was not found: no OpenCL driver offers it. Found {others}")


def _opencl_devices() -> list[Device]:
    try:
        from pymsocl.backend_opencl import find_devices, kind_of, speed_rank
    except ImportError:  # pyopencl cannot load without a working OpenCL library
        return []
    ranked = sorted(enumerate(find_devices()), key=lambda item: speed_rank(item[1]), reverse=True)
    return [Device("opencl", kind_of(found), found.name.strip(), index) for index, found in ranked]
