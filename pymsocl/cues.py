"""How each leaf of a hierarchy looks, and each border between two leaves.

Arrays are (z, y, x) over the smaller image or its blocks, with any planes first. Only exactly
rounded operations are used, so every machine gives the same bits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import looks
from pymsocl._cpu.looks import BLOCK_SIDE
from pymsocl.backend import Floats, Ints
from pymsocl.colour import ColourMap
from pymsocl.grid import AXES, Grid
from pymsocl.regions import Regions
from pymsocl.shrinking import SAMPLES_PER_BANDWIDTH, box_shape, shrink_labels

SURROUNDINGS_PASSES = 7
"""Of the filter (1, 2, 1) over blocks: a deviation of about 0.8 spatial bandwidths."""
FILL_PASSES = 3
"""As far as the gradient's filter looks."""


class Leaves(NamedTuple):
    """As BorderGraph takes them."""

    sizes: Ints
    looks: Floats
    edges: Ints
    borders: Floats
    chromas: int
    chroma_weight: float
    size_unit: float


def describe_leaves(
    regions: Regions, small: NDArray[np.int16], colours: ColourMap, grid: Grid, threads: int
) -> Leaves:
    """`small` has the features of the smaller image."""
    totals = regions.graph.totals[np.argsort(regions.numbers)[len(regions.graph) - regions.total :]]
    contacts = regions.numbers[regions.graph.edges] - 1
    leaves = shrink_labels(regions.labels, box_shape(grid))
    planes, chroma_weight = colours.opponents(small)
    if not (present := small[0] >= 0).all():  # a mask's edge must not look like an object's
        filled = _weighted_blur(np.concatenate([present[None], planes * present]), FILL_PASSES)
        planes = np.where(present, planes, filled)

    contrast, texture, sums = looks.measure(planes, chroma_weight, leaves, threads)
    surroundings = _weighted_blur(sums, SURROUNDINGS_PASSES)
    contrast /= _per_sample(surroundings[0] + 1, leaves.shape)
    around = np.stack([_along(surroundings, axis, chroma_weight) for axis in range(AXES)])

    means = colours.opponents((totals[:, 1:] / totals[:, :1] + colours.floor).T).planes
    flat = planes.reshape(len(planes), -1), contrast.ravel(), texture.ravel(), leaves.ravel()
    lengths = [length for length, side in zip(grid.bandwidth, grid.shape, strict=True) if side > 1]
    return Leaves(
        totals[:, 0],
        looks.leaf_rows(*flat, means),
        *looks.border_rows(planes, chroma_weight, contrast.ravel(), around, leaves, contacts),
        len(planes) - 1,
        chroma_weight,
        size_unit=math.prod(SAMPLES_PER_BANDWIDTH / min(n, max(grid.shape)) for n in lengths),
    )


def _weighted_blur(sums: Floats, passes: int) -> Floats:
    """The first plane has the weights."""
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
    """How fast roughness and chroma change along an axis, per sample; and the mean gradient."""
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
