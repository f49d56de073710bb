"""Makes the whole scene's graph from its tiles', merges it, and numbers the regions."""

import itertools
from collections.abc import Iterator

import numpy as np

from pymsocl.backends.grid import PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.checks import MAX_INT
from pymsocl.method.balancing import Balance
from pymsocl.method.pieces import Contacts, Nodes
from pymsocl.method.regions import graph_of_leaves, in_raster_order
from pymsocl.raster.pieces import BOTTOM, LEFT, RIGHT, TOP
from pymsocl.raster.scene import Scene
from pymsocl.raster.tiling import Tile

GOES_ON_BELOW, GOES_ON_BESIDE = -2, -1
Faces = dict[tuple[int, int], list[Ints]]


def number_across_tiles(scene: Scene, tiles: list[Tile]) -> None:
    """Save each tile's "numbers": the label of each of its pieces; and the labels of the row above
    it and of the column left of it, both from the corner."""
    workspace, (settings, _, layout) = scene.workspace, scene.plan
    balance, numbers = Balance.of(layout.pixels, settings.max_size), _number_nodes(scene, tiles)
    count, columns = sum(map(len, numbers)), 1 + scene.source.bands
    nodes = Nodes(*(np.empty(shape, np.int64) for shape in ((count, columns), count, count)))
    faces: Faces = {}
    parts = []
    for tile, own in zip(tiles, numbers, strict=True):
        _, *rows, edges, lengths, links = workspace.load("graph", tile)
        for column, values in zip(nodes, rows, strict=True):
            column[own] = values
        parts.append(Contacts(own[edges], lengths, own[links]))
        *sides, below, beside = workspace.load("faces", tile)
        faces[tile.row, tile.column] = [*(own[side] for side in sides), below, beside]
    contacts = Contacts.joined([*parts, *_seams(faces, balance.face_lengths)])
    del parts
    graph = graph_of_leaves(nodes, contacts, settings.min_size, balance)
    balance.merge(graph)
    label_of = in_raster_order(graph, nodes.first_pixels)[graph.region_of]

    def labels_along(row: int, column: int, side: int, length: int) -> Ints:
        if (row, column) not in faces:
            return np.zeros(length, np.int32)
        return label_of[faces[row, column][side][-length:]]

    for tile, own in zip(tiles, numbers, strict=True):
        corner = labels_along(tile.row - 1, tile.column - 1, BOTTOM, 1)
        above = np.append(corner, labels_along(tile.row - 1, tile.column, BOTTOM, tile.shape[2]))
        left = np.append(corner, labels_along(tile.row, tile.column - 1, RIGHT, tile.shape[1]))
        workspace.save("numbers", tile, label_of[own], above, left)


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
    for (row, column), sides in faces.items():
        if above := faces.get((row - 1, column)):
            yield Contacts.at_seam(above[BOTTOM], sides[TOP], above[GOES_ON_BELOW] > 0, lengths[1])
        if left := faces.get((row, column - 1)):
            yield Contacts.at_seam(left[RIGHT], sides[LEFT], left[GOES_ON_BESIDE] > 0, lengths[2])
