"""Which values are black and white: one rule for every dtype."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.images import Volume

NOMINAL_TOPS = (1, 255, 65535)
SAMPLED_PIXELS = 2**14
OUTLYING_SHARE = 0.001
FEW_PIXELS = 10
"""So many may lie beyond each end of a small image's range, if they are under 1% of it."""


def find_value_range(volume: Volume) -> tuple[float, float]:
    """A nominal range where the pixels lie in it and reach a quarter of it, or else their spread."""
    rows = volume.samples.reshape(-1, volume.samples.shape[-1])[:, : volume.bands]
    chosen = _scattered(len(rows))
    chosen = chosen[volume.counted(chosen)]
    if len(chosen) < min(len(rows), SAMPLED_PIXELS) // 8 or not len(chosen):
        counted = np.flatnonzero(volume.counted())
        chosen = counted[_scattered(len(counted))]
    if not len(chosen):
        return 0.0, 1.0
    planes = np.ascontiguousarray(rows[chosen].T)
    outliers = int(max(len(chosen) * OUTLYING_SHARE, min(FEW_PIXELS, len(chosen) / 100)))
    low = float(np.partition(planes.min(axis=0), outliers)[outliers])
    high = float(np.partition(planes.max(axis=0), -1 - outliers)[-1 - outliers])
    if low == high:
        low, high = _around_plain_ground(volume, rows, low)
    # A constant image has no spread, so it takes any range that holds it.
    least_top = 1 if rows.dtype.kind == "f" or low < high else 255
    for top in NOMINAL_TOPS:
        if low >= 0 and least_top <= top >= high and (high >= top / 4 or low == high):
            return 0.0, float(top)
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0))


@functools.lru_cache(maxsize=4)
def _scattered(count: int) -> NDArray[np.int64]:
    """One index from each of equal runs, at an offset that no stripes line up with."""
    taken = np.arange(min(count, SAMPLED_PIXELS), dtype=np.int64)
    offsets = taken * taken * 40503 % 65521 * (count // SAMPLED_PIXELS) // 65521
    return taken * count // max(len(taken), 1) + offsets


def _around_plain_ground(volume: Volume, rows: NDArray[Any], ground: float) -> tuple[float, float]:
    """Where nearly all is one value, the rest is what matters: its median on each side."""
    places = np.flatnonzero(rows != ground)
    pixels, bands = np.divmod(places, volume.bands)
    rest = rows[pixels, bands][volume.counted(pixels)]
    below, above = np.sort(rest[rest < ground]), np.sort(rest[rest > ground])
    low, high = (float(side[len(side) // 2]) if len(side) else ground for side in (below, above))
    return low, high
