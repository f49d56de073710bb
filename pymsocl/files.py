"""Reading pictures and writing results, for the command line."""

import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from pymsocl.images import check_image, check_size

Formats = Mapping[str, Mapping[str, Any]]
"""For each suffix, the options of its writer."""

_TIFF = {"compression": "tiff_adobe_deflate"}
LABEL_FORMATS: Formats = {".tif": _TIFF, ".tiff": _TIFF}
PICTURE_FORMATS: Formats = {
    ".png": {"compress_level": 1},
    ".jpg": {"quality": 95},
    ".jpeg": {"quality": 95},
    ".webp": {"lossless": True, "method": 0},
    ".bmp": {},
    **LABEL_FORMATS,
}

Image.MAX_IMAGE_PIXELS = None  # check_size has our own limit


class FileError(Exception):
    """A file could not be read or written."""


def read_picture(path: Path) -> NDArray[np.uint8]:
    """An upright 8-bit grey or RGB image."""
    try:
        # Given a name, Pillow maps a plain TIFF into memory, and garbles it if it is turned.
        with path.open("rb") as stream, Image.open(stream) as picture:
            check_size(picture.height, picture.width)
            # Pillow would clip or cut deep samples without a word.
            if picture.mode[0] in "IF" or re.search(";16[BLN]", str(picture.tile)):
                raise ValueError("only 8 bits per sample are supported")
            # A camera's JPEG may carry a preview or a depth map as a second frame.
            if getattr(picture, "is_animated", False) and picture.format != "MPO":
                raise ValueError("it has several frames, and only still images are supported")
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.has_transparency_data:
                check_image(np.asarray(picture.convert("RGBA")))
            mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
            picture.info.pop("transparency", None)
            return np.asarray(picture if picture.mode == mode else picture.convert(mode))
    except UnidentifiedImageError as error:
        raise FileError(
            f"cannot read {path}: it is damaged, or not a known image format"
        ) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise FileError(f"cannot read {path}: {_cause(error)}") from error


def check_target(path: Path, formats: Formats, source: Path | None) -> None:
    """Refuse, before any work, an output that could not or should not be written."""
    if path.suffix.lower() not in formats:
        raise ValueError(f"{path} must end in one of {', '.join(formats)}")
    if source and path.exists() and source.exists() and path.samefile(source):
        raise ValueError(f"{path} is the input; name another file for the output")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {path}: there is no folder {path.parent}")


def write_whole(path: Path, array: NDArray[Any], formats: Formats) -> None:
    """Write the file whole, or leave what was there."""
    suffix, target = path.suffix.lower(), path.resolve()
    partial = target.with_name(f".pymsocl-{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(
            iio.imwrite("<bytes>", array, extension=suffix, plugin="pillow", **formats[suffix])
        )
        os.replace(partial, target)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot write {path}: {_cause(error)}") from error
    finally:
        partial.unlink(missing_ok=True)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
