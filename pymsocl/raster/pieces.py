"""Splits each tile into connected pieces, and joins and numbers them over the whole scene."""

from collections.abc import Iterator

import numpy as np

from pymsocl._cpu import painting
from pymsocl._cpu.graph import StreamedGraph, renumber_pairs
from pymsocl.backends.protocol import Ints
from pymsocl.method.clusters import Clusters
from pymsocl.method.regions import least_of_members, settle_regions, split_into_pieces
from pymsocl.raster.scene import Scene
from pymsocl.raster.stitching import edge_batches, number_nodes
from pymsocl.raster.tiling import Tile

TOP, BOTTOM, LEFT, RIGHT = range(4)
FACES = np.s_[0, 0], np.s_[0, -1], np.s_[0, :, 0], np.s_[0, :, -1]


def split_tile(scene: Scene, tile: Tile, threads: int) -> None:
    """Save the tile's "pieces", their "graph", and its "faces": for each pixel along a side, its
    piece and then what tells its merged cluster from others."""
    workspace, whole, settings = scene.workspace, scene.source.shape, scene.plan.settings
    clusters, colours = workspace.load("clusters", tile)
    if settings.procedure.merges_pieces:  # each tile has its own numbers for the bins of colour
        region_of = np.arange(len(colours), dtype=np.int32)
        identities = np.column_stack([region_of > 0, colours])
    else:
        (region_of,) = workspace.load("merged", tile)
        identities = region_of[:, None]
    merged = Clusters(clusters, tile.shape, colours, region_of)
    found = split_into_pieces(merged, settings.min_size, threads, tile.origin, whole)
    labels, offsets, patch, graph, first_pixels = found
    painting.relabel(labels, graph.region_of, offsets, patch, labels, threads)

    y, x = np.divmod(first_pixels, tile.shape[2])
    y, x = y + tile.origin[1], x + tile.origin[2]
    # The whole image's pieces are in the order of their patches, and then of their first pixels.
    patches = y // patch[1] * whole[2] + x // patch[2]
    keys = (patches * patch[1] + y % patch[1]) * patch[2] + x % patch[2]
    keys, firsts = (least_of_members(graph, values) for values in (keys, y * whole[2] + x))
    faces = (np.column_stack([labels[face], identities[clusters[face]]]) for face in FACES)
    workspace.save("faces", tile, *faces)
    workspace.save("graph", tile, keys, firsts, graph.totals, graph.edges)
    workspace.save("pieces", tile, labels)


def number_across_tiles(scene: Scene, tiles: list[Tile]) -> None:
    """Save each tile's "numbers": the label of each of its pieces; and the labels of the row above
    it and of the column left of it, both from the corner."""
    workspace, (settings, colours, _) = scene.workspace, scene.plan
    count, numbers = number_nodes(workspace, "graph", tiles)
    totals, firsts = np.empty((count, 1 + scene.source.bands), np.int64), np.empty(count, np.int64)
    faces: dict[tuple[int, int], list[Ints]] = {}
    with edge_batches(workspace) as batches:
        for tile, nodes in zip(tiles, numbers, strict=True):
            _, firsts[nodes], totals[nodes], edges = workspace.load("graph", tile)
            batches.add(renumber_pairs(edges, nodes))
            faces[tile.row, tile.column] = workspace.load("faces", tile)
            for face in faces[tile.row, tile.column]:
                face[:, 0] = nodes[face[:, 0]]
        links = [np.empty((0, 2), np.int32)]
        for before, after in _seams(faces):
            pairs = np.column_stack([before[:, 0], after[:, 0]])
            same = (before[:, 1:] == after[:, 1:]).all(axis=1)
            links.append(pairs[same])
            batches.add(pairs[~same & (totals[pairs, 0] > 0).all(axis=1)])
        graph = StreamedGraph(totals, batches.revise)
        graph.join(np.concatenate(links))
        within2 = colours.range2 * settings.procedure.merges_pieces
        label_of = settle_regions(graph, firsts, settings.min_size, within2)[graph.region_of]

    def labels_along(row: int, column: int, side: int, length: int) -> Ints:
        if (row, column) not in faces:
            return np.zeros(length, np.int32)
        return label_of[faces[row, column][side][-length:, 0]]

    for tile, nodes in zip(tiles, numbers, strict=True):
        corner = labels_along(tile.row - 1, tile.column - 1, BOTTOM, 1)
        above = np.append(corner, labels_along(tile.row - 1, tile.column, BOTTOM, tile.shape[2]))
        left = np.append(corner, labels_along(tile.row, tile.column - 1, RIGHT, tile.shape[1]))
        workspace.save("numbers", tile, label_of[nodes], above, left)


def labels_of(scene: Scene, tile: Tile, table: Ints, threads: int) -> Ints:
    """Return the tile's pixels, each with its piece's entry in `table`."""
    (pieces,) = scene.workspace.load("pieces", tile)
    painting.relabel(pieces, table, np.zeros((1, 1, 1), np.int32), tile.shape, pieces, threads)
    return pieces


def _seams(faces: dict[tuple[int, int], list[Ints]]) -> Iterator[tuple[Ints, Ints]]:
    for (row, column), sides in faces.items():
        if row:
            yield faces[row - 1, column][BOTTOM], sides[TOP]
        if column:
            yield faces[row, column - 1][RIGHT], sides[LEFT]
