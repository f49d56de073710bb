"""Chooses the values that count as black and white, by one rule for every dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.options.keywords import Pair
from pymsocl.options.settings import FULL_RANGE, MAX_HEADROOM

NOMINAL_TOPS = (1, 255, 65535)
OUTLYING_SHARE = 0.001
FEW_PIXELS = 10
"""So many may lie beyond each end of a small image's range, if they are under 1% of it."""
TAIL_SHARES = (0.02, 0.005)
MAX_TAIL = 7.777
"""In spreads. No two counts of levels have this ratio, so rounding never decides."""


def choose_value_range(sampled: NDArray[Any], other_than: Callable[[Any], NDArray[Any]]) -> Pair:
    """Take a nominal range if the pixels lie in it and reach a quarter of it, else their spread.

    `other_than` gives all of the image's values but one, and is asked only if these are few.
    """
    count = sampled.shape[1]
    if not count:
        return 0.0, 1.0
    outliers = int(max(count * OUTLYING_SHARE, min(FEW_PIXELS, count / 100)))
    lows, highs = _ascending(sampled.min(axis=0)), _ascending(sampled.max(axis=0))[::-1]
    low, high = float(lows[outliers]), float(highs[outliers])
    if low == high:
        low, high = _around_plain_ground(lows[outliers], other_than(lows[outliers]))
    # A constant image has no spread, so it takes any range that holds it.
    least_top = 1 if sampled.dtype.kind == "f" or low < high else 255
    for top in NOMINAL_TOPS:
        if low >= 0 and least_top <= top >= high and (high >= top / 4 or low == high):
            return 0.0, float(top)
    if low == high:
        return min(low, 0.0), max(high, 0.0)
    # Radar and fluorescence have long tails. But a tail too long is the objects, on a noisy ground.
    for share in TAIL_SHARES:
        tail = max(int(count * share), outliers)
        bottom, summit = float(lows[tail]), float(highs[tail])
        if (summit - bottom) * MAX_TAIL > high - low:
            return bottom, summit
    return low, high


def find_overshoot(sampled: NDArray[Any], value_range: Any) -> tuple[int, int]:
    """Measure how many levels the pixels reach below the value range, and above it."""
    if not sampled.size:
        return 0, 0
    lows, highs = np.broadcast_to(value_range, (len(sampled), 2)).T
    with np.errstate(over="ignore"):
        beyond = np.array([lows - sampled.min(axis=1), sampled.max(axis=1) - highs])
        levels = (beyond / (highs - lows) * FULL_RANGE).max(axis=1)
    below, above = (levels + 0.9).clip(0, MAX_HEADROOM).astype(int).tolist()
    return below, above


def _ascending(values: NDArray[Any]) -> NDArray[Any]:
    return np.sort(values, kind="stable" if values.itemsize == 1 else None)  # by radix, for bytes


def _around_plain_ground(ground: Any, rest: NDArray[Any]) -> Pair:
    """Where nearly all is one value, the rest is what matters: its median on each side."""
    below, above = np.sort(rest[rest < ground]), np.sort(rest[rest > ground])
    low, high = (float(side[len(side) // 2] if len(side) else ground) for side in (below, above))
    return low, high
