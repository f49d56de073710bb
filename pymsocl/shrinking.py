"""The smaller image on which a hierarchy measures its cues: about 480 samples wide by default."""

import math

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Ints, pack
from pymsocl.grid import Grid, PerAxis
from pymsocl.layout import in_samples, strides
from pymsocl.storage import Samples, download_features, rows_of_boxes

SAMPLES_PER_BANDWIDTH = 9.6
"""As the default bandwidth gives on the images that the costs were fitted to."""


def box_shape(grid: Grid) -> PerAxis:
    return strides(grid.shape, grid.bandwidth, SAMPLES_PER_BANDWIDTH)


def shrink_features(backend: Backend, pixels: Samples) -> NDArray[np.int16]:
    """The mean of each box, as (band, z, y, x)."""
    grid, box = pixels.grid, box_shape(pixels.grid)
    shape = in_samples(grid.shape, box)
    if max(box) == 1:  # a copy, as dense sampling overwrites the features
        return download_features(backend, pixels).swapaxes(0, 1).copy().reshape(grid.bands, *shape)
    parts = []
    for slab, rows in rows_of_boxes(pixels, box):
        means = backend.empty(len(rows) * grid.bands * shape[2], np.int16)
        arguments = slab.grid.packed, pack((*box, *shape, rows.start)), slab.features, means
        work = grid.bands * grid.pitch * math.prod(box[:2])
        backend.run("shrink", len(rows), *arguments, work=work)
        parts.append(backend.download(means).reshape(-1, grid.bands, shape[2]))
    return np.concatenate(parts).swapaxes(0, 1).reshape(grid.bands, *shape)


def shrink_labels(labels: Ints, box: PerAxis) -> Ints:
    """The label at the centre of each box."""
    if max(box) == 1:
        return labels
    centres = (
        np.minimum(np.arange(0, side, step) + step // 2, side - 1)
        for side, step in zip(labels.shape, box, strict=True)
    )
    return labels[np.ix_(*centres)]
