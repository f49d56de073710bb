"""Step 2: decides where kernels start, and when there have been enough (the paper's 3.1, 3.2)."""

import math

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.grid import AXES, SUBSTEPS, PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.backends.structs import pack
from pymsocl.method.closest import with_mask_counted
from pymsocl.method.run import Run
from pymsocl.method.seeking import Seeds
from pymsocl.method.slabs import Samples, Slab

CACHE_MISS_WORK = 100
LATE_COVERAGE = 0.995


def make_lattice(run: Run, pixels: Samples) -> Samples:
    """Take one pixel, at a hashed offset, from each box of the layout's stride."""
    grid, stride = run.layout.lattice, run.layout.stride
    if max(stride) == 1:
        return pixels
    with run.monitor.stage("sampling"):
        bounds = [slab.bounds for slab in pixels.slabs]
        lattice = Samples.allocate(run.backend, grid, bounds, stride[grid.slowest_axis])
        jitter = pack("Jitter", stride=stride, seed=run.settings.seed)
        for slab, source in zip(lattice.slabs, pixels.slabs, strict=True):
            run.backend.run(
                "make_lattice",
                len(slab.grid.held_rows),
                *(slab.grid.packed, source.grid.packed, jitter),
                *(source.features, slab.features, slab.labels),
                work=slab.grid.pitch * CACHE_MISS_WORK,
            )
        return with_mask_counted(run, lattice) if pixels.masked else lattice


class Sampler:
    """Gives seeds to the cells of a grid, round after round, until nearly all of each is covered.

    Args:
        to_seed: The cells that may get seeds, if not all.
        late: Whether the samples are the pixels, after the rounds on the lattice.
    """

    def __init__(
        self,
        run: Run,
        samples: Samples,
        to_seed: NDArray[np.bool_] | None = None,
        late: bool = False,
    ) -> None:
        self._run, self._settings, self._late, self._rounds = run, run.settings, late, 0
        self.samples, self.spares_cells = samples, to_seed is not None
        self.open = samples.present.copy()
        """How many samples of each cell have no label. Assignment brings it up to date."""
        self._tolerated = self.open * (
            1 - (LATE_COVERAGE if late else run.settings.procedure.coverage)
        )
        if to_seed is not None:
            self._tolerated[~to_seed] = self.open[~to_seed]
        self._seeded = np.zeros(len(self.open), np.int32)

    def open_cells(self) -> Ints:
        """List the cells that have samples with no label."""
        return _where(self.open > 0)

    def cells_to_cover(self, seeded: Ints, reach: PerAxis) -> Ints:
        """List the cells within `reach` of those seeded, whose open samples still matter."""
        owned = self._settings.procedure.paths_own_pixels
        if not owned and self._settings.kernels_per_round is None:
            return seeded  # no other cell will want a seed again
        matter = self.open > 0 if owned else self._wanting()
        return _where(matter & self.samples.grid.around(seeded, reach))

    def next_seeds(self) -> Seeds | None:
        """Draw an open sample from each cell that wants a seed, if there is any such cell."""
        layout, limit = self._run.layout, self._settings.kernels_per_round
        with self._run.monitor.stage("sampling"):
            if not len(cells := _where(self._wanting())):
                return None
            blocks = layout.block_of_cell
            if limit is not None and not self._late:  # each block takes its most open cells
                cells = cells[np.lexsort((-self.open[cells], blocks[cells]))]
                rank = np.arange(len(cells)) - np.searchsorted(blocks[cells], blocks[cells])
                cells = np.sort(cells[rank < limit])
            self._seeded[cells] += 1
            self._rounds += 1
            drawn = self.samples.map_cells(cells, self._draw)
            positions, colours = drawn[:, :AXES], drawn[:, AXES:]
            if self._late:
                return Seeds(cells, positions, layout.to_lattice(positions), colours)
            return Seeds(cells, positions, positions * SUBSTEPS, colours, blocks[cells])

    def _wanting(self) -> NDArray[np.bool_]:
        """Mark the cells that are due another seed."""
        procedure = self._settings.procedure
        if procedure.global_rules and self.open.sum() <= self._tolerated.sum():
            return np.zeros(len(self.open), bool)
        return (self.open > self._tolerated) & (self._seeded < procedure.max_seeds_per_cell)

    def _draw(self, slab: Slab, cells: Ints) -> Ints:
        backend, grid = self._run.backend, slab.grid
        found = backend.empty(len(cells) * (AXES + grid.bands), np.int32)
        backend.run(
            "draw_seeds",
            len(cells),
            *(grid.packed, pack("SeedDraw", seed=self._settings.seed, round=self._rounds)),
            *(backend.upload(cells), slab.features, slab.labels, found),
            work=math.prod(grid.cell),
        )
        return backend.download(found).reshape(len(cells), -1)


def _where(wanted: NDArray[np.bool_]) -> Ints:
    return np.flatnonzero(wanted).astype(np.int32)
