"""Surveys a scene in bands of rows, and takes a checksum of its pixels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pymsocl.arrays.images import Volume
from pymsocl.arrays.survey import survey
from pymsocl.io.gdal import Box, Source
from pymsocl.options.keywords import Options
from pymsocl.options.settings import Settings
from pymsocl.raster.scheduling import Scheduler
from pymsocl.raster.workspace import checksum
from pymsocl.running.job import settings_for


def survey_scene(
    source: Source, options: Options, scheduler: Scheduler
) -> tuple[Source, Settings, list[int]]:
    """Return the source without any opaque band, its settings, and checksums of its pixels."""
    boxes, checksums = source.parts(), list[int]()

    def visit(function: Callable[..., Any], bands: int, given: Sequence[Any]) -> list[Any]:
        task = partial(_visit, replace(source, bands=bands), function)
        outcomes = scheduler.map("survey", task, list(zip(boxes, given, strict=True)))
        found, checksums[:] = zip(*outcomes, strict=True)
        return list(found)

    sizes = [math.prod(side.stop - side.start for side in box) for box in boxes]
    found = survey(visit, sizes, source.bands, options)
    settings = settings_for(options, source.shape[1:], found)
    return replace(source, bands=len(found.values)), settings, checksums


def _visit(
    source: Source, function: Callable[[Volume, Any], Any], part: tuple[Box, Any], threads: int
) -> tuple[Any, int]:
    volume = source.read(part[0], threads)
    mask = 0 if volume.mask is None else checksum(np.packbits(volume.mask))
    return function(volume, part[1]), checksum(volume.samples) << 32 | mask
