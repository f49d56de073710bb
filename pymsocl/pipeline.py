"""The whole method, on any backend. An image is a volume one slice deep."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Floats, Ints
from pymsocl.backend_cpu import CpuBackend
from pymsocl.clustering import Overlap, find_clusters
from pymsocl.colour import ColourMap, colour_map
from pymsocl.cues import Leaves, describe_leaves
from pymsocl.dense import cluster_modes, dense_samples, seek_densely
from pymsocl.density import FittedKernels, download_kernels, sample_density
from pymsocl.features import make_features
from pymsocl.grid import TILE, PerAxis
from pymsocl.images import Volume
from pymsocl.layout import Layout, lay_out
from pymsocl.merging import Clusters, merge_clusters
from pymsocl.modes import Modes
from pymsocl.pictures import colours_of_features, paint
from pymsocl.ranking import rank
from pymsocl.regions import Regions, connected_regions, unconnected_regions
from pymsocl.settings import Settings
from pymsocl.shrinking import shrink_features
from pymsocl.storage import Samples, download_features, take_labels
from pymsocl.timing import Stopwatch
from pymsocl.tracking import Window


class Run(NamedTuple):
    backend: Backend
    volume: Volume
    settings: Settings
    threads: int
    stopwatch: Stopwatch


def plan(
    shape: PerAxis, bands: int, settings: Settings, *, to_show: bool = False
) -> tuple[ColourMap, Layout]:
    colours = colour_map(bands, settings, to_show=to_show)
    return colours, lay_out(shape, bands, settings.bandwidths, colours.range2, settings.procedure)


def label_volume(run: Run) -> tuple[Ints, int]:
    """The (z, y, x) labels, and their count."""
    backend, _, settings, threads, stopwatch = run
    colours, layout, pixels = _features(run)
    grid = pixels.grid
    rows, modes = _clusters(run, pixels, layout)
    with stopwatch.stage("merging"):
        modes[1:] -= colours.floor
        if settings.sampling == "dense":  # a bin of colour is no cluster until it is in pieces
            found = _pieces(run, pixels, rows, modes, within2=grid.range2)
            return found.labels, found.total
        if len(pixels.slabs) == 1:
            clusters = Clusters(grid, pixels.slabs[0].labels, modes)
        else:  # only the host has the labels on both sides of a cut
            stored = np.append(rows, np.zeros(TILE, np.int32))
            backend, clusters = CpuBackend(threads), Clusters(grid, stored, modes)
        region_of, sizes = merge_clusters(backend, clusters)
        if not settings.connected:
            return unconnected_regions(rows, grid.shape, region_of, sizes, threads)
        found = _pieces(run, pixels, rows, modes, region_of)
        return found.labels, found.total


def find_leaves(run: Run) -> tuple[Ints, Leaves | None]:
    """The connected pieces of the unmerged clusters, as labels and as a hierarchy sees them."""
    colours, layout, pixels = _features(run)
    with run.stopwatch.stage("merging"):
        small = shrink_features(run.backend, pixels)
    rows, modes = _clusters(run, pixels, layout)
    with run.stopwatch.stage("merging"):
        modes[1:] -= colours.floor
        found = _pieces(run, pixels, rows, modes)
        if not found.total:
            return found.labels, None
        return found.labels, describe_leaves(found, small, colours, pixels.grid, run.threads)


def rank_volume(run: Run) -> tuple[Ints, int, Ints, Floats]:
    """The labels of the leaves, their count, and the joins and levels of their hierarchy."""
    labels, leaves = find_leaves(run)
    with run.stopwatch.stage("merging"):
        return labels, len(leaves.sizes) if leaves else 0, *rank(leaves, run.threads)


def smooth_volume(run: Run) -> NDArray[Any]:
    """The samples, with each pixel that counts in its mode's colour."""
    colours, layout, pixels = _features(run, to_show=True)
    if run.settings.sampling == "dense":
        modes = seek_densely(run.backend, pixels, run.settings, run.stopwatch)
        return colours_of_features(modes, colours, run.volume, run.threads)
    rows, table = _clusters(run, pixels, layout)
    blank = Volume.of(np.zeros((1, 1, *table.shape), run.volume.samples.dtype))
    palette = colours_of_features(table.T[None], colours, blank, 1)[0, 0]
    return paint(rows, palette, run.volume, run.threads)


def cluster_frames(run: Run, overlap: Overlap) -> tuple[Window, Modes]:
    """And the modes so far."""
    colours, layout, pixels = _features(run)
    features = download_features(run.backend, pixels)
    if run.settings.sampling == "dense":  # it overwrites them
        features = features.copy()
    overlap = overlap._replace(modes=deepcopy(overlap.modes))  # another device may start again
    rows, modes = _clusters(run, pixels, layout, overlap)
    modes[1:] -= colours.floor
    by_frame = features.reshape(*pixels.grid.shape[:2], *features.shape[1:])
    return Window(pixels.grid, by_frame, rows, modes, pixels.masked), overlap.modes


def fit_volume(run: Run) -> tuple[FittedKernels, PerAxis, float]:
    """The kernels that seeking would use, their stride, and the squared range bandwidth."""
    _, layout, pixels = _features(run)
    if run.settings.sampling == "dense":
        density = dense_samples(run.backend, pixels, run.settings)
    else:
        density = sample_density(run.backend, pixels, layout.stride, run.settings)
    return download_kernels(run.backend, density), density.stride, pixels.grid.range2


def _features(run: Run, *, to_show: bool = False) -> tuple[ColourMap, Layout, Samples]:
    with run.stopwatch.stage("sampling"):
        colours, layout = plan(run.volume.shape, run.volume.bands, run.settings, to_show=to_show)
        return colours, layout, make_features(run.backend, run.volume, colours, layout, run.threads)


def _clusters(
    run: Run, pixels: Samples, layout: Layout, overlap: Overlap | None = None
) -> tuple[Ints, Ints]:
    """Each pixel's label, in rows that may be padded, and each label's features. It frees the
    pixels' features."""
    if run.settings.sampling == "dense":
        modes = seek_densely(run.backend, pixels, run.settings, run.stopwatch)
        pixels.slabs.clear()
        with run.stopwatch.stage("assignment"):
            return cluster_modes(modes, pixels.grid)
    colours = find_clusters(
        run.backend, pixels, layout, run.settings, run.stopwatch, overlap=overlap
    )
    return pixels.grid.label_rows(take_labels(run.backend, pixels)), colours


def _pieces(
    run: Run,
    pixels: Samples,
    rows: Ints,
    modes: Ints,
    region_of: Ints | None = None,
    within2: float = 0,
) -> Regions:
    run.stopwatch.report("merging", 0, 1)
    region_of = np.arange(len(modes), dtype=np.int32) if region_of is None else region_of
    arguments = rows, pixels.grid.shape, region_of, modes, run.settings.min_size, run.threads
    return connected_regions(*arguments, masked=pixels.masked, within2=within2)
