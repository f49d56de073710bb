"""Steps 2 to 4 in their rounds: from features to a cluster for every pixel."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pymsocl import assignment
from pymsocl.assignment import Contest
from pymsocl.backend import Backend, Ints
from pymsocl.density import sample_density
from pymsocl.grid import SUBSTEPS
from pymsocl.layout import Layout
from pymsocl.modes import Modes
from pymsocl.sampling import Sampler, make_lattice
from pymsocl.seeking import seek_modes
from pymsocl.settings import Settings
from pymsocl.storage import Samples
from pymsocl.timing import Stopwatch

COVERAGE = 0.99
DETAIL_COVERAGE = 0.995


class Overlap(NamedTuple):
    """How a window of a video's frames goes on from the one before, and into the next."""

    modes: Modes
    """Those so far, at this window's positions. It adds its own."""
    seeded: int = 0
    """The first frames, which have had their kernels."""
    deferred: int = 0
    """The last frames, which get kernels but no labels, as they need the next window's modes."""


def find_clusters(
    backend: Backend,
    pixels: Samples,
    layout: Layout,
    settings: Settings,
    stopwatch: Stopwatch,
    seeded: Callable[[Ints, bool], object] = lambda cells, late: None,
    overlap: Overlap | None = None,
) -> Ints:
    """Labels `pixels`. Returns the colour of each label's mode; row 0 belongs to no pixel.

    `seeded` is told the cells of each round's seeds, which is the order of their labels.
    """
    procedure, stage = settings.procedure, stopwatch.stage
    overlap = overlap or Overlap(Modes(pixels.grid.bands))
    modes, (depth, *_), layer = overlap.modes, pixels.grid.shape, pixels.grid.cell[0]
    cells_per_layer = math.prod(pixels.grid.cells[1:])

    # Varga and Karacs's recursion: seed, seek and cover, until enough is covered.
    with stage("sampling"):
        lattice = make_lattice(backend, pixels, layout, settings.seed)
        density = None
        if settings.kernel != "gaussian":
            density = sample_density(backend, pixels, layout.stride, settings)
        seek = partial(seek_modes, backend, lattice, settings=settings, density=density)
        sampler = Sampler(backend, lattice, settings, COVERAGE)
        sampler.spare(slice(overlap.seeded // layer * cells_per_layer))
        total = int(sampler.open.sum())
        while seeds := sampler.next_seeds(layout.block_of_cell):
            seeded(seeds.cells, False)
            with stage("seeking"):
                starts, blocks = seeds.positions * SUBSTEPS, layout.block_of_cell[seeds.cells]
                kernels = seek(starts, seeds.colours, groups=blocks)
            with stage("assignment"):
                first_label = modes.add(layout.to_pixels(kernels.positions), kernels.colours)
                cells = sampler.cells_to_cover(seeds, assignment.covering_reach(lattice, kernels))
                sampler.open[cells] = assignment.cover(
                    backend, lattice, layout.block, kernels, seeds.cells, first_label, cells
                )
            stopwatch.report("seeking", total - int(sampler.open.sum()), total)

    # The pixels that paths do not own go to their closest modes.
    with stage("assignment"):
        if not procedure.paths_own_pixels:
            sampler = Sampler(backend, pixels, settings, DETAIL_COVERAGE)
        sampler.open[-((overlap.deferred - depth) // layer) * cells_per_layer :] = 0
        contests = assignment.contests(layout, procedure)
        if overlap.seeded:  # those frames' modes may lie before the window
            contests.append(Contest(contests[-1].reach * 2))
        for done, contest in enumerate(contests):
            stopwatch.report("assignment", done, len(contests))
            cells = sampler.open_cells()
            if not len(cells):
                break
            sampler.open[cells] = assignment.assign_closest(
                backend, pixels, modes, cells, contest, procedure
            )
            with stage("sampling"):
                seeds = sampler.next_seeds() if contest.then_seed else None
            if seeds:
                seeded(seeds.cells, True)
                with stage("seeking"):
                    kernels = seek(layout.to_lattice(seeds.positions), seeds.colours)
                # It stays at its seed: a detail's few samples would pull it away from where needed.
                modes.add(seeds.positions, kernels.colours)
    return np.pad(modes.colours, ((1, 0), (0, 0)))
