"""Maps an image's values to features, and back.

A value becomes a level, which is a 255th of the value range. Levels become (Y/2, Cb, Cr), (L/2, a,
b) or stay raw, and those become features: integers of 15 bits that resolve the range bandwidth.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays import lab
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.options.settings import FULL_RANGE, MAX_HEADROOM, Settings

UNITS_PER_BANDWIDTH = 64
MAX_UNITS_PER_BANDWIDTH = 1024
"""Over all bands together, as the bounds in cl/seeking.h need."""
MAX_UNITS_PER_LEVEL = 128
VISIBLE_UNITS_PER_LEVEL = 8
MAX_FEATURE = 2**15 - 3
MAX_LINEAR_FEATURE = 22_000
"""The rest is kept for the tails."""
VALUES_AT_ONCE = 2**18
"""So few stay in cache between NumPy's passes."""
WEIGHT_ONE = 1 << 15

LUMA_WEIGHT = 0.5
LUMA = np.array([0.299, 0.587, 0.114])
YCBCR = np.array([LUMA_WEIGHT * LUMA, ([0, 0, 1] - LUMA) / 1.772, ([1, 0, 0] - LUMA) / 1.402])


class Opponents(NamedTuple):
    """Colours as opponent channels, whatever the colour space."""

    planes: Floats
    """Brightness, and then any number of chromas, in levels."""
    chroma_weight: float
    """The weight of each chroma's square, so that all together count about as Cb and Cr do."""


@dataclass(frozen=True)
class ColourMap:
    """The affine map, in fixed point, from one image's values to its features."""

    space: str
    lows: NDArray[np.float64]
    spans: NDArray[np.float64]
    """Each band's range of 255 levels."""
    units_per_level: float
    range2: float
    """The squared range bandwidth, in units."""
    below: int
    above: int
    """Levels that features hold outside the range."""
    tail: int
    """The last so many of those levels are a logarithm, so that no values beyond become one."""
    clips: bool
    """Whether a pixel beyond the linear levels is kept, or left out."""
    decibels: bool
    black: float
    contrast: float
    """A lattice's steps, less `black` and times this, are levels of the value range."""

    @cached_property
    def floor(self) -> Ints:
        """What is added to each band's features, to keep them positive outside the value range."""
        drop = np.maximum(self._weights * self.below, self._weights * -self.above).sum(axis=1)
        return np.asarray(np.ceil(drop / WEIGHT_ONE), np.int32)

    @cached_property
    def transform(self) -> Ints:
        """The weights and the offset of each band, as cl/colour.h takes them."""
        lowest = np.minimum(self._weights, 0).sum(axis=1) * FULL_RANGE
        offsets = (self.floor - np.floor(lowest / WEIGHT_ONE)) * WEIGHT_ONE + WEIGHT_ONE // 2
        return np.column_stack([self._weights, offsets]).astype(np.int32)

    def of_bytes(self) -> Ints | None:
        """Return the transform for an image of bytes, if each byte is a whole and linear level."""
        low, linear = self.lows[0], self.below - self.tail
        whole = low % 1 == 0 and (self.lows == low).all() and (self.spans == FULL_RANGE).all()
        if not whole or not 0 <= low <= linear or self.decibels or self.space == "lab":
            return None
        transform = self.transform.copy()
        transform[:, -1] -= transform[:, :-1].sum(axis=1) * int(low)
        return transform

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        # Rounding the running sums keeps each row's total: grey is the same in 1 band and in 3.
        totals = self._matrix.cumsum(axis=1).round(12) * (self.units_per_level * WEIGHT_ONE)
        return np.asarray(np.diff(np.rint(totals), axis=1, prepend=0))

    @cached_property
    def _matrix(self) -> NDArray[np.float64]:
        bands = len(self.lows)
        if bands == 3 and self.space == "ycbcr":
            return YCBCR
        matrix = np.eye(3) if bands == 3 else np.tile([1.0, 0, 0], (bands, 1))
        matrix[0] *= 1 if self.space == "raw" else LUMA_WEIGHT
        return matrix

    def _transformed_levels(self, features: NDArray[Any], dtype: type[np.floating]) -> Any:
        planes = features.astype(dtype, order="C")
        planes -= (self.transform[:, -1] // WEIGHT_ONE).reshape(-1, *[1] * (planes.ndim - 1))
        planes *= 1 / self.units_per_level
        return planes

    def opponents(self, features: NDArray[Any]) -> Opponents:
        """Convert features, with their bands first, to brightness and chromas."""
        planes = self._transformed_levels(features, np.float32)
        planes[0] -= self.black * (1 if self.space == "raw" else LUMA_WEIGHT)
        planes *= self.contrast
        if self.space != "raw":
            planes[0] /= LUMA_WEIGHT
            planes[1:] -= lab.NEUTRAL if self.space == "lab" else 0
            return Opponents(planes, 1)
        mean = sum(planes[1:], planes[0]) / len(planes)
        return Opponents(np.stack([mean, *(planes - mean) * math.sqrt(0.5)]), 2 / len(planes))

    def values(self, features: NDArray[Any], dtype: type[np.floating]) -> list[NDArray[Any]]:
        """Convert features, with their bands first, to planes in the image's own units."""
        planes = list(self._transformed_levels(features, dtype))
        if self.space == "ycbcr" and len(planes) == 3:
            luma, blue, red = planes[0] / LUMA_WEIGHT, planes[1] * 1.772, planes[2] * 1.402
            of_red, of_green, of_blue = LUMA.tolist()
            green = red * (-of_red / of_green) - blue * (of_blue / of_green)
            planes = [luma + red, luma + green, luma + blue]
        elif self.space != "raw":
            planes[0] /= LUMA_WEIGHT
            planes = lab.to_srgb(planes) if self.space == "lab" else planes
        scales = zip(planes, self.lows.tolist(), (self.spans / FULL_RANGE).tolist(), strict=True)
        planes = [plane * unit + low for plane, low, unit in scales]
        return [10 ** (plane / 10) for plane in planes] if self.decibels else planes


@np.errstate(invalid="ignore")
def to_decibels(values: NDArray[Any]) -> NDArray[np.float32]:
    """Return 10 log10 of finite values. Those of 0 and below count as a very small one."""
    found = np.empty(values.shape, np.float32)
    for start in range(0, values.size, VALUES_AT_ONCE):
        part = values.reshape(-1)[start:][:VALUES_AT_ONCE].astype(np.float64)
        # Rounding a double hides the last bits, in which machines' logarithms differ.
        found.reshape(-1)[start:][:VALUES_AT_ONCE] = 10 * np.log10(part.clip(1e-300)) + 0 * part
    return found


def resolve_space(space: str, bands: int) -> str:
    """Return the colour space that the option means for so many bands."""
    if space == "auto":
        return "ycbcr" if bands in (1, 3) else "raw"
    if space != "raw" and bands not in (1, 3):
        raise ValueError(
            f"color_space={space!r} needs grey or RGB, and the image has {bands} bands; use 'raw'"
        )
    return space


def colour_map(bands: int, settings: Settings, *, to_show: bool = False) -> ColourMap:
    """Choose the map whose features resolve the range bandwidth and hold the image's values.

    With `to_show`, features will become a picture. So they stay fine whatever the bandwidth, and
    a pixel that they cannot hold keeps its value.
    """
    space, levels = resolve_space(settings.color_space, bands), settings.range_levels
    below, above = (0, 0) if space == "lab" else settings.overshoot
    lows, highs = np.broadcast_to(settings.value_range, (bands, 2)).T.astype(np.float64)
    spans, black, contrast = highs - lows, 0.0, 1.0
    if settings.lattice:  # each step is then a level, so a device can make the features of bytes
        origin, step = settings.lattice
        # Rounding leaves no trace of the image's unit.
        black, steps = round((lows[0] - origin) / step, 4), round(spans[0] / step, 4)
        lows, spans, contrast = (
            np.full(bands, origin),
            np.full(bands, FULL_RANGE * step),
            FULL_RANGE / steps,
        )
        levels, below, above = levels / contrast, int(FULL_RANGE), 0

    # A raw distance is the root mean square over the bands.
    spread = math.sqrt(bands) if space == "raw" else 1
    held, units_per_level = below + FULL_RANGE + above, UNITS_PER_BANDWIDTH / levels
    if to_show:
        levels = min(levels, 2 * FULL_RANGE)
        finest = MAX_UNITS_PER_BANDWIDTH / (levels * spread)
        units_per_level = max(units_per_level, min(VISIBLE_UNITS_PER_LEVEL, finest))
    room = MAX_FEATURE if to_show or space == "lab" else MAX_LINEAR_FEATURE
    units_per_level = min(units_per_level, MAX_UNITS_PER_LEVEL, room / held)
    spare = 0 if space == "lab" else int((MAX_FEATURE / units_per_level - held) / 2)
    spare = min(spare, MAX_HEADROOM - max(below, above))
    # Under a quarter of a unit, only equal colours are in range, whatever the bandwidth.
    range2 = max(levels * units_per_level * spread, 0.25) ** 2
    ends = below + spare, above + spare, 0 if to_show else spare, not to_show
    return ColourMap(
        space, lows, spans, units_per_level, range2, *ends, settings.decibels, black, contrast
    )
