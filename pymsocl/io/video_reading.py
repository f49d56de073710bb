"""The public `read_video`: reads a movie, a folder of pictures or a TIFF frame by frame."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.checks import number_within
from pymsocl.io.errors import FileError
from pymsocl.io.reading import read_image, read_volume

FRAME_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff"),
    *(".webp", ".avif", ".bmp", ".gif", ".heic", ".heif"),
)
USUAL_RATE = Fraction(25)


class Frame(NamedTuple):
    """An image, and when and for how long it is shown."""

    image: NDArray[Any]
    start: Fraction
    duration: Fraction
    """In seconds."""


@dataclass(frozen=True)
class Video:
    """Frames that are read as they are needed, each time that it is iterated."""

    rate: Fraction
    """Frames a second; 25 where the files do not say."""
    n_frames: int
    """As the file states it, or 0 if it does not."""
    timed: Callable[[], Iterator[Frame]] = field(repr=False)
    """Gives the frames with their times."""
    pixel_aspect: Fraction = Fraction(1)
    """A pixel's width over its height."""

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (frame.image for frame in self.timed())

    def __length_hint__(self) -> int:
        return self.n_frames

    def at_rate(self, fps: float) -> "Video":
        """Return the same frames, evenly timed."""
        rate = Fraction(number_within("fps", fps, 0.01, 1000)).limit_denominator(1001)
        return replace(self, rate=rate, timed=lambda: _evenly(iter(self), rate))


def read_video(path: str | os.PathLike[str]) -> Video:
    """Open a video, whose upright frames are for `segment_video`.

    Args:
        path: An MP4, a GIF or another file that FFmpeg decodes, which needs the "video" extra and
            gives 8-bit RGB. Or a folder of pictures, in the order of the numbers in their names, or
            a TIFF of several pages; these are read as by `read_image`.

    Raises:
        OSError: The file is missing, or is a `pymsocl.FileError`. Damage further on is found when
            its frame is read.
    """
    import imagecodecs

    if (source := Path(path)).is_dir():
        files = frame_files(source)
        return Video(USUAL_RATE, len(files), lambda: _evenly(_pictures(files)))
    with source.open("rb") as stream:
        if imagecodecs.tiff_check(stream.read(16)):
            pages = read_volume(source)
            return Video(USUAL_RATE, len(pages), lambda: _evenly(iter(pages)))
    with _opened(source) as (container, track):
        turned = next(container.decode(track)).rotation % 180
        aspect = Fraction(track.sample_aspect_ratio or 1) ** (-1 if turned else 1)
        rate = Fraction(track.average_rate or track.guessed_rate or USUAL_RATE)
        return Video(rate, track.frames, partial(_decode, source, rate), aspect)


def frame_files(folder: Path) -> list[Path]:
    """List a folder's pictures, in the order of the numbers in their names."""

    def natural(file: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"(\d+)", file.stem.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], file.name

    shown = (file for file in folder.iterdir() if not file.name.startswith("."))
    if files := sorted((f for f in shown if f.suffix.lower() in FRAME_SUFFIXES), key=natural):
        return files
    raise FileError(f"cannot read {folder}: it has no pictures")


def import_av() -> ModuleType:
    """Import PyAV, or say which extra has it."""
    try:
        import av
    except ImportError as error:
        raise ImportError('a video file needs PyAV: install pymsocl\'s "video" extra') from error
    return av


def _pictures(files: list[Path]) -> Iterator[NDArray[Any]]:
    first: tuple[Any, ...] = ()
    for file in files:
        image = read_image(file)
        first = first or (image.shape, image.dtype)
        if (image.shape, image.dtype) != first:
            raise FileError(
                f"cannot read {file} as a frame: it is {image.shape} of {image.dtype}, and"
                f" {files[0].name} is {first[0]} of {first[1]}"
            )
        yield image


def _evenly(images: Iterator[NDArray[Any]], rate: Fraction = USUAL_RATE) -> Iterator[Frame]:
    return (Frame(image, index / rate, 1 / rate) for index, image in enumerate(images))


def _decode(path: Path, rate: Fraction) -> Iterator[Frame]:
    with _opened(path) as (container, track):
        colours, end = import_av().video.reformatter.VideoReformatter(), Fraction(0)
        for frame in container.decode(track):
            start = end if frame.pts is None else frame.pts * track.time_base
            end = start + ((frame.duration or 0) * track.time_base or 1 / rate)
            image = colours.reformat(frame, format="rgb24").to_ndarray()
            yield Frame(np.rot90(image, round(frame.rotation / 90)), start, end - start)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    av = import_av()
    # Given a name, FFmpeg may take it for a URL; and a playlist may name any.
    with path.open("rb") as stream:
        try:
            with av.open(stream, "r", container_options={"protocol_whitelist": ""}) as container:
                if track := container.streams.best("video"):
                    yield container, track
                    return
        except (av.FFmpegError, OSError, StopIteration) as error:
            cause = getattr(error, "strerror", "no frames")
            raise FileError(
                f"cannot read {path}: it is damaged, truncated or not a video ({cause})"
            ) from error
    raise FileError(f"cannot read {path}: it has no video")
