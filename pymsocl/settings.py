"""The options of `segment`, checked once and resolved against an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pymsocl.checks import number_within, one_of, positive_number, whole_number
from pymsocl.grid import AXES
from pymsocl.handles import Kernel, resolve_kernel
from pymsocl.procedure import PUBLISHED, TUNED, Procedure, adapted

FULL_RANGE = 255.0
MAX_HEADROOM = 8 * 255
"""Levels beyond the value range at which values are clipped."""
MIN_SPATIAL_SHARE_PIXELS = 2.0
DEFAULT_MAX_ITER = 40
MAX_ITER = 1000
MAX_TEMPORAL_BANDWIDTH = 30
MAX_SPACING_RATIO = 10**6
FINEST_LEVELS = 1 / 32
"""The least range bandwidth that features of 15 bits resolve well."""
SAMPLINGS = ("adaptive", "dense")
COLOR_SPACES = ("auto", "ycbcr", "lab", "raw")

Pair: TypeAlias = tuple[float, float]


class Preset(NamedTuple):
    spatial_bandwidth: str
    range_bandwidth: str
    abridging: float
    procedure: Procedure


PRESETS = {
    "quality": Preset("2%", "3%", 1.0, TUNED),
    "speed": Preset("3%", "4%", 0.6, TUNED),
    "paper-quality": Preset("2%", "3%", 1.0, PUBLISHED),
    "paper-speed": Preset("3%", "4%", 0.6, PUBLISHED),
}


@dataclass(frozen=True)
class Settings:
    """All that decides the labels, beside the image. Bandwidths are in pixels and in its units."""

    preset: str
    spatial_bandwidth: float
    range_bandwidth: float
    min_size: int
    abridging: float
    kernels_per_round: int | None
    max_iter: int
    seed: int
    sampling: str
    color_space: str
    value_range: Pair | tuple[Pair, ...]
    procedure: Procedure = field(repr=False)
    range_levels: float = field(repr=False)
    """The range bandwidth in 255ths of the value range."""
    overshoot: tuple[int, int] = field(default=(0, 0), repr=False)
    """How many levels the image reaches below its value range, and above it."""
    n_regions: int | None = None
    """If the regions are a cut of the hierarchy."""
    kernel: Kernel = "gaussian"
    spacing: tuple[float, ...] | None = None
    """Of a volume, along (z, y, x). The spatial bandwidth is then in its units."""
    temporal_bandwidth: float | None = None
    """Of a video, in frames."""

    @property
    def bandwidths(self) -> tuple[float, ...]:
        """In pixels along (z, y, x), or (t, y, x)."""
        z, y, x = (self.spatial_bandwidth / step for step in self.spacing or (1,) * AXES)
        return self.temporal_bandwidth or z, y, x

    @property
    def connected(self) -> bool:
        """Whether each region is one 4-connected piece."""
        added = self.min_size > 1 or self.n_regions is not None or self.sampling == "dense"
        return not self.procedure.paths_own_pixels or added


def resolve_settings(
    shape: Sequence[int],
    *,
    preset: str = "quality",
    spatial_bandwidth: float | str | None = None,
    range_bandwidth: float | str | None = None,
    min_size: int | None = None,
    abridging: float | None = None,
    kernels_per_round: int | None = None,
    max_iter: int | None = None,
    seed: int = 0,
    sampling: str = "adaptive",
    color_space: str = "auto",
    value_range: object = (0, FULL_RANGE),
    whole_values: bool = True,
    for_leaves: bool = False,
    kernel: object = "gaussian",
    spacing: object = None,
    temporal_bandwidth: object = None,
) -> Settings:
    """`shape` is an image's, a volume's or one frame's."""
    defaults = PRESETS[one_of("preset", preset, PRESETS)]
    ranges = _value_ranges(value_range)
    span = max(high - low for low, high in ranges)
    colour = defaults.range_bandwidth if range_bandwidth is None else range_bandwidth
    levels = _range_levels(colour, span, whole_values)
    if not isinstance(colour, str):  # it is the same for every band, so they are scaled alike
        ranges = [(low, high if high - low == span else low + span) for low, high in ranges]
    steps = (1.0,) * len(shape) if spacing is None else _spacing(spacing)
    sides = list(zip(shape, steps, strict=True))
    spatial = _spatial_bandwidth(
        defaults.spatial_bandwidth if spatial_bandwidth is None else spatial_bandwidth,
        longest_side=max(side * step for side, step in sides),
        pixel=min(steps),
    )
    frames = None
    if temporal_bandwidth is not None:
        frames = number_within("temporal_bandwidth", temporal_bandwidth, 1, MAX_TEMPORAL_BANDWIDTH)
    kernel = resolve_kernel(kernel)
    deep = frames is not None or (len(shape) == AXES and shape[0] > 1)
    if min_size is None:
        usual = math.prod(min(max(spatial / step / 2, 1), side) for side, step in sides)
        min_size = 1 if defaults.procedure == PUBLISHED and not for_leaves else math.ceil(usual)
    if kernels_per_round is not None:
        kernels_per_round = whole_number("kernels_per_round", kernels_per_round, 1)
    return Settings(
        preset=preset,
        spatial_bandwidth=spatial,
        range_bandwidth=levels * (span / FULL_RANGE) if isinstance(colour, str) else float(colour),
        min_size=whole_number("min_size", min_size, 0),
        abridging=_abridging(defaults.abridging if abridging is None else abridging),
        kernels_per_round=kernels_per_round,
        max_iter=whole_number(
            "max_iter", DEFAULT_MAX_ITER if max_iter is None else max_iter, 1, MAX_ITER
        ),
        seed=whole_number("seed", seed, 0, 2**32 - 1),
        sampling=one_of("sampling", sampling, SAMPLINGS),
        color_space=one_of("color_space", color_space, COLOR_SPACES),
        value_range=ranges[0] if len(ranges) == 1 else tuple(ranges),
        procedure=adapted(defaults.procedure, kernel, deep=deep),
        range_levels=levels,
        kernel=kernel,
        spacing=None if spacing is None else steps,
        temporal_bandwidth=frames,
    )


def signed(seed: int) -> int:
    """The same 32 bits, as a struct takes them."""
    return seed - (seed >> 31 << 32)


def _share(name: str, text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%")) if "%" in text else math.nan
    except ValueError:
        percent = math.nan
    if not 0 < percent <= 100:
        raise ValueError(
            f"{name}={text!r} must be a number, or a share above 0% and up to 100% such as '3%'"
        )
    return percent / 100


def _spacing(value: Any) -> tuple[float, ...]:
    if not isinstance(value, Sequence | np.ndarray) or np.shape(value) != (AXES,):
        raise TypeError(f"spacing={value!r} must be a voxel's three sides, along (z, y, x)")
    steps = tuple(positive_number("spacing", step) for step in value)
    if max(steps) > MAX_SPACING_RATIO * min(steps):
        raise ValueError(
            f"spacing={value!r} has sides over {MAX_SPACING_RATIO} times apart; use one unit"
        )
    return steps


def _spatial_bandwidth(value: object, longest_side: float, pixel: float) -> float:
    if isinstance(value, str):
        share = _share("spatial_bandwidth", value)
        return max(share * longest_side, MIN_SPATIAL_SHARE_PIXELS * pixel)
    length = positive_number("spatial_bandwidth", value)
    if length < pixel:
        which = "one pixel" if pixel == 1 else f"a voxel's shortest side, {pixel:g}"
        raise ValueError(
            f"spatial_bandwidth={value} is less than {which}; for a share of the longest side,"
            f' use "{length * 100 if length < 1 else 2:g}%"'
        )
    return length


def _value_ranges(value: object) -> list[Pair]:
    try:
        pairs = np.array(value, np.float64, ndmin=2)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.shape[1:] != (2,) or not len(pairs):
        raise TypeError(f"value_range={value!r} must be (low, high), or one such pair per band")
    if not all(1e-300 < high - low < math.inf for low, high in pairs.tolist()):
        raise ValueError(f"value_range={value!r} must be finite, with each low below its high")
    return [(low, high) for low, high in pairs.tolist()]


def _range_levels(value: object, span: float, whole_values: bool) -> float:
    if isinstance(value, str):
        return _share("range_bandwidth", value) * FULL_RANGE
    units = positive_number("range_bandwidth", value)
    advice = f'for a share of the value range, use "{units * 100:g}%"' if units < 1 else ""
    # Half a step is the least difference of two greys, as luma is halved.
    if whole_values and units < 0.5:
        raise ValueError(
            f"range_bandwidth={value} is less than half a step of the image's integers; {advice}"
        )
    levels = units * (FULL_RANGE / span)
    if levels < FINEST_LEVELS:
        raise ValueError(
            f"range_bandwidth={value} is finer than a value range {span:g} wide can resolve; use at"
            f" least {FINEST_LEVELS * span / FULL_RANGE:.3g} or a narrower value_range"
            + f", or {advice}"
            * bool(advice)
        )
    return min(levels, 1e12)


def _abridging(value: object) -> float:
    share = positive_number("abridging", value)
    if share > 1:
        raise ValueError(f"abridging={value} must be a share of the kernels, up to 1, such as 0.6")
    return share
