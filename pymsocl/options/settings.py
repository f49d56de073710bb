"""Resolves checked options against an image, into the settings that decide its labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pymsocl.backends.grid import AXES
from pymsocl.options.anisotropic import KernelShape, resolve_kernel
from pymsocl.options.keywords import Options, Pair, RegionOptions, share_of
from pymsocl.options.procedure import PRESETS, PUBLISHED, Procedure, adapted

FULL_RANGE = 255.0
MAX_HEADROOM = 8 * 255
"""The most levels that features hold beyond each end of the value range."""
MAX_OVERSHOOT = 6 * 255
"""The most of those that are linear in the values."""
MAX_ASPECT = 4
"""By default, a strip that is longer than this many widths has the bandwidth of one so long."""
MIN_DEFAULT_VOXELS = 4.0
SMALLEST_DETAIL = 8
"""In pixels. The default minimum size is lower only for a bandwidth of a few."""
MIN_SPATIAL_SHARE_PIXELS = 2.0
FINEST_LEVELS = 1 / 32
"""The least range bandwidth that features of 15 bits resolve well."""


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
    """How many levels below the value range, and above it, stay linear."""
    n_regions: int | None = None
    """The number of regions, if they are a cut of the hierarchy."""
    kernel: KernelShape = "gaussian"
    spacing: tuple[float, ...] | None = None
    """A voxel's sides along (z, y, x). The spatial bandwidth is then in its units."""
    temporal_bandwidth: float | None = None
    """A video's bandwidth in time, in frames."""
    decibels: bool = False
    """Whether the value range and the range bandwidth are in decibels."""
    display_range: Pair | tuple[Pair, ...] | None = field(default=None, repr=False)
    """What pictures show as black and white, if not the value range."""
    lattice: Pair | None = field(default=None, repr=False)
    """The lowest value and the step, if the values lie on at most 255 even steps."""
    max_size: int | None = None
    merging: str | None = None
    """How the hierarchy ranks borders, if there is one."""

    @property
    def shown_range(self) -> Pair | tuple[Pair, ...]:
        """What pictures show as black and white."""
        return self.display_range or self.value_range

    @property
    def bandwidths(self) -> tuple[float, ...]:
        """The spatial bandwidth in pixels along (z, y, x), or (t, y, x)."""
        z, y, x = (self.spatial_bandwidth / step for step in self.spacing or (1,) * AXES)
        return self.temporal_bandwidth or z, y, x

    @property
    def connected(self) -> bool:
        """Whether each region is one 4-connected piece."""
        added = self.min_size > 1 or self.n_regions is not None or self.procedure.merges_pieces
        return not self.procedure.paths_own_pixels or added


def resolve_settings(
    options: Options,
    shape: Sequence[int],
    found_range: Sequence[Pair] = ((0.0, FULL_RANGE),),
    *,
    whole_values: bool = True,
    for_leaves: bool = False,
) -> Settings:
    """Fill in the preset's defaults, and turn shares into pixels and the image's units.

    Args:
        shape: That of an image, a volume or one frame.
        found_range: The image's own value range, which holds unless the options have one.
        whole_values: Whether the image holds integers.
        for_leaves: Whether the regions are a hierarchy's leaves, which always have a minimum size.
    """
    preset, kernel = PRESETS[options.preset], resolve_kernel("kernel", options.kernel)
    spacing, frames = (
        getattr(options, "spacing", None),
        getattr(options, "temporal_bandwidth", None),
    )
    ranges: Any = options.value_range or found_range
    span = max(high - low for low, high in ranges)
    colour = options.range_bandwidth or preset.range_bandwidth
    levels = _range_levels(colour, span, whole_values)
    if not isinstance(colour, str):  # it is the same for every band, so they are scaled alike
        ranges = [(low, high if high - low == span else low + span) for low, high in ranges]
    sides = list(zip(shape, spacing or (1.0,) * len(shape), strict=True))
    *_, second, longest = sorted(side * step for side, step in sides)
    pixel, volume = min(step for _, step in sides), len(shape) == AXES and shape[0] > 1
    if options.spatial_bandwidth or preset.procedure == PUBLISHED:
        given = options.spatial_bandwidth or preset.spatial_bandwidth
        spatial = _spatial_bandwidth(given, longest, pixel)
    else:
        spatial = _spatial_bandwidth(
            preset.spatial_bandwidth, min(longest, MAX_ASPECT * second), pixel
        )
        spatial = max(spatial, MIN_DEFAULT_VOXELS * pixel * volume)
    max_size = getattr(options, "max_size", None)
    merging = getattr(options, "merging", "objects") if for_leaves else None
    if (min_size := getattr(options, "min_size", None)) is None:
        min_size, detail = (
            math.ceil(math.prod(min(max(spatial / step / parts, 1), side) for side, step in sides))
            for parts in (2, 4)
        )
        if preset.procedure == PUBLISHED and not for_leaves:
            min_size = 1
        elif merging != "objects":  # the rule removes small regions, unless they stand out
            min_size = min(min_size, max(detail, SMALLEST_DETAIL))
        min_size = min(min_size, (max_size + 3) // 4) if max_size else min_size
    procedure = adapted(
        preset.procedure,
        kernel,
        deep=frames is not None or volume,
        dense=options.sampling == "dense",
        regions=isinstance(options, RegionOptions),
    )
    return Settings(
        preset=options.preset,
        spatial_bandwidth=spatial,
        range_bandwidth=levels * (span / FULL_RANGE) if isinstance(colour, str) else colour,
        min_size=min_size,
        abridging=options.abridging or preset.abridging,
        kernels_per_round=options.kernels_per_round,
        max_iter=options.max_iter or procedure.max_iter,
        seed=options.seed,
        sampling=options.sampling,
        color_space=options.color_space,
        value_range=ranges[0] if len(ranges) == 1 else tuple(ranges),
        procedure=procedure,
        range_levels=levels,
        kernel=kernel,
        spacing=spacing,
        temporal_bandwidth=frames,
        decibels=options.decibels,
        max_size=max_size,
        merging=merging,
    )


def settings_before_reading(options: Options, shape: Sequence[int]) -> Settings:
    """Resolve what needs no pixels, so that a bad option is refused before any file is read."""
    known = options if options.value_range else replace(options, range_bandwidth=None)
    return resolve_settings(known, shape, whole_values=False)


def _spatial_bandwidth(length: float | str, longest_side: float, pixel: float) -> float:
    if isinstance(length, str):
        return max(share_of(length) * longest_side, MIN_SPATIAL_SHARE_PIXELS * pixel)
    if length < pixel:
        which = "one pixel" if pixel == 1 else f"a voxel's shortest side, {pixel:g}"
        raise ValueError(
            f"spatial_bandwidth={length:g} is less than {which}; for a share of the longest side,"
            f' use "{length * 100 if length < 1 else 2:g}%"'
        )
    return length


def _range_levels(units: float | str, span: float, whole_values: bool) -> float:
    if isinstance(units, str):
        return share_of(units) * FULL_RANGE
    advice = f'for a share of the value range, use "{units * 100:g}%"' if units < 1 else ""
    # Half a step is the least difference of two greys, as luma is halved.
    if whole_values and units < 0.5:
        raise ValueError(
            f"range_bandwidth={units:g} is less than half a step of the image's integers; {advice}"
        )
    levels = units * (FULL_RANGE / span)
    if levels < FINEST_LEVELS:
        raise ValueError(
            f"range_bandwidth={units:g} is finer than a value range {span:g} wide can resolve; use"
            f" at least {FINEST_LEVELS * span / FULL_RANGE:.3g} or a narrower value_range"
            + f", or {advice}"
            * bool(advice)
        )
    return min(levels, 1e12)
