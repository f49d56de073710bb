"""Step 4: which kernel a sample belongs to (Eq. 4 and 5), and what happens to the rest (3.2)."""

import math
from typing import NamedTuple

import numpy as np

from pymsocl.backend import Backend, Buffer, Ints, Loop, pack
from pymsocl.grid import SUBSTEPS, TILE, PerAxis
from pymsocl.layout import Layout
from pymsocl.modes import Modes
from pymsocl.procedure import TUNED, Procedure
from pymsocl.seeking import Kernels
from pymsocl.storage import Samples, Slab

NO_LIMIT = 1e30
LEFTOVER_REACH = 4.0
TILE_WORK = 25 * TILE**2
"""About what a tile of rich texture costs."""


class Contest(NamedTuple):
    """Which modes a pixel may take: those within `reach` of its tile that cost it less than the
    square of `fit`, in spatial and range bandwidths."""

    reach: float
    fit: float = math.inf
    reopen: bool = False
    """Whether pixels that have a label choose again."""
    then_seed: bool = False
    """Whether the pixels that it leaves open get a round of kernels."""


def covering_reach(lattice: Samples, kernels: Kernels) -> PerAxis:
    """How many cells from its seed's a kernel of this round can cover."""
    grid = lattice.grid
    return grid.cells_spanned(
        tuple(
            -(-(travel + radius) // SUBSTEPS)
            for travel, radius in zip(
                kernels.farthest_travel, grid.lengths(1, SUBSTEPS), strict=True
            )
        )
    )


def cover(
    backend: Backend,
    lattice: Samples,
    block: PerAxis,
    kernels: Kernels,
    seed_cells: Ints,
    first_label: int,
    cells: Ints,
) -> Ints:
    """Give the open samples of `cells` to the kernels of their block whose paths cover them.

    Returns how many stay open in each.
    """
    grid = lattice.grid
    radius = (length + 1 for length in grid.lengths(1, SUBSTEPS))
    reach = covering_reach(lattice, kernels)
    rule = pack((*radius, *reach, *block, kernels.path_capacity, first_label))
    return _run_on_tiles(
        backend, "cover", lattice, rule, cells, seed_cells, kernels.device_records, kernels.paths
    )


def assign_closest(
    backend: Backend,
    pixels: Samples,
    modes: Modes,
    cells: Ints,
    contest: Contest,
    procedure: Procedure,
) -> Ints:
    """Give each open pixel of `cells` to its closest mode in the joint space.

    Returns how many stay open in each.
    """
    grid = pixels.grid
    table, homes = modes.table(grid)
    costs = (procedure.distance_cost * grid.range2, min(contest.fit**2 * grid.range2, NO_LIMIT))
    rule = pack(
        (*grid.lengths(contest.reach), table.shape[1], contest.reopen),
        (contest.reach**2, *costs),
    )
    return _run_on_tiles(
        backend, "assign_closest", pixels, rule, cells, homes, backend.upload(table)
    )


def count_open(backend: Backend, samples: Samples) -> Ints:
    """The samples of each cell that are not absent. It may take their labels away."""
    sizes = samples.grid.cell_sizes.astype(np.int32)
    if not samples.masked:
        return sizes
    cells, none = np.arange(len(sizes), dtype=np.int32), Modes(samples.grid.bands)
    return assign_closest(backend, samples, none, cells, Contest(reach=0, reopen=True), TUNED)


def _run_on_tiles(
    backend: Backend,
    loop: Loop,
    samples: Samples,
    rule: bytes,
    cells: Ints,
    cells_of_rivals: Ints,
    *rivals: Buffer,
) -> Ints:
    if not len(cells):  # the last cells seeded may have reached their limit of seeds
        return cells
    starts = backend.upload(samples.grid.cell_starts(cells_of_rivals))

    def run(slab: Slab, share: Ints) -> Ints:
        open_counts = backend.zeros(len(share), np.int32)
        backend.run(
            loop,
            len(share) * slab.grid.tiles_per_cell,
            *(slab.grid.packed, pack([len(share)]) + rule, backend.upload(share), starts, *rivals),
            *(slab.features, slab.labels, open_counts),
            work=TILE_WORK,
        )
        return backend.download(open_counts)

    return samples.map_cells(cells, run)


def contests(layout: Layout, procedure: Procedure) -> list[Contest]:
    """Ever wider searches for the closest mode, the last of which leaves no pixel open."""
    grid = layout.pixels
    if procedure.paths_own_pixels:
        # A mode out of reach costs more than this fit, so these find the closest mode of all.
        diagonal = math.hypot(*np.divide(grid.shape, grid.bandwidth))
        doublings = max(math.ceil(math.log2(diagonal / LEFTOVER_REACH)), 0)
        *reaches, whole = (LEFTOVER_REACH * 2**doubling for doubling in range(doublings + 1))
        fit_per_reach = math.sqrt(procedure.distance_cost)
        return [*(Contest(reach, reach * fit_per_reach) for reach in reaches), Contest(whole)]
    # Each cell has had a seed, or a pixel that found a mode; and no kernel has gone far.
    farthest = np.add(grid.cell, grid.lengths(procedure.max_travel)) + layout.stride
    sure = math.hypot(*(np.minimum(farthest, grid.shape) / grid.bandwidth))
    near = Contest(reach=2, fit=2.5, reopen=True)
    last = [Contest(LEFTOVER_REACH, fit=8), Contest(max(sure, LEFTOVER_REACH))]
    if max(layout.stride) == 1:
        return [near, *last]
    # The lattice may have missed a detail. What fits no mode well gets a seed; then texture takes
    # its modes, so that in a cell that has both, the next seed falls on the foreign colour.
    return [near._replace(then_seed=True), Contest(reach=3, fit=5, then_seed=True), *last]
