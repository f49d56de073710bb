"""Which device a job runs on."""

import threading
import warnings
from collections.abc import Callable, Iterator
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import NamedTuple, TypeVar

from pymsocl import trial
from pymsocl.backend import DeviceError
from pymsocl.device import CPU, Device, devices, named_device
from pymsocl.settings import Settings

T = TypeVar("T")

OPENCL_START_SECONDS = 1.0
"""Allowed for loading a driver, its kernels and a trial."""

_speed_ups: dict[Device, float] = {}
"""Of each GPU that has been tried, over one CPU thread; 0 once it has failed."""
_trying = threading.Lock()


class Forecast(NamedTuple):
    core_seconds: float
    """What one thread needs for the loops that a GPU would take over."""
    transfer_seconds: float

    @classmethod
    def of(cls, pixels: int, settings: Settings, bands: int = 3) -> "Forecast":
        """For a usual photo and a core with AVX-512; and 7 bytes a pixel at 6 GB/s."""
        stride = max(settings.spatial_bandwidth / settings.procedure.samples_per_bandwidth, 1)
        seconds = 6e-9 + 90e-9 / stride**2
        if settings.sampling == "dense":
            radius = min(settings.spatial_bandwidth, settings.procedure.dense_samples_per_bandwidth)
            seconds = 2e-9 * radius**2 * min(settings.max_iter, 15)
        return cls(pixels * seconds * (bands + 3) / 6, 0.01 + pixels * 7 / 6e9)


def run_on(
    request: object, job: Callable[[Device], T], forecast: Forecast, threads: int
) -> tuple[T, Device]:
    """A device that is named works or raises. "auto" passes over a GPU that fails."""
    if not (isinstance(request, str) and request == "auto"):
        device = named_device(request)
        return job(device), device
    cpu_seconds = forecast.core_seconds / threads
    start_seconds = 0 if _speed_ups else OPENCL_START_SECONDS
    if cpu_seconds > forecast.transfer_seconds + start_seconds:
        for gpu in _working_gpus():
            try:
                with _trying:
                    if gpu not in _speed_ups:
                        _speed_ups[gpu] = trial.speed_up(gpu)
                    speed_up = _speed_ups[gpu]
                if speed_up * (cpu_seconds - forecast.transfer_seconds) > forecast.core_seconds:
                    return job(gpu), gpu
            except DeviceError as error:
                _speed_ups[gpu] = 0
                _warn(f"not using this GPU: {error}")
    return job(CPU), CPU


def _warn(message: str) -> None:
    """As from the line that called this package."""
    callers = (frame.f_globals.get("__package__") for frame, _ in walk_stack(currentframe()))
    own_frames = len(list(takewhile(lambda package: package == __package__, callers)))
    warnings.warn(message, RuntimeWarning, stacklevel=own_frames + 1)


def _working_gpus() -> Iterator[Device]:
    return (device for device in devices() if device.kind == "gpu" and _speed_ups.get(device) != 0)
