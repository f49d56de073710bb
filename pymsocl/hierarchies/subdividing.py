"""Divides large leaves, so that a plain image too can be cut into hundreds of regions.

A band between two contours is one leaf, and a flat image is one band. No border shows inside it, so
any will do: it is divided by a grid, and its parts are the first to join.
"""

import math

import numpy as np

from pymsocl._cpu import painting
from pymsocl._cpu.graph import RegionGraph
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.method.balancing import RISE, Balance, History
from pymsocl.method.clusters import Clusters
from pymsocl.method.layout import in_samples
from pymsocl.method.regions import connected_regions
from pymsocl.method.run import Run

ENOUGH_LEAVES = 0.6
"""For each box with one spatial bandwidth along every side. A usual photo has more."""
LARGE_LEAF = 3
"""In such boxes."""
FIRST_LEVEL = 1e-30
SHADES = 2
"""The grid's boxes alternate as on a chessboard."""


def with_enough_leaves(
    run: Run, labels: Ints, sizes: Ints, joins: Ints, levels: Floats
) -> tuple[Ints, int, Ints, Floats]:
    """Return a hierarchy's labels, count, joins and levels, with its large leaves divided if it
    has few. That overwrites the labels."""
    grid, balance, count = run.layout.pixels, Balance.of(run.layout.pixels), len(sizes)
    large = np.append(False, sizes > LARGE_LEAF * max(balance.box_pixels, run.settings.min_size))
    if count >= ENOUGH_LEAVES * sizes.sum() / balance.box_pixels or not large.any():
        return labels, count, joins, levels

    box = tuple(min(math.ceil(n), side) for n, side in zip(grid.bandwidth, grid.shape, strict=True))
    shades = np.indices(in_samples(grid.shape, box)).sum(axis=0, dtype=np.int32) % SHADES
    leaves = np.arange(count + 1, dtype=np.int32)
    table = np.concatenate([leaves, leaves + large * np.int32(count + 1)])
    painting.relabel(labels, table, shades * (count + 1), box, labels, run.threads)
    # A part's colour is its leaf's number, so one that is too small stays within its leaf.
    colours, alone = np.tile(leaves, SHADES)[:, None], np.arange(len(table), dtype=np.int32)
    clusters = Clusters(labels, grid.shape, colours, alone)
    parts = connected_regions(clusters, run.settings.min_size, run.threads)

    totals, edges = parts.graph.totals, parts.graph.edges
    leaf_of = totals[:, 1] // np.maximum(totals[:, 0], 1)
    inner = edges[leaf_of[edges[:, 0]] == leaf_of[edges[:, 1]]]
    borders, spreads = np.ones_like(inner), np.zeros(len(totals), np.int64)
    history: History = []
    graph = RegionGraph(totals.copy(), inner, borders, spreads)
    graph.join_cheapest(balance._asdict(), math.inf, RISE, history=history)
    first = [parts.numbers[pairs] - 1 for pairs, _ in history]
    part_of_leaf = np.zeros(count + 1, np.int32)
    part_of_leaf[leaf_of] = parts.numbers - 1
    joins = np.concatenate([*first, part_of_leaf[joins + 1]])
    levels = np.pad(levels, (len(joins) - len(levels), 0), constant_values=FIRST_LEVEL)
    return parts.labels, parts.total, joins, levels
