"""Decides which pixels a nodata value leaves out, and whether a band tagged as alpha is a mask.

An image may be summarised in parts, so that a raster gets the verdicts of the whole array.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

OPAQUE = {1, 255, 65535}
"""The values that alpha has where a pixel is opaque."""
FAR = 3
"""A nodata value is far from a band's data beyond so many of their standard deviations."""
FLOAT_TOLERANCE = 2e-6
"""A float nodata value is often written with only 6 digits, and GDAL compares it loosely too."""

Plane = NDArray[np.bool_]


class Summary(NamedTuple):
    """The valid values of a band."""

    total: int = 0
    low: float = math.inf
    high: float = -math.inf
    at_high: int = 0
    few: NDArray[np.float64] = np.empty(0)
    """Some of them, evenly spaced."""

    @classmethod
    def of(cls, band: NDArray[Any], missing: Plane) -> "Summary":
        """Summarise the finite values that are not missing."""
        values = band[~missing & np.isfinite(band) if band.dtype.kind == "f" else ~missing]
        if not len(values):
            return cls()
        high, few = values.max(), values[:: 1 + band.size // 1024].astype(np.float64)
        at_high = int(np.count_nonzero(values == high))
        return cls(len(values), float(values.min()), float(high), at_high, few)

    @classmethod
    def joined(cls, parts: Sequence["Summary"]) -> "Summary":
        """Summarise a band from its parts."""
        totals, lows, highs, _, few = zip(*parts, strict=True)
        at_high = sum(part.at_high for part in parts if part.high == max(highs))
        return cls(sum(totals), min(lows), max(highs), at_high, np.concatenate(few))

    @np.errstate(all="ignore")
    def is_far_from(self, nodata: float, dtype: np.dtype[Any]) -> bool:
        """Say whether no pixel of this band could really have the nodata value."""
        # In a drawing, a band may have only one other value.
        if not self.total or (dtype.itemsize == 1 and self.low == self.high):
            return False
        return bool(max(self.low - nodata, nodata - self.high) > max(FAR * self.few.std(), 0))

    def is_mask(self) -> bool:
        """Say whether these values, a band's that are not 0, are mostly opaque as alpha's are."""
        return self.at_high == self.total or (self.high in OPAQUE and 3 * self.at_high > self.total)


@np.errstate(all="ignore")  # the value may not fit the band's type
def is_nodata(band: NDArray[Any], nodata: float) -> Plane:
    """Mark the pixels that have a nodata value."""
    if band.dtype.kind != "f":
        return np.asarray(band == (int(nodata) if float(nodata).is_integer() else nodata))
    margin = abs(nodata) * FLOAT_TOLERANCE * (band.dtype.itemsize < 8 or abs(nodata) > 1e38)
    return np.asarray((band >= nodata - margin) & (band <= nodata + margin))


def left_out(missing: Sequence[Plane], decisive: Sequence[bool]) -> Plane:
    """Mark the pixels that are missing in all bands, or in one whose nodata value is far out."""
    everywhere = functools.reduce(np.logical_and, missing)
    alone = (plane for plane, decides in zip(missing, decisive, strict=True) if decides)
    return np.asarray(functools.reduce(np.logical_or, alone, everywhere))


def nodata_mask(layers: NDArray[Any], nodata: float) -> tuple[Plane, list[bool]]:
    """Mark the pixels to leave out of a whole array, bands last. Also say which bands are empty."""
    bands = np.moveaxis(layers, -1, 0)
    missing = [is_nodata(band, nodata) for band in bands]
    if len(bands) == 1:
        return missing[0], [False]
    summaries = [Summary.of(*pair) for pair in zip(bands, missing, strict=True)]
    decisive = [each.is_far_from(nodata, layers.dtype) for each in summaries]
    return left_out(missing, decisive), [not each.total for each in summaries]


def moved_off(values: NDArray[Any], nodata: float) -> NDArray[Any]:
    """Return the values with any that would be read as nodata moved to the nearest that is not."""
    if not (taken := is_nodata(values, nodata)).any():
        return values
    if values.dtype.kind == "f":
        step = max(abs(nodata) * 2 * FLOAT_TOLERANCE, float(np.finfo(values.dtype).tiny))
    else:
        step, nodata = 1, int(nodata)
    return np.where(
        taken, values.dtype.type(nodata - step if nodata > 0 else nodata + step), values
    )
