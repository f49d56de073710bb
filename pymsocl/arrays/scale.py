"""Chooses an image's scale from the spreads of its bands: their ranges, and their colour space."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays import value_range
from pymsocl.arrays.colour import resolve_space, to_decibels
from pymsocl.arrays.value_range import BYTE_STEPS, NOISE_SPAN, Spread, Values, pooled, widened
from pymsocl.options.keywords import Options, Pair
from pymsocl.options.procedure import PRESETS, PUBLISHED
from pymsocl.options.settings import FULL_RANGE, MAX_OVERSHOOT

NOMINAL_TOPS = (1, 255, 65535)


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
    byte_unit: float = 0
    """1/255, 1 or 257 if the values are bytes times that, and otherwise 0."""
    max_overshoot: float = MAX_OVERSHOOT
    """How many levels beyond the value range may stay linear."""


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

    # Bytes are measured as whole numbers, so that every form of them gives exactly the same.
    unit = 0 if options.decibels else _byte_unit(values)

    def in_units(array: NDArray[Any]) -> Values:
        return np.rint(array / np.float64(unit)) if unit else array.astype(np.float64)

    runs = np.where(sample.counted, in_units(convert(sample.runs)), np.nan)
    spreads = [
        value_range.measure_spread(*band) for band in zip(in_units(values), runs, strict=True)
    ]
    if options.color_space == "auto" and len(values) == 3 and not value_range.share_a_unit(spreads):
        space = "raw"
    whole, shared = pooled(spreads), space != "raw" or len(values) == 1
    plain = [band for band, each in enumerate(spreads) if each.low == each.high]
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
        with np.errstate(all="ignore"):
            chromas = [
                value_range.measure_noise(band - runs[1]) for band in runs[::2] if len(runs) > 1
            ]
        luma = whole.noise * value_range.LUMA_NOISE_SPAN / NOISE_SPAN
        whole = whole._replace(noise=max([luma, *np.multiply(chromas, math.sqrt(0.5))]))
    spreads, factor = [whole] if shared else spreads, unit or 1
    found, shown = (
        [(low * factor, high * factor) for low, high in (widened(s, span) for s in spreads)]
        for span in (NOISE_SPAN, 0)
    )
    if options.decibels:
        shown = [(10 ** (low / 10), 10 ** (high / 10)) for low, high in shown]
        return Scale(values, space, cast(Any, given) or found, shown, 0, 0)
    nominal = _nominal(whole, unit, values.dtype)
    photo = [nominal] if nominal and shared and whole.high * factor >= nominal[1] / 4 else None
    if space == "lab" or PRESETS[options.preset].procedure == PUBLISHED:
        if nominal and (unit or whole.high >= nominal[1] / 4):
            return Scale(values, space, [nominal], photo or shown)
        found = shown
    if isinstance(options.range_bandwidth, float):  # the range then only bounds the features
        return Scale(values, space, photo or shown, photo or shown, unit)
    # What an 8-bit picture could hold stays linear.
    spans = zip(spreads, found, strict=True)
    steps = min(each.step * factor / (high - low) for each, (low, high) in spans)
    linear = min(max(BYTE_STEPS * steps - 1, 0) * FULL_RANGE, MAX_OVERSHOOT)
    return Scale(values, space, found, photo or shown, unit, linear)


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


def _byte_unit(values: NDArray[Any]) -> float:
    if not values.size or values.min() < 0:
        return 0
    slack = 4 * np.finfo(values.dtype).eps if values.dtype.kind == "f" else 0
    for unit in (1 / 255, 1, 257)[values.dtype.kind != "f" :]:
        if values.max() < BYTE_STEPS * np.float64(unit):
            steps = values / np.float64(unit)
            if values.dtype == np.uint8 or (abs(steps - np.rint(steps)) <= slack * steps).all():
                return unit
    return 0


def _nominal(whole: Spread, unit: float, dtype: np.dtype[Any]) -> Pair | None:
    """Return the range from 0 to 1, 255 or 65535 that holds the values, if one does."""
    tops = (top for top in NOMINAL_TOPS[dtype.kind != "f" :] if 0 <= whole.low <= whole.high <= top)
    top = round(FULL_RANGE * unit) or next(tops, 0)
    return (0.0, float(top)) if top else None
