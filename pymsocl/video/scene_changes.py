"""Detects where a video's scene changes, and where its values take on another scale.

No gain or offset of the video changes either verdict.
"""

from typing import NamedTuple

import numpy as np

from pymsocl.arrays.colour import to_decibels
from pymsocl.arrays.images import Volume
from pymsocl.arrays.survey import sample_at
from pymsocl.arrays.value_range import NOISE_SPAN, Values, measure_noise

CELLS, PIXELS_PER_CELL = 24, 4
"""Along each side of a thumbnail."""
TOLERANCE, MOST_FADING = 0.045, 0.11
"""Shares of the frames' range."""
CHANGED_SHARE = 0.3
"""Fast camera motion changes under a tenth of the cells, and a new scene over two thirds."""
MOST_DRIFT = 2.53
"""A band's range may grow, shrink or move by this factor before it needs a new scale."""


class Thumbnail(NamedTuple):
    """A frame's cells as (y, x, band), in which pixels that are left out are NaN; and its range."""

    cells: Values
    lows: Values
    spans: Values


@np.errstate(all="ignore")  # what is left out may hold anything
def thumbnail(frame: Volume, decibels: bool) -> Thumbnail:
    """Shrink a frame. The range is the middle of its pixels', so that no small thing changes it."""
    count, convert = CELLS * PIXELS_PER_CELL, to_decibels if decibels else np.asarray
    y, x = ((2 * np.arange(count) + 1) * side // (2 * count) for side in frame.shape[1:])
    pixels = np.add.outer(y * frame.shape[2], x).ravel()
    values = convert(frame.rows.take(pixels, axis=0)[:, : frame.bands]).astype(np.float64)
    values[~frame.counted(pixels)] = np.nan
    rows = values.reshape(CELLS, PIXELS_PER_CELL, -1).mean(axis=1)
    cells = rows.reshape(CELLS, CELLS, PIXELS_PER_CELL, -1).mean(axis=2)

    few, runs, counted = sample_at(frame, (pixels[::7], pixels[::71]))
    if not few.size:
        return Thumbnail(cells, np.zeros(frame.bands), np.zeros(frame.bands))
    ordered, tail = np.sort(convert(few)).astype(np.float64), few.shape[1] // 50
    lows, highs = ordered[:, tail], ordered[:, -1 - tail]
    noise = np.array([*map(measure_noise, np.where(counted, convert(runs), np.nan))])
    if frame.bands == 3:  # a photo's bands share one range
        lows, highs = np.full(3, lows.min()), np.full(3, highs.max())
    return Thumbnail(cells, lows, np.maximum(highs - lows, NOISE_SPAN * noise))


@np.errstate(all="ignore")
def has_new_scale(first: Thumbnail, latest: Thumbnail) -> bool:
    """Say whether the scale that suits one frame would fail another, as after a dark opening."""
    narrow, wide = np.minimum(first.spans, latest.spans), np.maximum(first.spans, latest.spans)
    moved = abs(latest.lows - first.lows) > wide * (MOST_DRIFT - 1)
    return bool(((wide > MOST_DRIFT * narrow) | moved).any())


@np.errstate(all="ignore")
def is_new_scene(before: Thumbnail, after: Thumbnail) -> bool:
    """Say whether two frames differ on one scale, and still do on their own, as no fade does."""
    spans = np.maximum(before.spans, after.spans)
    common = [(each.cells - before.lows) / spans for each in (before, after)]
    own = [(each.cells - each.lows) / each.spans for each in (before, after)]
    return _differ(*common) and _differ(*own)


def _differ(*cells: Values) -> bool:
    """Say whether many cells of one frame are unlike all those around their place in the other."""
    before, after = (np.nan_to_num(each).clip(-8, 8) for each in cells)
    after -= np.clip(np.median(after - before), -MOST_FADING, MOST_FADING)
    return max(_unexplained(before, after), _unexplained(after, before)) > CHANGED_SHARE


def _unexplained(cells: Values, by: Values) -> float:
    bounds = np.stack([by, -by])
    for axis in (1, 2):
        lines, before = bounds.swapaxes(0, axis), bounds.swapaxes(0, axis).copy()
        np.maximum(lines[1:], before[:-1], out=lines[1:])
        np.maximum(lines[:-1], before[1:], out=lines[:-1])
    beyond = np.maximum(cells - bounds[0], -cells - bounds[1])
    return float((beyond > TOLERANCE).any(axis=-1).mean())
