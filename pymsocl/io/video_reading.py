"""The public `read_video`: reads a movie, a folder of pictures or a TIFF frame by frame."""

import math
import os
import re
from collections import deque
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
from pymsocl.io.reading import PICTURE_SUFFIXES, read_image, read_volume

USUAL_RATE = Fraction(25)
MOVIE_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".ts", ".mpg", ".wmv")
STATING_LENGTH = ("matroska", "avi", "mov", "flv")
"""The containers whose headers say how long they are."""
LONGEST_GAP = 10
"""In a transport stream, a jump of more seconds is a new clock and no pause."""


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
    color_tags: tuple[int, int] = (2, 2)
    """Its primaries and transfer function, as H.273 numbers them; 2 is unspecified."""
    sound: Path | None = field(default=None, repr=False)
    """The file whose sound goes with these frames at their times."""
    is_movie: bool = field(default=False, repr=False)
    """Whether its colours are those of a screen, however deep."""

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (frame.image for frame in self.timed())

    def __length_hint__(self) -> int:
        return self.n_frames

    def at_rate(self, fps: float) -> "Video":
        """Return the same frames, evenly timed."""
        rate = Fraction(number_within("fps", fps, 0.01, 1000)).limit_denominator(1001)
        sound = self.sound if abs(rate / self.rate - 1) < 1e-3 else None  # or it would drift
        return replace(self, rate=rate, timed=lambda: _evenly(iter(self), rate), sound=sound)


def read_video(path: str | os.PathLike[str]) -> Video:
    """Open a video, whose upright frames are for `segment_video`.

    Args:
        path: An MP4, a GIF or another file that FFmpeg decodes, which needs the "video" extra and
            gives RGB, in 16 bits if it has over 8. Or a folder of pictures, in the order of the
            numbers in their names, or a TIFF of several pages;
            these are read as by `read_image`.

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
    with opened(source) as (container, track):
        first = next(container.decode(track))
        turned = _display_turn(first)[0]
        aspect = Fraction(track.sample_aspect_ratio or 1) ** (-1 if turned else 1)
        rate = Fraction(track.average_rate or track.guessed_rate or USUAL_RATE)
        tags = int(first.color_primaries), int(first.color_trc)
        sound = source if container.streams.audio else None
        return Video(rate, track.frames, partial(_decode, source, rate), aspect, tags, sound, True)


def frame_files(folder: Path) -> list[Path]:
    """List a folder's pictures, in the order of the numbers in their names."""

    def natural(file: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"(\d+)", file.stem.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], file.name

    shown = (file for file in folder.iterdir() if not file.name.startswith("."))
    if files := sorted((f for f in shown if f.suffix.lower() in PICTURE_SUFFIXES), key=natural):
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
    with opened(path) as (container, track):
        converter, form = import_av().video.reformatter.VideoReformatter(), dict[str, Any]()
        # AVI has no times of showing. Its frames are shown at its packets' times, in order.
        stamps: deque[int] | None = deque() if container.format.name == "avi" else None
        clock = Clock(container)
        for packet in _whole_packets(path, container, track):
            if stamps is not None and packet.dts is not None:
                stamps.append(packet.dts)
            for frame in packet.decode():
                # A player shows a video that changes size in the window of its first frame.
                form = form or {
                    "width": frame.width,
                    "height": frame.height,
                    "format": _format(frame),
                }
                stamp = stamps.popleft() if stamps else frame.pts
                duration = (frame.duration or 0) * track.time_base or 1 / rate
                start = clock.start_of(None if stamp is None else stamp * track.time_base, duration)
                image, (swap, down, across) = (
                    converter.reformat(frame, **form).to_ndarray(),
                    _display_turn(frame),
                )
                image = (image.swapaxes(0, 1) if swap else image)[::down, ::across]
                yield Frame(image, start, duration)


class Clock:
    """Turns a stream's times into ones that rise, where clips were joined and they start again."""

    def __init__(self, container: Any) -> None:
        self._longest_gap = LONGEST_GAP if container.format.name.startswith("mpeg") else math.inf
        self._shift = self._end = Fraction(0)
        self._last: Fraction | None = None

    def start_of(self, stated: Fraction | None, duration: Fraction) -> Fraction:
        """Return when the next frame starts, given the time that it states, if any."""
        start = self._end if stated is None else stated + self._shift
        if self._last is not None and not self._last < start <= self._end + self._longest_gap:
            start, self._shift = self._end, self._shift + self._end - start
        self._last, self._end = start, start + duration
        return start


def _whole_packets(path: Path, container: Any, track: Any) -> Iterator[Any]:
    """Yield a track's packets, and refuse a truncated file, which FFmpeg would simply end."""
    kind, end = container.format.name.partition(",")[0], Fraction(0)
    for packet in container.demux():
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, (stamp + (packet.duration or 0)) * packet.time_base)
        if packet.stream.index == track.index:
            if packet.is_corrupt and kind in STATING_LENGTH:
                raise FileError(
                    f"cannot read {path}: it is damaged or truncated after {float(end):.1f} s"
                )
            yield packet
    stated = track.frames * track.time_base if kind == "avi" else (container.duration or 0) / 10**6
    # The last frame's duration may be missing.
    slack = max(Fraction(5, 2) / (track.average_rate or USUAL_RATE), Fraction(1, 10))
    if kind in STATING_LENGTH and end < stated - slack:
        raise FileError(
            f"cannot read {path}: it is truncated, at {float(end):.1f} of {float(stated):.1f} s"
        )
    if kind == "gif":
        with path.open("rb") as stream:
            stream.seek(max(path.stat().st_size - 4096, 0))
            if not stream.read().rstrip(b"\0\r\n").endswith(b";"):
                raise FileError(f"cannot read {path}: it is truncated")


def _format(frame: Any) -> str:
    """Choose the pixel format that keeps a frame's depth, and deep grey as one band."""
    if max(component.bits for component in frame.format.components) <= 8:
        return "rgb24"
    return "gray16le" if len(frame.format.components) == 1 else "rgb48le"


def _display_turn(frame: Any) -> tuple[bool, int, int]:
    """Return whether a player swaps a frame's axes, and then its steps along them."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(stored, np.int32)[:5].tolist() if stored else (1, 0, 0, 0, 1)
    swap = abs(b) > abs(a)
    down, across = (b, c) if swap else (d, a)
    return swap, -1 if down < 0 else 1, -1 if across < 0 else 1


@contextmanager
def opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """Open a movie and its best video track, and turn FFmpeg's errors into FileError."""
    av, started = import_av(), False
    # Given a name, FFmpeg may take it for a URL; and a playlist may name any.
    with path.open("rb") as stream:
        try:
            with av.open(stream, "r", container_options={"protocol_whitelist": ""}) as container:
                if track := container.streams.best("video"):
                    started = True
                    yield container, track
                    return
        except FileError:
            raise
        except (av.FFmpegError, OSError, StopIteration) as error:
            cause = getattr(error, "strerror", "no frames")
            unread = isinstance(error, av.error.DecoderNotFoundError | av.error.PatchWelcomeError)
            if unread or not (started or path.suffix.lower() in MOVIE_SUFFIXES):
                raise FileError(
                    f"cannot read {path}: it is not a video that pymsocl reads"
                ) from error
            raise FileError(
                f"cannot read {path}: it is damaged, truncated or not a video ({cause})"
            ) from error
    raise FileError(f"cannot read {path}: it has no video")
