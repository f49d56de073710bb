"""Averages an image's channels at ever coarser scales, and fills in what a mask leaves out."""

import numpy as np

from pymsocl.backends.grid import AXES
from pymsocl.backends.protocol import Floats


def mean_pyramid(sums: Floats, counts: Floats, scales: int) -> list[Floats]:
    """Return at least `scales` arrays of means, each with half the sides of the last.

    `sums` is (z, y, x, channel), and `counts` the same with one channel. A place that counts
    nothing takes the means of the next scale.
    """
    means = np.ascontiguousarray(sums / np.maximum(counts, 1), np.float32)
    empty = counts[..., 0] == 0
    to_fill = empty.any() and not empty.all()
    if scales <= 1 and not to_fill:
        return [means]
    coarser = mean_pyramid(_halve(sums), _halve(counts), scales - 1)
    if to_fill:
        means[empty] = coarser[0][tuple(indices // 2 for indices in np.nonzero(empty))]
    return [means, *coarser]


def _halve(sums: Floats) -> Floats:
    """Filter by (1, 3, 3, 1) along each axis, and keep every other place."""
    for axis in range(AXES):
        if sums.shape[axis] > 1:
            lines = sums.swapaxes(0, axis)
            even, odd = lines[::2], lines[1::2]
            halved = 3 * even
            halved[: len(odd)] += 3 * odd
            halved[1:] += odd[: len(even) - 1]
            halved[:-1] += even[1:]
            sums = halved.swapaxes(0, axis)
    return sums
