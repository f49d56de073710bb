"""The `pymsocl` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from numpy.typing import ArrayLike

import pymsocl
from pymsocl import demo, files, hardware, trial
from pymsocl.comparison_report import new_figure
from pymsocl.settings import PRESETS

FAILED, USAGE, INTERRUPTED = 1, 2, 130


def bandwidth(text: str) -> float | str:
    return text if "%" in text else float(text)


OPTIONS: dict[str, tuple[Any, str, str]] = {
    "n_regions": (int, "N", "exactly so many regions, cut from a hierarchy"),
    "preset": (str, "NAME", f"{', '.join(PRESETS)}; the other options override it"),
    "spatial_bandwidth": (bandwidth, "HS", "pixels, or a share of the longest side such as 2%%"),
    "range_bandwidth": (bandwidth, "HR", "levels, or a share of 255 such as 3%%"),
    "min_size": (int, "PIXELS", "smaller regions join a neighbour"),
    "abridging": (float, "SHARE", "a round ends once this share of its kernels has converged"),
    "kernels_per_round": (int, "N", "the most kernels that start together"),
    "max_iter": (int, "N", "the most steps that a kernel takes"),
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

    for command in (segment, example):
        command.add_argument(
            "--device", default="auto", metavar="NAME", help="auto, cpu, gpu, opencl or opencl:N"
        )
    for command in (segment, compare, example):
        for name, (kind, metavar, meaning) in OPTIONS.items():
            flag = "--" + name.replace("_", "-")
            command.add_argument(flag, type=kind, metavar=metavar, help=meaning)
    return parser


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}


def segment_and_report(image: ArrayLike, arguments: argparse.Namespace) -> pymsocl.Segmentation:
    result = pymsocl.segment(image, device=arguments.device, **given_options(arguments))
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
    targets = (picture, files.PICTURE_FORMATS), (labels, files.LABEL_FORMATS)
    files.check_targets(arguments.input, *targets)
    result = segment_and_report(files.read_picture(arguments.input), arguments)
    if picture:
        files.write_image(picture, result.mean_image())
    if labels:
        files.write_image(labels, result.labels)


def run_devices(_: argparse.Namespace) -> None:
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


def run_compare(arguments: argparse.Namespace) -> None:
    targets = (arguments.json, [".json"]), (arguments.plot, files.FIGURE_FORMATS)
    files.check_targets(arguments.input, *targets)
    if arguments.plot:
        new_figure(1, 1)  # finds matplotlib missing before the work, not after
    comparison = pymsocl.compare_devices(
        arguments.input and files.read_picture(arguments.input),
        devices=arguments.devices,
        repeats=arguments.repeats,
        **given_options(arguments),
    )
    print(comparison)
    if arguments.json:
        files.write_text(arguments.json, comparison.to_json())
    if arguments.plot:
        files.write_figure(arguments.plot, comparison.plot())
    if not comparison.all_identical:
        raise pymsocl.DeviceError("a device failed, or gave other labels than the CPU")


def run_demo(arguments: argparse.Namespace) -> None:
    files.check_targets(None, (arguments.output, files.PICTURE_FORMATS))
    image = demo.landscape()
    result = segment_and_report(image, arguments)
    files.write_image(arguments.output, demo.before_and_after(image, result))
    print(f"The picture and its regions are in {arguments.output}")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = make_parser().parse_args(argv)
        arguments.run(arguments)
    except ValueError as error:
        return complain(error, USAGE)
    except (files.FileError, pymsocl.DeviceError, ImportError) as error:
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
