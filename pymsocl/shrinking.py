"""The smaller image on which a hierarchy measures its cues: about 480 samples wide by default."""

import math

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Ints, pack
from pymsocl.grid import Grid, PerAxis
from pymsocl.layout import in_samples, strides
from pymsocl.storage import Samples, Slab

SAMPLES_PER_BANDWIDTH = 9.6
"""As the default bandwidth gives on the images that the costs were fitted to."""


def box_shape(grid: Grid) -> PerAxis:
    return strides(grid.shape, grid.bandwidth, SAMPLES_PER_BANDWIDTH)


def shrink_features(backend: Backend, pixels: Samples) -> NDArray[np.int16]:
    """The mean of each box, as (band, z, y, x)."""
    grid, box = pixels.grid, box_shape(pixels.grid)
    shape = in_samples(grid.shape, box)
    axis = grid.slowest_axis
    rows_per_index = shape[0] * shape[1] // shape[axis]

    def shrink(slab: Slab, own: range) -> NDArray[np.int16]:
        """The boxes that start in the slab's own rows. Its margin holds their ends."""
        first, end = (-(-index // box[axis]) * rows_per_index for index in (own.start, own.stop))
        if max(box) == 1:
            rows = backend.download(slab.features)[: len(slab.grid.held_rows) * row_size]
            rows = rows.reshape(-1, grid.bands, grid.pitch)[first - slab.grid.held_rows.start :]
            return rows[: end - first, :, : shape[2]]
        means = backend.empty(max(end - first, 1) * grid.bands * shape[2], np.int16)
        arguments = slab.grid.packed, pack((*box, *shape, first)), slab.features, means
        backend.run("shrink", end - first, *arguments, work=row_size * math.prod(box[:2]))
        return backend.download(means).reshape(-1, grid.bands, shape[2])[: end - first]

    row_size = grid.bands * grid.pitch
    parts = [shrink(slab, cut.own) for slab, cut in zip(pixels.slabs, pixels.cuts, strict=True)]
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
