"""Step 2: where kernels start, and when there have been enough (the paper's 3.1 and 3.2)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Ints, pack
from pymsocl.grid import AXES, Samples
from pymsocl.layout import Layout
from pymsocl.settings import Settings


class Seeds(NamedTuple):
    cells: Ints
    """Ascending, with no repeats."""
    positions: Ints
    """Indices in the grid that they were drawn from."""
    colours: Ints


def make_lattice(backend: Backend, pixels: Samples, layout: Layout, seed: int) -> Samples:
    if max(layout.stride) == 1:
        return pixels
    lattice = Samples.allocate(backend, layout.lattice)
    backend.run(
        "make_lattice",
        lattice.grid.rows,
        lattice.grid.packed,
        pixels.grid.packed,
        pack((*layout.stride, _signed(seed))),
        pixels.features,
        lattice.features,
        lattice.labels,
    )
    return lattice


class Sampler:
    """Knows how many samples of each cell are open, and holds one of them ready as a seed."""

    def __init__(self, backend: Backend, samples: Samples, settings: Settings) -> None:
        self._backend = backend
        self._samples = samples
        self._settings = settings
        sizes = samples.grid.cell_sizes
        self._tolerated = sizes * (1 - settings.procedure.coverage)
        self._seeded = np.zeros(len(sizes), np.int32)
        self._drawn = np.empty((len(sizes), AXES + samples.grid.bands), np.int32)
        self.open = np.empty(len(sizes), np.int32)
        self.recount(np.arange(len(sizes), dtype=np.int32))

    def recount(self, cells: Ints, draw: int = 0) -> None:
        """The same open samples and `draw` give the same seed, however often they are counted."""
        if not len(cells):
            return
        backend, (grid, features, labels) = self._backend, self._samples
        found = backend.empty(len(cells) * (1 + AXES + grid.bands), np.int32)
        lottery = pack((_signed(self._settings.seed), draw))
        backend.run(
            "find_open",
            len(cells),
            grid.packed,
            lottery,
            backend.upload(cells),
            features,
            labels,
            found,
        )
        rows = backend.download(found).reshape(len(cells), -1)
        self.open[cells] = rows[:, 0]
        self._drawn[cells] = rows[:, 1:]

    def wanting(self) -> NDArray[np.bool_]:
        """The cells that are due another seed."""
        procedure = self._settings.procedure
        if procedure.global_rules and self.open.sum() <= self._tolerated.sum():
            return np.zeros(len(self.open), bool)
        return (self.open > self._tolerated) & (self._seeded < procedure.max_seeds_per_cell)

    def next_seeds(self, blocks: Ints | None = None) -> Seeds | None:
        """A seed in each cell that wants one. Given each cell's block, `kernels_per_round` holds
        for every block, and goes to the cells where most is open."""
        cells = where(self.wanting())
        if not len(cells):
            return None
        if blocks is not None and self._settings.kernels_per_round is not None:
            cells = cells[np.lexsort((-self.open[cells], blocks[cells]))]
            rank = np.arange(len(cells)) - np.searchsorted(blocks[cells], blocks[cells])
            cells = np.sort(cells[rank < self._settings.kernels_per_round])
        self._seeded[cells] += 1
        drawn = self._drawn.take(cells, axis=0)
        return Seeds(cells, drawn[:, :AXES], drawn[:, AXES:])


def where(wanted: NDArray[np.bool_]) -> Ints:
    return np.flatnonzero(wanted).astype(np.int32)


def _signed(seed: int) -> int:
    return seed - (seed >> 31 << 32)
