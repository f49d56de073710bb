"""Step 5 under our presets: joins regions by their sizes, their colours and their border.

_cpu/balancing.pxi has the cost of a border. This file gives it its units, and says how far to go.
"""

import math
from typing import NamedTuple

from pymsocl._cpu.graph import RegionGraph
from pymsocl.backends.grid import Grid, PerAxis
from pymsocl.backends.protocol import Floats, Ints

LIMIT_IN_PATCH = 1 / 8
"""Cheaper borders go patch by patch, on all threads, which keeps the image's graph small."""
RISE = 3.0
"""Rounds of joins allow ever higher costs, each so many times the last."""
RISE_FOR_SMALL = 16.0
"""Few nodes are still small at high costs, so their order hardly matters."""
LONGEST_FACE = 16

History = list[tuple[Ints, Floats]]


class Balance(NamedTuple):
    """The merge rule for one image. All but the last field are the `Rule` of balancing.pxi."""

    inverse_range: float
    box_pixels: float
    length_unit: float
    max_size: int
    """0 for no limit."""
    face_lengths: PerAxis
    """What two neighbouring pixels add to a border's length, along each axis."""

    @classmethod
    def of(cls, grid: Grid, max_size: int | None = None) -> "Balance":
        """Measure sizes and borders in the bandwidths of a whole image's grid."""
        box = [min(max(n, 1), side) for n, side in zip(grid.bandwidth, grid.shape, strict=True)]
        spanned = [n for n, side in zip(box, grid.shape, strict=True) if side > 1] or [1]
        unit = max(min(spanned), max(spanned) / LONGEST_FACE)
        faces = tuple(max(round(length / unit), 1) for length in box)
        pixels, most = math.prod(box), max_size or 0
        return cls(1 / math.sqrt(grid.range2), pixels, unit / pixels, most, faces)

    def absorb_small(self, graph: RegionGraph, min_size: int) -> None:
        """Join each node under `min_size` across its cheapest border, whatever that costs."""
        graph.join_cheapest(self._asdict(), math.inf, RISE_FOR_SMALL, smaller_than=min_size)

    def merge(self, graph: RegionGraph, history: History | None = None) -> None:
        """Remove every border that costs under 1."""
        graph.join_cheapest(self._asdict(), 1, RISE, history=history)
