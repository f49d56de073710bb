"""Puts the commands together in one parser, and turns their failures into a line and a status."""

import argparse
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import pymsocl
from pymsocl.cli import batch, raster, tools, video
from pymsocl.cli.console import FAILED, INTERRUPTED, USAGE, complain
from pymsocl.cli.flags import Command

COMMANDS = {
    "segment": (batch.add_segment, "segment pictures and volumes"),
    "smooth": (batch.add_smooth, "filter pictures by mean shift"),
    "video": (video.add_video, "segment a video, with labels that last"),
    "raster": (raster.add_raster, "segment a scene of any size, in tiles"),
    "kernels": (tools.add_kernels, "draw a picture's anisotropic kernels"),
    "devices": (tools.add_devices, "list and test the devices"),
    "compare": (tools.add_compare, "time each device against the CPU"),
    "demo": (tools.add_demo, "segment a made-up 16-megapixel picture"),
}


class Parser(argparse.ArgumentParser):
    """Raises its errors, so that they are reported as any other."""

    def error(self, message: str) -> NoReturn:
        """Raise ValueError."""
        raise ValueError(f"{message} (see {self.prog} --help)")


def make_parser() -> Parser:
    """Build the parser of every command."""
    parser = Parser(prog="pymsocl", description="Mean shift segmentation on any device.")
    parser.add_argument("--version", action="version", version=pymsocl.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")
    for name, (add_arguments, purpose) in COMMANDS.items():
        description = purpose.capitalize() + "."
        add_arguments(Command(commands.add_parser(name, help=purpose, description=description)))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    logging.basicConfig(handlers=[logging.NullHandler()])  # decoders log what they then raise
    try:
        arguments = make_parser().parse_args(argv)
        with warnings.catch_warnings(), _ending_on_sigterm():
            warnings.showwarning = _warn_in_one_line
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


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """Take a scheduler's request to end as Ctrl-C, which leaves no partial file."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def _warn_in_one_line(message: Warning | str, *_: object, **__: object) -> None:
    complain(message, 0)
