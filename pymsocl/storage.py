"""The features and labels of a grid in a backend, in slabs where one buffer cannot hold them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Buffer, DeviceError, Ints
from pymsocl.grid import SUBSTEPS, TILE, WINDOW, Grid, PerAxis
from pymsocl.layout import Layout, in_samples


class Cut(NamedTuple):
    """Pixel indices along the slowest axis: whole cells, and a margin for kernels to look into."""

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

    def own_rows(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Of a downloaded buffer, as (row, item)."""
        held = stored[:-TILE].reshape(len(self.grid.held_rows), -1)
        return held[self.rows.start - self.grid.held_rows.start :][: len(self.rows)]


class Samples(NamedTuple):
    grid: Grid
    cuts: list[Cut]
    slabs: list[Slab]
    masked: bool = False
    """Whether any sample may be absent."""

    @classmethod
    def allocate(cls, backend: Backend, grid: Grid, cuts: list[Cut], stride: int = 1) -> "Samples":
        """`stride` is the grid's, along the slowest axis."""
        axis, slabs = grid.slowest_axis, []
        rows_per_index = grid.rows // grid.shape[axis]
        cells_per_layer = math.prod(grid.cells[axis + 1 :])
        for own, held in cuts:
            holding = replace(grid, held=_rescale(held, stride, rows_per_index))
            size = len(holding.held_rows) * grid.pitch
            cells = _rescale(own, stride * grid.cell[axis], cells_per_layer)
            features = backend.empty(size * grid.bands + TILE, np.int16)
            labels = backend.empty(size + TILE, np.int32)
            slabs.append(
                Slab(holding, cells, _rescale(own, stride, rows_per_index), features, labels)
            )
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


def take_labels(backend: Backend, samples: Samples) -> Ints:
    """Frees the features, which makes room, and downloads the labels."""
    samples.slabs[:] = [slab._replace(features=None) for slab in samples.slabs]
    return download_labels(backend, samples.grid, samples.slabs)


def download_labels(backend: Backend, grid: Grid, slabs: list[Slab]) -> Ints:
    """Stored as one slab would store them."""
    if len(slabs) == 1:
        return backend.download(slabs[0].labels)
    labels = np.empty(grid.rows * grid.pitch + TILE, np.int32)
    for slab in slabs:
        own = slab.own_rows(backend.download(slab.labels)).ravel()
        labels[slab.rows.start * grid.pitch :][: len(own)] = own
    return labels


def download_features(backend: Backend, samples: Samples) -> NDArray[np.int16]:
    """As (row, band, x). They may share the backend's memory."""
    grid, parts = samples.grid, []
    for slab in samples.slabs:
        own = slab.own_rows(backend.download(slab.features)).reshape(-1, grid.bands, grid.pitch)
        parts.append(own[..., : grid.shape[2]])
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def rows_of_boxes(samples: Samples, box: PerAxis) -> Iterator[tuple[Slab, range]]:
    """Each slab, with the rows of the boxes that start in it. Its margin holds their ends."""
    shape, axis = in_samples(samples.grid.shape, box), samples.grid.slowest_axis
    rows_per_index = shape[0] * shape[1] // shape[axis]
    for slab, (own, _) in zip(samples.slabs, samples.cuts, strict=True):
        first, end = (-(-index // box[axis]) * rows_per_index for index in (own.start, own.stop))
        if first < end:
            yield slab, range(first, end)


def plan_cuts(layout: Layout, max_buffer_bytes: int) -> list[Cut]:
    """As few as fit. The pixels and the lattice have the same cells, so they are cut alike."""
    grid, axis = layout.pixels, layout.pixels.slowest_axis
    side, cell = grid.shape[axis], grid.cell[axis]
    item_bytes = max(2 * grid.bands, 4)
    fitting = (max_buffer_bytes // item_bytes - TILE) // grid.pitch // (grid.rows // side)
    if side <= fitting:
        return [Cut(range(side), range(side))]
    margin = (layout.lattice.lengths(WINDOW)[axis] + 1) * layout.stride[axis]
    step = (fitting - 2 * margin) // cell * cell
    if step < 1:
        raise DeviceError(
            f"the device's largest buffer, of {max_buffer_bytes} bytes, cannot hold a strip of this"
            " image as high as a kernel; use a smaller spatial_bandwidth or device='cpu'"
        )
    return [
        Cut(
            range(first, min(first + step, side)),
            range(max(first - margin, 0), min(first + step + margin, side)),
        )
        for first in range(0, side, step)
    ]


def _rescale(span: range, per_unit: int, items: int) -> range:
    """The items of every unit that `span` reaches into."""
    return range(span.start // per_unit * items, -(-span.stop // per_unit) * items)
