"""Chooses an image's scale from the spreads of its bands: their ranges, and their colour space."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays import value_range
from pymsocl.arrays.colour import resolve_space, to_decibels
from pymsocl.arrays.value_range import BYTE_STEPS, NOISE_SPAN, Values, pooled, widened
from pymsocl.options.keywords import Options, Pair
from pymsocl.options.procedure import PRESETS, PUBLISHED
from pymsocl.options.settings import FULL_RANGE, MAX_OVERSHOOT

NOMINAL_TOPS = (1, 255, 65535)
FEWEST_STEPS = 31.9
"""A range of fewer steps needs finer features than a lattice's own."""


class Sample(NamedTuple):
    """Some of an image's pixels."""

    values: NDArray[Any]
    """Scattered pixels that count, as (band, pixel)."""
    runs: NDArray[Any]
    """Short runs along rows, as (band, run, pixel)."""
    counted: NDArray[np.bool_]
    """Which pixels of the runs count, as (1, run, pixel)."""


class Scale(NamedTuple):
    """How an image's values are to be measured and shown. A range is one pair, or one a band."""

    values: NDArray[Any]
    """The sample that it comes from, in decibels if they are asked for."""
    color_space: str
    value_range: Sequence[Pair]
    display_range: Sequence[Pair]
    lattice: Pair | None = None
    """The lowest value and the step, if a photo's values lie on at most 255 even steps."""
    max_overshoot: float = MAX_OVERSHOOT
    """How many levels beyond the value range may stay linear."""


@np.errstate(all="ignore")  # what is left out may hold anything
def choose_scale(
    sample: Sample, options: Options, other_than: Callable[[dict[int, Any]], list[NDArray[Any]]]
) -> Scale:
    """Choose the scale that the options leave open.

    `other_than` gives all of some bands' values but one each, and is asked only if these are few.
    """
    convert = to_decibels if options.decibels else np.asarray
    values = convert(sample.values)
    space, given = resolve_space(options.color_space, len(values)), options.value_range
    if given and not options.decibels:
        return Scale(values, space, cast(Any, given), cast(Any, given))

    # Values on a lattice are measured in its steps, so that every form of them gives the same.
    lattice = _lattice(values)
    origin, step = lattice or (0.0, 1.0)

    def in_units(array: NDArray[Any]) -> Values:
        steps = (array.astype(np.float64) - origin) / step
        return np.rint(steps * 256) / 256 if lattice else steps

    runs = np.where(sample.counted, in_units(convert(sample.runs)), np.nan)
    shares = value_range.noise_shares(runs) if space == "raw" else [1.0] * len(runs)
    spreads = list(map(value_range.measure_spread, in_units(values), runs, shares))
    if options.color_space == "auto" and len(values) == 3 and not value_range.share_a_unit(spreads):
        space = "raw"
    whole, shared = pooled(spreads), space != "raw" or len(values) == 1
    plain = [band for band, each in enumerate(spreads) if each.low == each.high and not each.noise]
    if plain and values.size and (whole.low == whole.high or not shared):
        middle = np.sort(sample.values[plain], axis=1)[:, values.shape[1] // 2]
        for band, rest in zip(
            plain, other_than(dict(zip(plain, middle, strict=True))), strict=True
        ):
            spreads[band] = value_range.around_plain_ground(
                spreads[band].low, in_units(convert(rest))
            )
        whole = pooled(spreads)

    if space != "raw":  # most of a photo's texture is in its luma, and its noise in chroma too
        chromas = [
            value_range.measure_noise(band - runs[1], whole.step)
            for band in runs[::2]
            if len(runs) > 1
        ]
        luma = whole.noise * value_range.LUMA_NOISE_SPAN / NOISE_SPAN
        whole = whole._replace(noise=max([luma, *np.multiply(chromas, math.sqrt(0.5))]))
    spreads = [whole] if shared else spreads
    found, shown = (
        [
            (origin + low * step, origin + high * step)
            for low, high in (widened(s, span) for s in spreads)
        ]
        for span in (NOISE_SPAN, 0)
    )
    if options.decibels:
        shown = [(10 ** (low / 10), 10 ** (high / 10)) for low, high in shown]
        return Scale(values, space, cast(Any, given) or found, shown, None, 0)
    high = origin + whole.high * step
    nominal, is_bytes = _nominal(values, origin + whole.low * step, high)
    filled = [nominal] if nominal and high >= nominal[1] / 4 else None
    shown = (shared and filled) or shown
    if space == "lab" or PRESETS[options.preset].procedure == PUBLISHED:
        return Scale(values, space, [nominal] if nominal and is_bytes else filled or shown, shown)
    if isinstance(options.range_bandwidth, float):  # the range then only bounds the features
        return Scale(values, space, filled or shown, shown)
    # What an 8-bit picture could hold stays linear.
    fineness = min(
        s.step * step / (top - low) for s, (low, top) in zip(spreads, found, strict=True)
    )
    linear = min(max(BYTE_STEPS * fineness - 1, 0) * FULL_RANGE, MAX_OVERSHOOT)
    coded = shared and (found[0][1] - found[0][0]) / step > FEWEST_STEPS
    return Scale(values, space, found, shown, lattice if coded else None, linear)


@np.errstate(all="ignore")
def find_overshoot(scale: Scale, ranges: Any) -> tuple[int, int]:
    """Measure how many levels below the value range, and above it, are to stay linear."""
    if not scale.values.size:
        return 0, 0
    lows, highs = np.broadcast_to(ranges, (len(scale.values), 2)).T
    beyond = np.array([lows - scale.values.min(axis=1), scale.values.max(axis=1) - highs])
    levels = (beyond / (highs - lows) * FULL_RANGE).max(axis=1)
    below, above = (levels + 0.9).clip(0, scale.max_overshoot).astype(int).tolist()
    return below, above


def _lattice(values: NDArray[Any]) -> Pair | None:
    distinct = (
        np.flatnonzero(np.bincount(values.ravel()))
        if values.dtype == np.uint8
        else np.unique(values)
    )
    offsets = distinct.astype(np.float64) - (distinct[:1] if len(distinct) else 0)
    if (
        not 1 < len(offsets) <= 256
        or not 0.5 < (count := offsets[-1] / np.diff(offsets).min()) < BYTE_STEPS
    ):
        return None
    step = float(offsets[-1] / round(count))
    on_it = step > 1e-280 and abs(offsets / step - np.rint(offsets / step)).max() < 1e-3
    return (float(distinct[0]), step) if on_it else None


def _nominal(values: NDArray[Any], low: float, high: float) -> tuple[Pair | None, bool]:
    """Return the range from 0 to 1, 255 or 65535 that holds the values, if one does, and whether
    they are bytes in that range."""
    tops = [
        top for top in NOMINAL_TOPS[values.dtype.kind != "f" :] if 0 <= low <= high <= top * 1.0001
    ]
    if not tops:
        return None, False
    levels = values[:, ::8] * np.float64(FULL_RANGE / tops[0])
    return (0.0, float(tops[0])), bool((abs(levels - np.rint(levels)) <= 1e-6 * levels).all())
