"""The `pymsocl` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from numpy.typing import ArrayLike

import pymsocl
from pymsocl import demo, files
from pymsocl.settings import PRESETS

FAILED, USAGE, INTERRUPTED = 1, 2, 130


def bandwidth(text: str) -> float | str:
    return text if "%" in text else float(text)


OPTIONS: dict[str, tuple[Any, str, str]] = {
    "preset": (str, "NAME", f"{', '.join(PRESETS)}; the other options override it"),
    "spatial_bandwidth": (bandwidth, "HS", "pixels, or a share of the longest side such as 2%%"),
    "range_bandwidth": (bandwidth, "HR", "levels, or a share of 255 such as 3%%"),
    "min_size": (int, "PIXELS", "smaller regions join a neighbour"),
    "abridging": (float, "SHARE", "a round ends once this share of its kernels has converged"),
    "kernels_per_round": (int, "N", "the most kernels that start together"),
    "max_iter": (int, "N", "the most steps that a kernel takes"),
    "device": (str, "NAME", "auto, cpu, gpu, opencl, or a name from `pymsocl devices`"),
    "threads": (int, "N", "CPU threads"),
    "seed": (int, "N", "decides which pixels are sampled"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def make_parser() -> Parser:
    parser = Parser(prog="pymsocl", description="Mean shift segmentation on any device.")
    parser.add_argument("--version", action="version", version=pymsocl.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    segment = commands.add_parser("segment", help="segment a picture")
    segment.add_argument("input", type=Path, help="an 8-bit RGB or grey picture")
    segment.add_argument("-o", "--output", type=Path, help="each region in its mean colour")
    segment.add_argument("--labels", type=Path, help="a 32-bit TIFF of region numbers")
    segment.set_defaults(run=run_segment)

    commands.add_parser("devices", help="list the devices").set_defaults(run=run_devices)

    example = commands.add_parser("demo", help="segment a made-up 16-megapixel picture")
    example.add_argument(
        "-o", "--output", type=Path, default=Path("pymsocl-demo.png"), help="default: %(default)s"
    )
    example.set_defaults(run=run_demo)

    for command in (segment, example):
        for name, (kind, metavar, meaning) in OPTIONS.items():
            flag = "--" + name.replace("_", "-")
            command.add_argument(flag, type=kind, metavar=metavar, help=meaning)
    return parser


def segment_and_report(image: ArrayLike, arguments: argparse.Namespace) -> pymsocl.Segmentation:
    given = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    result = pymsocl.segment(image, **given)
    height, width = result.labels.shape
    print(
        f"{width} x {height} pixels, {result.n_regions} region{'s' * (result.n_regions != 1)},"
        f" {result.timings['total']:.3f} s on {result.device} ({result.device.name})"
    )
    return result


def run_segment(arguments: argparse.Namespace) -> None:
    picture, labels = arguments.output, arguments.labels
    if not picture and not labels:
        raise ValueError("nothing to write: give -o out.png, --labels labels.tif or both")
    if picture and labels and picture.resolve() == labels.resolve():
        raise ValueError(f"-o and --labels are both {picture}; give each its own file")
    for path, formats in ((picture, files.PICTURE_FORMATS), (labels, files.LABEL_FORMATS)):
        if path:
            files.check_target(path, formats, arguments.input)
    result = segment_and_report(files.read_picture(arguments.input), arguments)
    if picture:
        files.write_whole(picture, result.mean_image(), files.PICTURE_FORMATS)
    if labels:
        files.write_whole(labels, result.labels, files.LABEL_FORMATS)


def run_devices(_: argparse.Namespace) -> None:
    found = pymsocl.devices()
    for device in found:
        print(f"{device!s:10} {device.kind:6} {device.name}")
    if len(found) == 1:
        print("No OpenCL driver lists a device, so everything runs on the CPU.")


def run_demo(arguments: argparse.Namespace) -> None:
    files.check_target(arguments.output, files.PICTURE_FORMATS, None)
    image = demo.landscape()
    result = segment_and_report(image, arguments)
    files.write_whole(arguments.output, demo.before_and_after(image, result), files.PICTURE_FORMATS)
    print(f"The picture and its regions are in {arguments.output}")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = make_parser().parse_args(argv)
        arguments.run(arguments)
    except ValueError as error:
        return complain(error, USAGE)
    except (files.FileError, pymsocl.DeviceError) as error:
        return complain(error, FAILED)
    except MemoryError:
        return complain("there is not enough memory for this picture", FAILED)
    except KeyboardInterrupt:
        return complain("interrupted", INTERRUPTED)
    return 0


def complain(problem: object, status: int) -> int:
    # A file's name may hold line breaks or terminal codes.
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(problem))
    print(f"pymsocl: {line}", file=sys.stderr)
    return status
