"""The `pymsocl` command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import pymsocl
from pymsocl import batch, hardware, raster_command, trial, video_command, writing
from pymsocl.cli_options import FOR_REGIONS_ONLY, add_options, given_options
from pymsocl.console import FAILED, INTERRUPTED, USAGE, complain, describe
from pymsocl.figures import figure_size, new_figure
from pymsocl.targets import check_targets, store


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def make_parser() -> Parser:
    parser = Parser(prog="pymsocl", description="Mean shift segmentation on any device.")
    parser.add_argument("--version", action="version", version=pymsocl.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    in_folders = "With several inputs, each output is a folder, such as out/."
    segment = commands.add_parser("segment", help="segment pictures and volumes", epilog=in_folders)
    segment.add_argument("-o", "--output", help="each region in its mean colour")
    segment.add_argument("--labels", help="region numbers, as a 32-bit TIFF or a 16-bit PNG")
    segment.add_argument("--regions", help="a CSV table of the regions")
    segment.add_argument("--overlay", help="the picture with its boundaries")
    segment.add_argument(
        "--spacing",
        type=float,
        nargs=3,
        metavar=("Z", "Y", "X"),
        help="of a multi-page TIFF's voxels",
    )
    segment.set_defaults(run=run_files, work=batch.segment_picture)

    smooth = commands.add_parser("smooth", help="filter pictures by mean shift", epilog=in_folders)
    smooth.add_argument("-o", "--output", help="each pixel in its mode's colour")
    smooth.set_defaults(run=run_files, work=batch.smooth_picture)

    video = commands.add_parser("video", help="segment a video, with labels that last")
    video_command.add_arguments(video)
    video.set_defaults(run=run_video)

    raster = commands.add_parser("raster", help="segment a scene of any size, in tiles")
    raster_command.add_arguments(raster)
    raster.set_defaults(run=run_raster)

    kernels = commands.add_parser("kernels", help="draw a picture's anisotropic kernels")
    kernels.add_argument("input", type=Path, help="an image file")
    kernels.add_argument("-o", "--output", type=Path, required=True, help="a PNG, SVG or PDF")
    kernels.set_defaults(run=run_kernels)

    commands.add_parser("devices", help="list and test the devices").set_defaults(run=run_devices)

    compare = commands.add_parser("compare", help="time each device against the CPU")
    compare.add_argument("input", type=Path, nargs="?", help="default: a made-up picture")
    compare.add_argument("--json", type=Path, help="the table's figures, in seconds")
    compare.add_argument("--plot", type=Path, help="a chart, as PNG, SVG or PDF")
    compare.add_argument("--repeats", type=int, default=5, help="timed runs; default: %(default)s")
    compare.add_argument(
        "--device", action="append", dest="devices", metavar="NAME", help="repeatable; default: all"
    )
    compare.set_defaults(run=run_compare)

    example = commands.add_parser("demo", help="segment a made-up 16-megapixel picture")
    example.add_argument(
        "-o", "--output", type=Path, default=Path("pymsocl-demo.png"), help="default: %(default)s"
    )
    example.set_defaults(run=run_demo)

    for command in (segment, smooth):
        command.add_argument("inputs", type=Path, nargs="+", metavar="input", help="an image file")
    for command in (segment, smooth, video):
        command.add_argument("--mask", type=Path, help="a picture that is black where to leave out")
    for command in (segment, smooth, kernels, compare):
        command.add_argument("--frame", type=int, metavar="N", help="one of several, from 0")
    for command in (segment, smooth, video, raster, kernels, example):
        command.add_argument(
            "--device", default="auto", metavar="NAME", help="auto, cpu, gpu, opencl or opencl:N"
        )
    for command in (segment, compare, example):
        add_options(command)
    for command in (video, raster):
        add_options(command, without=["n_regions"])
    for command in (smooth, kernels):
        add_options(command, without=FOR_REGIONS_ONLY)
    return parser


def run_files(arguments: argparse.Namespace) -> int:
    return batch.run(arguments, given_options(arguments), arguments.work)


def run_video(arguments: argparse.Namespace) -> int:
    return video_command.run(arguments, given_options(arguments))


def run_kernels(arguments: argparse.Namespace) -> int:
    path = arguments.output
    check_targets([arguments.input], [(path, writing.FIGURE_FORMATS)])
    image = pymsocl.read_image(arguments.input, frame=arguments.frame)
    figure = new_figure(*figure_size(image.shape))
    options = given_options(arguments) | batch.last_axis_is_bands(image)
    pymsocl.fit_kernels(image, **options).plot(figure.subplots())
    store({path: writing.encode_figure(path.suffix, figure)})
    return 0


def run_raster(arguments: argparse.Namespace) -> int:
    return raster_command.run(arguments, given_options(arguments))


def run_devices(_: argparse.Namespace) -> int:
    found, failed = pymsocl.devices(), []
    for device in found:
        try:
            trial.check_labels(device)
            verdict = "works"
        except pymsocl.DeviceError as error:
            verdict = f"FAILED: {error}"
            failed.append(str(device))
        print(f"{device!s:10} {device.kind:6} {device.name}: {verdict}", flush=True)
    if len(found) == 1:
        print("No OpenCL driver lists a device, so everything runs on the CPU.")
    for line in hardware.advice(found):
        print(line)
    if failed:
        raise pymsocl.DeviceError(f"{', '.join(failed)} failed; update or reinstall the driver")
    return 0


def run_compare(arguments: argparse.Namespace) -> int:
    source, report, plot = arguments.input, arguments.json, arguments.plot
    targets = (report, (".json",)), (plot, writing.FIGURE_FORMATS)
    check_targets([source] if source else [], (each for each in targets if each[0]))
    if plot:
        new_figure(1, 1)  # finds matplotlib missing before the work, not after
    image = source and pymsocl.read_image(source, frame=arguments.frame)
    comparison = pymsocl.compare_devices(
        image,
        devices=arguments.devices,
        repeats=arguments.repeats,
        **given_options(arguments),
        **batch.last_axis_is_bands(image),
    )
    print(comparison)
    if report:
        store({report: comparison.to_json().encode()})
    if plot:
        store({plot: writing.encode_figure(plot.suffix, comparison.plot())})
    if not comparison.all_identical:
        raise pymsocl.DeviceError("a device failed, or gave other labels than the CPU")
    return 0


def run_demo(arguments: argparse.Namespace) -> int:
    from pymsocl import demo

    path = arguments.output
    check_targets([], [(path, writing.PICTURE_FORMATS)])
    image = demo.landscape()
    result = pymsocl.segment(image, **given_options(arguments))
    print(describe(result))
    store({path: writing.encode_picture(path.suffix, demo.before_and_after(image, result))})
    print(f"The picture and its regions are in {path}")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(handlers=[logging.NullHandler()])  # decoders log what they then raise
    try:
        arguments = make_parser().parse_args(argv)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as into `head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (OSError, MemoryError, TypeError, ImportError, pymsocl.DeviceError) as error:
        return complain(error, FAILED)
    except ValueError as error:
        return complain(error, USAGE)
    except KeyboardInterrupt:
        return complain("interrupted", INTERRUPTED)
    return status
