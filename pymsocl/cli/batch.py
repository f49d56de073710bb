"""The `segment` and `smooth` commands. Reading and writing overlap with the work between."""

import argparse
import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pymsocl
from pymsocl.backends.grid import AXES
from pymsocl.cli.console import FAILED, complain, describe, printable
from pymsocl.cli.flags import Command, given_options
from pymsocl.io import writing
from pymsocl.io.errors import FileError, naming_write_errors
from pymsocl.io.picture import Header, Picture
from pymsocl.io.reading import read_picture
from pymsocl.io.targets import check_targets, store
from pymsocl.options.keywords import INPUT, OUTPUTS, Options, VolumeOptions


class Output(NamedTuple):
    """How the files of one kind of output may be named."""

    suffixes: Collection[str]
    ending: str
    """What follows the input's stem, in a folder."""


KINDS = {
    "output": Output(writing.PICTURE_FORMATS, ".png"),
    "labels": Output(writing.LABEL_FORMATS, "-labels.tif"),
    "regions": Output((".csv",), "-regions.csv"),
    "overlay": Output(writing.PICTURE_FORMATS, "-overlay.png"),
}


class Outcome(NamedTuple):
    """The outcome for one input, not yet written."""

    summary: str
    encode: Callable[[str, str], bytes]
    """Gives a file's bytes for a kind of output and a suffix."""
    headers: Mapping[str, Header]


Work = Callable[[Picture, dict[str, Any]], Outcome]


def add_segment(command: Command) -> None:
    """Define `pymsocl segment`."""
    _add_files(command, "Each region in its mean colour")
    command.add_output("--labels", type=str, help="The labels, as a 32-bit TIFF or a 16-bit PNG")
    command.add_output("--regions", type=str, help="A CSV table of the regions")
    command.add_output("--overlay", type=str, help="The picture with its boundaries")
    command.runs(partial(_run, _segment_picture), "input [input ...]", VolumeOptions)


def add_smooth(command: Command) -> None:
    """Define `pymsocl smooth`."""
    _add_files(command, "Each pixel in its mode's colour")
    command.runs(partial(_run, _smooth_picture), "input [input ...]", Options)


def add_frame(command: Command) -> None:
    """Add `--frame`."""
    command.add(INPUT, "--frame", type=int, metavar="N", help="One of a file's frames, from 0")


def add_mask(command: Command) -> None:
    """Add `--mask`."""
    meaning = "A picture that is black where pixels are left out"
    command.add(INPUT, "--mask", type=Path, metavar="FILE", help=meaning)


def _add_files(command: Command, output: str) -> None:
    command.parser.epilog = "With several inputs, each output is a folder, such as out/."
    command.add(INPUT, "inputs", type=Path, nargs="+", metavar="input", help="An image file")
    add_frame(command)
    add_mask(command)
    command.add_output("-o", "--output", type=str, help=output)  # a Path would drop a final slash
    meaning = "Let a batch replace files in a folder that also holds its inputs"
    command.add(OUTPUTS, "--overwrite", action="store_true", help=meaning)


def last_axis_is_bands(image: NDArray[Any] | None) -> dict[str, Any]:
    """Return the option for an image from a file, whose bands are last however many they are."""
    return {"channel_axis": -1} if image is not None and image.ndim == 3 else {}


def read_mask(path: Path) -> NDArray[np.bool_]:
    """Read a picture as a mask, which is false where it is black or transparent."""
    picture = read_picture(path, stacks=True)
    painted = np.ma.filled(picture.image, 0)
    return np.asarray(painted.reshape(*painted.shape[: picture.axes], -1).any(axis=-1))


def _segment_picture(picture: Picture, options: dict[str, Any]) -> Outcome:
    image, axes = picture.image, picture.axes
    options = options | ({"channel_axis": -1} if image.ndim > axes else {})
    if axes == AXES:
        if np.shape(options.get("mask", ())) == image.shape[1:AXES]:
            options["mask"] = np.broadcast_to(options["mask"], image.shape[:AXES])
        result = pymsocl.segment_volume(image, **{"spacing": picture.spacing, **options})
    elif "spacing" in options:
        raise ValueError("--spacing is for a volume, which is a TIFF of several pages")
    else:
        result = pymsocl.segment(image, **options)
    hidden = None if result.labels.all() else result.labels == 0

    def encode(kind: str, suffix: str) -> bytes:
        header = picture.headers.get(kind)
        if kind == "labels":
            return writing.encode_labels(suffix, result.labels, header)
        if kind == "regions":
            return writing.encode_table(result.regions)
        image, shown = (
            (result.mean_image(), result.settings.shown_range)
            if kind == "output"
            else (result.overlay(), (0, 255))
        )
        return writing.encode_picture(
            suffix, image, hidden, source=picture, header=header, shown_range=shown
        )

    return Outcome(describe(result), encode, picture.headers)


def _smooth_picture(picture: Picture, options: dict[str, Any]) -> Outcome:
    started = perf_counter()
    smoothed = pymsocl.smooth(picture.image, **options, **last_axis_is_bands(picture.image))
    height, width = smoothed.shape[:2]
    hidden = np.ma.getmaskarray(picture.image).reshape(height, width, -1)[..., 0]
    hidden = hidden | ~options.get("mask", np.True_)

    def encode(kind: str, suffix: str) -> bytes:
        given = None if options.get("decibels") else options.get("value_range")
        kept: dict[str, Any] = {
            "source": picture,
            "header": picture.headers.get(kind),
            "shown_range": given,
        }
        return writing.encode_picture(suffix, smoothed, hidden if hidden.any() else None, **kept)

    return Outcome(
        f"{width} x {height} pixels, {perf_counter() - started:.3f} s", encode, picture.headers
    )


def _run(work: Work, arguments: argparse.Namespace) -> int:
    options, targets = given_options(arguments), _plan(arguments)
    nodata = options.pop("nodata", None)
    if arguments.mask:
        options["mask"] = read_mask(arguments.mask)

    def read(source: Path) -> Picture:
        picture = read_picture(source, arguments.frame, nodata, stacks=work is _segment_picture)
        for kind, path in targets[source].items():
            if (
                picture.axes == AXES
                and kind != "regions"
                and path.suffix.lower() not in writing.TIFF
            ):
                raise FileError(
                    f"cannot write {path}: {source} is a volume of {len(picture.image)} frames,"
                    " which only a .tif holds; `pymsocl segment --frame N` takes one frame, and"
                    " `pymsocl video` takes them as a video"
                )
        return picture

    outcomes = _overlapped(targets, read, lambda picture: work(picture, options))
    if len(targets) == 1:
        options["progress"] = sys.stderr.isatty() and options.get("sampling") == "dense"
        for _, outcome in outcomes:
            print(outcome.result())
        return 0

    from tqdm import tqdm

    failures = 0
    for source, outcome in tqdm(
        outcomes, total=len(targets), unit="file", disable=None, leave=False
    ):
        with tqdm.external_write_mode():
            try:
                print(f"{printable(source)}: {outcome.result()}", flush=True)
            except BrokenPipeError:
                raise
            except (OSError, ValueError, TypeError, MemoryError, pymsocl.DeviceError) as error:
                complain(error, FAILED, about=source)
                failures += 1
    print(f"{len(targets) - failures} of {len(targets)} files done, {failures} failed")
    return FAILED if failures else 0


def _plan(arguments: argparse.Namespace) -> dict[Path, dict[str, Path]]:
    """Return for each input the path of each kind of output."""
    asked = {kind: name for kind in KINDS if (name := getattr(arguments, kind, None))}
    if not asked:
        raise ValueError("nothing to write: give -o out.png, or another output")
    targets: dict[Path, dict[str, Path]] = {source: {} for source in arguments.inputs}
    folders = set()
    for kind, name in asked.items():
        path, (suffixes, ending) = Path(name), KINDS[kind]
        named_as_file = path.suffix.lower() in (*suffixes, *writing.PICTURE_FORMATS)
        if name.endswith(("/", os.sep)) or (
            not named_as_file and (path.is_dir() or len(targets) > 1)
        ):
            folders.add(path)
        elif len(targets) > 1:
            raise ValueError(f"{len(targets)} inputs cannot all go to {name}; name a folder: out/")
        for source, outputs in targets.items():
            # Only a TIFF holds all that a TIFF may.
            own = ".tif" if kind == "output" and source.suffix.lower() in writing.TIFF else ending
            outputs[kind] = path / (source.stem + own) if path in folders else path
    paths = [
        (path, KINDS[kind].suffixes) for each in targets.values() for kind, path in each.items()
    ]
    check_targets([*targets, *filter(None, [arguments.mask])], paths, folders)
    homes = {
        os.path.realpath(folder)
        for source in targets
        for folder in (source.parent, source.resolve().parent)
    }
    for path, _ in paths:  # the user has not named these, and may not know that they are there
        among_inputs = path.parent in folders and os.path.realpath(path.parent) in homes
        if among_inputs and os.path.lexists(path) and not arguments.overwrite:
            raise ValueError(f"{path} is there, among the inputs; --overwrite lets it be replaced")
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    return targets


def _overlapped(
    targets: dict[Path, dict[str, Path]],
    read: Callable[[Path], Picture],
    work: Callable[[Picture], Outcome],
) -> Iterator[tuple[Path, Future[str]]]:
    """Yield each input in turn, with its summary or error once it is written.

    The work stays on this thread, where Ctrl-C reaches it.
    """
    sources, storing = list(targets), deque[tuple[Path, Future[str]]]()
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        readings = (reader.submit(read, source) for source in sources)
        upcoming = next(readings)
        for source in sources:
            reading, upcoming = upcoming, next(readings, upcoming)
            try:
                outcome = writer.submit(_store, work(reading.result()), targets[source])
            except Exception as error:
                outcome = Future()
                outcome.set_exception(error)
            storing.append((source, outcome))
            if len(storing) > 1:
                yield storing.popleft()
        yield from storing


def _store(outcome: Outcome, outputs: dict[str, Path]) -> str:
    contents = {}
    for kind, path in outputs.items():
        with naming_write_errors(path, ValueError, RuntimeError):
            contents[path] = outcome.encode(kind, path.suffix)
        header = outcome.headers.get(kind)
        if header and header.sidecar and path.suffix.lower() in writing.TIFF:
            contents[Path(f"{path}.aux.xml")] = header.sidecar.encode()
    store(contents)
    return outcome.summary
