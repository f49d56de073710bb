"""The small commands: `kernels`, `devices`, `compare` and `demo`."""

import argparse
from pathlib import Path

import pymsocl
from pymsocl.api import FitOptions
from pymsocl.backends.advice import advice
from pymsocl.cli.batch import add_frame, last_axis_is_bands
from pymsocl.cli.console import describe
from pymsocl.cli.flags import Command, given_options
from pymsocl.io import writing
from pymsocl.io.targets import check_targets, store
from pymsocl.options.keywords import DEVICE, INPUT, SegmentOptions
from pymsocl.results.figures import figure_size, new_figure
from pymsocl.running import trial


def add_kernels(command: Command) -> None:
    """Define `pymsocl kernels`."""
    command.add(INPUT, "input", type=Path, help="An image file")
    add_frame(command)
    command.add_output("-o", "--output", required=True, help="A PNG, SVG or PDF")
    command.runs(_kernels, "input -o FILE", FitOptions)


def add_devices(command: Command) -> None:
    """Define `pymsocl devices`."""
    command.parser.set_defaults(run=_devices)


def add_compare(command: Command) -> None:
    """Define `pymsocl compare`."""
    command.add(
        INPUT, "input", type=Path, nargs="?", help="An image file, or else a made-up picture"
    )
    add_frame(command)
    command.add_output("--json", help="The table's figures, in seconds")
    command.add_output("--plot", help="A chart, as PNG, SVG or PDF")
    command.runs(_compare, "[input]", SegmentOptions, without="device")
    repeated = {"action": "append", "dest": "devices", "metavar": "NAME"}
    command.add(
        DEVICE, "--device", help="One to compare; repeatable", default_text="all", **repeated
    )
    command.add(DEVICE, "--repeats", type=int, default=5, metavar="N", help="Timed runs of each")


def add_demo(command: Command) -> None:
    """Define `pymsocl demo`."""
    command.add_output(
        "-o", "--output", default="pymsocl-demo.png", help="The picture and its regions"
    )
    command.runs(_demo, "", SegmentOptions)


def _kernels(arguments: argparse.Namespace) -> int:
    path, options = arguments.output, given_options(arguments)
    check_targets([arguments.input], [(path, writing.FIGURE_FORMATS)])
    image = pymsocl.read_image(arguments.input, frame=arguments.frame)
    figure = new_figure(*figure_size(image.shape))
    pymsocl.fit_kernels(image, **options, **last_axis_is_bands(image)).plot(figure.subplots())
    store({path: writing.encode_figure(path.suffix, figure)})
    return 0


def _devices(_: argparse.Namespace) -> int:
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
    for line in advice(found):
        print(line)
    if failed:
        raise pymsocl.DeviceError(f"{', '.join(failed)} failed; update or reinstall the driver")
    return 0


def _compare(arguments: argparse.Namespace) -> int:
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
        **last_axis_is_bands(image),
    )
    print(comparison)
    if report:
        store({report: comparison.to_json().encode()})
    if plot:
        store({plot: writing.encode_figure(plot.suffix, comparison.plot())})
    if not comparison.all_identical:
        raise pymsocl.DeviceError("a device failed, or gave other labels than the CPU")
    return 0


def _demo(arguments: argparse.Namespace) -> int:
    from pymsocl.compare import demo

    path = arguments.output
    check_targets([], [(path, writing.PICTURE_FORMATS)])
    image = demo.landscape()
    result = pymsocl.segment(image, **given_options(arguments))
    print(describe(result))
    store({path: writing.encode_picture(path.suffix, demo.before_and_after(image, result))})
    print(f"The picture and its regions are in {path}")
    return 0
