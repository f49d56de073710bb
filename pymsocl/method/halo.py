"""Works out how far from a pixel the image can change its cluster."""

import numpy as np

from pymsocl.backends.grid import TILE
from pymsocl.method.closest import searches
from pymsocl.method.layout import Layout
from pymsocl.options.settings import Settings


def with_halo(box: tuple[slice, ...], layout: Layout, settings: Settings) -> tuple[slice, ...]:
    """Return a part of the image which, laid out by `Layout.part`, has its clusters in `box`."""
    grid, procedure = layout.pixels, settings.procedure
    if procedure.global_rules:
        return tuple(slice(0, side) for side in grid.shape)
    cell, block = np.array(grid.cell), np.multiply(grid.cell, layout.block)
    rounding = 2 * np.array(layout.stride)
    travel = grid.lengths(procedure.max_travel) + rounding
    window = grid.lengths(procedure.sight) + rounding
    starts, stops = np.array([[side.start, side.stop] for side in box]).T
    if settings.sampling == "adaptive":
        # A label comes from a mode, and that from a seed. A late mode stays at its seed, which is
        # drawn from a whole cell's labels; an early one depends on its whole block.
        planned = searches(layout, procedure)
        to_seeds = TILE + travel + grid.lengths(planned[-1].reach)
        for search in planned:
            if search.then_seed:
                to_seeds += cell + TILE + grid.lengths(search.reach)
        starts, stops = (
            (starts - to_seeds) // block * block,
            -(-(stops + to_seeds) // block) * block,
        )
    corner = np.lcm(cell, layout.contour_box)
    starts = np.maximum((starts - travel - window) // corner * corner, 0)
    stops = np.minimum(stops + travel + window, grid.shape)
    return tuple(map(slice, starts.tolist(), stops.tolist()))
