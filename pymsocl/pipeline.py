"""The whole method, on any backend. An image is a volume one slice deep."""

from typing import Any

from numpy.typing import NDArray

from pymsocl.backend import Backend, Ints
from pymsocl.backend_cpu import CpuBackend
from pymsocl.clustering import find_clusters
from pymsocl.features import ColourMap, colour_map, make_features
from pymsocl.grid import AXES, PerAxis
from pymsocl.layout import Layout, lay_out
from pymsocl.merging import Clusters, merge_clusters
from pymsocl.regions import connected_regions, unconnected_regions
from pymsocl.settings import Settings
from pymsocl.storage import download_labels
from pymsocl.timing import Stopwatch


def plan(shape: PerAxis, bands: int, settings: Settings) -> tuple[ColourMap, Layout]:
    colours = colour_map(bands, settings.range_bandwidth)
    bandwidth = (settings.spatial_bandwidth,) * AXES
    return colours, lay_out(shape, bands, bandwidth, colours.range2, settings.procedure)


def label_volume(
    backend: Backend, volume: NDArray[Any], settings: Settings, threads: int, stopwatch: Stopwatch
) -> tuple[Ints, int]:
    """The labels of a (z, y, x, band) array, and their count."""
    shape = volume.shape[:AXES]
    with stopwatch.stage("sampling"):
        colours, layout = plan(shape, volume.shape[AXES], settings)
        pixels = make_features(backend, volume, colours, layout)
    modes = find_clusters(backend, pixels, layout, settings, stopwatch)
    with stopwatch.stage("merging"):
        grid, slabs = pixels.grid, [slab._replace(features=None) for slab in pixels.slabs]
        del pixels  # the features make room for the labels
        stored = download_labels(backend, grid, slabs)
        if len(slabs) == 1:
            region_of, sizes = merge_clusters(backend, Clusters(grid, slabs[0].labels, modes))
        else:  # only the host has the labels on both sides of a cut
            region_of, sizes = merge_clusters(CpuBackend(threads), Clusters(grid, stored, modes))
        clusters = grid.label_rows(stored)
        if not settings.connected:
            return unconnected_regions(clusters, shape, region_of, sizes, threads)
        return connected_regions(clusters, shape, region_of, modes, settings.min_size, threads)
