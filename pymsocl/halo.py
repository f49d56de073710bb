"""How far from a pixel the image can change its cluster."""

import numpy as np

from pymsocl.assignment import contests
from pymsocl.backend import Ints
from pymsocl.grid import TILE, Grid
from pymsocl.layout import Layout, strides
from pymsocl.procedure import MIN_DENSITY_SIDE, Procedure


def with_halo(box: tuple[slice, ...], layout: Layout, procedure: Procedure) -> tuple[slice, ...]:
    """A part of the image which, laid out by `Layout.part`, has the image's clusters in `box`."""
    grid = layout.pixels
    if procedure.global_rules:
        return tuple(slice(0, side) for side in grid.shape)
    cell, block = np.array(grid.cell), np.multiply(grid.cell, layout.block)
    rounding = 2 * np.array(layout.stride)
    travel = grid.lengths(procedure.max_travel) + rounding
    window = grid.lengths(procedure.sight) + rounding
    # A label comes from a mode, and that from a seed. A late seed is drawn from a whole cell's
    # labels, and an early one depends on its whole block.
    searches = contests(layout, procedure)
    to_seeds = TILE + travel + grid.lengths(searches[-1].reach)
    for contest in searches:
        if contest.then_seed:
            to_seeds += cell + TILE + travel + grid.lengths(contest.reach)
    starts = ([side.start for side in box] - to_seeds) // block * block - travel - window
    stops = -(-([side.stop for side in box] + to_seeds) // block) * block + travel + window
    return _inside(grid, starts // cell * cell, stops)


def with_dense_halo(
    box: tuple[slice, ...], layout: Layout, procedure: Procedure
) -> tuple[slice, ...]:
    """The same for dense sampling. The part also starts at a sample of the density."""
    grid, per_bandwidth = layout.pixels, procedure.dense_samples_per_bandwidth
    stride = np.array(strides(grid.shape, grid.bandwidth, per_bandwidth, MIN_DENSITY_SIDE))
    reach = 4 * stride + grid.lengths(procedure.max_travel) + grid.lengths(procedure.sight)
    step = np.lcm(stride, grid.cell)
    starts = ([side.start for side in box] - reach) // step * step
    return _inside(grid, starts, [side.stop for side in box] + reach)


def _inside(grid: Grid, starts: Ints, stops: Ints) -> tuple[slice, ...]:
    starts, stops = np.maximum(starts, 0), np.minimum(stops, grid.shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))
