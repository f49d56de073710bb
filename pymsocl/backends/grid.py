"""Describes a grid of samples and its cells, as cl/grid.h sees it. Axes are (z, y, x)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Ints
from pymsocl.backends.structs import pack

AXES = 3
SUBSTEPS = 64
TILE = 16
WINDOW = math.sqrt(math.log(10))
"""How far a kernel looks, in spatial bandwidths: to where its Gaussian falls to 0.1."""

PerAxis: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Grid:
    """The geometry of the pixels, or of a lattice of them, and the bandwidths in its units."""

    shape: PerAxis
    bands: int
    origin: PerAxis
    """Where this grid starts in the whole image; a whole number of cells."""
    cell: PerAxis
    bandwidth: tuple[float, ...]
    """The spatial bandwidth along each axis, in samples."""
    range2: float
    """The squared range bandwidth, in feature units."""
    slowest_axis: int
    """The axis across which it can be split into slabs: z for a volume, and y for an image."""
    held: range | None = None
    """The rows that are in memory, if not all."""

    @cached_property
    def pitch(self) -> int:
        """The length of a stored row, which ends in at least one absent sample."""
        return (self.shape[2] // TILE + 1) * TILE

    @cached_property
    def rows(self) -> int:
        """The number of rows in all slices."""
        return self.shape[0] * self.shape[1]

    @property
    def held_rows(self) -> range:
        """The rows that are in memory."""
        return self.held or range(self.rows)

    @cached_property
    def cells(self) -> PerAxis:
        """The number of cells along each axis."""
        return tuple(-(-side // cell) for side, cell in zip(self.shape, self.cell, strict=True))

    @cached_property
    def tiles_per_cell(self) -> int:
        """The number of tasks that assignment makes of a cell."""
        return self.cell[0] * -(-self.cell[1] // TILE) * (self.cell[2] // TILE)

    @cached_property
    def cell_sizes(self) -> Ints:
        """The number of samples in each cell; the last cells of an axis may be shorter."""
        z, y, x = (
            np.minimum(cell, side - np.arange(0, side, cell))
            for side, cell in zip(self.shape, self.cell, strict=True)
        )
        return np.multiply.outer(np.multiply.outer(z, y), x).ravel()

    @cached_property
    def packed(self) -> bytes:
        """The grid as the loops take it."""
        return pack(
            "Grid",
            shape=self.shape,
            pitch=self.pitch,
            first_row=self.held_rows.start,
            held_rows=len(self.held_rows),
            bands=self.bands,
            origin=self.origin,
            cell=self.cell,
            cells=self.cells,
            scale=[1 / bandwidth for bandwidth in self.bandwidth],
            range2=self.range2,
        )

    def lengths(self, bandwidths: float, per_sample: int = 1) -> PerAxis:
        """Convert bandwidths to samples along each axis, rounded up and at most the grid's side."""
        return tuple(
            math.ceil(min(bandwidths * bandwidth, side) * per_sample)
            for bandwidth, side in zip(self.bandwidth, self.shape, strict=True)
        )

    def window_samples(self, bandwidths: float) -> int:
        """Count the most samples in a box that reaches so many bandwidths from its centre."""
        sides = zip(self.bandwidth, self.shape, strict=True)
        return math.prod(min(int(2 * bandwidths * length) + 1, side) for length, side in sides)

    def cells_of(self, positions: Ints) -> Ints:
        """Return the cell of each row of (z, y, x)."""
        z, y, x = (positions[:, axis] // self.cell[axis] for axis in range(AXES))
        cells: Ints = (z * self.cells[1] + y) * self.cells[2] + x
        return cells

    def cell_starts(self, cells: Ints) -> Ints:
        """Return where each cell starts among items sorted by cell, and then their count."""
        starts = np.zeros(math.prod(self.cells) + 1, np.int32)
        np.cumsum(np.bincount(cells, minlength=len(starts) - 1), out=starts[1:])
        return starts

    def cells_spanned(self, lengths: PerAxis) -> PerAxis:
        """Convert a length in samples along each axis to cells, rounded up."""
        return tuple(-(-length // cell) for length, cell in zip(lengths, self.cell, strict=True))

    def around(self, cells: Ints, reach: PerAxis) -> NDArray[np.bool_]:
        """Mark the cells that are at most `reach` cells from one of `cells` along every axis."""
        near = np.zeros(self.cells, bool)
        near.ravel()[cells] = True
        for axis, steps in enumerate(reach):
            lines = near.swapaxes(0, axis)
            before = lines.copy(order="K")
            for step in range(1, min(steps + 1, len(lines))):
                lines[step:] |= before[:-step]
                lines[:-step] |= before[step:]
        return near.ravel()
