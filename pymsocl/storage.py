"""The features and labels of a grid in a backend, in slabs where one buffer cannot hold them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pymsocl.backend import Backend, Buffer, DeviceError, Ints
from pymsocl.grid import SUBSTEPS, TILE, WINDOW, Grid
from pymsocl.layout import Layout


class Cut(NamedTuple):
    """Layers of cells across the slowest axis. A margin is held so that kernels can look out."""

    own: range
    held: range


class Slab(NamedTuple):
    grid: Grid
    """The whole grid, but for the rows that it says are held."""
    cells: range
    rows: range
    """Its own, which alone have valid labels."""
    features: Buffer
    labels: Buffer


class Samples(NamedTuple):
    grid: Grid
    cuts: list[Cut]
    slabs: list[Slab]

    @classmethod
    def allocate(cls, backend: Backend, grid: Grid, cuts: list[Cut]) -> "Samples":
        axis = grid.slowest_axis
        cells_per_layer = math.prod(grid.cells[axis + 1 :])
        slabs = []
        for own, held in cuts:
            holding = replace(grid, held=_rows(grid, held))
            size = len(holding.held_rows) * grid.pitch
            cells = range(own.start * cells_per_layer, own.stop * cells_per_layer)
            features = backend.empty(size * grid.bands + TILE, np.int16)
            labels = backend.empty(size + TILE, np.int32)
            slabs.append(Slab(holding, cells, _rows(grid, own), features, labels))
        return cls(grid, cuts, slabs)

    def map_cells(self, cells: Ints, function: Callable[[Slab, Ints], Ints]) -> Ints:
        """Calls `function` with each slab's share of the sorted `cells`, and joins the results."""
        if len(self.slabs) == 1:
            return function(self.slabs[0], cells)
        shares = np.split(cells, np.searchsorted(cells, [s.cells.start for s in self.slabs[1:]]))
        pairs = zip(self.slabs, shares, strict=True)
        return np.concatenate([function(slab, share) for slab, share in pairs if len(share)])

    def share_out(self, items: Ints, substeps: Ints) -> Iterator[tuple[Slab, Ints]]:
        """Each slab with those `items` whose positions, rows of `substeps`, lie in it."""
        if len(self.slabs) == 1:
            yield self.slabs[0], items
            return
        cells = self.grid.cells_of(np.clip(substeps[items] // SUBSTEPS, 0, None))
        for slab in self.slabs:
            if len(share := items[(cells >= slab.cells.start) & (cells < slab.cells.stop)]):
                yield slab, share


def download_labels(backend: Backend, grid: Grid, slabs: list[Slab]) -> Ints:
    """Stored as one slab would store them."""
    if len(slabs) == 1:
        return backend.download(slabs[0].labels)
    labels = np.empty(grid.rows * grid.pitch + TILE, np.int32)
    for slab in slabs:
        above = slab.rows.start - slab.grid.held_rows.start
        own = backend.download(slab.labels)[above * grid.pitch :][: len(slab.rows) * grid.pitch]
        labels[slab.rows.start * grid.pitch :][: len(own)] = own
    return labels


def plan_cuts(layout: Layout, max_buffer_bytes: int) -> list[Cut]:
    """As few as fit. The pixels and the lattice have the same cells, so they are cut alike."""
    grid, axis = layout.pixels, layout.pixels.slowest_axis
    layers = grid.cells[axis]
    item_bytes = max(2 * grid.bands, 4)
    rows_that_fit = (max_buffer_bytes // item_bytes - TILE) // grid.pitch
    if grid.rows <= rows_that_fit:
        return [Cut(range(layers), range(layers))]
    lattice = layout.lattice
    margin = -(-(lattice.lengths(WINDOW)[axis] + 1) // lattice.cell[axis])
    step = rows_that_fit // len(_rows(grid, range(1))) - 2 * margin
    if step < 1:
        raise DeviceError(
            f"the device's largest buffer, of {max_buffer_bytes} bytes, cannot hold a strip of this"
            " image as high as a kernel; use a smaller spatial_bandwidth or device='cpu'"
        )
    return [
        Cut(
            range(first, min(first + step, layers)),
            range(max(first - margin, 0), min(first + step + margin, layers)),
        )
        for first in range(0, layers, step)
    ]


def _rows(grid: Grid, layers: range) -> range:
    axis = grid.slowest_axis
    per_layer = grid.cell[axis] * math.prod(grid.shape[axis + 1 : 2])
    return range(layers.start * per_layer, min(layers.stop * per_layer, grid.rows))
