"""The public `segment_video`: runs mean shift on windows of frames, and tracks their regions."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from operator import length_hint

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.arrays.images import Volume
from pymsocl.arrays.survey import survey_volume
from pymsocl.checks import number_within
from pymsocl.method.layout import CELL_BANDWIDTHS
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.run import Plan, make_plan
from pymsocl.monitor import Monitor, counting
from pymsocl.options.declaring import Flag, option, takes
from pymsocl.options.keywords import SIZE, RegionOptions
from pymsocl.options.settings import FULL_RANGE, Settings
from pymsocl.results.segmentation import Segmentation
from pymsocl.running.job import settings_for
from pymsocl.running.selection import run_plan
from pymsocl.threads import resolve_threads
from pymsocl.video import windows
from pymsocl.video.tracking import Tracker

USUAL_FRAMES = 300
"""What "auto" plans for, in a video whose length is not known."""
MOST_CLIPPED = 0.05


@dataclass(frozen=True, kw_only=True)
class VideoOptions(RegionOptions):
    """The options of `segment_video`.

    Args:
        temporal_bandwidth: In frames, from 1 to 30. Larger holds more frames and evens out more
            noise; smaller follows fast motion better.
    """

    temporal_bandwidth: float = option(
        3.0, partial(number_within, lowest=1, highest=30), Flag(SIZE, "FRAMES", float)
    )


@takes(VideoOptions)
def segment_video(frames: Iterable[ArrayLike], options: VideoOptions) -> Iterator[Segmentation]:
    """Segment a video by mean shift in (x, y, t), holding only a few frames at a time.

    It yields a final result for each frame. A region keeps its label from frame to frame, a change
    of scene starts new ones, and no label is used again. `mask`, `channel_axis` and `min_size` are
    those of each frame.

    Args:
        frames: Images of one shape and dtype, as `segment` takes them. They are read as they are
            needed, and copied.
    """
    if isinstance(frames, str | bytes | os.PathLike) or not isinstance(frames, Iterable):
        raise TypeError(
            f"frames must be an iterable of images, not {frames!r}; pymsocl.read_video reads files"
        )
    total = length_hint(frames)
    results = _results(iter(frames), options, total or USUAL_FRAMES)
    return counting(options.progress, "frames", total, results)


def _results(
    images: Iterator[ArrayLike], options: VideoOptions, total: int
) -> Iterator[Segmentation]:
    layer = round(CELL_BANDWIDTHS * options.temporal_bandwidth)
    length = windows.WINDOW_LAYERS * layer
    if not (taken := windows.take_frames(images, options, length)):
        return
    frames, form = taken
    opening = list(islice(frames, length))
    settings, bands = _survey(windows.stack(opening), options)
    threads = resolve_threads(options.threads, len(opening) * math.prod(opening[0].shape))
    frames = (frame._replace(bands=bands) for frame in chain(iter(opening), frames))
    del opening, taken

    tracker, earlier = Tracker(settings.min_size, threads), None
    for window, ends_scene in windows.gather(frames, length, layer, settings.value_range):
        volume, shared = windows.stack(window), Monitor()
        plan = make_plan(volume.shape, bands, settings)
        if options.value_range is None:
            _refuse_clipped(volume, plan)
        window = window if ends_scene else window[:-layer]
        scope = windows.scope_of(plan.layout.pixels, earlier, layer, len(window))
        steps, repeats = partial(mean_shift, volume=volume, scope=scope), -(-total // len(window))
        clusters, device = run_plan(plan, steps, options.device, threads, shared, repeats)
        shares = {stage: seconds / len(window) for stage, seconds in shared.timings().items()}
        del volume, steps
        for index, frame in enumerate(window):
            with (own := Monitor()).stage("merging"):
                tracked = tracker.track(clusters, plan.layout.pixels, index)
                labels = np.asarray(tracked.labels(threads)[0], np.int32)
            timings = {stage: seconds + shares[stage] for stage, seconds in own.timings().items()}
            described = len(tracked.names) - 1, device, settings, timings
            kept = Volume(frame.samples, bands), form, threads, tracked.names
            yield Segmentation(labels, *described, *kept)
        earlier = (
            None if ends_scene else windows.carried_over(clusters.modes, len(window), 2 * layer)
        )
        del clusters
        if ends_scene:
            tracker.end_scene()


def _survey(opening: Volume, options: VideoOptions) -> tuple[Settings, int]:
    """Return the whole video's settings and band count, from its first frames."""
    survey = survey_volume(opening, options)
    values = survey.sampled
    shares = values.dtype.kind == "f" and bool(((values >= 0) & (values <= 1)).all())
    # A dark opening says nothing of what will follow.
    if options.value_range is None and (values.dtype == np.uint8 or shares):
        survey = survey._replace(value_range=[(0.0, 1.0 if shares else FULL_RANGE)])
    return settings_for(options, opening.shape[1:], survey), len(values)


def _refuse_clipped(volume: Volume, plan: Plan) -> None:
    """The value range comes from the first frames, and later ones may lie far outside it."""
    if volume.samples.dtype == np.uint8:
        return
    colours = plan.colours
    values = survey_volume(volume, RegionOptions(color_space="raw", value_range=(0, 1))).sampled.T
    levels = (values - colours.lows) * (FULL_RANGE / colours.spans)
    clipped = ((levels < -colours.below) | (levels > FULL_RANGE + colours.above)).any(axis=1)
    if clipped.sum() > MOST_CLIPPED * len(values):
        raise ValueError(
            f"the first frames gave the value range {plan.settings.value_range}, and later ones"
            f" reach from {values.min():g} to {values.max():g}; give the video's own value_range"
        )
