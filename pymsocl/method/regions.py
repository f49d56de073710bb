"""Turns clusters into the label image: joins their connected pieces, and numbers the regions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl._cpu.graph import RegionGraph
from pymsocl.backends.grid import AXES, PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.method.balancing import Balance
from pymsocl.method.clusters import Clusters
from pymsocl.method.merging import join_alike
from pymsocl.method.pieces import Contacts, Nodes, Pieces, split_into_pieces
from pymsocl.method.run import Run


class Regions(NamedTuple):
    """Connected regions, as labels and as the graph that joined them."""

    labels: Ints
    graph: RegionGraph
    numbers: Ints
    """The label of each of the graph's nodes; 0 for masked pieces."""

    @classmethod
    def of(cls, pieces: Pieces, nodes: Nodes, graph: RegionGraph, threads: int) -> "Regions":
        """Label the graph's present nodes, in place of the pieces."""
        numbers = in_raster_order(graph, nodes.first_pixels)
        return cls(pieces.overwrite(numbers[graph.region_of], threads), graph, numbers)

    @property
    def total(self) -> int:
        """The number of regions."""
        return int(self.numbers.max())


def label_regions(run: Run, clusters: Clusters) -> tuple[Ints, int]:
    """Return the (z, y, x) labels of what `mean_shift` has found, and their count."""
    settings, threads = run.settings, run.threads
    run.monitor.report("merging", 0, 1)
    with run.monitor.stage("merging"):
        if not settings.connected:  # as published, a region may be in many pieces
            labels = renumber(clusters.labels, clusters.region_of, clusters.shape, threads)
            return labels, int(clusters.region_of.max())
        if settings.procedure.balanced:
            balance = Balance.of(run.layout.pixels, settings.max_size)
            pieces, nodes, contacts = split_into_pieces(
                clusters, settings.min_size, balance, threads
            )
            graph = graph_of_leaves(nodes, contacts, settings.min_size, balance)
            balance.merge(graph)
            regions = Regions.of(pieces, nodes, graph, threads)
        else:
            regions = connected_regions(clusters, settings.min_size, threads)
        return regions.labels, regions.total


def renumber(labels: Ints, table: Ints, shape: PerAxis, threads: int) -> NDArray[np.int32]:
    """Return table[labels], without the padding of their rows."""
    renumbered, no_offsets = np.empty(shape, np.int32), np.zeros((1,) * AXES, np.int32)
    painting.relabel(labels, table, no_offsets, shape, renumbered, threads)
    return renumbered


def connected_regions(clusters: Clusters, min_size: int, threads: int) -> Regions:
    """Split the merged clusters into connected pieces, and join each piece that is too small to
    the neighbour nearest in colour. A piece's colour is the mean of its pixels' modes."""
    pieces, nodes, contacts = split_into_pieces(clusters, min_size, None, threads)
    graph = linked_graph(nodes, contacts)
    join_by_colour(graph, clusters.merge_within2, min_size)
    return Regions.of(pieces, nodes, graph, threads)


def join_by_colour(graph: RegionGraph, within2: float, min_size: int) -> None:
    """Join the nodes that are alike, by the paper's rule, and then all that are small."""
    if within2:
        join_alike(graph, within2)
    graph.waits[:] = False
    while graph.join_nearest(smaller_than=min_size):
        pass


def graph_of_leaves(
    nodes: Nodes, contacts: Contacts, min_size: int, balance: Balance
) -> RegionGraph:
    """Build the graph on which our rule merges, in which no node is under `min_size`."""
    graph = linked_graph(nodes, contacts, balance.max_size)
    balance.absorb_small(graph, min_size)
    return graph


def linked_graph(nodes: Nodes, contacts: Contacts, max_size: int = 0) -> RegionGraph:
    """Build the pieces' graph, which takes over their arrays, and rejoin those that seams have
    parted, unless that would exceed a `max_size`."""
    edges, borders, links = contacts
    if max_size:
        sizes = RegionGraph(nodes.totals[:, :1].copy(), links[:0])
        sizes.join(links)
        links = links[sizes.totals[sizes.region_of[links[:, 0]], 0] <= max_size]
    graph = RegionGraph(nodes.totals, edges, borders, nodes.spreads)
    graph.join(links)
    graph.isolate_empty_nodes()
    return graph


def in_raster_order(graph: RegionGraph, first_pixels: Ints) -> Ints:
    """Return a label for each of the graph's nodes, given the pixels at which its pieces start."""
    firsts = np.full(len(graph), np.iinfo(np.int64).max)
    np.minimum.at(firsts, graph.region_of, first_pixels)
    numbers, real = np.zeros(len(graph), np.int32), np.flatnonzero(graph.totals[:, 0])
    numbers[real[np.argsort(firsts[real])]] = np.arange(1, len(real) + 1)
    return numbers
