"""Which values are black and white: one rule for every dtype."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.images import Volume
from pymsocl.settings import FULL_RANGE, MAX_HEADROOM, Pair

NOMINAL_TOPS = (1, 255, 65535)
SAMPLED_PIXELS = 2**14
OUTLYING_SHARE = 0.001
FEW_PIXELS = 10
"""So many may lie beyond each end of a small image's range, if they are under 1% of it."""
TAIL_SHARES = (0.02, 0.005)
MAX_TAIL = 7.777
"""In spreads. No two counts of levels have this ratio, so rounding never decides."""


def sample_values(volume: Volume) -> NDArray[Any]:
    """Scattered pixels that count, as (band, pixel)."""
    rows = _rows(volume)
    chosen = scattered(len(rows))
    chosen = chosen[volume.counted(chosen)]
    if too_few(len(chosen), len(rows)):
        counted = np.flatnonzero(volume.counted())
        chosen = counted[scattered(len(counted))]
    return values_at(volume, chosen)


def too_few(found: int, pixels: int) -> bool:
    """Whether so few of the scattered pixels count that they must be taken among those that do."""
    return found <= min(pixels, SAMPLED_PIXELS) // 8


def values_at(volume: Volume, pixels: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(_rows(volume).take(pixels, axis=0).T[: volume.bands])


def find_value_range(volume: Volume, sampled: NDArray[Any]) -> Pair:
    return choose_value_range(sampled, functools.partial(values_other_than, volume))


def choose_value_range(sampled: NDArray[Any], other_than: Callable[[Any], NDArray[Any]]) -> Pair:
    """A nominal range if the pixels lie in it and reach a quarter of it, or else their spread.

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
    """How many levels the pixels reach below the value range, and above it."""
    if not sampled.size:
        return 0, 0
    lows, highs = np.broadcast_to(value_range, (len(sampled), 2)).T
    with np.errstate(over="ignore"):
        beyond = np.array([lows - sampled.min(axis=1), sampled.max(axis=1) - highs])
        levels = (beyond / (highs - lows) * FULL_RANGE).max(axis=1)
    below, above = (levels + 0.9).clip(0, MAX_HEADROOM).astype(int).tolist()
    return below, above


def _rows(volume: Volume) -> NDArray[Any]:
    return volume.samples.reshape(-1, volume.samples.shape[-1])


def _ascending(values: NDArray[Any]) -> NDArray[Any]:
    return np.sort(values, kind="stable" if values.itemsize == 1 else None)  # by radix, for bytes


@functools.lru_cache(maxsize=4)
def scattered(count: int) -> NDArray[np.int64]:
    """One index from each of equal runs, at an offset that no stripes line up with."""
    taken = np.arange(min(count, SAMPLED_PIXELS), dtype=np.int64)
    offsets = taken * taken * 40503 % 65521 * (count // SAMPLED_PIXELS) // 65521
    return np.asarray(taken * count // max(len(taken), 1) + offsets)


def values_other_than(volume: Volume, ground: Any) -> NDArray[Any]:
    rows = _rows(volume)[:, : volume.bands]
    differs = rows != ground
    if volume.mask is not None or rows.dtype.kind == "f":
        differs &= volume.counted()[:, None]
    return np.asarray(rows[differs])


def _around_plain_ground(ground: Any, rest: NDArray[Any]) -> Pair:
    """Where nearly all is one value, the rest is what matters: its median on each side."""
    below, above = np.sort(rest[rest < ground]), np.sort(rest[rest > ground])
    low, high = (float(side[len(side) // 2] if len(side) else ground) for side in (below, above))
    return low, high
