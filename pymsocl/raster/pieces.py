"""Finds each tile's connected pieces, from the tile and its halo."""

import numpy as np

from pymsocl._cpu import painting
from pymsocl.backends.grid import Grid
from pymsocl.backends.protocol import Ints
from pymsocl.io.gdal import Box
from pymsocl.method.balancing import Balance
from pymsocl.method.clusters import Clusters
from pymsocl.method.halo import with_halo
from pymsocl.method.pieces import Crossing, split_into_pieces
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.run import Plan, Run
from pymsocl.raster.scene import Scene
from pymsocl.raster.tiling import Tile, within
from pymsocl.running.selection import run_plan

TOP, BOTTOM, LEFT, RIGHT = range(4)
FACES = np.s_[0, 0], np.s_[0, -1], np.s_[0, :, 0], np.s_[0, :, -1]
STEPS = "pieces", "graph", "faces"


def part_around(box: Box, plan: Plan) -> Box:
    """Return all that decides the clusters in `box`, and in the next row and column."""
    return with_halo(_with_next(box, plan.layout.pixels), plan.layout, plan.settings)


def split_tile(scene: Scene, tile: Tile, threads: int) -> None:
    """Save the tile's "pieces"; their "graph", after the count of nodes in each patch; and its
    "faces": the pieces along each side, and the crossings below it and on its right."""
    (settings, _, layout), workspace = scene.plan, scene.workspace
    workspace.check_shared()
    part, whole, (_, height, width) = part_around(tile.box, scene.plan), layout.pixels, tile.shape

    def steps(run: Run) -> Clusters:
        return mean_shift(run, scene.source.read(part, threads))

    plan = scene.plan._replace(layout=layout.part(part))
    clusters, _ = run_plan(plan, steps, scene.device, threads, scene.monitor.child())
    labels = clusters.labels[within(_with_next(tile.box, whole), part)]
    balance = Balance.of(whole, settings.max_size)
    below, beside = (
        Crossing.of(clusters, lines[0], lines[-1], balance)
        for lines in (labels[0, height - 1 :, :width], labels[0, :height, width - 1 :].T)
    )
    clusters = clusters._replace(labels=labels[:, :height, :width].copy(), shape=tile.shape)
    del labels

    pieces, nodes, contacts = split_into_pieces(
        clusters, settings.min_size, balance, threads, tile.origin, whole.shape
    )
    count = len(nodes.totals)
    labels = pieces.overwrite(np.arange(count, dtype=np.int32), threads)
    counts = np.diff(pieces.offsets.ravel(), append=count).reshape(pieces.offsets.shape[1:])
    y, x = np.divmod(nodes.first_pixels, width)
    nodes = nodes._replace(first_pixels=(y + tile.origin[1]) * whole.shape[2] + x + tile.origin[2])
    workspace.save("faces", tile, *(labels[face] for face in FACES), *below, *beside)
    workspace.save("graph", tile, counts, *nodes, *contacts)
    workspace.save("pieces", tile, labels)


def labels_of(scene: Scene, tile: Tile, table: Ints, threads: int) -> Ints:
    """Return the tile's pixels, each with its piece's entry in `table`."""
    (pieces,) = scene.workspace.load("pieces", tile)
    painting.relabel(pieces, table, np.zeros((1, 1, 1), np.int32), tile.shape, pieces, threads)
    return pieces


def _with_next(box: Box, grid: Grid) -> Box:
    pairs = zip(box, grid.shape, strict=True)
    return tuple(slice(side.start, min(side.stop + 1, length)) for side, length in pairs)
