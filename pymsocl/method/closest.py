"""Searches for each pixel's closest mode in the joint space (the paper's 3.2)."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pymsocl.backends.grid import AXES, TILE
from pymsocl.backends.protocol import Ints
from pymsocl.backends.structs import pack
from pymsocl.method.layout import Layout
from pymsocl.method.modes import Modes
from pymsocl.method.run import Run
from pymsocl.method.slabs import Samples, run_on_tiles
from pymsocl.options.procedure import Procedure

NO_LIMIT = 1e30
LEFTOVER_REACH = 4.0


class Search(NamedTuple):
    """Says which modes a pixel may take: those within `reach` of its tile that cost it less than
    the square of `fit`, in spatial and range bandwidths."""

    reach: float
    fit: float = math.inf
    reopen: bool = False
    """Whether pixels that have a label choose again."""
    then_seed: bool = False
    """Whether the pixels that it leaves open get a round of kernels."""


class ModeTable(NamedTuple):
    """The modes in the order of their cells, as cl/closest.h takes them."""

    columns: Ints
    cells: Ints

    @classmethod
    def of(cls, modes: Modes, pixels: Samples, tags: Ints | None = None) -> "ModeTable":
        """Sort the modes. One that lies before the image counts for the nearest cell.

        The last row has each mode's label, or else its item of `tags`.
        """
        count, positions = modes.total, modes.positions
        cells = pixels.grid.cells_of(np.maximum(positions, 0))
        order = np.argsort(cells, kind="stable")
        columns = np.zeros((AXES + pixels.grid.bands + 1, count + TILE), np.int32)
        columns[:AXES, :count] = positions.take(order, axis=0).T
        columns[AXES:-1, :count] = modes.colours.take(order, axis=0).T
        columns[-1, :count] = order + 1 if tags is None else tags[order]
        return cls(columns, cells)


def assign_closest(
    run: Run, pixels: Samples, modes: ModeTable, cells: Ints, search: Search
) -> Ints:
    """Give each open pixel of `cells` to its closest mode. Returns how many stay open in each."""
    grid = pixels.grid
    rule = partial(
        pack,
        "Search",
        radius=grid.lengths(search.reach),
        table_pitch=modes.columns.shape[1],
        reopen=search.reopen,
        reach2=search.reach**2,
        distance_cost=run.settings.procedure.distance_cost * grid.range2,
        cost_limit=min(search.fit**2 * grid.range2, NO_LIMIT),
    )
    table = run.backend.upload(modes.columns)
    return run_on_tiles(run.backend, "assign_closest", pixels, rule, cells, modes.cells, table)


def with_mask_counted(run: Run, samples: Samples) -> Samples:
    """Count the samples that are not left out, before any has a label."""
    # A search among no modes changes nothing, and counts the samples that stay open.
    none = ModeTable.of(Modes.none(samples.grid), samples)
    cells = np.arange(len(samples.present), dtype=np.int32)
    present = assign_closest(run, samples, none, cells, Search(reach=0))
    return samples._replace(present=present, masked=True)


def searches(layout: Layout, procedure: Procedure) -> list[Search]:
    """List ever wider searches for the closest mode, the last of which leaves no pixel open."""
    grid = layout.pixels
    if procedure.paths_own_pixels:
        # A mode out of reach costs more than this fit, so these find the closest mode of all.
        diagonal = math.hypot(*np.divide(grid.shape, grid.bandwidth))
        doublings = max(math.ceil(math.log2(diagonal / LEFTOVER_REACH)), 0)
        *reaches, whole = (LEFTOVER_REACH * 2**doubling for doubling in range(doublings + 1))
        fit_per_reach = math.sqrt(procedure.distance_cost)
        return [*(Search(reach, reach * fit_per_reach) for reach in reaches), Search(whole)]
    # Each cell has had a seed, or a pixel that found a mode; and no kernel has gone far.
    farthest = np.add(grid.cell, grid.lengths(procedure.max_travel)) + layout.stride
    sure = math.hypot(*(np.minimum(farthest, grid.shape) / grid.bandwidth))
    # The seeds may have missed a detail. What fits no mode well gets a seed; then texture takes
    # its modes, so that in a cell that has both, the next seed falls on the foreign colour.
    return [
        Search(reach=2, fit=2.5, reopen=True, then_seed=True),
        Search(reach=3, fit=5, then_seed=True),
        Search(LEFTOVER_REACH, fit=8),
        Search(max(sure, LEFTOVER_REACH)),
    ]
