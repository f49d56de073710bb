"""The public `read_image`."""

import contextlib
import importlib
import os
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.images import MAX_PLAIN_BANDS, check_size, pil_mode
from pymsocl.settings import whole_number

ORIENTATION_TAG = 0x0112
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

_pillow_limit = threading.Lock()


class FileError(OSError, ValueError):
    """A file could not be read or written."""


class Decoded(NamedTuple):
    layers: NDArray[Any]
    """(y, x, channel)"""
    has_alpha: bool
    orientation: int = 1
    nodata: float | None = None


def read_image(path: str | os.PathLike[str], *, frame: int | None = None) -> NDArray[Any]:
    """A still image: upright, at its full depth, as (height, width) or (height, width, bands).

    Palette and CMYK pictures become RGB. Alpha is no band: where it is 0, or where every band is
    nodata or NaN, the result is a masked array.

    Args:
        path: A PNG, JPEG, TIFF, WebP, AVIF, BMP or GIF file; or HEIF, with the "heif" extra.
        frame: Which of several frames or pages to read, from 0.

    Raises:
        OSError: The file is missing, or is a `pymsocl.FileError`: damaged, too large, or one of
            several frames with none chosen.
    """
    return read_with_nodata(path, frame)[0]


def read_with_nodata(
    path: str | os.PathLike[str], frame: int | None = None
) -> tuple[NDArray[Any], float | None]:
    import imagecodecs

    frame = None if frame is None else whole_number("frame", frame, 0)
    # Given a name, Pillow maps a plain TIFF into memory, and imageio may take it for a URL.
    with open(os.fspath(path), "rb") as stream:
        try:
            decode = _decode_tiff if imagecodecs.tiff_check(stream.peek(16)) else _decode_picture
            layers, has_alpha, orientation, nodata = decode(stream, frame)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file makes decoders raise nearly anything
            raise FileError(f"cannot read {path}: {_cause(error)}") from error

    swap, down, across = UPRIGHT.get(orientation, (False, 1, 1))
    layers = (layers.swapaxes(0, 1) if swap else layers)[::down, ::across]
    hidden = layers[..., -1] == 0 if has_alpha else np.False_
    bands = np.require(
        layers[..., : layers.shape[-1] - has_alpha], layers.dtype.newbyteorder("="), ["C", "W"]
    )
    if nodata is not None or bands.dtype.kind == "f":
        hidden = hidden | _is_nodata(bands, nodata)
    image = bands[..., 0] if bands.shape[-1] == 1 else bands
    if hidden.any():
        image = np.ma.MaskedArray(image, hidden.repeat(bands.shape[-1]).reshape(image.shape))
    return image, nodata


def _decode_picture(stream: BinaryIO, frame: int | None) -> Decoded:
    import imagecodecs
    import imageio.v3 as iio
    from PIL import Image

    with contextlib.suppress(ImportError):
        importlib.import_module("pillow_heif").register_heif_opener()
    with _without_pillows_limit():
        stream.seek(0)
        picture = Image.open(stream)
        # A camera's JPEG may carry a preview or a depth map as a second frame.
        _check_frame(frame, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1))
        picture.seek(frame or 0)
        check_size(picture.height, picture.width)
        # PNG's own getexif would decode the image, and Pillow turns a TIFF itself.
        exif = {} if picture.format == "TIFF" else Image.Image.getexif(picture)
        orientation, mode = exif.get(ORIENTATION_TAG, 1), pil_mode(picture)
        stream.seek(0)
        if picture.format == "PNG" and not frame:  # Pillow cuts 16-bit colour to 8 bits
            layers = np.atleast_3d(imagecodecs.png_decode(stream.read()))
            return Decoded(layers, layers.shape[-1] in (2, 4), orientation)
        wanted = None if mode == picture.mode else mode
        layers = iio.imread(stream, plugin="pillow", index=frame or 0, mode=wanted)
    return Decoded(np.atleast_3d(layers), mode.endswith("A"), orientation)


def _decode_tiff(stream: BinaryIO, frame: int | None) -> Decoded:
    import tifffile
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    with tifffile.TiffFile(stream) as tiff:
        stacks = [
            (each, _frames_and_layers(each)) for each in tiff.series if not each.keyframe.is_reduced
        ]
        frames = [(*stack, index) for stack in stacks for index in np.ndindex(stack[1][0])]
        _check_frame(frame, len(frames))
        series, (_, order), index = frames[frame or 0]
        page, nodata = series.keyframe, series.keyframe.tags.valueof("GDAL_NODATA")
        plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE
        if page.photometric != PHOTOMETRIC.PALETTE and not (
            (plain or inverted) and np.min(page.bitspersample) >= 8
        ):
            return _decode_picture(stream, frame)
        shape = [series.shape[axis] for axis in order[len(index) :]]
        check_size(shape[0], shape[1], int(np.prod(shape[2:])))
        whole = series.asarray(out="memmap" if len(frames) > 1 else None).reshape(series.shape)
        layers = np.array(whole.transpose(order)[index], order="C", copy=len(frames) > 1 or None)
        layers, orientation = layers.reshape(*shape[:2], -1), page.tags.valueof("Orientation", 1)
        nodata = None if nodata is None else float(nodata)
        if page.photometric == PHOTOMETRIC.PALETTE:
            colours = (
                (np.asarray(page.colormap).T >> 8).astype(np.uint8).take(layers[..., 0], axis=0)
            )
            return Decoded(np.dstack([colours, layers[..., 0] != nodata]), True, orientation)
    # As in GDAL, nodata outranks alpha: its writers often call a fourth band alpha unasked.
    alphas = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    has_alpha = nodata is None and any(kind in alphas for kind in page.extrasamples[-1:])
    if inverted:
        layers[..., 0] = -layers[..., 0] if layers.dtype.kind == "f" else ~layers[..., 0]
    return Decoded(layers, has_alpha, orientation, nodata)


def _frames_and_layers(series: Any) -> tuple[tuple[int, ...], list[int]]:
    """The shape of a TIFF series's frames, and its axes in the order frames, y, x, bands."""
    axes, shape = series.axes, series.shape
    # tifffile stores a (height, width, bands) array of unusual bands as a page for each row.
    if axes == "QYX" and shape[2] <= MAX_PLAIN_BANDS < shape[1]:
        axes = "YXS"
    frames = [place for place, name in enumerate(axes) if name not in "YXSC"]
    bands = [place for place, name in enumerate(axes) if name in "SC"]
    return tuple(shape[at] for at in frames), [*frames, axes.index("Y"), axes.index("X"), *bands]


def _check_frame(frame: int | None, frames: int) -> None:
    if not frames:
        raise ValueError("it is damaged, or has no image")
    if frame is None and frames > 1:
        raise ValueError(
            f"it has {frames} frames, as a video or a volume does; `pymsocl segment --frame N` or"
            " read_image(path, frame=N) takes one of them"
        )
    if (frame or 0) >= frames:
        raise ValueError(f"it has no frame {frame}, only 0 to {frames - 1}")


def _is_nodata(bands: NDArray[Any], nodata: float | None) -> NDArray[np.bool_]:
    hidden = np.ones(bands.shape[:2], bool)
    for band in np.moveaxis(bands, -1, 0):
        with np.errstate(over="ignore"):  # the tag may not fit a float32
            hidden &= (band != band) | (False if nodata is None else band == nodata)
    return hidden


@contextlib.contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """`check_size` has ours."""
    from PIL import Image

    with _pillow_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _cause(error: Exception) -> str:
    from PIL import UnidentifiedImageError

    if isinstance(error, UnidentifiedImageError):
        return 'it is empty, damaged, or not a known image format (HEIF needs the "heif" extra)'
    own = type(error) is ValueError and str(error).startswith(("it ", "the image "))
    return str(error) if own else f"it is damaged or truncated ({error})"
