"""Tells noise from slopes, for smoothing: a blend that follows a slope follows the noise too."""

import math
from dataclasses import replace

import numpy as np

from pymsocl.arrays.colour import MAX_FEATURE
from pymsocl.arrays.images import Volume
from pymsocl.arrays.value_range import measure_noise
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.grid import TILE
from pymsocl.backends.protocol import Floats
from pymsocl.method.features import make_features, mean_features
from pymsocl.method.run import Run
from pymsocl.method.slabs import Samples, download_features

GUIDE_BOX, FULL_TRUST, TRUST_PLANE = 8, 256, 0
"""As in cl/blending.h."""
RUN_LENGTH = 9
"""As `measure_noise` expects."""
RUNS = 512
NOISE_DEVIATIONS = 5
TRUSTED_CHANGES = 1.2, 2.0
"""Trust falls from full to none between these changes of bend, in range bandwidths. A step changes
the bend by at least its height."""
CHANGE_OF_NOISE = 0.5
"""Noise changes the bend by up to about this share of its radius. If that is over a bandwidth, the
trusted changes grow with it, up to twice."""


def noise_radius(run: Run, volume: Volume) -> float:
    """Estimate how far noise takes the farthest of an image's pixels, in range bandwidths."""
    _, height, width = volume.shape
    length, runs = min(RUN_LENGTH, width), np.arange(RUNS)[:, None]
    # The large step scatters the runs across the image.
    lefts = runs * 197 % RUNS * (width - length + 1) // RUNS
    where = np.s_[:, runs * height // RUNS, lefts + np.arange(length)]
    mask = None if volume.mask is None else np.ascontiguousarray(volume.mask[where])
    sample = Volume(np.ascontiguousarray(volume.samples[where]), volume.bands, mask)
    grid, host = replace(run.layout.pixels, shape=sample.shape), CpuBackend(1)
    on_host = run._replace(layout=replace(run.layout, pixels=grid), backend=host, threads=1)
    features = download_features(host, make_features(on_host, sample)).swapaxes(0, 1)
    noises = [measure_noise(band) for band in np.where(features < 0, np.nan, features)]
    return (math.hypot(*noises) + NOISE_DEVIATIONS * max(noises)) / math.sqrt(grid.range2)


def make_guide(run: Run, pixels: Samples, noise: float) -> Floats:
    """Return the guide of cl/blending.h, but for its blends. `noise` is the radius of noise."""
    grid = pixels.grid
    # A box that is cut short is off centre, so the whole ones are extended in its place.
    rows, columns = (max(side // GUIDE_BOX, 1) for side in grid.shape[1:])
    pitch = -(-(grid.pitch // GUIDE_BOX + 2) // TILE) * TILE
    guide = np.zeros((rows + 3, 1 + 2 * grid.bands, pitch), np.float32)
    means = mean_features(run, pixels, (1, GUIDE_BOX, GUIDE_BOX))[:rows, :, :columns]
    with run.monitor.stage("assignment"):
        known = guide[:, : 1 + grid.bands]
        inside = known[1 : rows + 1, :, 1 : columns + 1]
        inside[:, 1:] = means
        unit = min(max(CHANGE_OF_NOISE * noise, 1), 2) * math.sqrt(grid.range2)
        inside[:, TRUST_PLANE] = _trust(inside[:, 1:], unit)
        _extend(known[1 : rows + 1].T, columns)
        _extend(known, rows)
    return guide


def _trust(means: Floats, unit: float) -> Floats:
    """Rate how plain a slope lies around each box, by how sharply the means' bend changes there.

    A step bends them one way and then the other, so it counts for twice as much as a crease.
    """
    changes2 = np.maximum(_bend_changes2(means), _bend_changes2(means.T).T)
    for lines in (changes2, changes2.T):  # a pixel draws on the nodes at both its sides
        pairs = np.maximum(lines[1:], lines[:-1])
        lines[:-1] = pairs
        np.maximum(lines[1:], pairs, out=lines[1:])
    full, none = ((change * unit) ** 2 for change in TRUSTED_CHANGES)
    trust: Floats = ((none - changes2) * (FULL_TRUST / (none - full))).clip(0, FULL_TRUST)
    return np.rint(trust)


def _bend_changes2(means: Floats) -> Floats:
    """Square the most that the second difference down the rows changes among three nodes."""
    ahead, across = np.zeros_like(means[:, 0]), np.zeros_like(means[:, 0])
    for band in means.swapaxes(0, 1) if len(means) > 2 else ():
        bends = np.zeros_like(band)
        bends[1:-1] = np.diff(band, 2, axis=0)
        # Half of a step's bend would lie beyond the border.
        bends[0], bends[-1] = -bends[2], -bends[-3]
        ahead[:-1] += (bends[1:] - bends[:-1]) ** 2
        across[1:-1] += (bends[2:] - bends[:-2]) ** 2
    return np.maximum(ahead, across, out=ahead)


def _extend(nodes: Floats, count: int) -> None:
    """Continue `count` lines of nodes, from the second, to both ends: the means in a straight line,
    and the trust as it is."""
    before, after = (1, min(2, count), nodes[:1]), (count, max(count - 1, 1), nodes[count + 1 :])
    for edge, inner, ends in before, after:
        steps = np.arange(1, len(ends) + 1, dtype=np.float32)[:, None, None]
        ends[:] = (nodes[edge] + steps * (nodes[edge] - nodes[inner])).clip(0, MAX_FEATURE)
        ends[:, TRUST_PLANE] = nodes[edge, TRUST_PLANE]
