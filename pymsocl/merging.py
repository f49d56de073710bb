"""Step 5: clusters that touch and are alike in colour join (the paper's 3.3 and 3.4)."""

from typing import NamedTuple

import numpy as np

from pymsocl._cpu.graph import RegionGraph, pairs_in_matrix
from pymsocl.backend import Backend, Buffer, Ints, pack
from pymsocl.grid import Grid

BOX_HEIGHT, BOX_WIDTH = 8, 512
"""As in cl/contacts.h."""
BOX_WORK = 20 * BOX_HEIGHT * BOX_WIDTH
TABLE_PROBES = 32
"""Allowed for each pair, as a table that is filling up is slow."""
MAX_MATRIX_WORDS = 2**22
FIRST_SLOTS_PER_CLUSTER = 16


class Clusters(NamedTuple):
    grid: Grid
    labels: Buffer
    colours: Ints
    """Of each label's mode."""


def merge_clusters(backend: Backend, clusters: Clusters) -> tuple[Ints, Ints]:
    """The region of each cluster, and the size of each cluster."""
    sizes, pairs = find_contacts(backend, clusters)
    graph = RegionGraph(cluster_totals(sizes, clusters.colours), pairs)
    join_alike(graph, clusters.grid.range2)
    return graph.region_of, sizes


def cluster_totals(sizes: Ints, colours: Ints) -> Ints:
    return np.column_stack([sizes, sizes[:, None] * colours])


def join_alike(graph: RegionGraph, within2: float) -> None:
    """Each joins only its nearest neighbour in a round: joining all alike pairs at once would chain
    through every gradient."""
    while graph.join_nearest(within2=within2):
        pass


def find_contacts(backend: Backend, clusters: Clusters) -> tuple[Ints, Ints]:
    """Each cluster's size, and the pairs that touch, once each, perhaps among rows of (0, 0)."""
    grid, count = clusters.grid, len(clusters.colours)
    depth, height, width = grid.shape

    def collect(words: int, *pair_set: int, probes: int = 1) -> tuple[Ints, Ints] | None:
        sizes = backend.zeros(count, np.uint32)
        pairs = backend.zeros(words, np.int32)
        overflow = backend.zeros(1, np.int32)
        boxes = depth * -(-height // BOX_HEIGHT) * -(-width // BOX_WIDTH)
        arguments = (grid.packed, pack(pair_set), clusters.labels, sizes, pairs, overflow)
        backend.run("find_contacts", boxes, *arguments, work=BOX_WORK, steps=probes)
        if backend.download(overflow)[0]:
            return None
        return backend.download(sizes).astype(np.int64), backend.download(pairs)

    pitch = -(-count // 32)
    if count * pitch <= MAX_MATRIX_WORDS and (found := collect(count * pitch, pitch, 0, 0)):
        return found[0], pairs_in_matrix(found[1].reshape(count, pitch))
    slots_per_cluster = FIRST_SLOTS_PER_CLUSTER
    while True:
        words = 2 * count * slots_per_cluster
        if found := collect(words, 0, count, slots_per_cluster, probes=TABLE_PROBES):
            return found[0], found[1].reshape(-1, 2)
        slots_per_cluster *= 4
