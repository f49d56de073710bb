"""Holds a grid's features and labels in a backend, in slabs where one buffer is too small."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.grid import SUBSTEPS, TILE, WINDOW, Grid, PerAxis
from pymsocl.backends.protocol import Backend, Buffer, DeviceError, Ints
from pymsocl.method.layout import Layout, in_samples
from pymsocl.method.run import Run

TILE_WORK = 25 * TILE**2
"""About what the assignment of a tile of rich texture costs."""


class SlabBounds(NamedTuple):
    """A slab's pixel indices along the slowest axis: whole cells, and these with a margin."""

    own: range
    held: range


class Slab(NamedTuple):
    """Consecutive rows of a grid, with a margin for kernels to look into."""

    bounds: SlabBounds
    grid: Grid
    """The whole grid, but for the rows that it says are held."""
    cells: range
    rows: range
    """Its own rows, which alone have valid labels."""
    features: Buffer
    labels: Buffer

    def own_rows(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Return the slab's own part of a downloaded buffer, as (row, item)."""
        held = stored[:-TILE].reshape(len(self.grid.held_rows), -1)
        return held[self.rows.start - self.grid.held_rows.start :][: len(self.rows)]


class Samples(NamedTuple):
    """The pixels or the lattice, in a backend's memory. Assignment writes their labels."""

    grid: Grid
    slabs: list[Slab]
    present: Ints
    """How many samples of each cell are not left out."""
    masked: bool = False
    """Whether any sample may be left out."""

    @classmethod
    def allocate(
        cls, backend: Backend, grid: Grid, bounds: list[SlabBounds], stride: int = 1
    ) -> "Samples":
        """Make room for a grid that has a sample for each `stride` pixels of the slowest axis."""
        axis, slabs = grid.slowest_axis, []
        rows_per_index = grid.rows // grid.shape[axis]
        cells_per_layer = math.prod(grid.cells[axis + 1 :])
        for own, held in bounds:
            holding = replace(grid, held=_rescale(held, stride, rows_per_index))
            size = len(holding.held_rows) * grid.pitch
            cells = _rescale(own, stride * grid.cell[axis], cells_per_layer)
            features = backend.empty(size * grid.bands + TILE, np.int16)
            labels = backend.empty(size + TILE, np.int32)
            rows = _rescale(own, stride, rows_per_index)
            slabs.append(Slab(SlabBounds(own, held), holding, cells, rows, features, labels))
        return cls(grid, slabs, grid.cell_sizes.astype(np.int32))

    def map_cells(self, cells: Ints, function: Callable[[Slab, Ints], Ints]) -> Ints:
        """Call `function` with each slab's share of the sorted `cells`, and join the results."""
        if len(self.slabs) == 1:
            return function(self.slabs[0], cells)
        shares = np.split(cells, np.searchsorted(cells, [s.cells.start for s in self.slabs[1:]]))
        pairs = zip(self.slabs, shares, strict=True)
        return np.concatenate([function(slab, share) for slab, share in pairs if len(share)])

    def share_out(self, items: Ints, substeps: Ints) -> Iterator[tuple[Slab, Ints]]:
        """Yield each slab with those `items` whose positions, rows of `substeps`, lie in it."""
        if len(self.slabs) == 1:
            yield self.slabs[0], items
            return
        cells = self.grid.cells_of(np.clip(substeps[items] // SUBSTEPS, 0, None))
        for slab in self.slabs:
            if len(share := items[(cells >= slab.cells.start) & (cells < slab.cells.stop)]):
                yield slab, share


class LabelImage(NamedTuple):
    """The labels of a whole grid in one buffer, with the padding that the loops rely on."""

    backend: Backend
    grid: Grid
    stored: Buffer

    @classmethod
    def on_host(cls, grid: Grid, threads: int) -> "LabelImage":
        """Make labels of 0 in the host's memory. Fill them in through `download`."""
        return cls(CpuBackend(threads), grid, np.zeros(grid.rows * grid.pitch + TILE, np.int32))

    def download(self) -> Ints:
        """Return the labels as (z, y, x), in padded rows. They may share the backend's memory."""
        grid, stored = self.grid, self.backend.download(self.stored)
        return stored[: grid.rows * grid.pitch].reshape(*grid.shape[:2], grid.pitch)


def gather_labels(run: Run, samples: Samples) -> LabelImage:
    """Return the labels in one buffer, which is the host's if the backend needed several."""
    if len(samples.slabs) == 1:
        return LabelImage(run.backend, samples.grid, samples.slabs[0].labels)
    labels = LabelImage.on_host(samples.grid, run.threads)
    rows = labels.download().reshape(samples.grid.rows, -1)
    for slab in samples.slabs:
        rows[slab.rows.start : slab.rows.stop] = slab.own_rows(run.backend.download(slab.labels))
    return labels


def run_on_tiles(
    backend: Backend,
    loop: str,
    samples: Samples,
    rule: Callable[..., bytes],
    cells: Ints,
    candidates_cells: Ints,
    *candidates: Buffer,
) -> Ints:
    """Run a loop of assignment over `cells`. Returns how many samples stay open in each.

    `rule` packs the loop's struct, given `cell_count`. The candidates are kernels or modes.
    """
    if not len(cells):  # the last cells seeded may have reached their limit of seeds
        return cells
    starts = backend.upload(samples.grid.cell_starts(candidates_cells))

    def run(slab: Slab, share: Ints) -> Ints:
        open_counts = backend.zeros(len(share), np.int32)
        backend.run(
            loop,
            len(share) * slab.grid.tiles_per_cell,
            *(slab.grid.packed, rule(cell_count=len(share)), backend.upload(share), starts),
            *(*candidates, slab.features, slab.labels, open_counts),
            work=TILE_WORK,
        )
        return backend.download(open_counts)

    return samples.map_cells(cells, run)


def download_features(backend: Backend, samples: Samples) -> NDArray[np.int16]:
    """Return the features as (row, band, x). They may share the backend's memory."""
    grid, parts = samples.grid, []
    for slab in samples.slabs:
        own = slab.own_rows(backend.download(slab.features)).reshape(-1, grid.bands, grid.pitch)
        parts.append(own[..., : grid.shape[2]])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def rows_of_boxes(samples: Samples, box: PerAxis) -> Iterator[tuple[Slab, range]]:
    """Yield each slab with the rows of the boxes that start in it. Its margin holds their ends."""
    shape, axis = in_samples(samples.grid.shape, box), samples.grid.slowest_axis
    rows_per_index = shape[0] * shape[1] // shape[axis]
    for slab in samples.slabs:
        own = slab.bounds.own
        first, end = (-(-index // box[axis]) * rows_per_index for index in (own.start, own.stop))
        if first < end:
            yield slab, range(first, end)


def plan_slabs(layout: Layout, max_buffer_bytes: int) -> list[SlabBounds]:
    """Split into as few slabs as fit. The lattice has the pixels' cells, and so their slabs."""
    grid, axis = layout.pixels, layout.pixels.slowest_axis
    side, cell = grid.shape[axis], grid.cell[axis]
    item_bytes = max(2 * grid.bands, 4)
    fitting = (max_buffer_bytes // item_bytes - TILE) // grid.pitch // (grid.rows // side)
    if side <= fitting:
        return [SlabBounds(range(side), range(side))]
    margin = (layout.lattice.lengths(WINDOW)[axis] + 1) * layout.stride[axis]
    step = (fitting - 2 * margin) // cell * cell
    if step < 1:
        raise DeviceError(
            f"the device's largest buffer, of {max_buffer_bytes} bytes, cannot hold a slab of this"
            " image as high as a kernel; use a smaller spatial_bandwidth or device='cpu'"
        )
    return [
        SlabBounds(
            range(first, min(first + step, side)),
            range(max(first - margin, 0), min(first + step + margin, side)),
        )
        for first in range(0, side, step)
    ]


def _rescale(span: range, per_unit: int, items: int) -> range:
    """Return the items of every unit that `span` reaches into."""
    return range(span.start // per_unit * items, -(-span.stop // per_unit) * items)
