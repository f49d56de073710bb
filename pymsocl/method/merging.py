"""Step 5 as published: joins the clusters that touch and are alike in colour (3.3 and 3.4)."""

import numpy as np

from pymsocl._cpu.graph import RegionGraph, pairs_in_matrix
from pymsocl.backends.protocol import Ints
from pymsocl.backends.structs import pack
from pymsocl.method.clusters import Clusters
from pymsocl.method.run import Run
from pymsocl.method.slabs import LabelImage

BOX_HEIGHT, BOX_WIDTH = 8, 512
"""As in cl/contacts.h."""
BOX_WORK = 20 * BOX_HEIGHT * BOX_WIDTH
TABLE_PROBES = 32
"""The probes to allow for each pair, as a table that is filling up is slow."""
MAX_MATRIX_WORDS = 2**22
FIRST_SLOTS_PER_CLUSTER = 16


def merge_clusters(run: Run, clusters: Clusters, labels: LabelImage) -> Clusters:
    """Merge by Eq. 6 and 7. Regions are numbered from 1, and clusters with no pixels get 0."""
    with run.monitor.stage("merging"):
        sizes, pairs = find_contacts(labels, len(clusters.colours))
        graph = RegionGraph(np.column_stack([sizes, sizes[:, None] * clusters.colours]), pairs)
        join_alike(graph, run.colours.range2)
        real = graph.totals[:, 0] > 0
        real[0] = False
        numbers = np.cumsum(real, dtype=np.int32) * real
    return clusters._replace(region_of=numbers[graph.region_of], modes=None)


def join_alike(graph: RegionGraph, within2: float) -> None:
    """Join neighbours until none are within a squared distance in colour.

    Each joins only its nearest neighbour in a round: joining all alike pairs at once would chain
    through every gradient.
    """
    while graph.join_nearest(within2=within2):
        pass


def find_contacts(labels: LabelImage, count: int) -> tuple[Ints, Ints]:
    """Return each cluster's size, and the pairs that touch, perhaps among rows of (0, 0)."""
    backend, grid, stored = labels
    depth, height, width = grid.shape

    def collect(words: int, pitch: int, slots: int) -> tuple[Ints, Ints] | None:
        sizes = backend.zeros(count, np.uint32)
        pairs = backend.zeros(words, np.int32)
        overflow = backend.zeros(1, np.int32)
        boxes = depth * -(-height // BOX_HEIGHT) * -(-width // BOX_WIDTH)
        pair_set = pack("PairSet", matrix_pitch=pitch, clusters=count, slots_per_cluster=slots)
        arguments, probes = (stored, sizes, pairs, overflow), TABLE_PROBES if slots else 1
        backend.run(
            "find_contacts", boxes, grid.packed, pair_set, *arguments, work=BOX_WORK, steps=probes
        )
        if backend.download(overflow)[0]:
            return None
        return backend.download(sizes).astype(np.int64), backend.download(pairs)

    pitch, slots = -(-count // 32), FIRST_SLOTS_PER_CLUSTER
    if count * pitch <= MAX_MATRIX_WORDS and (found := collect(count * pitch, pitch, 0)):
        return found[0], pairs_in_matrix(found[1].reshape(count, pitch))
    while not (found := collect(2 * count * slots, 0, slots)):
        slots *= 4
    return found[0], found[1].reshape(-1, 2)
