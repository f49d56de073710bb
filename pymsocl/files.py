"""Reading pictures and writing results, for the command line."""

import os
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from pymsocl.images import check_image, check_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LABEL_FORMATS = (".tif", ".tiff")
FIGURE_FORMATS = (".png", ".svg", ".pdf")
PICTURE_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"compress_level": 1},
    ".jpg": {"quality": 95},
    ".jpeg": {"quality": 95},
    ".webp": {"lossless": True, "method": 0},
    ".bmp": {},
    **{suffix: {"compression": "tiff_adobe_deflate"} for suffix in LABEL_FORMATS},
}
"""For each suffix, the options of its writer."""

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


def check_targets(source: Path | None, *targets: tuple[Path | None, Collection[str]]) -> None:
    """Refuse, before any work, outputs that could not or should not be written.

    Each target is a path, or None where none was asked for, and the suffixes that it may have.
    """
    taken = set()
    for path, suffixes in targets:
        if path is None:
            continue
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"{path} must end in one of {', '.join(suffixes)}")
        if source and path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input; name another file for the output")
        if path.resolve() in taken:
            raise ValueError(f"two outputs are both {path}; give each its own file")
        if not path.parent.is_dir():
            raise FileError(f"cannot write {path}: there is no folder {path.parent}")
        taken.add(path.resolve())


def write_image(path: Path, array: NDArray[Any]) -> None:
    suffix = path.suffix.lower()
    options = PICTURE_FORMATS[suffix]
    with _whole(path) as stream:
        stream.write(iio.imwrite("<bytes>", array, extension=suffix, plugin="pillow", **options))


def write_text(path: Path, text: str) -> None:
    with _whole(path) as stream:
        stream.write(text.encode())


def write_figure(path: Path, figure: "Figure") -> None:
    with _whole(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())


@contextmanager
def _whole(path: Path) -> Iterator[BinaryIO]:
    """The file is written whole, or what was there is left."""
    target = path.resolve()
    partial = target.with_name(f".pymsocl-{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
        os.replace(partial, target)
    except (OSError, ValueError) as error:
        raise FileError(f"cannot write {path}: {_cause(error)}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
