"""Turns merged clusters into the label image: connected regions of a minimum size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl._cpu.graph import RegionGraph
from pymsocl._cpu.pieces import split_patches
from pymsocl.backends.grid import AXES, PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.method.clusters import Clusters
from pymsocl.method.merging import join_alike
from pymsocl.method.run import Run

IMAGE_PATCH = (1, 128, 256)
VOLUME_PATCH = (16, 32, 64)
SPECK_SIZE = 32
"""Smaller pieces are absorbed within their patch, which keeps the image's graph small."""


class Regions(NamedTuple):
    """Connected regions, as labels and as the graph that joined them."""

    labels: Ints
    graph: RegionGraph
    numbers: Ints
    """The label of each of the graph's nodes; 0 for masked pieces."""

    @property
    def total(self) -> int:
        """The number of regions."""
        return int(self.numbers.max())


class Pieces(NamedTuple):
    """The connected pieces of merged clusters, before small ones are absorbed."""

    labels: Ints
    """From 0 in each patch. With its patch's offset, a label is an index into `graph.region_of`."""
    offsets: Ints
    patch: PerAxis
    graph: RegionGraph
    first_pixels: Ints


def label_regions(run: Run, clusters: Clusters) -> tuple[Ints, int]:
    """Return the (z, y, x) labels of merged clusters, and their count."""
    run.monitor.report("merging", 0, 1)
    with run.monitor.stage("merging"):
        if not run.settings.connected:  # as published, a region may be in many pieces
            labels = renumber(clusters.labels, clusters.region_of, clusters.shape, run.threads)
            return labels, int(clusters.region_of.max())
        regions = connected_regions(clusters, run.settings.min_size, run.threads)
        return regions.labels, regions.total


def renumber(labels: Ints, table: Ints, shape: PerAxis, threads: int) -> NDArray[np.int32]:
    """Return table[labels], without the padding of their rows."""
    renumbered, no_offsets = np.empty(shape, np.int32), np.zeros((1,) * AXES, np.int32)
    painting.relabel(labels, table, no_offsets, shape, renumbered, threads)
    return renumbered


def connected_regions(clusters: Clusters, min_size: int, threads: int) -> Regions:
    """Split the merged clusters into connected pieces, and join each piece that is too small to
    the neighbour nearest in colour.

    A piece's colour is the mean of its pixels' modes. Regions are numbered in raster order.
    """
    labels, offsets, patch, graph, first_pixels = split_into_pieces(clusters, min_size, threads)
    numbers = settle_regions(graph, first_pixels, min_size, clusters.merge_within2)
    painting.relabel(labels, numbers[graph.region_of], offsets, patch, labels, threads)
    return Regions(labels, graph, numbers)


def split_into_pieces(
    clusters: Clusters,
    min_size: int,
    threads: int,
    origin: PerAxis = (0,) * AXES,
    whole: PerAxis | None = None,
) -> Pieces:
    """Find the connected pieces patch by patch, absorb the specks, and link pieces across seams.

    The clusters may be those of whole patches at `origin`, in an image of shape `whole`.
    """
    rows, shape, colours, region_of, masked, *_ = clusters
    patch = IMAGE_PATCH if shape[0] == 1 else VOLUME_PATCH
    corners = np.moveaxis(np.mgrid[tuple(map(slice, (0,) * AXES, shape, patch))], 0, -1)
    boxes = np.concatenate([corners, np.minimum(corners + patch, shape)], axis=-1, dtype=np.int32)
    labels = np.empty(shape, np.int32)
    boxes, speck = np.ascontiguousarray(boxes.reshape(-1, 2 * AXES)), min(min_size, SPECK_SIZE)
    offsets, totals, first_pixels, edges = split_patches(
        rows, region_of, colours, boxes, speck, masked, labels, threads, origin, whole or shape
    )
    offsets = offsets.reshape(corners.shape[:AXES])

    links, contacts = [edges[:0]], [edges]
    for pairs, same in _seams(labels, offsets, patch, rows[..., : shape[2]], region_of):
        links.append(pairs[same])
        contacts.append(pairs[~same])
    graph = RegionGraph(totals, np.concatenate(contacts))
    graph.join(np.concatenate(links))
    if masked:
        graph.isolate_empty_nodes()
    return Pieces(labels, offsets, patch, graph, first_pixels)


def settle_regions(graph: RegionGraph, first_pixels: Ints, min_size: int, within2: float) -> Ints:
    """Join the pieces that are alike or small. Returns the label of each node that is left."""
    if within2:
        join_alike(graph, within2)
    while graph.join_nearest(smaller_than=min_size):
        pass
    firsts = least_of_members(graph, first_pixels)
    numbers, real = np.zeros(len(graph), np.int32), np.flatnonzero(graph.totals[:, 0])
    numbers[real[np.argsort(firsts[real])]] = np.arange(1, len(real) + 1)
    return numbers


def least_of_members(graph: RegionGraph, values: Ints) -> Ints:
    """Return each node's least value, given one for each node that the graph began with."""
    least = np.full(len(graph), np.iinfo(np.int64).max)
    np.minimum.at(least, graph.region_of, values)
    return least


def _seams(
    pieces: Ints, offsets: Ints, patch: PerAxis, clusters: Ints, region_of: Ints
) -> Iterator[tuple[Ints, NDArray[np.bool_]]]:
    """Yield for each axis the pairs of pieces that meet at seams, and which are of one region."""
    for axis, step in enumerate(patch):
        if pieces.shape[axis] <= step:
            continue
        nodes, regions = [], []
        for side in (slice(step - 1, -1, step), slice(step, None, step)):
            face = (slice(None),) * axis + (side,)
            patches = (
                np.arange(length)[side if other == axis else slice(None)] // patch[other]
                for other, length in enumerate(pieces.shape)
            )
            face_offsets = offsets
            for other, indices in enumerate(patches):
                face_offsets = face_offsets.take(indices, axis=other)
            nodes.append((pieces[face] + face_offsets).ravel())
            regions.append(region_of.take(clusters[face]).ravel())
        yield np.column_stack(nodes), regions[0] == regions[1]
