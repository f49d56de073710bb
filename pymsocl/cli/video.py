"""The `pymsocl video` command. Writing a frame overlaps with the work on the next ones."""

import argparse
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import describe_size, plural
from pymsocl.cli import batch
from pymsocl.cli.flags import Command, given_options
from pymsocl.io import writing
from pymsocl.io.errors import FileError, naming_write_errors
from pymsocl.io.targets import check_targets, replacing
from pymsocl.io.video_reading import Frame, Video, frame_files, import_av, read_video
from pymsocl.io.video_writing import CONTAINERS, movie_writer, page_writer
from pymsocl.monitor import counting
from pymsocl.options.keywords import INPUT
from pymsocl.results.segmentation import Segmentation
from pymsocl.video.segmentation import VideoOptions, segment_video

PICTURES = (*CONTAINERS, *writing.TIFF)
OUTPUTS = {"output": PICTURES, "labels": writing.TIFF, "regions": (".csv",), "overlay": PICTURES}
FRAMES_TO_WRITE = 12
"""How many may wait for the writer."""

Write = Callable[[int, Segmentation, Frame], None]


def add_video(command: Command) -> None:
    """Define `pymsocl video`."""
    command.add(INPUT, "input", type=Path, help="A video, a GIF, a folder of frames or a TIFF")
    batch.add_mask(command)
    command.add_output(
        "-o", "--output", help=f"Each region in its mean colour: {' '.join(PICTURES)}"
    )
    command.add_output("--labels", help="A TIFF with a page for each frame")
    command.add_output("--regions", help="A CSV table of each frame's regions")
    command.add_output("--overlay", help="The video with its boundaries")
    rate = {"type": float, "metavar": "RATE", "default_text": "the input's times, or 25"}
    command.add_output("--fps", help="An even frame rate for the outputs", **rate)
    command.runs(_video, "input", VideoOptions)


def _video(arguments: argparse.Namespace) -> int:
    started, targets, options = perf_counter(), _plan(arguments), given_options(arguments)
    if arguments.mask:
        options["mask"] = batch.read_mask(arguments.mask)
    video = read_video(arguments.input)
    if arguments.fps is not None:
        video = video.at_rate(arguments.fps)
    results = _with_times(video, options, arguments.input)
    first, frames, regions = next(results), 0, 0
    results = counting(sys.stderr.isatty(), "frames", video.n_frames, chain([first], results))

    with replacing(targets.values()) as partials, ExitStack() as files:
        writers = [
            files.enter_context(_writer(kind, path, partials[path], video, first[0]))
            for kind, path in targets.items()
        ]
        pool, waiting = files.enter_context(ThreadPoolExecutor(1)), deque[Future[None]]()
        for result, frame in results:
            waiting.extend(pool.submit(write, frames, result, frame) for write in writers)
            while len(waiting) > FRAMES_TO_WRITE * len(writers):
                waiting.popleft().result()
            frames, regions = frames + 1, regions + result.n_regions
        for outcome in waiting:
            outcome.result()
    seconds = perf_counter() - started
    print(
        f"{plural(frames, 'frame')} of {describe_size(result.labels.shape)},"
        f" {regions / frames:.0f} regions a frame, {seconds:.1f} s ({frames / seconds:.1f} frames a"
        f" second) on {result.device} ({result.device.name})"
    )
    return 0


def _plan(arguments: argparse.Namespace) -> dict[str, Path]:
    targets = {kind: path for kind in OUTPUTS if (path := getattr(arguments, kind))}
    if not targets:
        raise ValueError("nothing to write: give -o out.mp4, or another output")
    source = arguments.input
    sources = [*(frame_files(source) if source.is_dir() else [source]), arguments.mask or source]
    check_targets(sources, [(path, OUTPUTS[kind]) for kind, path in targets.items()])
    if any(path.suffix.lower() in CONTAINERS for path in targets.values()):
        import_av()  # finds it missing before the work
    return targets


def _with_times(
    video: Video, options: dict[str, Any], source: Path
) -> Iterator[tuple[Segmentation, Frame]]:
    frames = video.timed()
    if (first := next(frames, None)) is None:
        raise FileError(f"cannot read {source}: it has no frames")
    read: deque[Frame] = deque()

    def images() -> Iterator[NDArray[Any]]:
        for frame in chain([first], frames):
            read.append(frame._replace(image=np.empty(0)))
            yield frame.image

    for result in segment_video(images(), **options, **batch.last_axis_is_bands(first.image)):
        yield result, read.popleft()


@contextmanager
def _writer(
    kind: str, path: Path, partial: Path, video: Video, first: Segmentation
) -> Iterator[Write]:
    suffix = path.suffix.lower()
    errors = (import_av().FFmpegError,) if suffix in CONTAINERS else ()

    def picture(result: Segmentation) -> NDArray[Any]:
        if kind != "output":
            return result.labels if kind == "labels" else result.overlay()
        if suffix in writing.TIFF:
            return result.mean_image()
        means = result.mean_image()
        if means.shape[2:] == (3,) and (means.dtype == np.uint8 or video.is_movie):
            return means
        hidden = None if result.labels.all() else result.labels == 0
        return writing.to_look_at(means, hidden, result.settings.shown_range)

    def write(index: int, result: Segmentation, frame: Frame) -> None:
        with naming_write_errors(path, *errors):
            if kind == "regions":
                table = {"frame": np.full(result.n_regions, index), **result.regions}
                store(writing.encode_table(table, header=index == 0))
            else:
                store(frame._replace(image=picture(result)))

    with ExitStack() as file:
        store: Callable[[Any], object]
        with naming_write_errors(path, *errors):
            if kind == "regions":
                store = file.enter_context(partial.open("wb")).write
            elif suffix in writing.TIFF:
                store = file.enter_context(page_writer(partial, video, picture(first).nbytes))
            else:
                store = file.enter_context(movie_writer(partial, suffix, video, picture(first)))
        try:
            yield write
        except BaseException:
            with suppress(OSError, *errors):  # what stopped the writing would stop this too
                file.close()
            raise
        with naming_write_errors(path, *errors):
            file.close()
