"""Declares the options of `segment_raster`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from pymsocl.options import keywords
from pymsocl.options.declaring import Flag, option
from pymsocl.options.keywords import DEVICE, INPUT, OUTPUTS, SIZE, MergeOptions

Name: TypeAlias = str | os.PathLike[str]

SPATIAL_BANDWIDTH = 5


def band_numbers(text: str) -> list[int]:
    """Read a list of bands from the command line."""
    return [int(number) for number in text.split(",")]


def _spatial_bandwidth(name: str, value: object) -> float | str:
    return keywords.check_bandwidth(name, SPATIAL_BANDWIDTH if value is None else value)


@dataclass(frozen=True, kw_only=True)
class RasterOptions(MergeOptions):
    """The options of `segment_raster`.

    Args:
        preset: `quality` or `speed`. The other options override it.
        bands: The band numbers to segment, counted from 1 as in GDAL.
        tile_size: The most pixels along a tile's side, rounded up to a multiple of 256. Smaller
            needs less memory and more time, and gives the same labels.
        mean_image: A GeoTIFF to write, with each region in its mean colour.
        regions: A CSV table to write, with a row for each region.
        polygons: A GeoPackage to write, with a polygon for each region.
        scheduler: The address of a Dask scheduler, or in Python a client. Its workers must find the
            scene and the labels' folder under the same names.
    """

    REFUSED: ClassVar[Mapping[str, str]] = {
        "n_regions": "for rasters: it needs the whole image's hierarchy; use range_bandwidth"
        " and min_size",
        "mask": "for rasters: give a nodata value, or the file an alpha band or a GDAL mask",
        "channel_axis": "for rasters: bands= chooses among the file's bands",
    }

    spatial_bandwidth: float | str | None = option(
        SPATIAL_BANDWIDTH, _spatial_bandwidth, Flag(SIZE, "HS", keywords.bandwidth)
    )
    bands: Sequence[int] | None = option(
        None, None, Flag(INPUT, "N,N", band_numbers), "all but alpha"
    )
    tile_size: int = keywords.count(4096, DEVICE, 1)
    mean_image: Name | None = option(None, flag=Flag(OUTPUTS, "FILE"))
    regions: Name | None = option(None, flag=Flag(OUTPUTS, "FILE"))
    polygons: Name | None = option(None, flag=Flag(OUTPUTS, "FILE"))
    scheduler: Any = option(None, None, Flag(DEVICE, "ADDRESS"), "threads of this process")
