"""Step 5: clusters that touch and are alike in colour join (the paper's 3.3 and 3.4)."""

import math

import numpy as np

from pymsocl._cpu.graph import RegionGraph
from pymsocl.backend import Backend, Ints, pack
from pymsocl.clustering import Clusters

CONTACT_BOX = 128
"""As in cl/contacts.h."""


def merge_clusters(backend: Backend, clusters: Clusters) -> tuple[Ints, Ints]:
    """The region of each cluster, and the size of each cluster.

    Each joins only its nearest neighbour in a round: joining all alike pairs at once would chain
    through every gradient.
    """
    sizes, pairs = find_contacts(backend, clusters)
    totals = np.column_stack([sizes, sizes[:, None] * clusters.colours])
    graph = RegionGraph(totals, pairs)
    while graph.join_nearest(within2=clusters.grid.range2):
        pass
    return graph.region_of, sizes


def find_contacts(
    backend: Backend, clusters: Clusters, slots_per_cluster: int | None = None
) -> tuple[Ints, Ints]:
    """Each cluster's size, and the pairs that touch, once each, among rows of (0, 0)."""
    grid, count = clusters.grid, len(clusters.colours)
    depth, height, width = grid.shape
    if slots_per_cluster is None:
        slots_per_cluster = min(max(math.prod(grid.shape) // (8 * count), 16), 256)
    while True:
        slots = count * slots_per_cluster
        sizes = backend.zeros(count, np.uint32)
        pairs = backend.zeros(2 * slots, np.int32)
        overflow = backend.zeros(1, np.int32)
        backend.run(
            "find_contacts",
            depth * -(-height // CONTACT_BOX) * -(-width // CONTACT_BOX),
            grid.packed,
            pack((slots, slots_per_cluster)),
            clusters.labels,
            sizes,
            pairs,
            overflow,
        )
        if not backend.download(overflow)[0]:
            return backend.download(sizes).astype(np.int64), backend.download(pairs).reshape(-1, 2)
        slots_per_cluster *= 4
