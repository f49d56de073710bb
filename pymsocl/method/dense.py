"""Dense sampling: lets every pixel climb to its own mode, as in classical mean shift."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.binning import number_bins
from pymsocl.arrays.images import Volume
from pymsocl.backends.grid import SUBSTEPS, Grid
from pymsocl.backends.protocol import Ints
from pymsocl.backends.structs import pack
from pymsocl.method.clusters import Clusters, Scope
from pymsocl.method.density import sample_density
from pymsocl.method.features import make_features, mean_features
from pymsocl.method.run import Run
from pymsocl.method.seeking import climbing_limits
from pymsocl.method.slabs import Samples, download_features

PATCH_HEIGHT, PATCH_WIDTH = 4, 32
"""As in cl/dense.h."""
PIXELS_PER_REPORT = 2**21
BINS_PER_BANDWIDTH = 4


def cluster_densely(run: Run, volume: Volume, scope: Scope) -> Clusters:
    """Do `mean_shift` with a kernel at every pixel, so with no rounds and no modes to pass on."""
    pixels = make_features(run, volume)
    features = mean_features(run, pixels, scope.feature_box).copy()  # seeking overwrites them
    found = {"masked": pixels.masked, "features": features}
    modes = overwrite_with_modes(run, pixels)
    del pixels  # the bins' labels need the room
    with run.monitor.stage("assignment"):
        labels, colours = _bin_modes(modes, run.layout.pixels)
    # A bin of colour lies all over the image, so it is its connected pieces that merge.
    within2 = run.colours.range2 if scope.merge and run.settings.procedure.merges_pieces else 0
    return Clusters.of(run, labels, colours, merge_within2=within2, **found)


def overwrite_with_modes(run: Run, pixels: Samples) -> NDArray[np.int16]:
    """Replace each pixel's features with its mode's, and return them as (row, band, x)."""
    grid, settings, density = pixels.grid, run.settings, sample_density(run, pixels)
    loop = "seek_densely" if settings.kernel == "gaussian" else "seek_fitted_densely"
    scale = [1 / (length * SUBSTEPS) for length in density.grid.bandwidth]
    limits = climbing_limits(run, density.grid)
    rule = partial(pack, "DenseClimb", max_steps=settings.max_iter, scale=scale, **limits)
    window = density.grid.window_samples(settings.procedure.window)
    height, work = grid.shape[1], PATCH_HEIGHT * PATCH_WIDTH * window * settings.max_iter
    unit = height if grid.slowest_axis == 0 else PATCH_HEIGHT
    step = unit * max(PIXELS_PER_REPORT // (unit * grid.pitch), 1)
    with run.monitor.stage("seeking"):
        for slab in pixels.slabs:
            for first in slab.rows[::step]:
                rows = range(first, min(first + step, slab.rows.stop))
                layers = -(-len(rows) // height) * -(-min(len(rows), height) // PATCH_HEIGHT)
                patches = layers * -(-grid.shape[2] // PATCH_WIDTH)
                climb = rule(first_row=first, end_row=rows.stop)
                structs = slab.grid.packed, density.packed(), climb
                run.backend.run(loop, patches, *structs, density.samples, slab.features, work=work)
                run.monitor.report("seeking", rows.stop, grid.rows)
        return download_features(run.backend, pixels)


def _bin_modes(modes: NDArray[np.int16], grid: Grid) -> tuple[Ints, Ints]:
    """Make a cluster of the pixels whose modes fall in one small bin of colour.

    Linking all neighbours whose modes are alike would chain through every gradient. Returns the
    labels as (z, y, x), and the colour of each from 1.
    """
    width = max(round(math.sqrt(grid.range2 / grid.bands) / BINS_PER_BANDWIDTH), 1)
    shift = width.bit_length() - 1
    labels, bins = number_bins(modes, shift)
    # The bins' centres would be evenly spaced, so all along a slope would join in one round.
    corners = bins.astype(np.int32)
    offsets = (corners * corners % 251 * 97 % 251 + 125 << shift) // 502
    return labels.reshape(grid.shape), (corners << shift) + offsets
