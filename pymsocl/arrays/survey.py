"""Learns what the settings depend on from a sample of the pixels: the bands and the value range.

An array is surveyed as one part, and a raster as many. Both give the same answer.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import Volume
from pymsocl.arrays.value_range import choose_value_range
from pymsocl.backends.protocol import Ints
from pymsocl.options.keywords import Options, Pair

SAMPLED_PIXELS = 2**14
OPAQUE = {1, 255, 65535}

Visit: TypeAlias = Callable[[Callable[[Volume, Any], Any], int, Sequence[Any]], list[Any]]
"""Calls a function with each part of an image, as having so many bands, and with its argument."""


class Survey(NamedTuple):
    """What an image's pixels say about it."""

    sampled: NDArray[Any]
    """Scattered pixels that count, as (band, pixel). An opaque fourth band is left out."""
    value_range: Sequence[Pair]


def survey_volume(volume: Volume, options: Options) -> Survey:
    """Survey an image that is in memory."""

    def visit(
        function: Callable[[Volume, Any], Any], bands: int, given: Sequence[Any]
    ) -> list[Any]:
        return [function(volume._replace(bands=bands), *given)]

    return survey(visit, [math.prod(volume.shape)], volume.bands, options)


def survey(visit: Visit, sizes: Sequence[int], bands: int, options: Options) -> Survey:
    """Survey an image whose consecutive parts have `sizes` pixels."""
    parts, alphas = zip(*visit(_sample_and_alphas, bands, _scattered_in(sizes)), strict=True)
    alpha = set().union(*alphas)
    if options.color_space != "raw" and len(alpha) <= 1 and alpha <= OPAQUE:
        parts = tuple(visit(_sample, bands := 3, _scattered_in(sizes)))
    if sum(part.shape[1] for part in parts) <= min(sum(sizes), SAMPLED_PIXELS) // 8:
        counts = visit(_count, bands, sizes)  # nearly all is masked, so sample what is not
        parts = tuple(visit(_sample_among_counted, bands, _scattered_in(counts)))

    def other_than(ground: Any) -> NDArray[Any]:
        return np.concatenate(visit(_values_other_than, bands, [ground] * len(sizes)))

    sampled, given = np.hstack(parts), options.value_range
    return Survey(sampled, cast(Any, given) or [choose_value_range(sampled, other_than)])


def _scattered_in(sizes: Sequence[int]) -> list[Ints]:
    """Share the whole image's scattered pixels among its parts."""
    chosen, starts = _scattered(sum(sizes)), np.cumsum([0, *sizes[:-1]])
    shares = np.split(chosen, np.searchsorted(chosen, starts[1:]))
    return [share - start for share, start in zip(shares, starts, strict=True)]


@functools.lru_cache(maxsize=4)
def _scattered(count: int) -> Ints:
    """Choose one index from each of equal runs, at an offset that no stripes line up with."""
    taken = np.arange(min(count, SAMPLED_PIXELS), dtype=np.int64)
    offsets = taken * taken * 40503 % 65521 * (count // SAMPLED_PIXELS) // 65521
    return np.asarray(taken * count // max(len(taken), 1) + offsets)


def _sample(volume: Volume, pixels: Ints) -> NDArray[Any]:
    if volume.mask is not None or volume.samples.dtype.kind == "f":
        pixels = pixels[volume.counted(pixels)]
    rows = volume.rows.take(pixels, axis=0)
    return np.ascontiguousarray(rows.T[: volume.bands])


def _sample_among_counted(volume: Volume, places: Ints) -> NDArray[Any]:
    return _sample(volume, np.flatnonzero(volume.counted())[places])


def _count(volume: Volume, _: object) -> int:
    return int(np.count_nonzero(volume.counted()))


def _sample_and_alphas(volume: Volume, pixels: Ints) -> tuple[NDArray[Any], set[float]]:
    """Also return the values of a fourth band that may be alpha, or NaN if it cannot be."""
    sampled = _sample(volume, pixels)
    if volume.bands != 4 or not (few := set(sampled[3, ::64].tolist())) <= OPAQUE:
        return sampled, {math.nan}  # a few pixels refute most bands, and spare a pass over all
    fourth = volume.rows[:, 3]
    if len(few) == 1 and (fourth == sampled[3, 0]).all():
        return sampled, few
    fourth = fourth[volume.counted()]
    return sampled, {fourth.min().item(), fourth.max().item()} if len(fourth) else set()


def _values_other_than(volume: Volume, ground: Any) -> NDArray[Any]:
    rows = volume.rows[:, : volume.bands]
    differs = rows != ground
    if volume.mask is not None or rows.dtype.kind == "f":
        differs &= volume.counted()[:, None]
    return np.asarray(rows[differs])
