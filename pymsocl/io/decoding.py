"""Decodes the formats that Pillow knows. Each library is imported only when it is needed."""

import contextlib
import importlib
import threading
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from pymsocl.arrays.images import check_size, pil_mode
from pymsocl.io.picture import Picture

ORIENTATION_TAG = 0x0112

_pillow_limit = threading.Lock()


def decode_picture(stream: BinaryIO, frame: int | None) -> Picture:
    """Decode one frame."""
    import imagecodecs
    import imageio.v3 as iio
    from PIL import Image

    with contextlib.suppress(ImportError):
        importlib.import_module("pillow_heif").register_heif_opener()
    with _without_pillows_limit():
        stream.seek(0)
        picture = Image.open(stream)
        # A camera's JPEG may carry a preview or a depth map as a second frame.
        check_frame(frame, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1))
        picture.seek(frame or 0)
        check_size((picture.height, picture.width))
        # Pillow turns a TIFF itself.
        exif = {} if picture.format in ("TIFF", "PNG") else picture.getexif()
        mode, profile = pil_mode(picture), picture.info.get("icc_profile")
        stream.seek(0)
        if picture.format == "PNG" and not frame:  # Pillow cuts 16-bit colour to 8 bits
            layers = np.atleast_3d(imagecodecs.png_decode(content := stream.read()))
            has_alpha = layers.shape[-1] in (2, 4)
            # Pillow decodes all of a PNG that has no EXIF before its pixels, to look after them.
            late = b"eXIf" in content[-(2**17) :]
            exif = picture.getexif() if late else Image.Image.getexif(picture)
        else:
            wanted, has_alpha = None if mode == picture.mode else mode, mode.endswith("A")
            layers = np.atleast_3d(
                iio.imread(stream, plugin="pillow", index=frame or 0, mode=wanted)
            )
    return Picture(
        layers[..., :-1] if has_alpha else layers,
        hidden=layers[..., -1] == 0 if has_alpha else None,
        orientation=exif.get(ORIENTATION_TAG, 1),
        profile=profile or None,
        for_viewing=layers.dtype == np.uint8,
    )


def check_frame(frame: int | None, frames: int) -> None:
    """Refuse a frame that a file lacks, or no choice among several."""
    if not frames:
        raise ValueError("it is damaged, or has no image")
    if frame is None and frames > 1:
        raise ValueError(
            f"it has {frames} frames; `pymsocl segment --frame N` or read_image(path, frame=N)"
            " takes one, `pymsocl video` or read_video all, and read_volume the pages of a TIFF"
        )
    if (frame or 0) >= frames:
        raise ValueError(f"it has no frame {frame}, only 0 to {frames - 1}")


@contextlib.contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Lift Pillow's limit on pixels for a while, as `check_size` has ours."""
    from PIL import Image

    with _pillow_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit
