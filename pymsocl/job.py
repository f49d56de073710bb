"""What the public functions share: their options, and running stages on the chosen device."""

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymsocl.backend import Backend, Ints
from pymsocl.device import CPU, Device, open_backend
from pymsocl.images import as_volume, check_image, snapshot
from pymsocl.result import Segmentation
from pymsocl.selection import Forecast, run_on
from pymsocl.settings import Settings, resolve_settings
from pymsocl.threads import resolve_threads
from pymsocl.timing import Stopwatch

T = TypeVar("T")
Stages = Callable[[Backend, NDArray[Any], Settings, int, Stopwatch], T]


class Options(TypedDict, total=False):
    """`segment` explains them."""

    preset: str
    spatial_bandwidth: float | str | None
    range_bandwidth: float | str | None
    min_size: int | None
    abridging: float | None
    kernels_per_round: int | None
    max_iter: int | None
    device: str | Device
    threads: int | None
    seed: int


class Job:
    """An image and options that have been checked."""

    def __init__(self, image: ArrayLike, options: Options, *, for_leaves: bool = False) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(
                f"{min(unknown)}= is not an option here; use {', '.join(Options.__annotations__)}"
            )
        self._stopwatch = Stopwatch()
        self._image = check_image(image)
        rest: dict[str, Any] = dict(options)
        self._request, self._used = rest.pop("device", "auto"), CPU
        self._pixels = self._image.shape[0] * self._image.shape[1]
        self.threads = resolve_threads(rest.pop("threads", None), self._pixels)
        self.settings = resolve_settings(self._image.shape[:2], for_leaves=for_leaves, **rest)

    def run(self, stages: Stages[T]) -> T:
        volume = as_volume(self._image)

        def on(device: Device) -> T:
            backend = open_backend(device, volume.shape[-1], self.threads, self._stopwatch)
            return stages(backend, volume, self.settings, self.threads, self._stopwatch)

        forecast = Forecast.of(self._pixels, self.settings)
        outcome, self._used = run_on(self._request, on, forecast, self.threads)
        return outcome

    def segmentation(self, labels: Ints, n_regions: int) -> Segmentation:
        image = snapshot(self._image, self.threads)
        labels, timings = np.asarray(labels[0], np.int32), self._stopwatch.read()
        return Segmentation(
            labels, n_regions, self._used, self.settings, timings, image, self.threads
        )
