"""The public `segment_video`: runs mean shift on windows of frames, and tracks their regions."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import length_hint

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.arrays.images import Volume
from pymsocl.arrays.survey import survey_volume
from pymsocl.checks import number_within
from pymsocl.method.layout import CELL_BANDWIDTHS
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.run import make_plan
from pymsocl.monitor import Monitor, counting
from pymsocl.options.declaring import Flag, option, takes
from pymsocl.options.keywords import SIZE, MergeOptions
from pymsocl.results.segmentation import Segmentation
from pymsocl.running.job import settings_for
from pymsocl.running.selection import run_plan
from pymsocl.threads import resolve_threads
from pymsocl.video import windows
from pymsocl.video.tracking import Tracker

USUAL_FRAMES = 300
"""What "auto" plans for, in a video whose length is not known."""


@dataclass(frozen=True, kw_only=True)
class VideoOptions(MergeOptions):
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
    of scene starts new ones, and no label is used again. `mask`, `channel_axis` and the sizes are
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
    tracker, settings, earlier = Tracker(), None, None
    for window, ending in windows.gather(frames, length, layer, options):
        volume, shared = windows.stack(window), Monitor()
        if settings is None:
            scale = survey_volume(volume, options)
            settings, bands = settings_for(options, volume.shape[1:], scale), len(scale.values)
        volume = volume._replace(bands=bands)
        plan = make_plan(volume.shape, bands, settings)
        threads = resolve_threads(options.threads, math.prod(volume.shape))
        window = window[:-layer] if ending is windows.Ending.NOTHING else window
        scope = windows.scope_of(plan.layout.pixels, earlier, layer, len(window))
        steps, repeats = partial(mean_shift, volume=volume, scope=scope), -(-total // len(window))
        clusters, device = run_plan(plan, steps, options.device, threads, shared, repeats)
        shares = {stage: seconds / len(window) for stage, seconds in shared.timings().items()}
        del volume, steps
        for index, frame in enumerate(window):
            with (own := Monitor()).stage("merging"):
                tracked = tracker.track(clusters, plan, index, threads)
                labels = np.asarray(tracked.labels(threads)[0], np.int32)
            timings = {stage: seconds + shares[stage] for stage, seconds in own.timings().items()}
            described = len(tracked.names) - 1, device, settings, timings
            kept = Volume(frame.samples, bands), form, threads, tracked.names
            yield Segmentation(labels, *described, *kept)
        earlier = windows.carried_over(clusters.modes, len(window), 2 * layer)
        del clusters
        if ending is not windows.Ending.NOTHING:
            settings = earlier = None
            tracker.forget(keep_labels=ending is windows.Ending.SCALE)
