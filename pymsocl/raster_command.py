"""`pymsocl raster`."""

import argparse
import sys
import warnings
from typing import Any

from pymsocl.console import complain
from pymsocl.raster.segmentation import DEFAULT_TILE_SIZE, SPATIAL_BANDWIDTH, segment_raster


def band_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"The spatial bandwidth is {SPATIAL_BANDWIDTH} pixels by default. After an interruption,"
        " the same command goes on from the finished tiles."
    )
    parser.add_argument("input", help="any raster that GDAL reads")
    parser.add_argument("-o", "--output", required=True, help="region numbers, as a GeoTIFF")
    parser.add_argument("--mean-image", help="each region in its mean colour, as a GeoTIFF")
    parser.add_argument("--regions", help="a CSV table of the regions")
    parser.add_argument("--polygons", help="a GeoPackage with a polygon for each region")
    parser.add_argument(
        "--bands", type=band_numbers, metavar="N,N", help="counted from 1; default: all but alpha"
    )
    parser.add_argument(
        "--tile-size",
        type=int,
        default=DEFAULT_TILE_SIZE,
        metavar="PIXELS",
        help="smaller needs less memory, and gives the same labels; default: %(default)s",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster")


def run(arguments: argparse.Namespace, options: dict[str, Any]) -> int:
    with warnings.catch_warnings():
        warnings.showwarning = _warn_in_one_line
        result = segment_raster(
            arguments.input,
            arguments.output,
            tile_size=arguments.tile_size,
            bands=arguments.bands,
            mean_image=arguments.mean_image,
            regions=arguments.regions,
            polygons=arguments.polygons,
            scheduler=arguments.scheduler,
            progress=sys.stderr.isatty(),
            **options,
        )
    height, width = result.shape
    print(
        f"{width} x {height} pixels, {result.n_regions} region{'s' * (result.n_regions != 1)},"
        f" {result.timings['total']:.3f} s in {result.n_tiles} tile{'s' * (result.n_tiles != 1)}"
        + f" ({result.n_resumed} from an earlier run)"
        * bool(result.n_resumed)
    )
    return 0


def _warn_in_one_line(message: Warning | str, *_: object, **__: object) -> None:
    complain(message, 0)
