"""Makes the whole scene's graph from its tiles', merges it, and numbers the regions."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pymsocl.backends.grid import PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.checks import MAX_INT
from pymsocl.method.balancing import Balance
from pymsocl.method.pieces import Contacts, Crossing, Nodes
from pymsocl.method.regions import graph_of_leaves, in_raster_order
from pymsocl.raster.pieces import BOTTOM, LEFT, RIGHT, TOP
from pymsocl.raster.scene import Scene
from pymsocl.raster.tiling import Tile


class Rim(NamedTuple):
    """A tile's nodes along each side, and how its pixels compare with the next tiles'."""

    sides: list[Ints]
    below: Crossing
    beside: Crossing


Faces = dict[tuple[int, int], Rim]


def number_across_tiles(scene: Scene, tiles: list[Tile]) -> None:
    """Save each tile's "numbers": the label of each of its pieces; and the labels of the row above
    it and of the column left of it, both from the corner."""
    (settings, _, layout), monitor = scene.plan, scene.monitor
    balance = Balance.of(layout.pixels, settings.max_size)
    with monitor.stage("pieces"):
        numbers = _number_nodes(scene, tiles)
        nodes, contacts, faces = _stitch(scene, tiles, numbers, balance.face_lengths)
    with monitor.stage("merging"):
        monitor.report("merging", 0, 2)
        graph = graph_of_leaves(nodes, contacts, settings.min_size, balance)
        monitor.report("merging", 1, 2)
        balance.merge(graph)
        monitor.report("merging", 2, 2)
    with monitor.stage("regions"):
        label_of = in_raster_order(graph, nodes.first_pixels)[graph.region_of]
        _save_numbers(scene, tiles, numbers, faces, label_of)


def _stitch(
    scene: Scene, tiles: list[Tile], numbers: list[Ints], face_lengths: PerAxis
) -> tuple[Nodes, Contacts, Faces]:
    """Load the tiles' graphs and faces, with their nodes numbered as in the whole scene."""
    count, columns = sum(map(len, numbers)), 1 + scene.source.bands
    nodes = Nodes(*(np.empty(shape, np.int64) for shape in ((count, columns), count, count)))
    faces: Faces = {}
    parts: list[Contacts] = []
    for tile, own in zip(tiles, numbers, strict=True):
        _, *rows, edges, borders, links = scene.workspace.load("graph", tile)
        for column, values in zip(nodes, rows, strict=True):
            column[own] = values
        parts.append(Contacts(own[edges], borders, own[links]))
        lines = scene.workspace.load("faces", tile)
        sides = [own[side] for side in lines[:4]]
        faces[tile.row, tile.column] = Rim(sides, Crossing(*lines[4:6]), Crossing(*lines[6:]))
        scene.monitor.report("pieces", len(parts), len(tiles))
    return nodes, Contacts.joined([*parts, *_seams(faces, face_lengths)]), faces


def _save_numbers(
    scene: Scene, tiles: list[Tile], numbers: list[Ints], faces: Faces, label_of: Ints
) -> None:
    def labels_along(row: int, column: int, side: int, length: int) -> Ints:
        if (row, column) not in faces:
            return np.zeros(length, np.int32)
        return label_of[faces[row, column].sides[side][-length:]]

    for tile, own in zip(tiles, numbers, strict=True):
        corner = labels_along(tile.row - 1, tile.column - 1, BOTTOM, 1)
        above = np.append(corner, labels_along(tile.row - 1, tile.column, BOTTOM, tile.shape[2]))
        left = np.append(corner, labels_along(tile.row, tile.column - 1, RIGHT, tile.shape[1]))
        scene.workspace.save("numbers", tile, label_of[own], above, left)


def _number_nodes(scene: Scene, tiles: list[Tile]) -> list[Ints]:
    """Give each tile's nodes the numbers that they have in the whole image: patch by patch."""
    numbers, total = [], 0
    for _, row in itertools.groupby(tiles, lambda tile: tile.row):
        counts = [scene.workspace.load("graph", tile, 1)[0] for tile in row]
        across = np.hstack(counts)
        ends = total + np.cumsum(across, dtype=np.int64).reshape(across.shape)
        if (total := int(ends[-1, -1])) > MAX_INT:
            raise ValueError(f"the scene's graph has over {MAX_INT} nodes; use larger bandwidths")
        seams = np.cumsum([each.shape[1] for each in counts[:-1]], dtype=int)
        for own, own_ends in zip(counts, np.hsplit(ends, seams), strict=True):
            shifts = np.repeat(own_ends.ravel() - np.cumsum(own), own.ravel())
            numbers.append((np.arange(len(shifts)) + shifts).astype(np.int32))
    return numbers


def _seams(faces: Faces, lengths: PerAxis) -> Iterator[Contacts]:
    for (row, column), (sides, *_) in faces.items():
        if above := faces.get((row - 1, column)):
            yield Contacts.at_seam(above.sides[BOTTOM], sides[TOP], above.below, lengths[1])
        if left := faces.get((row, column - 1)):
            yield Contacts.at_seam(left.sides[RIGHT], sides[LEFT], left.beside, lengths[2])
