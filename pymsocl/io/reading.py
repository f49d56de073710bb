"""The public `read_image` and `read_volume`: turn a decoded file into an upright array."""

import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.grid import AXES
from pymsocl.checks import whole_number
from pymsocl.io.decoding import Tags, decode_picture, decode_tiff
from pymsocl.io.errors import FileError

UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
"""For each EXIF orientation: whether to swap the axes, and then the steps along them."""


class Picture(NamedTuple):
    """A file's image or volume, with what its outputs take over."""

    image: NDArray[Any]
    axes: int = 2
    """The number of spatial axes. Any other is last, and has the bands."""
    nodata: float | None = None
    georeferencing: Tags = ()
    spacing: tuple[float, ...] | None = None


def read_image(path: str | os.PathLike[str], *, frame: int | None = None) -> NDArray[Any]:
    """Read a still image, upright and unscaled, as (height, width) or (height, width, bands).

    Palette and CMYK pictures become RGB. Alpha is no band: where it is 0, or where every band is
    nodata or NaN, the result is a masked array.

    Args:
        path: A PNG, JPEG, TIFF, WebP, AVIF, BMP or GIF file; or HEIF, with the "heif" extra.
        frame: Which of several frames or pages to read, from 0.

    Raises:
        OSError: The file is missing, or is a `pymsocl.FileError`: damaged, too large, or one of
            several frames with none chosen.
    """
    return read_picture(path, frame).image


def read_volume(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Read the pages of a TIFF as (z, y, x) or (z, y, x, bands), each as `read_image` gives it."""
    picture = read_picture(path, stacks=True)
    return picture.image if picture.axes == AXES else picture.image[None]


def read_picture(
    path: str | os.PathLike[str], frame: int | None = None, *, stacks: bool = False
) -> Picture:
    """Read a file and what it says of itself. With `stacks`, a TIFF's pages are a volume."""
    import imagecodecs

    frame = None if frame is None else whole_number("frame", frame, 0)
    # Given a name, Pillow maps a plain TIFF into memory, and imageio may take it for a URL.
    with open(os.fspath(path), "rb") as stream:
        try:
            is_tiff = imagecodecs.tiff_check(stream.peek(16))
            decode = partial(decode_tiff, stacks=stacks) if is_tiff else decode_picture
            layers, has_alpha, orientation, nodata, place, spacing = decode(stream, frame)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file makes decoders raise nearly anything
            raise FileError(f"cannot read {path}: {_cause(error)}") from error

    swap, down, across = UPRIGHT.get(orientation, (False, 1, 1))
    layers = (layers.swapaxes(-3, -2) if swap else layers)[..., ::down, ::across, :]
    hidden = layers[..., -1] == 0 if has_alpha else np.False_
    bands = np.require(
        layers[..., : layers.shape[-1] - has_alpha], layers.dtype.newbyteorder("="), ["C", "W"]
    )
    if nodata is not None or bands.dtype.kind == "f":
        hidden = hidden | _is_nodata(bands, nodata)
    image = bands[..., 0] if bands.shape[-1] == 1 else bands
    if hidden.any():
        image = np.ma.MaskedArray(image, hidden.repeat(bands.shape[-1]).reshape(image.shape))
    if orientation in UPRIGHT:  # they describe the pixels as stored
        place, spacing = (), spacing and (spacing[0], *spacing[1:][:: -1 if swap else 1])
    return Picture(image, layers.ndim - 1, nodata, place, spacing)


def _is_nodata(bands: NDArray[Any], nodata: float | None) -> NDArray[np.bool_]:
    hidden = np.ones(bands.shape[:-1], bool)
    for band in np.moveaxis(bands, -1, 0):
        with np.errstate(over="ignore"):  # the tag may not fit a float32
            hidden &= (band != band) | (False if nodata is None else band == nodata)
    return hidden


def _cause(error: Exception) -> str:
    from PIL import UnidentifiedImageError

    if isinstance(error, UnidentifiedImageError):
        return 'it is empty, damaged, or not a known image format (HEIF needs the "heif" extra)'
    own = type(error) is ValueError and str(error).startswith(("it ", "the image "))
    return str(error) if own else f"it is damaged or truncated ({error})"
