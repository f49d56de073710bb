"""The public `segment_video`."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.checks import number_within
from pymsocl.clustering import Overlap
from pymsocl.images import Form, Volume, check_size, describe_size, take_image
from pymsocl.job import Job, Options, refuse_unknown
from pymsocl.layout import CELL_BANDWIDTHS
from pymsocl.modes import Modes
from pymsocl.pipeline import cluster_frames, plan
from pymsocl.progress import counting
from pymsocl.result import Segmentation
from pymsocl.scene_cuts import is_cut, thumbnail
from pymsocl.settings import FULL_RANGE, MAX_TEMPORAL_BANDWIDTH
from pymsocl.timing import Stopwatch
from pymsocl.tracking import Tracker
from pymsocl.value_range import sample_values

TEMPORAL_BANDWIDTH = 3
WINDOW_LAYERS = 3
"""Of cells. The last is also the first of the next window."""
USUAL_FRAMES = 300
"""What "auto" plans for, in a video whose length is not known."""
MOST_CLIPPED = 0.05


def segment_video(
    frames: Iterable[ArrayLike],
    *,
    temporal_bandwidth: float = TEMPORAL_BANDWIDTH,
    **options: Unpack[Options],
) -> Iterator[Segmentation]:
    """Segment a video by mean shift in (x, y, t), holding only a few frames at a time.

    It yields a final result for each frame. A region keeps its label from frame to frame, a scene
    cut starts new ones, and no label is used again. It takes the options of `segment` but for
    `n_regions`; `mask`, `channel_axis` and `min_size` are those of each frame.

    Args:
        frames: Images of one shape and dtype, as `segment` takes them. They are read as they are
            needed, and copied.
        temporal_bandwidth: In frames, from 1 to 30. Larger holds more frames and evens out more
            noise; smaller follows fast motion better.
    """
    refuse_unknown(options, Options)
    if isinstance(frames, str | bytes | os.PathLike) or not isinstance(frames, Iterable):
        raise TypeError(
            f"frames must be an iterable of images, not {frames!r}; pymsocl.read_video reads files"
        )
    bandwidth = number_within("temporal_bandwidth", temporal_bandwidth, 1, MAX_TEMPORAL_BANDWIDTH)
    total = length_hint(frames)
    rest: dict[str, Any] = {**options, "temporal_bandwidth": bandwidth}
    count = counting(rest.pop("progress", False), "frames", total)
    return count(_results(iter(frames), rest, total or USUAL_FRAMES))


def _results(
    images: Iterator[ArrayLike], options: dict[str, Any], total: int
) -> Iterator[Segmentation]:
    layer = round(CELL_BANDWIDTHS * options["temporal_bandwidth"])
    length = WINDOW_LAYERS * layer
    if (image := next(images, None)) is None:
        return
    first, form = _take(image, options)
    check_size((length, *first.shape[1:]))
    frames: Iterator[Volume] = _alike(images, options, first, form)
    opening = [first, *islice(frames, length - 1)]
    job = _open(_stack(opening), form, options)
    job.volume = first._replace(bands=job.volume.bands)  # frees the window
    frames = chain(iter(opening), frames)
    del first, image, opening

    tracker, bands = Tracker(job.settings.min_size, job.threads), job.volume.bands
    overlap = Overlap(Modes(bands))
    for window, ends_scene in _windows(frames, length, layer, job):
        volume = _stack(window)._replace(bands=bands)
        if options.get("value_range") is None:
            _refuse_clipped(volume, job)
        overlap = overlap._replace(deferred=0 if ends_scene else layer)
        window = window[: len(window) - overlap.deferred]
        job.stopwatch = clock = Stopwatch()
        stages, repeats = partial(cluster_frames, overlap=overlap), math.ceil(total / len(window))
        clustered, modes = job.run(stages, volume, repeats)
        shared = {stage: seconds / len(window) for stage, seconds in clock.read().items()}
        del volume
        for index, frame in enumerate(window):
            job.stopwatch = clock = Stopwatch()
            with clock.stage("merging"):
                tracked = tracker.track(clustered, index)
                labels = tracked.labels(job.threads)
            result = job.segmentation(labels, len(tracked.names) - 1, frame)
            timings = {stage: own + shared[stage] for stage, own in result.timings.items()}
            yield replace(result, timings=timings, _names=tracked.names)
        del clustered
        overlap = Overlap(modes.moved_back(len(window), reach=2 * layer), seeded=layer)
        if ends_scene:
            overlap = Overlap(Modes(bands))
            tracker.cut()


def _take(image: ArrayLike, options: dict[str, Any]) -> tuple[Volume, Form]:
    """A copy, as a reader may fill the same array again."""
    frame, form = take_image(image, options.get("mask"), options.get("channel_axis"))
    mask = None if frame.mask is None else frame.mask.copy()
    return Volume(frame.samples.copy(), frame.bands, mask), form


def _alike(
    images: Iterator[ArrayLike], options: dict[str, Any], first: Volume, form: Form
) -> Iterator[Volume]:
    def describe(frame: Volume, form: Form) -> str:
        alpha = " and alpha" * (frame.samples.shape[-1] > frame.bands)
        bands = f"{frame.bands} band{'s' * (frame.bands > 1)}{alpha}"
        return f"{describe_size(frame.shape[1:])} with {bands} of {form.dtype.name}"

    expected = describe(first, form)
    for index, image in enumerate(images, 1):
        frame, own_form = _take(image, options)
        if (found := describe(frame, own_form)) != expected:
            raise ValueError(f"frame {index} is {found}, but those before it are {expected}")
        yield frame


def _stack(frames: list[Volume]) -> Volume:
    mask = None
    if any(frame.mask is not None for frame in frames):
        everywhere = np.ones(frames[0].shape, bool)
        mask = np.concatenate([everywhere if f.mask is None else f.mask for f in frames])
    return Volume(np.concatenate([frame.samples for frame in frames]), frames[0].bands, mask)


def _open(opening: Volume, form: Form, options: dict[str, Any]) -> Job:
    if options.get("value_range") is None:  # a dark opening says nothing of what will follow
        values = sample_values(opening)
        shares = form.dtype.kind == "f" and bool(((values >= 0) & (values <= 1)).all())
        if form.dtype == np.uint8 or shares:
            options = {**options, "value_range": (0, 1 if shares else FULL_RANGE)}
    return Job(opening, form, options)


def _windows(
    frames: Iterator[Volume], length: int, shared: int, job: Job
) -> Iterator[tuple[list[Volume], bool]]:
    """Up to `length` frames of one scene, and whether it ends there. If it does not, the next
    window starts with the last `shared` of them."""
    window: list[Volume] = []
    last = None
    for frame in frames:
        small = thumbnail(frame, job.volume.bands, job.settings.value_range)
        if last is not None and is_cut(last, small):
            yield window, True
            window = []
        elif len(window) == length:
            yield window, False
            window = window[-shared:]
        window.append(frame)
        last = small
    yield window, True


def _refuse_clipped(volume: Volume, job: Job) -> None:
    """The value range comes from the first frames, and later ones may lie far outside it."""
    if volume.samples.dtype == np.uint8:
        return
    colours, values = plan(volume.shape, volume.bands, job.settings)[0], sample_values(volume).T
    levels = (values - colours.lows) * (FULL_RANGE / colours.spans)
    clipped = ((levels < -colours.below) | (levels > FULL_RANGE + colours.above)).any(axis=1)
    if clipped.sum() > MOST_CLIPPED * len(values):
        raise ValueError(
            f"the first frames gave the value range {job.settings.value_range}, and later ones"
            f" reach from {values.min():g} to {values.max():g}; give the video's own value_range"
        )
