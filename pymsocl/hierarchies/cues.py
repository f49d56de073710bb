"""Measures the colour, texture and contrast of a hierarchy's leaves and of their borders.

The cues come from a shrunken image, which has the mean features of each box of pixels and is about
480 samples wide by default. Arrays are (z, y, x) over it or its blocks, with any planes first.
Only exactly rounded operations are used, so every machine gives the same bits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import cues
from pymsocl._cpu.cues import BLOCK_SIDE
from pymsocl.backends.grid import AXES, Grid, PerAxis
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.method.layout import strides
from pymsocl.method.regions import Regions
from pymsocl.method.run import Run

SAMPLES_PER_BANDWIDTH = 9.6
"""What the default bandwidth gives on the images that the costs were fitted to."""
SURROUNDINGS_PASSES = 7
"""Passes of the filter (1, 2, 1) over blocks, for a deviation of about 0.8 spatial bandwidths."""
FILL_PASSES = 3
"""Enough to reach as far as the gradient's filter."""


class Leaves(NamedTuple):
    """The leaves and their borders, as `BorderGraph` takes them."""

    sizes: Ints
    cues: Floats
    edges: Ints
    borders: Floats
    chromas: int
    chroma_weight: float
    size_unit: float


def box_shape(grid: Grid) -> PerAxis:
    """Choose the box of pixels that makes one sample of the shrunken image."""
    return strides(grid.shape, grid.bandwidth, SAMPLES_PER_BANDWIDTH)


def describe_leaves(run: Run, regions: Regions, means: NDArray[np.int16]) -> Leaves:
    """Measure the leaves, given the shrunken image's features as (row, band, x)."""
    colours, grid, threads = run.colours, run.layout.pixels, run.threads
    totals = regions.graph.totals[np.argsort(regions.numbers)[len(regions.graph) - regions.total :]]
    contacts = regions.numbers[regions.graph.edges] - 1
    leaves = _shrink_labels(regions.labels, box_shape(grid))
    small = means.swapaxes(0, 1).reshape(grid.bands, *leaves.shape)
    planes, chroma_weight = colours.opponents(small)
    if not (present := small[0] >= 0).all():  # a mask's edge must not look like an object's
        filled = _weighted_blur(np.concatenate([present[None], planes * present]), FILL_PASSES)
        planes = np.where(present, planes, filled)

    contrast, texture, sums = cues.measure(planes, chroma_weight, leaves, threads)
    surroundings = _weighted_blur(sums, SURROUNDINGS_PASSES)
    contrast /= _per_sample(surroundings[0] + 1, leaves.shape)
    around = np.stack([_along(surroundings, axis, chroma_weight) for axis in range(AXES)])

    colour = colours.opponents((totals[:, 1:] / totals[:, :1] + colours.floor).T).planes
    flat = planes.reshape(len(planes), -1), contrast.ravel(), texture.ravel(), leaves.ravel()
    lengths = [length for length, side in zip(grid.bandwidth, grid.shape, strict=True) if side > 1]
    return Leaves(
        totals[:, 0],
        cues.leaf_rows(*flat, colour),
        *cues.border_rows(planes, chroma_weight, contrast.ravel(), around, leaves, contacts),
        len(planes) - 1,
        chroma_weight,
        size_unit=math.prod(SAMPLES_PER_BANDWIDTH / min(n, max(grid.shape)) for n in lengths),
    )


def _shrink_labels(labels: Ints, box: PerAxis) -> Ints:
    """Take the label at the centre of each box."""
    if max(box) == 1:
        return labels
    centres = (
        np.minimum(np.arange(0, side, step) + step // 2, side - 1)
        for side, step in zip(labels.shape, box, strict=True)
    )
    return labels[np.ix_(*centres)]


def _weighted_blur(sums: Floats, passes: int) -> Floats:
    """Blur the planes after the first, and divide them by the first, which has their weights."""
    for axis in range(1, sums.ndim):
        lines = sums.swapaxes(0, axis).copy()
        for _ in range(passes if len(lines) > 1 else 0):
            before = lines.copy()
            lines += before
            lines[1:] += before[:-1]
            lines[:-1] += before[1:]
        sums = lines.swapaxes(0, axis)
    return np.ascontiguousarray(sums[1:] / np.maximum(sums[0], 1))


def _along(surroundings: Floats, axis: int, chroma_weight: float) -> Floats:
    """Return the slopes of roughness and of chroma along an axis, and the mean gradient."""
    slopes2 = np.zeros_like(surroundings)
    lines = surroundings.swapaxes(0, 1 + axis)
    slopes2.swapaxes(0, 1 + axis)[1:-1] = np.square((lines[2:] - lines[:-2]) / (2 * BLOCK_SIDE))
    _, roughness2, *chromas2 = slopes2
    chroma2 = chroma_weight * sum(chromas2, np.zeros_like(roughness2))
    return np.stack([np.sqrt(roughness2), np.sqrt(chroma2), surroundings[0]], axis=-1)


def _per_sample(blocks: Floats, shape: tuple[int, ...]) -> Floats:
    for axis in (0, 2, 1):
        blocks = blocks.take(np.arange(shape[axis]) // BLOCK_SIDE, axis)
    return blocks
