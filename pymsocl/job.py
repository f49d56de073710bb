"""What the public functions share: their options, and running stages on the chosen device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymsocl.backend import Ints
from pymsocl.checks import one_of
from pymsocl.colour import resolve_space
from pymsocl.device import CPU, Device, open_backend
from pymsocl.handles import Anisotropic
from pymsocl.images import snapshot, take_image, without_opaque_band
from pymsocl.pipeline import Run
from pymsocl.progress import Progress, reporting
from pymsocl.result import Segmentation
from pymsocl.selection import Forecast, run_on
from pymsocl.settings import COLOR_SPACES, Settings, resolve_settings
from pymsocl.threads import resolve_threads
from pymsocl.timing import Stopwatch
from pymsocl.value_range import find_overshoot, find_value_range, sample_values

T = TypeVar("T")


class SeekingOptions(TypedDict, total=False):
    """`segment` explains them."""

    preset: str
    spatial_bandwidth: float | str | None
    range_bandwidth: float | str | None
    value_range: ArrayLike | None
    color_space: str
    channel_axis: int | None
    mask: ArrayLike | None
    sampling: str
    abridging: float | None
    kernels_per_round: int | None
    max_iter: int | None
    kernel: str | Anisotropic
    device: str | Device
    threads: int | None
    seed: int
    progress: Progress


class Options(SeekingOptions, total=False):
    min_size: int | None


def refuse_unknown(options: SeekingOptions, known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(
            f"{min(unknown)}= is not an option here; use {', '.join(known.__annotations__)}"
        )


def settings_for(
    shape: Sequence[int],
    dtype: np.dtype[Any],
    sampled: NDArray[Any],
    *,
    color_space: str,
    **options: Any,
) -> Settings:
    """For an image of which `sampled` has scattered pixels, as (band, pixel)."""
    bands = len(sampled)
    space = resolve_space(color_space, bands)
    settings = resolve_settings(
        shape, color_space=space, whole_values=dtype.kind in "iu", **options
    )
    if np.shape(settings.value_range) not in ((2,), (bands, 2)):
        raise ValueError(
            f"value_range has {len(settings.value_range)} pairs, and the image has {bands} bands"
        )
    return replace(settings, overshoot=find_overshoot(sampled, settings.value_range))


class Job:
    """An image and options that have been checked."""

    def __init__(
        self, image: ArrayLike, options: SeekingOptions, *, for_leaves: bool = False
    ) -> None:
        self._stopwatch = Stopwatch()
        rest: dict[str, Any] = dict(options)
        self._request, self._used = rest.pop("device", "auto"), CPU
        self._progress = rest.pop("progress", False)
        volume, self.form = take_image(
            image, rest.pop("mask", None), rest.pop("channel_axis", None)
        )
        space = one_of("color_space", rest.pop("color_space", "auto"), COLOR_SPACES)
        self.volume = volume = volume if space == "raw" else without_opaque_band(volume)
        sampled = sample_values(volume)
        if rest.get("value_range") is None:
            rest["value_range"] = find_value_range(volume, sampled)
        self._threads = resolve_threads(rest.pop("threads", None), math.prod(volume.shape))
        self.settings = settings_for(
            volume.shape[1:],
            self.form.dtype,
            sampled,
            color_space=space,
            for_leaves=for_leaves,
            **rest,
        )

    def run(self, stages: Callable[[Run], T]) -> T:
        def on(device: Device) -> T:
            backend = open_backend(device, self.volume.bands, self._threads, self._stopwatch)
            return stages(Run(backend, self.volume, self.settings, self._threads, self._stopwatch))

        forecast = Forecast.of(math.prod(self.volume.shape), self.settings, self.volume.bands)
        with reporting(self._progress, self._stopwatch):
            outcome, self._used = run_on(self._request, on, forecast, self._threads)
        return outcome

    def segmentation(self, labels: Ints, n_regions: int) -> Segmentation:
        # Label 0 stands in for the mask from here on.
        volume = self.volume._replace(
            samples=snapshot(self.volume.samples, self._threads), mask=None
        )
        described = self._used, self.settings, self._stopwatch.read()
        labels = np.asarray(labels[0], np.int32)
        return Segmentation(labels, n_regions, *described, volume, self.form, self._threads)
