"""Measures the colour, texture and contrast of a hierarchy's leaves and of their borders.

The cues come from a shrunken image, which has the mean features of each box of pixels and is about
480 samples wide by default. Arrays are (z, y, x) over it, with any planes first.
Only exactly rounded operations are used, so every machine gives the same bits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import cues
from pymsocl.backends.grid import AXES, Grid, PerAxis
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.hierarchies.pyramid import mean_pyramid
from pymsocl.method.layout import strides
from pymsocl.method.regions import Regions
from pymsocl.method.run import Run

SAMPLES_PER_BANDWIDTH = 9.6
"""What the default bandwidth gives on the images that the costs were fitted to."""


class Leaves(NamedTuple):
    """The leaves, and the shrunken image on which their cues are measured."""

    sizes: Ints
    colours: Floats
    """As (plane, leaf)."""
    contacts: Ints
    labels: Ints
    planes: Floats
    """Brightness, and each chroma."""
    chroma_weight: float
    size_unit: float
    """The area of a pixel, in samples."""


class Cues(NamedTuple):
    """A row for each leaf, and one for each edge. _cpu/columns.pxi names their columns."""

    leaves: Floats
    edges: Ints
    borders: Floats


def box_shape(grid: Grid) -> PerAxis:
    """Choose the box of pixels that makes one sample of the shrunken image."""
    return strides(grid.shape, grid.bandwidth, SAMPLES_PER_BANDWIDTH)


def describe_leaves(run: Run, regions: Regions, means: NDArray[np.int16]) -> Leaves:
    """Collect the leaves' facts, given the shrunken image's features as (row, band, x)."""
    colours, grid = run.colours, run.layout.pixels
    totals = regions.graph.totals[np.argsort(regions.numbers)[len(regions.graph) - regions.total :]]
    contacts = cues.contacts_of(regions.graph.edges, regions.numbers)
    leaves = _shrink_labels(regions.labels, box_shape(grid))
    small = means.swapaxes(0, 1).reshape(grid.bands, *leaves.shape)
    planes, chroma_weight = colours.opponents(small)
    if not (present := small[0] >= 0).all():  # a mask's edge must not look like an object's
        sums = np.moveaxis(planes * present, 0, -1)
        filled = mean_pyramid(sums, present[..., None].astype(np.float32), 1)[0]
        planes = np.ascontiguousarray(np.moveaxis(filled, -1, 0))

    colour = colours.opponents((totals[:, 1:] / totals[:, :1] + colours.floor).T).planes
    lengths = [length for length, side in zip(grid.bandwidth, grid.shape, strict=True) if side > 1]
    size_unit = math.prod(SAMPLES_PER_BANDWIDTH / min(n, max(grid.shape)) for n in lengths)
    if len(lengths) == AXES:  # the networks know areas, so a volume counts by slabs
        size_unit /= SAMPLES_PER_BANDWIDTH
    return Leaves(totals[:, 0], colour, contacts, leaves, planes, chroma_weight, size_unit)


def measure_cues(leaves: Leaves, network: Floats | None, threads: int) -> Cues:
    """Measure the leaves, and let the network judge each fragment of their borders."""
    planes, labels = leaves.planes, leaves.labels
    image = planes, leaves.chroma_weight, labels
    gradient, texture, sums, counts = cues.measure(*image, threads)
    flat = planes.reshape(len(planes), -1), gradient.ravel(), texture.ravel(), labels.ravel()
    rows = cues.leaf_rows(*flat, leaves.colours)
    pyramid = mean_pyramid(sums, counts, cues.SCALE_COUNT)
    borders = cues.border_rows(*image, gradient, pyramid, rows, leaves.contacts, network, threads)
    return Cues(rows, *borders)


def _shrink_labels(labels: Ints, box: PerAxis) -> Ints:
    """Take the label at the centre of each box."""
    if max(box) == 1:
        return labels
    centres = (
        np.minimum(np.arange(0, side, step) + step // 2, side - 1)
        for side, step in zip(labels.shape, box, strict=True)
    )
    return labels[np.ix_(*centres)]
