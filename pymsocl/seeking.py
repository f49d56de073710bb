"""Step 3: the kernels of a round climb the density together (Eq. 2 and 3), with abridging (3.5)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymsocl.backend import Backend, Buffer, Ints, Loop, pack
from pymsocl.density import Density
from pymsocl.grid import AXES, SUBSTEPS, Grid, PerAxis
from pymsocl.settings import Settings
from pymsocl.storage import Samples

TOLERANCE = 0.02
"""A kernel rests after a shorter step, in bandwidths."""

# The columns of a record, as in cl/seeking.h.
STEPS, RESTING, PATH_LENGTH = 0, 1, 2
SEED = slice(3, 3 + AXES)
TRAVEL = slice(SEED.stop, SEED.stop + AXES)
POSITION = slice(TRAVEL.stop, TRAVEL.stop + AXES)
COLOUR = slice(POSITION.stop, None)


@dataclass(frozen=True)
class Kernels:
    """A round's kernels after their climb. Positions are in substeps of the lattice."""

    records: Ints
    device_records: Buffer
    paths: Buffer
    path_capacity: int

    @property
    def positions(self) -> Ints:
        return self.records[:, POSITION]

    @property
    def colours(self) -> Ints:
        return self.records[:, COLOUR]

    @cached_property
    def farthest_travel(self) -> PerAxis:
        return tuple(int(column.max()) for column in self.records[:, TRAVEL].T)


def seek_modes(
    backend: Backend,
    lattice: Samples,
    positions: Ints,
    colours: Ints,
    settings: Settings,
    groups: Ints | None = None,
    density: Density | None = None,
) -> Kernels:
    """Climb from the given points. The kernels of a group stop once the share `abridging` of them
    rests; without `groups`, each goes on until it rests. They climb the `density`, if there is
    one, which has the lattice's shape."""
    grid, procedure, count = lattice.grid, settings.procedure, len(positions)
    records: Ints = np.zeros((count, COLOUR.start + grid.bands), np.int32)
    records[:, SEED] = records[:, POSITION] = positions
    records[:, COLOUR] = colours
    capacity = min(procedure.max_path_points, settings.max_iter + 1)
    paths = backend.empty(count * capacity * (AXES + grid.bands), np.int32)
    device_records = backend.upload(records)
    # A substep more than the window covers its rounding.
    window = tuple(length + 1 for length in grid.lengths(procedure.window, SUBSTEPS))
    limits = (*window, *grid.lengths(procedure.max_travel, SUBSTEPS))
    tuning = (procedure.path_spacing**2, TOLERANCE**2, 1 / grid.range2)
    work = grid.window_samples(procedure.window)

    def shares(moving: Ints, at: Ints) -> list[tuple[Loop, Grid, Ints, list[Buffer]]]:
        if density:
            return [("seek_fitted", grid, moving, [density.packed(), density.samples])]
        by_slab = lattice.share_out(moving, at)
        return [("seek", slab.grid, share, [slab.features]) for slab, share in by_slab]

    def climb(moving: Ints, until_step: int, steps: int) -> Ints:
        """In several calls if it would be long, or if kernels pass from one slab to another."""
        now, steps_now = records, min(max(backend.max_task_work // work, 1), steps)
        rule = pack((*limits, until_step, steps_now, capacity), tuning)
        while len(moving):
            for loop, held, share, terrain in shares(moving, now[:, POSITION]):
                buffers = backend.upload(share), *terrain, device_records, paths
                backend.run(
                    loop, len(share), held.packed, rule, *buffers, work=work, steps=steps_now
                )
            now = backend.download(device_records).reshape(count, -1)
            moving = moving[(now[moving, RESTING] == 0) & (now[moving, STEPS] < until_step)]
        return now

    moving: Ints = np.arange(count, dtype=np.int32)
    if groups is None or settings.abridging == 1:
        records = climb(moving, settings.max_iter, settings.max_iter)
        return Kernels(records, device_records, paths, capacity)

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
    return Kernels(records, device_records, paths, capacity)
