"""The `pymsocl raster` command."""

import argparse
import sys

from pymsocl.arrays.images import describe_size, plural
from pymsocl.cli.flags import Command, given_options
from pymsocl.options.keywords import INPUT
from pymsocl.raster.options import RasterOptions
from pymsocl.raster.segmentation import segment_raster


def add_raster(command: Command) -> None:
    """Define `pymsocl raster`."""
    command.parser.epilog = (
        "After an interruption, the same command goes on from the finished tiles."
    )
    command.add(INPUT, "input", help="Any raster that GDAL reads")
    command.add_output("-o", "--output", required=True, help="The labels, as a GeoTIFF")
    command.runs(_raster, "input -o FILE", RasterOptions)


def _raster(arguments: argparse.Namespace) -> int:
    options = given_options(arguments)
    result = segment_raster(
        arguments.input, arguments.output, progress=sys.stderr.isatty(), **options
    )
    resumed = f" ({result.n_resumed} from an earlier run)" if result.n_resumed else ""
    print(
        f"{describe_size(result.shape)}, {plural(result.n_regions, 'region')},"
        f" {result.timings['total']:.3f} s in {plural(result.n_tiles, 'tile')}{resumed}"
    )
    return 0
