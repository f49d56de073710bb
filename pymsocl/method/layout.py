"""Divides an image into a lattice of samples, cells of about 2 bandwidths, and blocks of cells.

All three are anchored at the image's origin, so that a part of it is divided in the same way.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pymsocl.backends.grid import AXES, SUBSTEPS, TILE, Grid, PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.options.procedure import MIN_LATTICE_SIDE, Procedure

CELL_BANDWIDTHS = 2
BLOCK_BANDWIDTHS = 64
MAX_CELL_SAMPLES = 2**30
MAX_BANDWIDTH = 2.0**40
"""Beyond it nothing changes, but for squared scales too small for a float."""


@dataclass(frozen=True)
class Layout:
    """The grids of an image's pixels and of its lattice, and how they relate."""

    pixels: Grid
    lattice: Grid
    """The lattice has the same cells as the pixels."""
    stride: PerAxis
    """The pixels for each sample of the lattice."""
    block: PerAxis
    """The cells in a block."""
    contour_box: PerAxis
    """The pixels whose mean is a knot of the contours. It is whole samples of the lattice."""

    @cached_property
    def block_of_cell(self) -> Ints:
        """The number of each cell's block."""
        z, y, x = (
            (np.arange(cells) + origin // cell % block) // block
            for cells, origin, cell, block in zip(
                self.pixels.cells, self.pixels.origin, self.pixels.cell, self.block, strict=True
            )
        )
        return np.ravel_multi_index(np.ix_(z, y, x), (z[-1] + 1, y[-1] + 1, x[-1] + 1)).ravel()

    def to_lattice(self, pixels: Ints) -> Ints:
        """Convert pixel indices to substeps. A sample counts as lying at the centre of its box."""
        stride = np.array(self.stride)
        substeps = (2 * pixels.astype(np.int64) + 1 - stride) * SUBSTEPS // (2 * stride)
        return np.asarray(substeps, np.int32)

    def to_pixels(self, substeps: Ints) -> Ints:
        """Convert substeps of the lattice to the nearest pixel indices."""
        if max(self.stride) == 1:
            return (substeps + SUBSTEPS // 2) // SUBSTEPS
        pixels = (substeps + SUBSTEPS // 2) * np.array(self.stride) // SUBSTEPS
        return np.asarray(np.minimum(pixels, np.array(self.pixels.shape) - 1), np.int32)

    def part(self, box: tuple[slice, ...]) -> "Layout":
        """Return the layout of a box of the image that starts on a cell's corner."""
        origin = tuple(side.start for side in box)
        if any(start % cell for start, cell in zip(origin, self.pixels.cell, strict=True)):
            raise ValueError(f"a part must start at a multiple of {self.pixels.cell}, not {origin}")
        shape = tuple(side.stop - side.start for side in box)
        return replace(
            self,
            pixels=replace(self.pixels, shape=shape, origin=origin),
            lattice=replace(
                self.lattice,
                shape=in_samples(shape, self.stride),
                origin=in_samples(origin, self.stride),
            ),
        )


def lay_out(
    shape: PerAxis, bands: int, bandwidth: tuple[float, ...], range2: float, procedure: Procedure
) -> Layout:
    """Choose the lattice, cells and blocks for a bandwidth in pixels along each axis."""
    bandwidth = tuple(min(length, MAX_BANDWIDTH) for length in bandwidth)
    stride = strides(shape, bandwidth, procedure.samples_per_bandwidth, procedure.min_lattice_side)
    lattice_shape = in_samples(shape, stride)
    lattice_bandwidth = tuple(length / step for length, step in zip(bandwidth, stride, strict=True))
    cell = _cell(lattice_shape, lattice_bandwidth, MAX_CELL_SAMPLES // math.prod(stride))
    origin, slowest = (0,) * AXES, 0 if shape[0] > 1 else 1
    lattice = Grid(lattice_shape, bands, origin, cell, lattice_bandwidth, range2, slowest)
    pixel_cell = tuple(side * step for side, step in zip(cell, stride, strict=True))
    block = lattice.cells
    if not procedure.global_rules:
        block = lattice.cells_spanned(lattice.lengths(BLOCK_BANDWIDTHS))
    pixels = Grid(shape, bands, origin, pixel_cell, bandwidth, range2, slowest)
    return Layout(pixels, lattice, stride, block, tuple(map(_box_side, bandwidth, stride, shape)))


def strides(
    shape: PerAxis,
    bandwidth: tuple[float, ...],
    per_bandwidth: float,
    least: int = MIN_LATTICE_SIDE,
) -> PerAxis:
    """Choose the pixels per sample along each axis, for about so many samples in a bandwidth, and
    at least `least` along the longest side."""
    return tuple(
        min(max(1, round(min(length / per_bandwidth, max(shape) / least))), side)
        for length, side in zip(bandwidth, shape, strict=True)
    )


def in_samples(pixels: PerAxis, stride: PerAxis) -> PerAxis:
    """Convert lengths in pixels to samples, rounded up."""
    return tuple(-(-length // step) for length, step in zip(pixels, stride, strict=True))


def _box_side(bandwidth: float, stride: int, side: int) -> int:
    """A quarter of a bandwidth keeps edges from blurring far, but noise needs a few pixels."""
    pixels = max(bandwidth / 4, min(bandwidth / 2, 8), min(bandwidth, 4))
    return min(stride * min(max(round(pixels / stride), 1), 4), side)


def _cell(shape: PerAxis, bandwidth: tuple[float, ...], max_samples: int) -> PerAxis:
    """Choose a cell's shape: its width is whole tiles, and its height makes up the area."""
    depth, height, width = (
        min(CELL_BANDWIDTHS * length, side) for length, side in zip(bandwidth, shape, strict=True)
    )
    columns = TILE * max(1, round(width / TILE))
    slices = max(1, round(depth))
    rows = min(height * width, max_samples / slices) / columns
    if rows >= 0.75 * TILE:
        rows = TILE * round(rows / TILE)
    return slices, max(1, round(rows)), columns
