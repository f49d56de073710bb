"""Divides a scene into tiles. The labels do not depend on where."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from pymsocl.backends.grid import PerAxis
from pymsocl.io.gdal import Box

UNIT = 256
"""Tiles are whole patches of method/pieces.py, and whole blocks of the written GeoTIFFs."""


class Tile(NamedTuple):
    """A box of the scene, without its halo, and its place among the tiles."""

    row: int
    column: int
    box: Box

    @property
    def origin(self) -> PerAxis:
        """Its first pixel."""
        return tuple(side.start for side in self.box)

    @property
    def shape(self) -> PerAxis:
        """Its sides."""
        return tuple(side.stop - side.start for side in self.box)


def divide_into_tiles(shape: PerAxis, size: int, with_halo: Callable[[Box], Box]) -> list[Tile]:
    """Return tiles of at most `size` pixels a side, in raster order."""

    def sides(axis: int) -> list[slice]:
        def overlap(at: int) -> int:
            seam = with_halo((slice(0, 1), slice(at, at), slice(at, at)))[axis]
            return int(seam.stop - seam.start)

        return [slice(*ends) for ends in pairwise(_seams(shape[axis], size, overlap))]

    rows, columns = sides(1), sides(2)
    return [
        Tile(row, column, (slice(0, 1), down, across))
        for row, down in enumerate(rows)
        for column, across in enumerate(columns)
    ]


def within(box: Box, around: Box) -> Box:
    """Return `box`, counted from the corner of `around`."""
    pairs = zip(box, around, strict=True)
    return tuple(slice(side.start - outer.start, side.stop - outer.start) for side, outer in pairs)


def _seams(length: int, size: int, overlap: Callable[[int], int]) -> list[int]:
    """Place as few seams as `size` allows, about evenly, and where the halos are short.

    Both tiles work through every block near a seam, and in a block's middle that is only one.
    """
    size = -(-size // UNIT) * UNIT
    seams = [0]
    for after in range(-(-length // size) - 1, 0, -1):
        even = seams[-1] + (length - seams[-1]) / (after + 1)
        places = range(seams[-1] + UNIT, min(seams[-1] + size + 1, length), UNIT)
        costs = {at: overlap(at) + abs(at - even) for at in places if length - at <= after * size}
        seams.append(min(costs, key=costs.__getitem__))
    return [*seams, length]
