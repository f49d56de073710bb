"""The public `read_image` and `read_volume`: turn a decoded file into an upright array."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.nodata import nodata_mask
from pymsocl.backends.grid import AXES
from pymsocl.checks import real_number, whole_number
from pymsocl.io.decoding import decode_picture
from pymsocl.io.errors import FileError
from pymsocl.io.forking import without_forks
from pymsocl.io.picture import Picture
from pymsocl.io.targets import sidecars_of

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff"),
    *(".webp", ".avif", ".bmp", ".gif", ".heic", ".heif"),
)
GEOGRAPHIC_SUFFIXES = (
    ".vrt",
    ".jp2",
    ".img",
    ".nc",
    ".asc",
    ".hgt",
    ".bil",
    ".bsq",
    ".bip",
    ".gpkg",
)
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


def read_image(
    path: str | os.PathLike[str], *, frame: int | None = None, nodata: float | None = None
) -> NDArray[Any]:
    """Read a still image, upright, as (height, width) or (height, width, bands).

    Palette and CMYK pictures become RGB. Alpha is no band: where it is 0, or where the file has no
    data, the result is a masked array.

    Args:
        path: A PNG, JPEG, TIFF, WebP, AVIF, BMP or GIF file; HEIF, with the "heif" extra; or a
            geographic file, with the "raster" extra.
        frame: Which of several frames or pages to read, from 0.
        nodata: A value that marks pixels to leave out. It replaces the file's own.

    Raises:
        OSError: The file is missing, or is a `pymsocl.FileError`: damaged, too large, or one of
            several frames with none chosen.
    """
    return read_picture(path, frame, nodata).image


def read_volume(path: str | os.PathLike[str], *, nodata: float | None = None) -> NDArray[Any]:
    """Read the pages of a TIFF as (z, y, x) or (z, y, x, bands), each as `read_image` gives it."""
    picture = read_picture(path, None, nodata, stacks=True)
    return picture.image if picture.axes == AXES else picture.image[None]


def read_picture(
    path: str | os.PathLike[str],
    frame: int | None = None,
    nodata: float | None = None,
    *,
    stacks: bool = False,
) -> Picture:
    """Read a file and what it says of itself. With `stacks`, a TIFF's pages are a volume."""
    frame = None if frame is None else whole_number("frame", frame, 0)
    nodata = None if nodata is None else real_number("nodata", nodata)
    # Given a name, Pillow maps a plain TIFF into memory, and imageio may take it for a URL.
    with without_forks(), open(os.fspath(path), "rb") as stream:
        try:
            picture = _decode(stream, Path(path), frame, nodata, stacks)
        except (MemoryError, ImportError, FileError, Warning):
            raise
        except Exception as error:  # a damaged file makes decoders raise nearly anything
            raise FileError(f"cannot read {path}: {_cause(error, Path(path))}") from error

    bands, spacing = picture.image, picture.spacing
    hidden = np.zeros(bands.shape[:-1], bool) if picture.hidden is None else picture.hidden
    if nodata is not None and not picture.headers:
        hidden |= nodata_mask(bands, nodata)[0]
    for band in np.moveaxis(bands, -1, 0) if bands.dtype.kind == "f" else ():
        absent = ~np.isfinite(band)  # `segment` skips a band that has nothing else
        hidden |= absent if bands.shape[-1] == 1 or not absent.all() else False
    swap, down, across = UPRIGHT.get(picture.orientation, (False, 1, 1))
    bands, hidden = (
        (each.swapaxes(-3, -2) if swap else each)[..., ::down, ::across, :]
        for each in (bands, hidden[..., None])
    )
    bands = np.require(bands, bands.dtype.newbyteorder("="), ["C", "W"])
    image = bands[..., 0] if bands.shape[-1] == 1 else bands
    if hidden.any():
        image = np.ma.MaskedArray(image, hidden.repeat(bands.shape[-1]).reshape(image.shape))
    spacing = spacing and (spacing[0], *spacing[1:][:: -1 if swap else 1])
    return picture._replace(image=image, hidden=None, orientation=1, spacing=spacing)


def _decode(
    stream: Any, path: Path, frame: int | None, nodata: float | None, stacks: bool
) -> Picture:
    import imagecodecs

    beside = any(os.path.exists(each) for each in sidecars_of(path) if each.suffix != ".ovr")
    if imagecodecs.tiff_check(stream.peek(16)):
        import tifffile

        from pymsocl.io import tiff

        with tifffile.TiffFile(stream) as file:
            tiff.check_whole(file)
            if not tiff.is_geographic(file, beside):
                return tiff.decode_tiff(file, frame, stacks=stacks)
    elif not (beside or path.suffix.lower() in GEOGRAPHIC_SUFFIXES):
        return decode_picture(stream, frame)
    if importlib.util.find_spec("rasterio") is None:
        raise ImportError(f'{path} is a geographic file: install pymsocl\'s "raster" extra')
    from pymsocl.io.geographic import decode_geographic

    return decode_geographic(path, frame, nodata, stacks=stacks)


def _cause(error: Exception, path: Path) -> str:
    from PIL import UnidentifiedImageError

    suffix = path.suffix.lower()
    if isinstance(error, UnidentifiedImageError):
        if suffix in (".heic", ".heif") and importlib.util.find_spec("pillow_heif") is None:
            return 'HEIF needs pymsocl\'s "heif" extra'
        if suffix in PICTURE_SUFFIXES or not path.stat().st_size:
            return f"it is empty, damaged, or no {suffix[1:].upper() or 'image'} file"
        return "it is not in a format that pymsocl reads as an image; a TIFF or a PNG would do"
    if isinstance(error, NotImplementedError):
        return f"it uses a feature that pymsocl does not read ({error})"
    own = type(error) in (ValueError, TypeError) and str(error).startswith(("it ", "the ", "/"))
    return str(error) if own else f"it is damaged or truncated ({error})"
