"""Dense sampling: every pixel climbs to its own mode, as in classical mean shift."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.binning import number_bins
from pymsocl.backend import Backend, Ints, pack
from pymsocl.grid import AXES, SUBSTEPS, WINDOW, Grid
from pymsocl.layout import in_samples, strides
from pymsocl.seeking import TOLERANCE, window_samples
from pymsocl.settings import Settings, signed
from pymsocl.storage import Samples, download_features, rows_of_boxes
from pymsocl.timing import Stopwatch

PATCH_HEIGHT, PATCH_WIDTH = 4, 32
"""As in cl/dense.h."""
MAX_WINDOW = 2**14
"""Samples. A pixel's whole climb is one task, which nothing can interrupt."""
PIXELS_PER_REPORT = 2**21
BINS_PER_BANDWIDTH = 4


def seek_densely(
    backend: Backend, pixels: Samples, settings: Settings, stopwatch: Stopwatch
) -> NDArray[np.int16]:
    """The features of each pixel's mode, as (row, band, x)."""
    grid, procedure = pixels.grid, settings.procedure
    stride = strides(grid.shape, grid.bandwidth, procedure.dense_samples_per_bandwidth, least=8)
    bandwidth = tuple(length / step for length, step in zip(grid.bandwidth, stride, strict=True))
    lattice = replace(grid, shape=in_samples(grid.shape, stride), bandwidth=bandwidth)
    if (window := window_samples(lattice)) > MAX_WINDOW:
        raise ValueError(
            f"sampling='dense' under preset={settings.preset!r} would visit {window} pixels in"
            f" every step, and the limit is {MAX_WINDOW}; use preset='quality' or a smaller"
            " spatial_bandwidth"
        )

    def rule(rows: range) -> bytes:
        reach = (length + 1 for length in lattice.lengths(WINDOW, SUBSTEPS))
        limits = (*reach, *lattice.lengths(procedure.max_travel, SUBSTEPS), settings.max_iter)
        scales = (1 / (length * SUBSTEPS) for length in bandwidth)
        return pack(
            (*stride, *lattice.shape, rows.start, rows.stop, *limits, signed(settings.seed)),
            (*scales, TOLERANCE**2, 1 / grid.range2),
        )

    with stopwatch.stage("sampling"):
        samples = backend.empty(math.prod(lattice.shape) * grid.bands, np.float32)
        for slab, rows in rows_of_boxes(pixels, stride):
            arguments = slab.grid.packed, rule(rows), slab.features, samples
            work = grid.pitch * grid.bands * math.prod(stride[:2])
            backend.run("sample_density", len(rows), *arguments, work=work)

    with stopwatch.stage("seeking"):
        height, work = grid.shape[1], PATCH_HEIGHT * PATCH_WIDTH * window * settings.max_iter
        unit = height if grid.slowest_axis == 0 else PATCH_HEIGHT
        step = unit * max(PIXELS_PER_REPORT // (unit * grid.pitch), 1)
        for slab in pixels.slabs:
            for first in slab.rows[::step]:
                rows = range(first, min(first + step, slab.rows.stop))
                layers = -(-len(rows) // height) * -(-min(len(rows), height) // PATCH_HEIGHT)
                patches = layers * -(-grid.shape[2] // PATCH_WIDTH)
                arguments = slab.grid.packed, rule(rows), samples, slab.features
                backend.run("seek_densely", patches, *arguments, work=work)
                stopwatch.report("seeking", rows.stop, grid.rows)
        return download_features(backend, pixels)


def cluster_modes(modes: NDArray[np.int16], grid: Grid) -> tuple[Ints, Ints]:
    """Pixels whose modes fall in one small bin of colour are a cluster. Linking all neighbours
    whose modes are alike would chain through every gradient.

    Returns their labels as (z, y, x), and each label's colour.
    """
    width = max(round(math.sqrt(grid.range2 / grid.bands) / BINS_PER_BANDWIDTH), 1)
    shift = width.bit_length() - 1
    labels, bins = number_bins(modes, shift)
    # The bins' centres would be evenly spaced, so all along a slope would join in one round.
    corners = bins.astype(np.int32)
    offsets = (corners * corners % 251 * 97 % 251 + 125 << shift) // 502
    return labels.reshape(grid.shape[:AXES]), np.pad((corners << shift) + offsets, ((1, 0), (0, 0)))
