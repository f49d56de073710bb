"""Step 1: each pixel becomes (Y/2, Cb, Cr), in integers that resolve the range bandwidth."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Floats, Ints
from pymsocl.layout import Layout
from pymsocl.settings import FULL_RANGE
from pymsocl.storage import Samples, plan_cuts

UNITS_PER_BANDWIDTH = 64
MAX_UNITS_PER_LEVEL = 128
"""So that features fit 15 bits."""
WEIGHT_ONE = 1 << 15

LUMA_WEIGHT = 0.5
LUMA = np.array([0.299, 0.587, 0.114])
YCBCR = np.array([LUMA_WEIGHT * LUMA, ([0, 0, 1] - LUMA) / 1.772, ([1, 0, 0] - LUMA) / 1.402])


class Opponents(NamedTuple):
    planes: Floats
    """Brightness, and then any number of chromas, in 255ths of the value range."""
    chroma_weight: float
    """Of each chroma's square, so that all together count as Cb and Cr do."""


class ColourMap(NamedTuple):
    transform: Ints
    """As cl/colour.h takes it."""
    units_per_level: float
    range2: float

    def opponents(self, features: NDArray[Any]) -> Opponents:
        """Of features that have their bands first."""
        zeros = (self.transform[:, -1] // WEIGHT_ONE).astype(np.float32)
        planes = features.astype(np.float32, order="C")
        planes -= zeros.reshape(-1, *[1] * (features.ndim - 1))
        planes *= 1 / self.units_per_level
        if len(planes) in (1, 3):
            planes[0] /= LUMA_WEIGHT
            return Opponents(planes, 1)
        mean = sum(planes[1:], planes[0]) / len(planes)
        return Opponents(np.stack([mean / LUMA_WEIGHT, *(planes - mean)]), 4 / len(planes))


def colour_map(bands: int, range_bandwidth: float) -> ColourMap:
    """Three bands are RGB and one is luma."""
    units_per_level = min(UNITS_PER_BANDWIDTH / range_bandwidth, MAX_UNITS_PER_LEVEL)
    matrix = YCBCR if bands == 3 else LUMA_WEIGHT * np.eye(bands)
    # Rounding the running sums keeps each row's total: a grey pixel is the same in 1 band and in 3.
    totals = np.rint(matrix.cumsum(axis=1).round(12) * (units_per_level * WEIGHT_ONE))
    weights = np.diff(totals, axis=1, prepend=0)
    lowest = np.minimum(weights, 0).sum(axis=1) * FULL_RANGE
    offsets = -np.floor(lowest / WEIGHT_ONE) * WEIGHT_ONE + WEIGHT_ONE // 2
    # Under a quarter of a unit, only equal colours are in range, whatever the bandwidth.
    bandwidth_units = max(range_bandwidth * units_per_level, 0.25)
    transform = np.column_stack([weights, offsets]).astype(np.int32)
    return ColourMap(transform, units_per_level, bandwidth_units**2)


def make_features(
    backend: Backend, volume: NDArray[Any], colours: ColourMap, layout: Layout
) -> Samples:
    """Every pixel starts open."""
    pixels = Samples.allocate(backend, layout.pixels, plan_cuts(layout, backend.max_buffer_bytes))
    rows, transform = volume.reshape(layout.pixels.rows, -1), backend.upload(colours.transform)
    for slab in pixels.slabs:
        held = slab.grid.held_rows
        image = backend.upload(rows[held.start : held.stop])
        buffers = image, transform, slab.features, slab.labels
        backend.run("make_features", len(held), slab.grid.packed, *buffers, work=rows.shape[1])
    return pixels
