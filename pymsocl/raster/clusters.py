"""Steps 1 to 5: each tile's clusters, from the tile and its halo; and their merging, over all."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pymsocl._cpu.graph import StreamedGraph, renumber_pairs
from pymsocl.backend import Backend, Ints
from pymsocl.backend_cpu import CpuBackend
from pymsocl.clustering import find_clusters
from pymsocl.dense import cluster_modes, seek_densely
from pymsocl.device import Device, open_backend
from pymsocl.features import make_features
from pymsocl.grid import TILE, Grid
from pymsocl.halo import with_dense_halo, with_halo
from pymsocl.layout import Layout, in_samples
from pymsocl.merging import Clusters, cluster_totals, find_contacts, join_alike
from pymsocl.raster.reporting import Reporter
from pymsocl.raster.scene import Scene
from pymsocl.raster.scheduling import stop_if_ended
from pymsocl.raster.source import Box
from pymsocl.raster.stitching import edge_batches, number_nodes
from pymsocl.raster.tiling import Tile, within
from pymsocl.selection import Forecast, run_on
from pymsocl.settings import Settings
from pymsocl.storage import Samples, take_labels
from pymsocl.timing import Stopwatch

T = TypeVar("T")

CELL_BITS = 40
"""Of a key. The largest scene has no more cells, and the round takes the bits above."""
FIRST_LATE_ROUND = 2**22
USUAL_ROUNDS = 12
"""Of merging, for its progress."""


def part_around(box: Box, layout: Layout, settings: Settings) -> Box:
    """All that decides the clusters in `box`, and in the next row and column."""
    if settings.sampling == "dense":
        return with_dense_halo(box, layout, settings.procedure)
    return with_halo(_with_next(box, layout.pixels), layout, settings.procedure)


def cluster_tile(scene: Scene, tile: Tile, threads: int) -> None:
    """Saves the tile's "clusters", and unless they are dense, their "contacts"."""
    scene.workspace.check_shared()
    part = part_around(tile.box, scene.layout, scene.settings)
    if scene.settings.sampling == "dense":
        rows, colours = _on_device(scene, part, threads, _dense_clusters)
        stored = rows[within(tile.box, part)]
    else:
        rows, colours, keys = _on_device(scene, part, threads, _adaptive_clusters)
        rows = rows[within(_with_next(tile.box, scene.layout.pixels), part)]
        stored = _save_contacts(scene, tile, rows, colours, keys, threads)
    scene.workspace.save("clusters", tile, stored, colours)


def merge_across_tiles(scene: Scene, tiles: list[Tile], reporter: Reporter) -> None:
    """Saves the region of each tile's clusters, as "merged"."""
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
            reporter.report("merging", done, max(done + 1, USUAL_ROUNDS))

        rounds = itertools.count(1)
        graph = StreamedGraph(totals, revise)
        join_alike(graph, scene.layout.pixels.range2)
    for tile, nodes, packed in zip(tiles, numbers, presences, strict=True):
        present = np.unpackbits(packed).view(bool)
        region_of = np.zeros(len(present), np.int32)
        region_of[present] = graph.region_of[nodes]
        workspace.save("merged", tile, region_of)
    reporter.report("merging", 1, 1)


def _on_device(
    scene: Scene, part: Box, threads: int, stages: Callable[[Scene, Box, Backend, int], T]
) -> T:
    def on(device: Device) -> T:
        return stages(scene, part, open_backend(device, bands, threads, Stopwatch()), threads)

    bands, pixels = scene.source.bands, math.prod(side.stop - side.start for side in part)
    return run_on(scene.device, on, Forecast.of(pixels, scene.settings, bands), threads)[0]


def _stoppable() -> Stopwatch:
    stopwatch = Stopwatch()
    stopwatch.report = stop_if_ended
    return stopwatch


def _features(scene: Scene, part: Box, layout: Layout, backend: Backend, threads: int) -> Samples:
    return make_features(backend, scene.source.read(part, threads), scene.colours, layout, threads)


def _dense_clusters(scene: Scene, part: Box, backend: Backend, threads: int) -> tuple[Ints, Ints]:
    pixels = _features(scene, part, scene.layout.part(part), backend, threads)
    modes = seek_densely(backend, pixels, scene.settings, _stoppable())
    rows, colours = cluster_modes(modes, pixels.grid)
    colours[1:] -= scene.colours.floor
    return rows, colours


def _adaptive_clusters(
    scene: Scene, part: Box, backend: Backend, threads: int
) -> tuple[Ints, Ints, Ints]:
    """Each pixel's label, and each label's colour and key. Keys order the clusters as the whole
    image's labels do: by their round, and then by their seed's cell."""
    layout = scene.layout.part(part)
    pixels = _features(scene, part, layout, backend, threads)
    grid, keys = layout.pixels, [np.zeros(1, np.int64)]
    rounds = {False: itertools.count(1), True: itertools.count(FIRST_LATE_ROUND)}
    _, top, left = in_samples(grid.origin, grid.cell)

    def seeded(cells: Ints, late: bool) -> None:
        row, column = np.divmod(cells, grid.cells[2])
        in_scene = (row + np.int64(top)) * scene.layout.pixels.cells[2] + (column + left)
        keys.append(in_scene + (next(rounds[late]) << CELL_BITS))

    colours = find_clusters(backend, pixels, layout, scene.settings, _stoppable(), seeded)
    colours[1:] -= scene.colours.floor
    return grid.label_rows(take_labels(backend, pixels)), colours, np.concatenate(keys)


def _save_contacts(
    scene: Scene, tile: Tile, labels: Ints, colours: Ints, keys: Ints, threads: int
) -> Ints:
    """`labels` has the next row and column too, for the contacts with other tiles. Returns the
    tile's own rows, which are longer than it."""
    grid = replace(scene.layout.pixels, shape=labels.shape)
    stored = np.zeros(grid.rows * grid.pitch + TILE, np.int32)
    rows, (_, height, width) = grid.label_rows(stored), tile.shape
    rows[..., : labels.shape[2]] = labels
    sizes, pairs = find_contacts(CpuBackend(threads), Clusters(grid, stored, colours))
    present = sizes > 0
    present[0] = True
    np.subtract.at(sizes, labels[0, height:].ravel(), 1)
    np.subtract.at(sizes, labels[0, :height, width:].ravel(), 1)
    sizes[0] = 0
    edges = renumber_pairs(pairs, np.cumsum(present, dtype=np.int32) - 1)
    nodes = sizes[present].astype(np.int32), colours[present].astype(np.int16)
    scene.workspace.save("contacts", tile, keys[present], present, *nodes, edges)
    return rows[:, :height]


def _with_next(box: Box, grid: Grid) -> Box:
    pairs = zip(box, grid.shape, strict=True)
    return tuple(slice(side.start, min(side.stop + 1, length)) for side, length in pairs)
