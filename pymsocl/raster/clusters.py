"""Finds each tile's clusters, from the tile and its halo, and merges them over the whole scene."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pymsocl._cpu.graph import StreamedGraph, renumber_pairs
from pymsocl.backends.grid import Grid
from pymsocl.backends.protocol import Ints
from pymsocl.io.gdal import Box
from pymsocl.method.clusters import Clusters, Scope
from pymsocl.method.halo import with_halo
from pymsocl.method.layout import in_samples
from pymsocl.method.merging import cluster_totals, find_contacts, join_alike
from pymsocl.method.modes import Modes
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.run import Plan, Run
from pymsocl.method.slabs import LabelImage
from pymsocl.raster.scene import Scene
from pymsocl.raster.stitching import edge_batches, number_nodes
from pymsocl.raster.tiling import Tile, within
from pymsocl.running.selection import run_plan

CELL_BITS = 40
"""The low bits of a key, which have the seed's cell. The round takes the bits above."""
FIRST_LATE_ROUND = 2**22
USUAL_ROUNDS = 12
"""The rounds of merging that its progress reckons with."""


def part_around(box: Box, plan: Plan) -> Box:
    """Return all that decides the clusters in `box`, and in the next row and column."""
    return with_halo(_with_next(box, plan.layout.pixels), plan.layout, plan.settings)


def cluster_tile(scene: Scene, tile: Tile, threads: int) -> None:
    """Save the tile's "clusters", and their "contacts" if they are to be merged across tiles."""
    scene.workspace.check_shared()
    part, whole = part_around(tile.box, scene.plan), scene.plan.layout.pixels
    plan = scene.plan._replace(layout=scene.plan.layout.part(part))

    def steps(run: Run) -> Clusters:
        return mean_shift(run, scene.source.read(part, threads), Scope(merge=False))

    clusters, _ = run_plan(plan, steps, scene.device, threads, scene.monitor.child())
    if clusters.modes:
        keys = _keys(clusters.modes, plan.layout.pixels, whole)
        labels = clusters.labels[within(_with_next(tile.box, whole), part)]
        _save_contacts(scene, tile, labels, clusters.colours, keys, threads)
    scene.workspace.save(
        "clusters", tile, clusters.labels[within(tile.box, part)], clusters.colours
    )


def merge_across_tiles(scene: Scene, tiles: list[Tile]) -> None:
    """Save the region of each tile's clusters, as "merged"."""
    workspace = scene.workspace
    count, numbers = number_nodes(workspace, "contacts", tiles)
    totals, presences = np.zeros((count, 1 + scene.source.bands), np.int64), []
    with edge_batches(workspace) as batches:
        for tile, nodes in zip(tiles, numbers, strict=True):
            _, present, sizes, colours, edges = workspace.load("contacts", tile)
            totals[nodes] += cluster_totals(sizes.astype(np.int64), colours)
            batches.add(renumber_pairs(edges, nodes))
            presences.append(np.packbits(present))

        def revise(function: Callable[[Ints], Ints]) -> None:
            batches.revise(function)
            done = next(rounds)
            scene.monitor.report("merging", done, max(done + 1, USUAL_ROUNDS))

        rounds = itertools.count(1)
        graph = StreamedGraph(totals, revise)
        join_alike(graph, scene.plan.colours.range2)
    for tile, nodes, packed in zip(tiles, numbers, presences, strict=True):
        present = np.unpackbits(packed).view(bool)
        region_of = np.zeros(len(present), np.int32)
        region_of[present] = graph.region_of[nodes]
        workspace.save("merged", tile, region_of)
    scene.monitor.report("merging", 1, 1)


def _keys(modes: Modes, part: Grid, whole: Grid) -> Ints:
    """Give each cluster of a part a key that orders them as the whole image's labels do: by their
    round, and then by their seed's cell."""
    _, top, left = in_samples(part.origin, part.cell)
    keys, rounds = [np.zeros(1, np.int64)], (itertools.count(), itertools.count(FIRST_LATE_ROUND))
    for each in modes.rounds:
        row, column = np.divmod(each.cells, part.cells[2])
        in_scene = (row + np.int64(top)) * whole.cells[2] + (column + left)
        keys.append(in_scene + (next(rounds[each.late]) << CELL_BITS))
    return np.concatenate(keys)


def _save_contacts(
    scene: Scene, tile: Tile, labels: Ints, colours: Ints, keys: Ints, threads: int
) -> None:
    """`labels` has the next row and column too, for the contacts with other tiles."""
    padded = LabelImage.on_host(replace(scene.plan.layout.pixels, shape=labels.shape), threads)
    padded.download()[..., : labels.shape[2]] = labels
    (sizes, pairs), (_, height, width) = find_contacts(padded, len(colours)), tile.shape
    present = sizes > 0
    present[0] = True
    np.subtract.at(sizes, labels[0, height:].ravel(), 1)
    np.subtract.at(sizes, labels[0, :height, width:].ravel(), 1)
    sizes[0] = 0
    edges = renumber_pairs(pairs, np.cumsum(present, dtype=np.int32) - 1)
    nodes = sizes[present].astype(np.int32), colours[present].astype(np.int16)
    scene.workspace.save("contacts", tile, keys[present], present, *nodes, edges)


def _with_next(box: Box, grid: Grid) -> Box:
    pairs = zip(box, grid.shape, strict=True)
    return tuple(slice(side.start, min(side.stop + 1, length)) for side, length in pairs)
