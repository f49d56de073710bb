"""Writes a video's results frame by frame. Each writer is a context that gives a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.io.video_reading import Frame, Video, import_av
from pymsocl.io.writing import MAX_CLASSIC_TIFF_BYTES, tiff_options

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".gif": "gif"}
H264 = {"preset": "veryfast", "crf": "18"}
TICK = Fraction(1, 120_000)
"""Of the timestamps. Every usual frame rate is a whole number of them."""
BT601, STUDIO_RANGE = 6, 1


@contextmanager
def movie_writer(
    path: Path, suffix: str, video: Video, shape: tuple[int, ...]
) -> Iterator[Callable[[Frame], None]]:
    """Open a movie or a GIF, for frames of 8-bit RGB."""
    av, is_gif = import_av(), suffix == ".gif"
    with path.open("wb") as stream, av.open(stream, "w", CONTAINERS[suffix]) as container:
        codec, options = ("gif", {}) if is_gif else ("libx264", H264)
        track = container.add_stream(codec, video.rate, options)
        context = track.codec_context
        context.height, context.width = shape[:2]
        track.time_base = context.time_base = TICK
        context.sample_aspect_ratio = video.pixel_aspect
        # Halved chroma, which every player takes, needs even sides.
        odd = (shape[0] | shape[1]) & 1
        context.pix_fmt = "pal8" if is_gif else "yuv444p" if odd else "yuv420p"
        if not is_gif:  # what FFmpeg converts to, and a player would not guess for a large frame
            context.colorspace, context.color_range = BT601, STUDIO_RANGE
        durations: dict[int, int] = {}
        ticks: list[int] = []  # of the first frame, and of the latest

        def store(picture: Any) -> None:
            for packet in track.encode(picture):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        def write(frame: Frame) -> None:
            tick = round(frame.start / TICK)
            ticks[:] = (ticks[0], max(tick, ticks[1] + 1)) if ticks else (tick, tick)
            pixels = _in_palette(frame.image) if is_gif else frame.image
            picture = av.VideoFrame.from_ndarray(pixels, "pal8" if is_gif else "rgb24")
            picture.pts, picture.time_base = ticks[1] - ticks[0], TICK
            durations[picture.pts] = round(frame.duration / TICK)
            store(picture)

        yield write
        store(None)


@contextmanager
def page_writer(path: Path, video: Video, page_bytes: int) -> Iterator[Callable[[Frame], None]]:
    """Open a TIFF that gets a page for each frame."""
    import tifffile

    small = 0 < video.n_frames * page_bytes <= MAX_CLASSIC_TIFF_BYTES
    with tifffile.TiffWriter(path, bigtiff=not small) as tiff:

        def write(frame: Frame) -> None:
            tiff.write(
                frame.image, maxworkers=1, **tiff_options(np.atleast_3d(frame.image).shape[2])
            )

        yield write


def _in_palette(image: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Reduce an image to indices and 256 colours as ARGB."""
    from PIL import Image

    picture = Image.fromarray(image).quantize(255, Image.Quantize.MAXCOVERAGE)
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    return np.asarray(picture), palette
