"""Makes borders follow the image's contours where it is smooth.

There, the closest mode is a matter of where kernels happened to start, and clusters are polygons.
So a *plain* cluster is parted by the bins into which the denoised image falls, and all its
neighbours' parts in the same bins are one *band*. Colours here are in range bandwidths.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.contours import part_clusters
from pymsocl.backends.grid import AXES, PerAxis
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.method.clusters import Clusters
from pymsocl.method.features import mean_features
from pymsocl.method.layout import in_samples
from pymsocl.method.run import Run
from pymsocl.method.slabs import Samples

BIN_WIDTH = 1.2
ROUGHNESS = 0.22
"""A blur changes a smooth box by less than this, which noise seldom reaches."""
CURVATURE = 0.055
"""A second blur changes it by less than this, so that a faint edge is not smooth."""
MODE_FIT = 0.5
"""A plain cluster's mode is within this of the box in which it lies."""
ROWS_PER_BOX = 6
"""Enough to even out the noise of a large box."""
MAX_CHANNELS = 3
"""More bands than this have the contours of their mean."""


def measure_boxes(run: Run, pixels: Samples) -> NDArray[np.int16]:
    """Return the mean features of the layout's `contour_box`es, as (row, band, x)."""
    box = run.layout.contour_box
    return mean_features(run, pixels, box, row_step=max(box[1] // ROWS_PER_BOX, 1))


def follow_contours(
    run: Run, clusters: Clusters, positions: Ints, means: NDArray[np.int16]
) -> Clusters:
    """Part the plain clusters, in their labels' own memory, given where their modes lie and
    what `measure_boxes` has returned."""
    grid, box = run.layout.pixels, run.layout.contour_box
    unit, shape = 1 / math.sqrt(grid.range2), in_samples(grid.shape, box)
    boxes = (means.swapaxes(0, 1) - run.colours.floor[:, None, None]).astype(np.float32) * unit
    boxes = _centred(boxes.reshape(grid.bands, *shape), grid.shape, box)
    blurred = _blurred(boxes)
    smooth = _length2(boxes - blurred) < ROUGHNESS**2
    smooth &= _length2(blurred - _blurred(blurred)) < CURVATURE**2
    smooth &= means[:, 0].reshape(shape) >= 0

    at = tuple(np.maximum(positions // box, 0).T)
    colours = clusters.colours[1:].T.astype(np.float32) * unit
    fits = _length2(colours - blurred[:, *at]) < MODE_FIT**2
    plain = np.flatnonzero(fits & _eroded(smooth)[at])
    if not len(plain):
        return clusters

    heights, rest = _heights(colours[:, plain])
    bins, count = np.floor(heights).astype(np.int32).T, len(clusters.colours)
    steps = np.array([*itertools.product((-1, 0, 1), repeat=len(heights))], np.int32)
    first_parts, own_bins = np.zeros(count, np.int32), np.zeros((count, len(heights)), np.int32)
    first_parts[plain + 1], own_bins[plain + 1] = count + len(steps) * np.arange(len(plain)), bins
    knots, between = _knots(_heights(blurred)[0], smooth)
    part_clusters(
        clusters.labels, grid.shape[2], knots, between, box, first_parts, own_bins, run.threads
    )
    # Bands have negative numbers, which no cluster has.
    keys = _hashed(np.hstack([bins, np.floor(rest).astype(np.int32).T]))[:, None] + _hashed(steps)
    bands = (keys.ravel() | np.uint32(1 << 31)).view(np.int32)
    colours_of_parts = clusters.colours[plain + 1].repeat(len(steps), axis=0)
    return clusters._replace(
        colours=np.concatenate([clusters.colours, colours_of_parts]),
        region_of=np.concatenate([clusters.region_of, bands]),
    )


def _length2(offsets: Floats) -> Floats:
    """Add up the squares of the first axis, in an order that no machine changes."""
    total = offsets[0] * offsets[0]
    for plane in offsets[1:]:
        total += plane * plane
    return np.asarray(total)


def _heights(colours: Floats) -> tuple[Floats, Floats]:
    """Convert bands to the channels that have contours, and what those leave, both in bins."""
    colours = colours * (1 / BIN_WIDTH)
    if len(colours) <= MAX_CHANNELS:
        return colours, colours[:0]
    mean = sum(colours[1:], colours[0]) * (1 / len(colours))
    # The rest has wide bins, as it follows no contours; and grey lies in the middle of them.
    return mean[None] * math.sqrt(len(colours)), (colours - mean + 1) * 0.5


def _hashed(bins: Ints) -> NDArray[np.uint32]:
    """Number rows of bins. The hash is linear, so a step's number can be added to it."""
    factors = [pow(0x9E3779B1, power, 2**32) for power in range(bins.shape[1])]
    return np.asarray(bins.astype(np.uint32) @ np.array(factors, np.uint32))


def _centred(boxes: Floats, shape: PerAxis, box: PerAxis) -> Floats:
    """Extrapolate the boxes that the image's end cuts short, to where their centres would be."""
    for axis, (length, side) in enumerate(zip(shape, box, strict=True)):
        lines = boxes.swapaxes(0, 1 + axis)
        if len(lines) > 1 and (rest := length % side):
            lines[-1] = lines[-2] + (lines[-1] - lines[-2]) * (2 * side / (side + rest))
    return boxes


def _blurred(boxes: Floats) -> Floats:
    """Filter by (1, 2, 1) / 4 along each axis. The ends stay, so that an even slope does too."""
    for axis in range(1, 1 + AXES):
        if boxes.shape[axis] > 2:
            before, boxes = boxes.swapaxes(0, axis), boxes.copy()
            inner = boxes.swapaxes(0, axis)[1:-1]
            inner += inner
            inner += before[:-2]
            inner += before[2:]
            inner *= 0.25
    return boxes


def _eroded(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    for axis in range(AXES):
        before, marks = marks.swapaxes(0, axis), marks.copy()
        marks.swapaxes(0, axis)[1:] &= before[:-1]
        marks.swapaxes(0, axis)[:-1] &= before[1:]
    return marks


def _knots(heights: Floats, smooth: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.uint8]]:
    """Extend the heights and the marks by a box at each end, as `part_clusters` takes them."""
    for axis in range(AXES):
        if smooth.shape[axis] == 1 and axis < AXES - 1:
            continue
        lines, marks = heights.swapaxes(0, 1 + axis), smooth.swapaxes(0, axis)
        ends = 2 * lines[:1] - lines[:2][-1:], 2 * lines[-1:] - lines[-2:][:1]
        heights = np.concatenate([ends[0], lines, ends[1]]).swapaxes(0, 1 + axis)
        between = [marks[:1], marks[:-1] & marks[1:], marks[-1:], marks[-1:]]
        smooth = np.concatenate(between).swapaxes(0, axis)
    return np.ascontiguousarray(np.moveaxis(heights, 0, -1)), np.array(smooth, np.uint8, order="C")
