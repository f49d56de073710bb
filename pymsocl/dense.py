"""Dense sampling: every pixel climbs to its own mode, as in classical mean shift."""

import math

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.binning import number_bins
from pymsocl.backend import Backend, Ints, Loop, pack
from pymsocl.density import Density, sample_density
from pymsocl.grid import AXES, SUBSTEPS, Grid
from pymsocl.layout import strides
from pymsocl.procedure import MIN_DENSITY_SIDE
from pymsocl.seeking import TOLERANCE
from pymsocl.settings import Settings
from pymsocl.storage import Samples, download_features
from pymsocl.timing import Stopwatch

PATCH_HEIGHT, PATCH_WIDTH = 4, 32
"""As in cl/dense.h."""
PIXELS_PER_REPORT = 2**21
BINS_PER_BANDWIDTH = 4


def dense_samples(backend: Backend, pixels: Samples, settings: Settings) -> Density:
    grid, per_bandwidth = pixels.grid, settings.procedure.dense_samples_per_bandwidth
    stride = strides(grid.shape, grid.bandwidth, per_bandwidth, MIN_DENSITY_SIDE)
    return sample_density(backend, pixels, stride, settings)


def seek_densely(
    backend: Backend, pixels: Samples, settings: Settings, stopwatch: Stopwatch
) -> NDArray[np.int16]:
    """The features of each pixel's mode, as (row, band, x)."""
    grid, procedure = pixels.grid, settings.procedure
    with stopwatch.stage("sampling"):
        density = dense_samples(backend, pixels, settings)
    lattice, window = density.grid, density.grid.window_samples(procedure.window)
    loop: Loop = "seek_fitted_densely" if density.fitted else "seek_densely"

    def rule(rows: range) -> bytes:
        reach = (length + 1 for length in lattice.lengths(procedure.window, SUBSTEPS))
        limits = (*reach, *lattice.lengths(procedure.max_travel, SUBSTEPS), settings.max_iter)
        scales = (1 / (length * SUBSTEPS) for length in lattice.bandwidth)
        return pack((rows.start, rows.stop, *limits), (*scales, TOLERANCE**2, 1 / grid.range2))

    with stopwatch.stage("seeking"):
        height, work = grid.shape[1], PATCH_HEIGHT * PATCH_WIDTH * window * settings.max_iter
        unit = height if grid.slowest_axis == 0 else PATCH_HEIGHT
        step = unit * max(PIXELS_PER_REPORT // (unit * grid.pitch), 1)
        for slab in pixels.slabs:
            for first in slab.rows[::step]:
                rows = range(first, min(first + step, slab.rows.stop))
                layers = -(-len(rows) // height) * -(-min(len(rows), height) // PATCH_HEIGHT)
                patches = layers * -(-grid.shape[2] // PATCH_WIDTH)
                structs = slab.grid.packed, density.packed(), rule(rows)
                backend.run(loop, patches, *structs, density.samples, slab.features, work=work)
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
