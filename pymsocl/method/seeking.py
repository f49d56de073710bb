"""Step 3: lets a round's kernels climb the density (Eq. 2 and 3), with abridging (3.5)."""

from typing import Any, NamedTuple

import numpy as np

from pymsocl.backends.grid import AXES, SUBSTEPS, Grid
from pymsocl.backends.protocol import Buffer, Ints
from pymsocl.backends.structs import pack
from pymsocl.method.density import Density
from pymsocl.method.run import Run
from pymsocl.method.slabs import Samples

TOLERANCE = 0.02
"""A kernel rests after a shorter step, in bandwidths."""

# The columns of a record, as in cl/seeking.h.
STEPS, RESTING, PATH_LENGTH = 0, 1, 2
SEED = slice(3, 3 + AXES)
TRAVEL = slice(SEED.stop, SEED.stop + AXES)
POSITION = slice(TRAVEL.stop, TRAVEL.stop + AXES)
COLOUR = slice(POSITION.stop, None)


class Seeds(NamedTuple):
    """Where a round's kernels start."""

    cells: Ints
    """Ascending, with no repeats."""
    positions: Ints
    """Indices in the grid that they were drawn from."""
    starts: Ints
    """The same positions, in substeps of the lattice."""
    colours: Ints
    groups: Ints | None = None
    """A group stops once the share `abridging` of it rests. Without any, all kernels climb on."""


class Kernels(NamedTuple):
    """A round's kernels after their climb. Positions are in substeps of the lattice."""

    cells: Ints
    """Where each one started."""
    records: Ints
    device_records: Buffer
    paths: Buffer
    path_capacity: int

    @property
    def positions(self) -> Ints:
        """Where each kernel has ended."""
        return self.records[:, POSITION]

    @property
    def colours(self) -> Ints:
        """The features of each kernel's mode."""
        return self.records[:, COLOUR]


def seek_modes(run: Run, lattice: Samples, seeds: Seeds, density: Density | None = None) -> Kernels:
    """Move a kernel from each seed to its mode, over the lattice or an anisotropic density."""
    with run.monitor.stage("seeking"):
        return _seek(run, lattice, seeds, density)


def _seek(run: Run, lattice: Samples, seeds: Seeds, density: Density | None) -> Kernels:
    backend, settings, grid, groups = run.backend, run.settings, lattice.grid, seeds.groups
    procedure = settings.procedure
    records: Ints = np.zeros((len(seeds.cells), COLOUR.start + grid.bands), np.int32)
    records[:, SEED] = records[:, POSITION] = seeds.starts
    records[:, COLOUR] = seeds.colours
    capacity = min(procedure.max_path_points, settings.max_iter + 1)
    paths = backend.empty(len(records) * capacity * (AXES + grid.bands), np.int32)
    device_records, work = backend.upload(records), grid.window_samples(procedure.window)
    limits = climbing_limits(run, grid)
    limits |= {"path_capacity": capacity, "path_spacing2": procedure.path_spacing**2}
    loop = "seek_fitted" if density else "seek"

    def shares(moving: Ints, at: Ints) -> list[tuple[Grid, Ints, list[Buffer | bytes]]]:
        if density:
            return [(grid, moving, [density.packed(), density.samples])]
        return [(slab.grid, own, [slab.features]) for slab, own in lattice.share_out(moving, at)]

    def climb(moving: Ints, until_step: int, steps: int) -> Ints:
        """Launch again and again if it would be long, or if kernels pass to another slab."""
        now, steps = records, min(max(backend.max_task_work // work, 1), steps)
        rule = pack("Climb", until_step=until_step, steps_now=steps, **limits)
        while len(moving):
            for held, share, source in shares(moving, now[:, POSITION]):
                buffers = backend.upload(share), *source, device_records, paths
                backend.run(loop, len(share), held.packed, rule, *buffers, work=work, steps=steps)
            now = backend.download(device_records).reshape(records.shape)
            moving = moving[(now[moving, RESTING] == 0) & (now[moving, STEPS] < until_step)]
        return now

    moving: Ints = np.arange(len(records), dtype=np.int32)
    if groups is None or settings.abridging == 1:
        records = climb(moving, settings.max_iter, settings.max_iter)
        return Kernels(seeds.cells, records, device_records, paths, capacity)

    members = np.bincount(groups)
    # The nudge keeps 0.6 of 10 at 6, whichever way the product rounds.
    may_move = members - np.ceil(members * settings.abridging * (1 - 1e-12))
    for step in range(1, settings.max_iter + 1):
        records = climb(moving, step, 1)
        moving = moving[records[moving, RESTING] == 0]
        still = groups[moving]
        moving = moving[(np.bincount(still, minlength=len(members)) > may_move)[still]]
        if not len(moving):
            break
    return Kernels(seeds.cells, records, device_records, paths, capacity)


def climbing_limits(run: Run, grid: Grid) -> dict[str, Any]:
    """Return the fields that the structs of adaptive and dense seeking share."""
    procedure = run.settings.procedure
    return {
        # A substep more than the window covers its rounding.
        "window": [length + 1 for length in grid.lengths(procedure.window, SUBSTEPS)],
        "max_travel": grid.lengths(procedure.max_travel, SUBSTEPS),
        "tolerance2": TOLERANCE**2,
        "inverse_range2": 1 / grid.range2,
    }
