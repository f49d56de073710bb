"""Finds the range of a band's values that matters, by a rule that no gain or offset changes.

docs/images.md explains the rule. Its constants have no simple ratios, so that counts of whole
levels never tie with them and rounding never decides.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.options.keywords import Pair

Values = NDArray[np.float64]

TAIL_SHARE = 0.01
"""The most of the pixels that may lie beyond each end of the range."""
TAIL_REACH = 0.7071
NOISE_SPAN, LUMA_NOISE_SPAN = 28.03, 17.03
"""The narrowest ranges in which noise is one region, in its deviations. Luma counts half."""
BYTE_STEPS = 255.5
"""Values that lie within so many of their own steps could be an 8-bit picture's."""
FEW_VALUES = 16
LEAST_RUNS = 24
LEAST_NOISE_SHARE = 0.6
SMOOTH_RUN_CHANGE = 0.821
"""The 20th percentile of the mean change along a run of 9 samples of unit noise."""
MAJORITIES = (
    (0.6, 1.68, 24.1),
    (0.7, 2.07, 12.1),
    (0.8, 2.56, 6.1),
    (0.9, 3.29, 3.1),
    (0.95, 3.92, 2.1),
)
"""A share of the pixels; its width if it is unit noise; and how many of its widths away a value
belongs to a minority that must not flatten it."""


class Spread(NamedTuple):
    """What a sample says about one band."""

    low: float
    high: float
    noise: float = 0
    """Its standard deviation."""
    step: float = math.inf
    """The least difference between two values."""


@np.errstate(all="ignore")  # the largest floats are a usual fill value
def measure_spread(values: Values, runs: Values, noise_share: float = 1) -> Spread:
    """Measure a band, given some of its pixels and some runs of them, with NaN for any left out."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    if not len(gaps := gaps[gaps > 0]):
        return Spread(*(float(ordered[0]) if len(ordered) else 0.0,) * 2)
    step = float(gaps.min())
    if len(gaps) > FEW_VALUES and len(kept := _without_fill(ordered, len(gaps))) < len(ordered):
        is_fill = (runs < kept[0]) & (runs >= ordered[0]) | (runs > kept[-1]) & (
            runs <= ordered[-1]
        )
        ordered, runs = kept, np.where(is_fill, np.nan, runs)
    # An image of two values is a drawing, however fine.
    noise = measure_noise(runs, step) * noise_share if len(gaps) > 1 else 0.0
    majorities = list(_majorities(ordered, noise))
    for low, high, reach, structure in majorities:
        if structure:  # a majority that is only noise has nothing to flatten
            margin = max(reach * (high - low) / structure, BYTE_STEPS * step)
            ordered = ordered[(ordered >= low - margin) & (ordered <= high + margin)]
    plainness = 1 - majorities[0][-1]
    return Spread(
        -_top(-ordered[::-1], -runs, plainness), _top(ordered, runs, plainness), noise, step
    )


@np.errstate(all="ignore")
def measure_noise(runs: Values, step: float = 0) -> float:
    """Estimate the noise from the smoothest runs of pixels, since the others have texture too."""
    changes = abs(np.diff(runs))
    known = changes < math.inf
    counts = known.sum(axis=1)
    means = (np.where(known, changes, 0).sum(axis=1) / counts)[counts > 3]
    if len(means) < LEAST_RUNS:
        return 0.0
    # Noise of less than a step shows only as single pixels that are one step off.
    single = np.sign(np.diff(runs)) * (abs(changes - step) < step / 2)
    flips = np.count_nonzero(single[:, 1:] * single[:, :-1] < 0) / counts.sum()
    smooth = float(np.partition(means, len(means) // 5)[len(means) // 5])
    return max(smooth / SMOOTH_RUN_CHANGE, flips and step * min(5 * math.sqrt(flips), 1.31))


def noise_shares(runs: Values) -> list[float]:
    """Estimate how much of each band's roughness is noise. What two bands share is texture."""
    signs = np.sign(np.nan_to_num(np.diff(runs))).reshape(len(runs), -1).astype(np.int32)
    agreement = abs(np.einsum("ik,jk->ij", signs, signs)) / max(signs.shape[1], 1)
    np.fill_diagonal(agreement, 0)
    return list(np.maximum(1 - agreement.max(axis=1) ** 2 * 2, LEAST_NOISE_SHARE))


def pooled(spreads: list[Spread]) -> Spread:
    """Join the spreads of bands that share a unit."""
    lows, highs, noises, steps = zip(*spreads, strict=True)
    return Spread(min(lows), max(highs), float(np.median(noises)), min(steps))


def share_a_unit(spreads: list[Spread]) -> bool:
    """Say whether bands could be a photo's: all within 8 bits, or each a fair part of the whole."""
    low, high, _, step = pooled(spreads)
    widths = [
        top - bottom
        for bottom, top in (widened(s, NOISE_SPAN) for s in spreads if s.low < s.high or s.noise)
    ]
    return high - low < BYTE_STEPS * step or high - low < 4.03 * min(widths, default=math.inf)


def around_plain_ground(ground: float, rest: NDArray[Any]) -> Spread:
    """Where nearly all is one value, the rest is what matters: reach to its nearer quartiles."""
    below, above = np.sort(rest[rest < ground])[::-1], np.sort(rest[rest > ground])
    low, high = (float(side[len(side) // 4] if len(side) else ground) for side in (below, above))
    return Spread(low, high)


def widened(spread: Spread, noise_span: float) -> Pair:
    """Return a range that is wide enough for noise not to shatter, and is finite and not empty."""
    low, high, noise, _ = spread
    margin = max(noise * noise_span - (high - low), 0) / 2
    low, high = (min(max(end, -8e307), 8e307) for end in (low - margin, high + margin))
    if high - low > 1e-290:
        return low, high
    return (min(low, 0.0), max(high, 0.0)) if abs(low) > 1e-290 else (0.0, 1.0)


def _top(ordered: Values, runs: Values, plainness: float) -> float:
    """Take the 99th percentile. On a plain ground, follow a tail of objects, and not of speckle."""
    tail, middle = int(len(ordered) * TAIL_SHARE), ordered[len(ordered) // 2]
    top = ordered[-1 - tail]
    # What three pixels in a row all reach is part of an object.
    solid = (
        np.minimum(np.minimum(runs[:, :-2], runs[:, 1:-1]), runs[:, 2:]) if plainness else runs[:0]
    )
    solid = np.sort(solid[(solid >= middle) & (solid <= ordered[-1])])
    if not len(solid) or top == middle:
        return float(top)
    solid_top = min(solid[max(len(solid) - 1 - int(runs.size * TAIL_SHARE / 2), 0)], top)
    objects = min(max((solid_top - middle) / (top - middle) / 0.301 - 1.6, 0), 1)
    farthest = max(min(solid[-1], top + TAIL_REACH * (top - middle)), top)
    farthest = ordered[np.searchsorted(ordered, farthest, "right") - 1]
    return float(top + plainness * (solid_top + objects * (farthest - solid_top) - top))


def _without_fill(ordered: Values, distinct: int) -> Values:
    """Drop extreme values that far more pixels have than any usual one: fill, or saturation."""
    many = int(len(ordered) * max(TAIL_SHARE, 3 / distinct)) + 1
    for _ in range(2):
        if len(ordered) > many and ordered[0] == ordered[many] != ordered[-1]:
            ordered = ordered[np.searchsorted(ordered, ordered[0], "right") :]
        if len(ordered) > many and ordered[-1] == ordered[-1 - many] != ordered[0]:
            ordered = ordered[: np.searchsorted(ordered, ordered[-1])]
    return ordered


def _majorities(ordered: Values, noise: float) -> Iterator[tuple[float, float, float, float]]:
    """Yield for each majority its narrowest range, its reach, and from 0 to 1 its structure.

    That counts from twice the width that noise alone would give it, and fully from four times.
    """
    quantiles = ordered[:: 1 + len(ordered) // 1024]
    for share, noise_width, reach in MAJORITIES:
        count = int(share * len(quantiles))
        first = (quantiles[count:] - quantiles[: len(quantiles) - count]).argmin()
        low, high = quantiles[first], quantiles[first + count]
        structure = (high - low) / (noise_width * noise) / 2 - 1
        yield low, high, reach, min(structure, 1) if structure > 0 else 0
