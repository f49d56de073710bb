"""Step 4: gives samples to the kernels whose paths cover them (Eq. 4 and 5), and the rest to the
closest mode."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.grid import SUBSTEPS, PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.backends.structs import pack
from pymsocl.method.closest import ModeTable, Search, assign_closest, searches
from pymsocl.method.density import Density
from pymsocl.method.modes import Modes, Round
from pymsocl.method.run import Run
from pymsocl.method.sampling import Sampler
from pymsocl.method.seeking import TRAVEL, Kernels, seek_modes
from pymsocl.method.slabs import Samples, run_on_tiles


def assign_to_paths(run: Run, sampler: Sampler, kernels: Kernels, modes: Modes) -> Modes:
    """Let a round's kernels cover the sampler's lattice. Returns `modes` with theirs added."""
    with run.monitor.stage("assignment"):
        lattice = sampler.samples
        cells = sampler.cells_to_cover(kernels.cells, reach := covering_reach(lattice, kernels))
        sampler.open[cells] = cover(run, lattice, kernels, reach, modes.total + 1, cells)
        found = Round(
            kernels.cells, run.layout.to_pixels(kernels.positions), kernels.colours.copy()
        )
    total = int(lattice.present.sum())
    run.monitor.report("seeking", total - int(sampler.open.sum()), total)
    return modes.after(found)


def cover(
    run: Run, lattice: Samples, kernels: Kernels, reach: PerAxis, first_label: int, cells: Ints
) -> Ints:
    """Give the open samples of `cells` to the kernels of their block whose paths cover them.

    Returns how many stay open in each.
    """
    rule = partial(
        pack,
        "Cover",
        radius=[length + 1 for length in lattice.grid.lengths(1, SUBSTEPS)],
        cell_reach=reach,
        block=run.layout.block,
        path_capacity=kernels.path_capacity,
        first_label=first_label,
    )
    paths = kernels.device_records, kernels.paths
    return run_on_tiles(run.backend, "cover", lattice, rule, cells, kernels.cells, *paths)


def assign_to_closest_modes(
    run: Run,
    pixels: Samples,
    sampler: Sampler,
    density: Density | None,
    modes: Modes,
    to_label: NDArray[np.bool_] | None,
) -> Modes:
    """Label the pixels that no path owns. Returns `modes` with those of any late kernels, which
    start at details that the lattice has missed."""
    lattice, spared, procedure = sampler.samples, sampler.spares_cells, run.settings.procedure
    with run.monitor.stage("assignment"):
        if not procedure.paths_own_pixels:
            sampler = Sampler(run, pixels, late=True)
        if to_label is not None:
            sampler.open[~to_label] = 0
        planned, table = searches(run.layout, procedure), None
        if spared:  # the modes of cells that had no kernels may lie outside the image
            planned.append(Search(planned[-1].reach * 2))
        for done, search in enumerate(planned):
            run.monitor.report("assignment", done, len(planned))
            if not len(cells := sampler.open_cells()):
                break
            table = table or ModeTable.of(modes, pixels)
            sampler.open[cells] = assign_closest(run, pixels, table, cells, search)
            if search.then_seed and (seeds := sampler.next_seeds()):
                colours = seek_modes(run, lattice, seeds, density).colours.copy()
                # It stays at its seed: a detail's few samples would pull it away from where needed.
                modes, table = modes.after(Round(seeds.cells, seeds.positions, colours)), None
    return modes


def covering_reach(lattice: Samples, kernels: Kernels) -> PerAxis:
    """Work out how many cells from its seed's a kernel of this round can cover."""
    travel = [axis.max() for axis in kernels.records[:, TRAVEL].T]
    lengths = np.add(travel, lattice.grid.lengths(1, SUBSTEPS))
    return lattice.grid.cells_spanned(tuple((-(-lengths // SUBSTEPS)).tolist()))
