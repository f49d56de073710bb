"""Decodes each format with the library that reads it right, imported only when it is needed."""

import contextlib
import importlib
import io
import math
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import MAX_PLAIN_BANDS, check_size, pil_mode

ORIENTATION_TAG = 0x0112
GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
"""Pixel scale, tie points, transform, the three that hold the CRS, and RPCs."""

Tags: TypeAlias = tuple[tuple[int, int, int, Any], ...]
"""Code, type, count and value."""

_pillow_limit = threading.Lock()


class Decoded(NamedTuple):
    """A file's pixels as they are stored, and how to show them."""

    layers: NDArray[Any]
    """(y, x, channel), or (z, y, x, channel)"""
    has_alpha: bool
    orientation: int = 1
    nodata: float | None = None
    georeferencing: Tags = ()
    spacing: tuple[float, ...] | None = None


def decode_picture(stream: BinaryIO, frame: int | None) -> Decoded:
    """Decode one frame of any format that Pillow knows."""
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
        check_size((picture.height, picture.width))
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


def decode_tiff(stream: BinaryIO, frame: int | None, *, stacks: bool = False) -> Decoded:
    """Decode one frame of a TIFF; or with `stacks` and no frame chosen, all as a volume."""
    import tifffile
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    with tifffile.TiffFile(stream) as tiff:
        full_size = [series for series in tiff.series if not series.keyframe.is_reduced]
        masks = [series for series in full_size if series.keyframe.is_mask]
        frames = [
            (series, index)
            for series in full_size
            if not series.keyframe.is_mask
            for index in np.ndindex(_frames_and_layers(series)[0])
        ]
        whole = stacks and frame is None and len(frames) > 1
        if whole:
            _check_stack(frames)
        else:
            _check_frame(frame, len(frames))
        series, index = frames[frame or 0]
        page, kind = series.keyframe, series.keyframe.photometric
        values = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        values |= kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        if not (kind == PHOTOMETRIC.PALETTE or (values and np.min(page.bitspersample) >= 8)):
            if not whole:
                return decode_picture(stream, frame)
            stream.seek(0)
            content = stream.read()  # Pillow closes what it reads
            pictures = [
                decode_picture(io.BytesIO(content), number) for number in range(len(frames))
            ]
            return pictures[0]._replace(layers=np.stack([each.layers for each in pictures]))
        layers = _read_stack(full_size) if whole else _read_frame(series, index)
        tag, spacing = page.tags.valueof("GDAL_NODATA"), _spacing(tiff) if whole else None
        found = filter(None, map(page.tags.get, GEOTIFF_TAGS))
        place = tuple((each.code, each.dtype, each.count, each.value) for each in found)
        nodata, orientation = (
            None if tag is None else float(tag),
            page.tags.valueof("Orientation", 1),
        )
        # As in GDAL, nodata outranks alpha: its writers often call a fourth band alpha unasked.
        alphas = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
        has_alpha = nodata is None and any(extra in alphas for extra in page.extrasamples[-1:])
        shown = masks[0].asarray() if masks and not whole else None
        if kind == PHOTOMETRIC.MINISWHITE:
            layers[..., 0] = -layers[..., 0] if layers.dtype.kind == "f" else ~layers[..., 0]
        if kind == PHOTOMETRIC.PALETTE:
            if nodata is not None:
                shown, nodata = layers[..., 0] != nodata, None
            palette = (np.asarray(page.colormap).T >> 8).astype(np.uint8)
            layers = np.concatenate(
                [palette.take(layers[..., 0], 0), layers[..., 1:].astype("u1")], -1
            )
    if shown is not None and not has_alpha:
        layers, has_alpha = (
            np.concatenate([layers, shown[..., None].astype(layers.dtype)], -1),
            True,
        )
    return Decoded(layers, has_alpha, orientation, nodata, place, spacing)


def _check_stack(frames: list[tuple[Any, tuple[int, ...]]]) -> None:
    kinds = {
        (_frame_shape(series), series.dtype, series.keyframe.photometric) for series, _ in frames
    }
    series, index = frames[0]
    if len(kinds) > 1 or len(index) > 1:
        why = "differ in size or type" if len(kinds) > 1 else f"lie along the axes {series.axes}"
        raise ValueError(
            f"it has {len(frames)} frames that {why}, so they are no one volume or video;"
            " `pymsocl segment --frame N` takes one of them"
        )
    height, width, bands = _frame_shape(series)
    check_size((len(frames), height, width), bands)


def _read_stack(all_series: list[Any]) -> NDArray[Any]:
    parts = [
        series.asarray()
        .reshape(series.shape)
        .transpose(_frames_and_layers(series)[1])
        .reshape(-1, *_frame_shape(series))
        for series in all_series
        if not series.keyframe.is_mask
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _spacing(tiff: Any) -> tuple[float, ...] | None:
    """Read a voxel's sides as ImageJ states them, in pixel widths."""
    depth = (tiff.imagej_metadata or {}).get("spacing")
    across, down = tiff.pages.first.resolution
    return (abs(depth) * across, across / down, 1.0) if depth and across and down else None


def _frame_shape(series: Any) -> tuple[int, int, int]:
    frames, order = _frames_and_layers(series)
    height, width, *bands = (series.shape[axis] for axis in order[len(frames) :])
    return height, width, math.prod(bands)


def _read_frame(series: Any, index: tuple[int, ...]) -> NDArray[Any]:
    order = _frames_and_layers(series)[1]
    height, width, bands = _frame_shape(series)
    check_size((height, width), bands)
    whole = series.asarray(out="memmap" if index else None).reshape(series.shape)
    frame = whole.transpose(order)[index].reshape(height, width, -1)
    return np.array(frame, copy=bool(index) or None)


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
