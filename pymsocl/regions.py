"""Step 6: from merged clusters to the label image, as connected regions of a minimum size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl._cpu.graph import RegionGraph
from pymsocl._cpu.pieces import split_patches
from pymsocl.backend import Ints
from pymsocl.grid import AXES, PerAxis
from pymsocl.merging import join_alike

IMAGE_PATCH = (1, 128, 256)
VOLUME_PATCH = (16, 32, 64)
SPECK_SIZE = 32
"""Smaller pieces are absorbed within their patch, which keeps the image's graph small."""


class Regions(NamedTuple):
    labels: Ints
    graph: RegionGraph
    numbers: Ints
    """The label of each of the graph's nodes; 0 for masked pieces."""

    @property
    def total(self) -> int:
        return int(self.numbers.max())


class Pieces(NamedTuple):
    labels: Ints
    """From 0 in each patch. With its patch's offset, a label is an index into `graph.region_of`."""
    offsets: Ints
    patch: PerAxis
    graph: RegionGraph
    first_pixels: Ints


def unconnected_regions(
    clusters: Ints, shape: PerAxis, region_of: Ints, sizes: Ints, threads: int
) -> tuple[Ints, int]:
    """The published result: one label for each merged cluster that has pixels."""
    present = np.bincount(region_of, sizes) > 0
    present[0] = False
    numbers = np.cumsum(present, dtype=np.int32)
    return renumber(clusters, numbers[region_of], shape, threads), int(numbers[-1])


def renumber(labels: Ints, table: Ints, shape: PerAxis, threads: int) -> NDArray[np.int32]:
    """table[labels], without the padding of their rows."""
    renumbered, no_offsets = np.empty(shape, np.int32), np.zeros((1,) * AXES, np.int32)
    painting.relabel(labels, table, no_offsets, shape, renumbered, threads)
    return renumbered


def connected_regions(
    clusters: Ints,
    shape: PerAxis,
    region_of: Ints,
    colours: Ints,
    min_size: int,
    threads: int,
    *,
    masked: bool = True,
    within2: float = 0,
) -> Regions:
    """Split the merged clusters into connected pieces, and join each piece that is too small to
    the neighbour nearest in colour. A piece's colour is the mean of its pixels' modes.

    Before that, pieces nearer than the root of `within2` join as clusters do. Cluster 0 is the
    mask, if `masked`. Regions are numbered in raster order.
    """
    pieces = split_into_pieces(clusters, shape, region_of, colours, min_size, threads, masked)
    graph, labels = pieces.graph, pieces.labels
    numbers = settle_regions(graph, pieces.first_pixels, min_size, within2)
    painting.relabel(
        labels, numbers[graph.region_of], pieces.offsets, pieces.patch, labels, threads
    )
    return Regions(labels, graph, numbers)


def split_into_pieces(
    clusters: Ints,
    shape: PerAxis,
    region_of: Ints,
    colours: Ints,
    min_size: int,
    threads: int,
    masked: bool,
    origin: PerAxis = (0,) * AXES,
    whole: PerAxis | None = None,
) -> Pieces:
    """The clusters may be those of whole patches at `origin`, in an image of shape `whole`."""
    patch = IMAGE_PATCH if shape[0] == 1 else VOLUME_PATCH
    corners = np.moveaxis(np.mgrid[tuple(map(slice, (0,) * AXES, shape, patch))], 0, -1)
    boxes = np.concatenate([corners, np.minimum(corners + patch, shape)], axis=-1, dtype=np.int32)
    labels = np.empty(shape, np.int32)
    offsets, totals, first_pixels, edges = split_patches(
        clusters,
        region_of,
        colours,
        np.ascontiguousarray(boxes.reshape(-1, 2 * AXES)),
        min(min_size, SPECK_SIZE),
        masked,
        labels,
        threads,
        origin,
        whole or shape,
    )
    offsets = offsets.reshape(corners.shape[:AXES])

    links, contacts = [edges[:0]], [edges]
    for pairs, same in _seams(labels, offsets, patch, clusters[..., : shape[2]], region_of):
        links.append(pairs[same])
        contacts.append(pairs[~same])
    graph = RegionGraph(totals, np.concatenate(contacts))
    graph.join(np.concatenate(links))
    if masked:
        graph.isolate_empty_nodes()
    return Pieces(labels, offsets, patch, graph, first_pixels)


def settle_regions(graph: RegionGraph, first_pixels: Ints, min_size: int, within2: float) -> Ints:
    """Joins the pieces that are alike or small. Returns the label of each node that is left."""
    if within2:
        join_alike(graph, within2)
    while graph.join_nearest(smaller_than=min_size):
        pass
    firsts = least_of_members(graph, first_pixels)
    numbers, real = np.zeros(len(graph), np.int32), np.flatnonzero(graph.totals[:, 0])
    numbers[real[np.argsort(firsts[real])]] = np.arange(1, len(real) + 1)
    return numbers


def least_of_members(graph: RegionGraph, values: Ints) -> Ints:
    """For each node, of values that belong to the nodes that the graph began with."""
    least = np.full(len(graph), np.iinfo(np.int64).max)
    np.minimum.at(least, graph.region_of, values)
    return least


def _seams(
    pieces: Ints, offsets: Ints, patch: PerAxis, clusters: Ints, region_of: Ints
) -> Iterator[tuple[Ints, NDArray[np.bool_]]]:
    """Along each axis: the pairs of pieces that meet across seams, and which are of one region."""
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
