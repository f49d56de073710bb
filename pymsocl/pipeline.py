"""The whole method, on any backend. An image is a volume one slice deep."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Floats, Ints
from pymsocl.backend_cpu import CpuBackend
from pymsocl.clustering import find_clusters
from pymsocl.cues import Leaves, describe_leaves
from pymsocl.features import ColourMap, colour_map, make_features
from pymsocl.grid import AXES, PerAxis
from pymsocl.layout import Layout, lay_out
from pymsocl.merging import Clusters, merge_clusters
from pymsocl.ranking import rank
from pymsocl.regions import connected_regions, unconnected_regions
from pymsocl.settings import Settings
from pymsocl.shrinking import shrink_features
from pymsocl.storage import Samples, take_labels
from pymsocl.timing import Stopwatch


def plan(shape: PerAxis, bands: int, settings: Settings) -> tuple[ColourMap, Layout]:
    colours = colour_map(bands, settings.range_bandwidth)
    bandwidth = (settings.spatial_bandwidth,) * AXES
    return colours, lay_out(shape, bands, bandwidth, colours.range2, settings.procedure)


def label_volume(
    backend: Backend, volume: NDArray[Any], settings: Settings, threads: int, stopwatch: Stopwatch
) -> tuple[Ints, int]:
    """The labels of a (z, y, x, band) array, and their count."""
    _, pixels, modes = _cluster(backend, volume, settings, stopwatch)
    with stopwatch.stage("merging"):
        grid, stored = pixels.grid, take_labels(backend, pixels)
        if len(pixels.slabs) == 1:
            clusters = Clusters(grid, pixels.slabs[0].labels, modes)
            region_of, sizes = merge_clusters(backend, clusters)
        else:  # only the host has the labels on both sides of a cut
            region_of, sizes = merge_clusters(CpuBackend(threads), Clusters(grid, stored, modes))
        rows = grid.label_rows(stored)
        if not settings.connected:
            return unconnected_regions(rows, grid.shape, region_of, sizes, threads)
        found = connected_regions(rows, grid.shape, region_of, modes, settings.min_size, threads)
        return found.labels, len(found.numbers)


def find_leaves(
    backend: Backend, volume: NDArray[Any], settings: Settings, threads: int, stopwatch: Stopwatch
) -> tuple[Ints, Leaves]:
    """The connected pieces of the unmerged clusters, as labels and as a hierarchy sees them."""
    colours, pixels, modes = _cluster(backend, volume, settings, stopwatch)
    with stopwatch.stage("merging"):
        grid, small = pixels.grid, shrink_features(backend, pixels)
        rows = grid.label_rows(take_labels(backend, pixels))
        unmerged = np.arange(len(modes), dtype=np.int32)
        found = connected_regions(rows, grid.shape, unmerged, modes, settings.min_size, threads)
        return found.labels, describe_leaves(found, small, colours, grid, threads)


def rank_volume(
    backend: Backend, volume: NDArray[Any], settings: Settings, threads: int, stopwatch: Stopwatch
) -> tuple[Ints, int, Ints, Floats]:
    """The labels of the leaves, their count, and the joins and levels of their hierarchy."""
    labels, leaves = find_leaves(backend, volume, settings, threads, stopwatch)
    with stopwatch.stage("merging"):
        return labels, len(leaves.sizes), *rank(leaves)


def _cluster(
    backend: Backend, volume: NDArray[Any], settings: Settings, stopwatch: Stopwatch
) -> tuple[ColourMap, Samples, Ints]:
    with stopwatch.stage("sampling"):
        colours, layout = plan(volume.shape[:AXES], volume.shape[AXES], settings)
        pixels = make_features(backend, volume, colours, layout)
    return colours, pixels, find_clusters(backend, pixels, layout, settings, stopwatch)
