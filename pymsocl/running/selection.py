"""Chooses the device for a job, and runs the job on it."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from pymsocl.backends.device import CPU, Device, devices, named_device, open_backend
from pymsocl.backends.protocol import DeviceError
from pymsocl.checks import warn
from pymsocl.method.run import Plan, Run
from pymsocl.monitor import Monitor
from pymsocl.options.settings import Settings
from pymsocl.running import trial

T = TypeVar("T")

OPENCL_START_SECONDS = 1.0
"""The time to allow for loading a driver, its kernels and a trial."""

_speed_ups: dict[Device, float] = {}
"""How many CPU threads each GPU that has been tried is worth; 0 once it has failed."""
_trying = threading.Lock()


class Forecast(NamedTuple):
    """How long a job is expected to take, for "auto" to choose by."""

    core_seconds: float
    """What one thread needs for the loops that a GPU would take over."""
    transfer_seconds: float

    @classmethod
    def of(cls, pixels: int, settings: Settings, bands: int = 3) -> "Forecast":
        """Forecast for a usual photo and a core with AVX-512, and 7 bytes a pixel at 6 GB/s."""
        stride = max(settings.spatial_bandwidth / settings.procedure.samples_per_bandwidth, 1)
        seconds = 6e-9 + 90e-9 / stride**2
        if settings.sampling == "dense":
            radius = min(settings.spatial_bandwidth, settings.procedure.samples_per_bandwidth)
            seconds = 2e-9 * radius**2 * min(settings.max_iter, 15)
        return cls(pixels * seconds * (bands + 3) / 6, 0.01 + pixels * 7 / 6e9)


def run_plan(
    plan: Plan,
    steps: Callable[[Run], T],
    request: str | Device,
    threads: int,
    monitor: Monitor,
    repeats: int = 1,
) -> tuple[T, Device]:
    """Call `steps` on the device that is asked for, where "auto" plans for `repeats` calls."""
    grid = plan.layout.pixels

    def on(device: Device) -> T:
        return steps(
            Run(*plan, open_backend(device, grid.bands, threads, monitor), threads, monitor)
        )

    forecast = Forecast.of(math.prod(grid.shape) * repeats, plan.settings, grid.bands)
    return run_on(request, on, forecast, threads)


def run_on(
    request: str | Device, job: Callable[[Device], T], forecast: Forecast, threads: int
) -> tuple[T, Device]:
    """Run a job. A device that is named works or raises, and "auto" passes over one that fails."""
    if request != "auto":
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
                warn(f"not using this GPU: {error}", RuntimeWarning)
    return job(CPU), CPU


def _working_gpus() -> Iterator[Device]:
    return (device for device in devices() if device.kind == "gpu" and _speed_ups.get(device) != 0)
