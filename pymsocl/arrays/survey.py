"""Samples an image's pixels, to learn which bands count and what scale their values have.

An array is surveyed as one part, and a raster as many. Both give the same answer.
"""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import Volume
from pymsocl.arrays.nodata import OPAQUE
from pymsocl.arrays.scale import Sample, Scale, choose_scale
from pymsocl.backends.protocol import Ints
from pymsocl.options.keywords import Options

FEWEST_SAMPLED, MOST_SAMPLED = 2**11, 2**14
RUN, MOST_RUNS = 9, 512
NARROW = 64
"""In an image this wide, noise is measured 2 pixels apart, since neighbours often share theirs."""

Visit: TypeAlias = Callable[[Callable[[Volume, Any], Any], int, Sequence[Any]], list[Any]]
"""Calls a function with each part of an image, as having so many bands, and with its argument."""


def survey_volume(volume: Volume, options: Options) -> Scale:
    """Survey an image that is in memory."""

    def visit(function: Callable[..., Any], bands: int, given: Sequence[Any]) -> list[Any]:
        return [function(volume._replace(bands=bands), *given)]

    return survey(visit, [math.prod(volume.shape)], volume.bands, options)


def survey(visit: Visit, sizes: Sequence[int], bands: int, options: Options) -> Scale:
    """Survey an image whose parts are whole rows, in order, with `sizes` pixels.

    The scale's values lack a fourth band that is opaque alpha.
    """
    parts, alphas = zip(*visit(_sample_and_alphas, bands, _scattered_in(sizes)), strict=True)
    alpha = set().union(*alphas)
    if options.color_space != "raw" and len(alpha) <= 1 and alpha <= OPAQUE:
        parts = tuple(visit(sample_at, bands := 3, _scattered_in(sizes)))
    if sum(part.values.shape[1] for part in parts) <= len(_scattered(sum(sizes))) // 8:
        counts = visit(_count, bands, sizes)  # nearly all is masked, so sample what is not
        parts = tuple(visit(_sample_among_counted, bands, _scattered_in(counts)))

    def other_than(grounds: dict[int, Any]) -> list[NDArray[Any]]:
        found = visit(_values_other_than, bands, [grounds] * len(sizes))
        return list(map(np.concatenate, zip(*found, strict=True)))

    whole = Sample(*(np.concatenate(each, axis=1) for each in zip(*parts, strict=True)))
    return choose_scale(whole, options, other_than)


def sample_at(volume: Volume, places: tuple[Ints, Ints]) -> Sample:
    """Take the pixels that count among some flat indices, and a run from each of some others."""
    (pixels, starts), width = places, volume.shape[2]
    along = np.arange(0, width, 1 + (width >= NARROW))[:RUN]
    runs = (starts - np.maximum(starts % width + along[-1] + 1 - width, 0))[:, None] + along
    counted = np.ones((1, *runs.shape), bool)
    if volume.mask is not None or volume.samples.dtype.kind == "f":
        pixels = pixels[volume.counted(pixels)]
        counted = volume.counted(runs.ravel()).reshape(counted.shape)
    values, in_runs = (
        np.ascontiguousarray(np.moveaxis(volume.rows.take(each, axis=0), -1, 0)[: volume.bands])
        for each in (pixels, runs)
    )
    return Sample(values, in_runs, counted)


def _scattered_in(sizes: Sequence[int]) -> list[tuple[Ints, Ints]]:
    """Share the whole image's scattered pixels, and the starts of its runs, among its parts."""
    chosen, starts = _scattered(sum(sizes)), np.cumsum([0, *sizes])

    def share(indices: Ints, start: int, stop: int) -> Ints:
        return indices[slice(*np.searchsorted(indices, (start, stop)))] - start

    few = chosen[:: 1 + len(chosen) // MOST_RUNS]
    return [(share(chosen, *ends), share(few, *ends)) for ends in pairwise(starts)]


@functools.lru_cache(maxsize=4)
def _scattered(count: int) -> Ints:
    """Choose one index from each of equal runs, at an offset that no stripes line up with."""
    runs = min(count, max(FEWEST_SAMPLED, count // 32), MOST_SAMPLED)
    taken = np.arange(runs, dtype=np.int64)
    offsets = taken * taken * 40503 % 65521 * (count // max(runs, 1)) // 65521
    return np.asarray(taken * count // max(runs, 1) + offsets)


def _sample_among_counted(volume: Volume, places: tuple[Ints, Ints]) -> Sample:
    counted = np.flatnonzero(volume.counted())
    return sample_at(volume, (counted[places[0]], counted[places[1]]))


def _count(volume: Volume, _: object) -> int:
    return int(np.count_nonzero(volume.counted()))


def _sample_and_alphas(volume: Volume, places: tuple[Ints, Ints]) -> tuple[Sample, set[float]]:
    """Also return the values of a fourth band that may be alpha, or NaN if it cannot be."""
    sample = sample_at(volume, places)
    if volume.bands != 4 or not (few := set(sample.values[3, ::64].tolist())) <= OPAQUE:
        return sample, {math.nan}  # a few pixels refute most bands, and spare a pass over all
    fourth = volume.rows[:, 3]
    if len(few) == 1 and (fourth == sample.values[3, 0]).all():
        return sample, few
    fourth = fourth[volume.counted()]
    return sample, {fourth.min().item(), fourth.max().item()} if len(fourth) else set()


def _values_other_than(volume: Volume, grounds: dict[int, Any]) -> list[NDArray[Any]]:
    rows, counted = volume.rows, volume.counted()
    return [rows[:, band][counted & (rows[:, band] != ground)] for band, ground in grounds.items()]
