"""Prepares what the public functions share: an image, its settings, and a run on a device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.arrays.images import Form, Volume, snapshot, take_image
from pymsocl.arrays.scale import Scale, find_overshoot
from pymsocl.arrays.survey import survey_volume
from pymsocl.backends.device import Device
from pymsocl.backends.protocol import Ints
from pymsocl.checks import warn
from pymsocl.method.run import Run, make_plan
from pymsocl.monitor import Monitor
from pymsocl.options.keywords import Options
from pymsocl.options.settings import Settings, resolve_settings
from pymsocl.results.segmentation import Segmentation
from pymsocl.running.selection import run_plan
from pymsocl.threads import resolve_threads

T = TypeVar("T")


def settings_for(
    options: Options, shape: Sequence[int], scale: Scale, *, for_leaves: bool = False
) -> Settings:
    """Resolve the options against the scale that a survey has found in an image."""
    bands, whole = len(scale.values), scale.values.dtype.kind in "iu"
    if (pairs := len(scale.value_range)) not in (1, bands):
        raise ValueError(f"value_range has {pairs} pairs, and the image has {bands} bands")
    settings = resolve_settings(
        options, shape, scale.value_range, whole_values=whole, for_leaves=for_leaves
    )
    return replace(
        settings,
        color_space=scale.color_space,
        overshoot=find_overshoot(scale, settings.value_range),
        display_range=tuple(scale.display_range),
        lattice=scale.lattice,
    )


class Job(NamedTuple):
    """An image or a volume in memory, with its options checked and resolved."""

    volume: Volume
    form: Form
    settings: Settings
    device: str | Device
    threads: int
    monitor: Monitor

    @classmethod
    def of(
        cls, image: ArrayLike, options: Options, axes: int = 2, *, for_leaves: bool = False
    ) -> "Job":
        """Check and survey a user's image, which has so many spatial axes."""
        monitor = Monitor(options.progress)
        given = options.mask, options.channel_axis, axes, options.nodata
        volume, form = take_image(image, *given, on_empty=warn)
        scale = survey_volume(volume, options)
        settings = settings_for(options, volume.shape[-axes:], scale, for_leaves=for_leaves)
        threads = resolve_threads(options.threads, math.prod(volume.shape))
        volume = volume._replace(bands=len(scale.values))
        return cls(volume, form, settings, options.device, threads, monitor)

    def run(self, steps: Callable[[Run, Volume], T], *, to_show: bool = False) -> tuple[T, Device]:
        """Return what `steps` makes of the image, and the device on which it ran."""
        plan = make_plan(self.volume.shape, self.volume.bands, self.settings, to_show=to_show)
        with self.monitor as monitor:
            return run_plan(
                plan, lambda run: steps(run, self.volume), self.device, self.threads, monitor
            )

    def segmentation(self, labels: Ints, n_regions: int, device: Device) -> Segmentation:
        """Make the result, which has its own copy of the image."""
        # Label 0 stands in for the mask from here on.
        kept = Volume(snapshot(self.volume.samples, self.threads), self.volume.bands)
        described = device, self.settings, self.monitor.timings()
        shaped = self.form.without_depth(np.asarray(labels, np.int32))
        return Segmentation(shaped, n_regions, *described, kept, self.form, self.threads)
