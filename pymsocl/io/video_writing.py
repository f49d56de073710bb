"""Writes a video's results frame by frame. Each writer is a context that gives a function."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.io.sound import copying_sound
from pymsocl.io.video_reading import Frame, Video, import_av
from pymsocl.io.writing import MAX_CLASSIC_TIFF_BYTES, tiff_options

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".gif": "gif"}
H264 = {"preset": "veryfast", "crf": "18"}
TICK = Fraction(1, 120_000)
"""Of the timestamps. Every usual frame rate is a whole number of them."""
SHORTEST_GIF_DELAY = Fraction(1, 50)
"""Browsers show a shorter frame for a tenth of a second, so some are left out instead."""
BT709, BT601, BT2020, STUDIO_RANGE = 1, 6, 9, 1
MATRICES = {BT601: "ITU601", BT2020: "BT2020"}
HDR = (16, 18)
"""The transfer functions PQ and HLG."""


@contextmanager
def movie_writer(
    path: Path, suffix: str, video: Video, first: NDArray[Any]
) -> Iterator[Callable[[Frame], None]]:
    """Open a movie for RGB frames like `first`, of 8 bits or 16. It gets the video's sound too."""
    av = import_av()
    with (
        path.open("wb") as stream,
        av.open(stream, "w", CONTAINERS[suffix]) as container,
        ExitStack() as stack,
    ):
        is_gif, deep = suffix == ".gif", first.dtype == np.uint16
        codec, options = ("gif", {}) if is_gif else ("libx264", H264)
        track = container.add_stream(codec, min(video.rate, 50) if is_gif else video.rate, options)
        context = track.codec_context
        context.height, context.width = first.shape[:2]
        track.time_base = context.time_base = TICK
        context.sample_aspect_ratio = video.pixel_aspect
        # Halved chroma, which every player takes, needs even sides.
        planes = "yuv444p" if (context.height | context.width) & 1 else "yuv420p"
        context.pix_fmt = "pal8" if is_gif else planes + "10le" * deep
        # A player would guess the matrix from the size, and show HDR washed out.
        matrix = BT2020 if video.color_tags[0] == BT2020 else BT601
        if not is_gif:
            context.colorspace, context.color_range = matrix, STUDIO_RANGE
            context.color_primaries, context.color_trc = video.color_tags
        sound = stack.enter_context(copying_sound(None if is_gif else video.sound, container))
        durations: dict[int, int] = {}
        origin, latest = None, -SHORTEST_GIF_DELAY
        shortest = SHORTEST_GIF_DELAY if is_gif else TICK

        def store(picture: Any) -> None:
            for packet in track.encode(picture):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        def write(frame: Frame) -> None:
            nonlocal origin, latest
            origin = frame.start if origin is None else origin
            time = frame.start - origin
            if is_gif and time < latest + shortest:
                return
            latest = max(time, latest + shortest)
            sound(origin, latest)
            picture = av.VideoFrame.from_ndarray(frame.image, "rgb48le" if deep else "rgb24")
            if is_gif:
                picture = av.VideoFrame.from_ndarray(_in_palette(picture, video), "pal8")
            else:
                picture = picture.reformat(
                    format=context.pix_fmt,
                    dst_colorspace=MATRICES[matrix],
                    dst_color_range=STUDIO_RANGE,
                )
            picture.pts, picture.time_base = round(latest / TICK), TICK
            durations[picture.pts] = round(max(frame.duration, shortest) / TICK)
            store(picture)

        yield write
        store(None)
        sound(origin or Fraction(0), None)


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


def _in_palette(frame: Any, video: Video) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Reduce a frame to indices and 256 colours as ARGB."""
    from PIL import Image

    if video.color_tags[1] in HDR:  # a GIF has no tags
        frame.color_primaries, frame.color_trc = video.color_tags
        frame = frame.reformat(format="rgb24", dst_color_trc=BT709, dst_color_primaries=BT709)
    picture = Image.fromarray(frame.to_ndarray(format="rgb24")).quantize(
        255, Image.Quantize.MAXCOVERAGE
    )
    colours = np.reshape(picture.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    return np.asarray(picture), palette
