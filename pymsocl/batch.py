"""The commands that turn files into files. Reading and writing overlap with the work between."""

import argparse
import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pymsocl
from pymsocl import writing
from pymsocl.console import FAILED, complain, describe, printable
from pymsocl.device import named_device
from pymsocl.grid import AXES
from pymsocl.reading import FileError, Picture, read_picture
from pymsocl.settings import resolve_settings
from pymsocl.targets import blaming, check_targets, store
from pymsocl.threads import resolve_threads


class Output(NamedTuple):
    suffixes: Collection[str]
    ending: str
    """Follows the input's stem, in a folder."""


OUTPUTS = {
    "output": Output(writing.PICTURE_FORMATS, ".png"),
    "labels": Output(writing.LABEL_FORMATS, "-labels.tif"),
    "regions": Output((".csv",), "-regions.csv"),
    "overlay": Output(writing.PICTURE_FORMATS, "-overlay.png"),
}


class Made(NamedTuple):
    summary: str
    encode: Callable[[str, str], bytes]
    """Of the kind of output, and its suffix."""


Work = Callable[[Picture, dict[str, Any]], Made]


def last_axis_is_bands(image: NDArray[Any] | None) -> dict[str, Any]:
    """A file says which axis has its bands, however many they are."""
    return {"channel_axis": -1} if image is not None and image.ndim == 3 else {}


def read_mask(path: Path) -> NDArray[np.bool_]:
    picture = read_picture(path, stacks=True)
    painted = np.ma.filled(picture.image, 0)
    return np.asarray(painted.reshape(*painted.shape[: picture.axes], -1).any(axis=-1))


def segment_picture(picture: Picture, options: dict[str, Any]) -> Made:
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
    kept: dict[str, Any] = {"georeferencing": picture.georeferencing, "axes": axes}

    def encode(kind: str, suffix: str) -> bytes:
        if kind == "labels":
            return writing.encode_labels(suffix, result.labels, picture.georeferencing)
        if kind == "regions":
            return writing.encode_table(result.regions)
        if kind == "overlay":
            return writing.encode_picture(suffix, result.overlay(), hidden, **kept)
        shown = {"nodata": picture.nodata, "value_range": result.settings.value_range, **kept}
        return writing.encode_picture(suffix, result.mean_image(), hidden, **shown)

    return Made(describe(result), encode)


def smooth_picture(picture: Picture, options: dict[str, Any]) -> Made:
    started = perf_counter()
    smoothed = pymsocl.smooth(picture.image, **options, **last_axis_is_bands(picture.image))
    height, width = smoothed.shape[:2]
    hidden = np.ma.getmaskarray(picture.image).reshape(height, width, -1)[..., 0]
    hidden = hidden | ~options.get("mask", np.True_)

    def encode(_: str, suffix: str) -> bytes:
        shown: dict[str, Any] = {"nodata": picture.nodata, "georeferencing": picture.georeferencing}
        shown["value_range"] = options.get("value_range")
        return writing.encode_picture(suffix, smoothed, hidden if hidden.any() else None, **shown)

    return Made(f"{width} x {height} pixels, {perf_counter() - started:.3f} s", encode)


def run(arguments: argparse.Namespace, options: dict[str, Any], work: Work) -> int:
    check_options(options)
    targets = _plan(arguments)
    if arguments.mask:
        options["mask"] = read_mask(arguments.mask)

    def read(source: Path) -> Picture:
        picture = read_picture(source, arguments.frame, stacks=work is segment_picture)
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


def check_options(options: dict[str, Any]) -> None:
    """Once, for what would be wrong with every file."""
    own = {name: value for name, value in options.items() if name not in ("device", "threads")}
    if isinstance(own.get("range_bandwidth"), float) and 0 < own["range_bandwidth"] < 1:
        del own["range_bandwidth"]  # it suits some images
    if own.pop("n_regions", 1) < 1:
        raise ValueError(f"n_regions={options['n_regions']} must be at least 1")
    resolve_settings((1,) * AXES, **own)
    resolve_threads(options.get("threads"), 1)
    if options["device"] != "auto":
        named_device(options["device"])


def _plan(arguments: argparse.Namespace) -> dict[Path, dict[str, Path]]:
    """For each input, the path of each kind of output."""
    asked = {kind: name for kind in OUTPUTS if (name := getattr(arguments, kind, None))}
    if not asked:
        raise ValueError("nothing to write: give -o out.png, or another output")
    targets: dict[Path, dict[str, Path]] = {source: {} for source in arguments.inputs}
    folders = set()
    for kind, name in asked.items():
        path, (suffixes, ending) = Path(name), OUTPUTS[kind]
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
        (path, OUTPUTS[kind].suffixes) for each in targets.values() for kind, path in each.items()
    ]
    check_targets([*targets, *filter(None, [arguments.mask])], paths, folders)
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    return targets


def _overlapped(
    targets: dict[Path, dict[str, Path]],
    read: Callable[[Path], Picture],
    work: Callable[[Picture], Made],
) -> Iterator[tuple[Path, Future[str]]]:
    """Each input in turn, with its summary or error once it is written. The work stays on this
    thread, where Ctrl-C reaches it."""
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


def _store(made: Made, outputs: dict[str, Path]) -> str:
    contents = {}
    for kind, path in outputs.items():
        with blaming(path, ValueError, RuntimeError):
            contents[path] = made.encode(kind, path.suffix)
    store(contents)
    return made.summary
