"""A first pass over the scene, in strips, for what `Job` learns from a whole array."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Ints
from pymsocl.images import OPAQUE, Volume, without_opaque_band
from pymsocl.job import settings_for
from pymsocl.raster.scheduling import Scheduler
from pymsocl.raster.source import Box, Source
from pymsocl.raster.workspace import checksum
from pymsocl.settings import Settings
from pymsocl.value_range import choose_value_range, scattered, too_few, values_at, values_other_than

STRIP_VALUES = range(2**22, 2**27)
"""A strip is whole rows of the file's blocks, if that is no more than this."""


class Survey(NamedTuple):
    source: Source
    settings: Settings
    checksums: list[tuple[int, ...]]
    """Of the pixels, so that they hold whatever files or servers they come from."""


class Strip(NamedTuple):
    sampled: NDArray[Any]
    counted: int
    checksums: tuple[int, ...]
    opacities: set[float]
    """Of a fourth band, if it may be alpha: its one value, or none where no pixel counts."""


def survey_scene(source: Source, options: dict[str, Any], scheduler: Scheduler) -> Survey:
    boxes, pixels = _strips(source), math.prod(source.shape)
    starts = [box[1].start * source.shape[2] for box in boxes]

    def sample(starts: Any, count: int, among_counted: bool) -> list[Strip]:
        chosen = scattered(count)
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:]))
        jobs = [(box, share - at) for box, share, at in zip(boxes, shares, starts, strict=True)]
        return scheduler.map("survey", partial(_sample, source, among_counted), jobs)

    def other_than(ground: Any) -> NDArray[Any]:
        return np.concatenate(scheduler.map("survey", partial(_other_than, source, ground), boxes))

    strips = sample(starts, pixels, False)
    opacities = set().union(*(strip.opacities for strip in strips))
    if options["color_space"] != "raw" and len(opacities) <= 1 and opacities <= set(OPAQUE):
        source = replace(source, bands=3)
        strips = sample(starts, pixels, False)
    if too_few(sum(strip.sampled.shape[1] for strip in strips), pixels):
        *counted_before, counted = np.cumsum([0, *(strip.counted for strip in strips)])
        strips = sample(counted_before, int(counted), True)
    sampled = np.hstack([strip.sampled for strip in strips])
    if options.get("value_range") is None:
        options = options | {"value_range": choose_value_range(sampled, other_than)}
    settings = settings_for(source.shape[1:], sampled.dtype, sampled, **options)
    return Survey(source, settings, [strip.checksums for strip in strips])


def _strips(source: Source) -> list[Box]:
    _, height, width = source.shape
    row = width * source.channels
    rows = source.block_height * -(-STRIP_VALUES.start // (source.block_height * row))
    rows = min(rows, -(-STRIP_VALUES.stop // row))
    tops = range(0, height, rows)
    return [(slice(0, 1), slice(top, min(top + rows, height)), slice(0, width)) for top in tops]


def _sample(source: Source, among_counted: bool, job: tuple[Box, Ints], threads: int) -> Strip:
    box, chosen = job
    volume = source.read(box, threads)
    counted = volume.counted()
    chosen = np.flatnonzero(counted)[chosen] if among_counted else chosen[counted[chosen]]
    checksums = checksum(volume.samples), checksum(np.packbits(counted))
    found = int(np.count_nonzero(counted))
    return Strip(values_at(volume, chosen), found, checksums, _opacities(volume, counted))


def _opacities(volume: Volume, counted: NDArray[np.bool_]) -> set[float]:
    if volume.bands != 4 or without_opaque_band(volume).bands == 4:
        return {math.nan}
    return {volume.samples.reshape(-1, 4)[counted.argmax(), 3].item()} if counted.any() else set()


def _other_than(source: Source, ground: Any, box: Box, threads: int) -> NDArray[Any]:
    return values_other_than(source.read(box, threads), ground)
