"""Step 2: where kernels start, and when there have been enough (the paper's 3.1 and 3.2)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.assignment import count_open
from pymsocl.backend import Backend, Ints, pack
from pymsocl.grid import AXES, PerAxis
from pymsocl.layout import Layout
from pymsocl.settings import Settings, signed
from pymsocl.storage import Samples, Slab

CACHE_MISS_WORK = 100


class Seeds(NamedTuple):
    cells: Ints
    """Ascending, with no repeats."""
    positions: Ints
    """Indices in the grid that they were drawn from."""
    colours: Ints


def make_lattice(backend: Backend, pixels: Samples, layout: Layout, seed: int) -> Samples:
    if max(layout.stride) == 1:
        return pixels
    stride = layout.stride[layout.lattice.slowest_axis]
    lattice = Samples.allocate(backend, layout.lattice, pixels.cuts, stride)
    jitter = pack((*layout.stride, signed(seed)))
    for slab, source in zip(lattice.slabs, pixels.slabs, strict=True):
        backend.run(
            "make_lattice",
            len(slab.grid.held_rows),
            *(slab.grid.packed, source.grid.packed, jitter),
            *(source.features, slab.features, slab.labels),
            work=slab.grid.pitch * CACHE_MISS_WORK,
        )
    return lattice._replace(masked=pixels.masked)


class Sampler:
    """Gives seeds to the cells of a grid until the share `coverage` of each is not open."""

    def __init__(
        self, backend: Backend, samples: Samples, settings: Settings, coverage: float
    ) -> None:
        self._backend, self._samples, self._settings = backend, samples, settings
        self.open = count_open(backend, samples)
        """How many samples of each cell have no label. Assignment brings it up to date."""
        self._tolerated = self.open * (1 - coverage)
        self._seeded = np.zeros(len(self.open), np.int32)
        self._rounds = 0

    def spare(self, cells: slice) -> None:
        """They get no seeds."""
        self._tolerated[cells] = self.open[cells]

    def open_cells(self) -> Ints:
        return _where(self.open > 0)

    def cells_to_cover(self, seeds: Seeds, reach: PerAxis) -> Ints:
        """The cells within `reach` of the seeds whose open samples still matter."""
        owned = self._settings.procedure.paths_own_pixels
        if not owned and self._settings.kernels_per_round is None:
            return seeds.cells  # no other cell will want a seed again
        matter = self.open > 0 if owned else self._wanting()
        return _where(matter & self._samples.grid.around(seeds.cells, reach))

    def _wanting(self) -> NDArray[np.bool_]:
        """The cells that are due another seed."""
        procedure = self._settings.procedure
        if procedure.global_rules and self.open.sum() <= self._tolerated.sum():
            return np.zeros(len(self.open), bool)
        return (self.open > self._tolerated) & (self._seeded < procedure.max_seeds_per_cell)

    def next_seeds(self, blocks: Ints | None = None) -> Seeds | None:
        """An open sample of each cell that wants a seed. Given each cell's block, every block
        gets at most `kernels_per_round`, in the cells where most is open."""
        cells = _where(self._wanting())
        if not len(cells):
            return None
        if blocks is not None and self._settings.kernels_per_round is not None:
            cells = cells[np.lexsort((-self.open[cells], blocks[cells]))]
            rank = np.arange(len(cells)) - np.searchsorted(blocks[cells], blocks[cells])
            cells = np.sort(cells[rank < self._settings.kernels_per_round])
        self._seeded[cells] += 1
        self._rounds += 1
        drawn = self._samples.map_cells(cells, self._draw)
        return Seeds(cells, drawn[:, :AXES], drawn[:, AXES:])

    def _draw(self, slab: Slab, cells: Ints) -> Ints:
        backend, grid = self._backend, slab.grid
        found = backend.empty(len(cells) * (AXES + grid.bands), np.int32)
        backend.run(
            "draw_seeds",
            len(cells),
            *(grid.packed, pack((signed(self._settings.seed), self._rounds))),
            *(backend.upload(cells), slab.features, slab.labels, found),
            work=math.prod(grid.cell),
        )
        return backend.download(found).reshape(len(cells), -1)


def _where(wanted: NDArray[np.bool_]) -> Ints:
    return np.flatnonzero(wanted).astype(np.int32)
