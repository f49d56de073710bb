"""Detects where one scene of a video ends and another begins."""

from typing import Any

import numpy as np

from pymsocl.arrays.images import Volume
from pymsocl.backends.protocol import Ints
from pymsocl.options.settings import FULL_RANGE, MAX_HEADROOM

CELLS, PIXELS_PER_CELL = 24, 4
"""Along each side of a thumbnail."""
TOLERANCE = 10 * PIXELS_PER_CELL**2
MOST_FADING = 25 * PIXELS_PER_CELL**2
"""In levels, summed over a cell."""
CHANGED_SHARE = 0.3
"""Fast camera motion changes under a tenth of the cells, and a new scene over two thirds."""


def thumbnail(frame: Volume, value_range: Any) -> Ints:
    """Shrink a frame to (y, x, band) sums of levels. Pixels that are left out are black."""
    bands, count = frame.bands, CELLS * PIXELS_PER_CELL
    y, x = ((2 * np.arange(count) + 1) * side // (2 * count) for side in frame.shape[1:])
    pixels = np.add.outer(y * frame.shape[2], x).ravel()
    values = frame.rows.take(pixels, axis=0)[:, :bands]
    lows, highs = np.broadcast_to(value_range, (bands, 2)).T
    with np.errstate(all="ignore"):  # what is left out may hold anything
        levels = ((values - lows) * (FULL_RANGE / (highs - lows))).clip(-MAX_HEADROOM, MAX_HEADROOM)
    levels[~frame.counted(pixels)] = 0
    rows = np.rint(levels).astype(np.int32).reshape(CELLS, PIXELS_PER_CELL, -1).sum(axis=1)
    return np.asarray(rows.reshape(CELLS, CELLS, PIXELS_PER_CELL, bands).sum(axis=2))


def is_new_scene(before: Ints, after: Ints) -> bool:
    """Say whether many cells of one thumbnail are unlike all those around their place in the
    other, which allows for motion, and for a step of a fade."""
    after = after - np.clip(np.median(after - before), -MOST_FADING, MOST_FADING).astype(int)
    return max(_unexplained(before, after), _unexplained(after, before)) > CHANGED_SHARE


def _unexplained(cells: Ints, by: Ints) -> float:
    bounds = np.stack([by, -by])
    for axis in (1, 2):
        lines, before = bounds.swapaxes(0, axis), bounds.swapaxes(0, axis).copy()
        np.maximum(lines[1:], before[:-1], out=lines[1:])
        np.maximum(lines[:-1], before[1:], out=lines[:-1])
    beyond = np.maximum(cells - bounds[0], -cells - bounds[1])
    return float((beyond > TOLERANCE).any(axis=-1).mean())
