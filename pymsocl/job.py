"""What the public functions share: their options, and running stages on the chosen device."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymsocl.backend import Ints
from pymsocl.checks import one_of
from pymsocl.colour import resolve_space
from pymsocl.device import CPU, Device, open_backend
from pymsocl.handles import Anisotropic
from pymsocl.images import Form, Volume, snapshot, take_image, without_opaque_band
from pymsocl.pipeline import Run
from pymsocl.progress import Progress, reporting
from pymsocl.result import Segmentation
from pymsocl.selection import Forecast, run_on
from pymsocl.settings import COLOR_SPACES, Settings, resolve_settings
from pymsocl.threads import resolve_threads
from pymsocl.timing import Stopwatch
from pymsocl.value_range import find_overshoot, find_value_range, sample_values

T = TypeVar("T")
TAKEN_WITH_IMAGE = ("mask", "channel_axis")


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


def refuse_unknown(options: Mapping[str, object], known: type) -> None:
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

    def __init__(self, volume: Volume, form: Form, options: Mapping[str, Any]) -> None:
        """The mask and the channel axis have gone into `volume` and `form`."""
        self.stopwatch, self.form = Stopwatch(), form
        rest = {name: value for name, value in options.items() if name not in TAKEN_WITH_IMAGE}
        self._request, self._used = rest.pop("device", "auto"), CPU
        self._progress = rest.pop("progress", False)
        space = one_of("color_space", rest.pop("color_space", "auto"), COLOR_SPACES)
        self.volume = volume = volume if space == "raw" else without_opaque_band(volume)
        sampled = sample_values(volume)
        if rest.get("value_range") is None:
            rest["value_range"] = find_value_range(volume, sampled)
        self.threads = resolve_threads(rest.pop("threads", None), math.prod(volume.shape))
        shape = volume.shape[-form.axes :]
        self.settings = settings_for(shape, form.dtype, sampled, color_space=space, **rest)

    @classmethod
    def of(cls, image: ArrayLike, options: Mapping[str, Any], axes: int = 2, **more: Any) -> "Job":
        stopwatch = Stopwatch()
        mask, channel_axis = map(options.get, TAKEN_WITH_IMAGE)
        job = cls(*take_image(image, mask, channel_axis, axes), {**options, **more})
        job.stopwatch = stopwatch
        return job

    def run(self, stages: Callable[[Run], T], volume: Volume | None = None, repeats: int = 1) -> T:
        """On the job's own volume, or on one of about `repeats` others like it."""
        work = volume or self.volume

        def on(device: Device) -> T:
            backend = open_backend(device, work.bands, self.threads, self.stopwatch)
            return stages(Run(backend, work, self.settings, self.threads, self.stopwatch))

        forecast = Forecast.of(math.prod(work.shape) * repeats, self.settings, work.bands)
        with reporting(self._progress, self.stopwatch):
            outcome, self._used = run_on(self._request, on, forecast, self.threads)
        return outcome

    def segmentation(
        self, labels: Ints, n_regions: int, volume: Volume | None = None
    ) -> Segmentation:
        """Of a copy of the job's own volume, or of one that is the result's to keep."""
        samples = volume.samples if volume else snapshot(self.volume.samples, self.threads)
        # Label 0 stands in for the mask from here on.
        kept = Volume(samples, self.volume.bands)
        described = self._used, self.settings, self.stopwatch.read()
        shaped = self.form.without_depth(np.asarray(labels, np.int32))
        return Segmentation(shaped, n_regions, *described, kept, self.form, self.threads)
