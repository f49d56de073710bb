"""Where a scene is cut into tiles. The labels do not depend on it."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from pymsocl.grid import PerAxis
from pymsocl.raster.source import Box

UNIT = 256
"""Tiles are whole patches of regions.py, and whole blocks of the GeoTIFFs that are written."""


class Tile(NamedTuple):
    row: int
    column: int
    box: Box

    @property
    def origin(self) -> PerAxis:
        return tuple(side.start for side in self.box)

    @property
    def shape(self) -> PerAxis:
        return tuple(side.stop - side.start for side in self.box)


def cut_into_tiles(shape: PerAxis, size: int, with_halo: Callable[[Box], Box]) -> list[Tile]:
    """In raster order."""

    def sides(axis: int) -> list[slice]:
        def overlap(cut: int) -> int:
            seam = with_halo((slice(0, 1), slice(cut, cut), slice(cut, cut)))[axis]
            return int(seam.stop - seam.start)

        return [slice(*ends) for ends in pairwise(_cuts(shape[axis], size, overlap))]

    rows, columns = sides(1), sides(2)
    return [
        Tile(row, column, (slice(0, 1), down, across))
        for row, down in enumerate(rows)
        for column, across in enumerate(columns)
    ]


def within(box: Box, around: Box) -> Box:
    """`box`, counted from the corner of `around`."""
    pairs = zip(box, around, strict=True)
    return tuple(slice(side.start - outer.start, side.stop - outer.start) for side, outer in pairs)


def _cuts(length: int, size: int, overlap: Callable[[int], int]) -> list[int]:
    """As few as `size` allows, about evenly, and where the halos are short: both tiles work through
    every block near a cut, and in the middle of a block that is only one."""
    size = -(-size // UNIT) * UNIT
    cuts = [0]
    for after in range(-(-length // size) - 1, 0, -1):
        even = cuts[-1] + (length - cuts[-1]) / (after + 1)
        places = range(cuts[-1] + UNIT, min(cuts[-1] + size + 1, length), UNIT)
        costs = {at: overlap(at) + abs(at - even) for at in places if length - at <= after * size}
        cuts.append(min(costs, key=costs.__getitem__))
    return [*cuts, length]
