"""Checks that an array is an image or a volume, and puts it in the form that the method takes."""

import math
import numbers
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymsocl._cpu import painting
from pymsocl.arrays.nodata import nodata_mask
from pymsocl.backends.grid import AXES

MAX_PIXELS = 2**31 - 1
MAX_SIDE = 2**22
MAX_BANDS = 256
MAX_PLAIN_BANDS = 16
"""A last axis that is longer than this, and than the first axis, may not be the bands."""
PIL_MODES = {"1": "L", "L": "L", "LA": "L", "La": "L"}
"""What each mode of 8 bits is read as, if not as RGB."""


class Volume(NamedTuple):
    """The pixels of an image, a volume or some frames of a video. An image is one slice deep."""

    samples: NDArray[Any]
    """(z, y, x, channel), contiguous, in a type of _cpu/samples.pxi."""
    bands: int
    """The first channels, which count. Any other is alpha, or has no valid pixel."""
    mask: NDArray[np.bool_] | None = None
    """(z, y, x), contiguous. Pixels that are not finite are left out too."""

    @classmethod
    def of(cls, samples: NDArray[Any]) -> "Volume":
        """Wrap (z, y, x, band) samples that have no alpha and no mask."""
        return cls(samples, samples.shape[-1])

    @property
    def shape(self) -> tuple[int, ...]:
        """The sides along (z, y, x)."""
        return self.samples.shape[:-1]

    @property
    def rows(self) -> NDArray[Any]:
        """The samples as (pixel, channel)."""
        return self.samples.reshape(-1, self.samples.shape[-1])

    def counted(self, pixels: Any = slice(None)) -> NDArray[np.bool_]:
        """Say whether each of the given pixels, by flat index, is unmasked and finite."""
        rows = self.rows[pixels]
        counts = np.ones(len(rows), bool) if self.mask is None else self.mask.ravel()[pixels].copy()
        for band in range(self.bands if rows.dtype.kind == "f" else 0):
            counts &= np.isfinite(rows[:, band])
        return counts


class Form(NamedTuple):
    """How the user's array was laid out, as an output image will be."""

    dtype: np.dtype[Any]
    channel_axis: int | None
    axes: int = 2
    """The number of spatial axes."""
    order: tuple[int, ...] | None = None
    """The user's band of each channel, if empty bands have been moved to the end."""

    def restore(self, samples: NDArray[Any]) -> NDArray[Any]:
        """Give (z, y, x, channel) samples the axes and dtype of the user's array."""
        axis, layers = self.channel_axis, self.without_depth(samples)
        layers = layers[..., np.argsort(self.order)] if self.order else layers
        image = layers[..., 0] if axis is None else np.moveaxis(layers, -1, axis)
        if self.dtype.kind == "f" and self.dtype.itemsize == 2:  # a mode may round to infinity
            largest = float(np.finfo(np.float16).max)
            image = np.where(np.isinf(image), image, image.clip(-largest, largest))
        return image.astype(self.dtype, copy=False)

    def without_depth(self, array: NDArray[Any]) -> NDArray[Any]:
        """Drop the first axis of an array that starts with (z, y, x), unless it is a volume's."""
        return array if self.axes == AXES else np.asarray(array[0])


def describe_size(shape: tuple[int, ...]) -> str:
    """Word a shape for a message, with the width first."""
    return " x ".join(map(str, shape[::-1])) + (" voxels" if len(shape) == AXES else " pixels")


def plural(count: int, noun: str) -> str:
    """Word a count for a message."""
    return f"{count} {noun}{'s' * (count != 1)}"


def check_size(shape: tuple[int, ...], bands: int = 1) -> None:
    """Refuse a shape or a band count that is past our limits."""
    if math.prod(shape) > MAX_PIXELS or max(shape) > MAX_SIDE:
        raise ValueError(
            f"the image is {describe_size(shape)}; the limits are {MAX_PIXELS} pixels and"
            f" {MAX_SIDE} a side"
        )
    if bands > MAX_BANDS:
        raise ValueError(f"the image has {bands} bands; the limit is {MAX_BANDS}")


def take_image(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    axes: int = 2,
    nodata: float | None = None,
    *,
    on_empty: Callable[[str], object] | None = None,
) -> tuple[Volume, Form]:
    """Check a user's image, and return its pixels and its layout. They may share its memory.

    Given `on_empty`, bands with no valid pixel do not count, and it is told which they are.
    """
    array, has_alpha = _as_array(image, axes)
    axis = _channel_axis(array.shape, channel_axis, axes)
    layers = array[..., None] if axis is None else np.moveaxis(array, axis, -1)
    if not layers.size:
        raise ValueError(f"the image has shape {array.shape}, so no pixels")
    check_size(layers.shape[:-1], layers.shape[-1])

    counts = None if mask is None else _as_mask(mask, layers.shape[:-1])
    bands, order = layers.shape[-1] - has_alpha, None
    may_be_empty = bool(on_empty) and (layers.dtype.kind == "f" or np.ma.isMaskedArray(layers))
    empty = [may_be_empty and _is_empty(layers[..., band]) for band in range(bands)]
    if nodata is not None:
        absent, only_nodata = nodata_mask(np.ma.getdata(layers)[..., :bands], nodata)
        counts = ~absent if counts is None else counts & ~absent
        empty = np.logical_or(empty, only_nodata).tolist()
    if on_empty and any(empty) and not all(empty):
        names = ", ".join(map(str, np.flatnonzero(empty)))
        on_empty(f"skipping band {names} (from 0): no valid pixel")
        order = (*np.argsort(empty, kind="stable").tolist(), *[bands] * has_alpha)
        layers, bands = layers[..., order], bands - sum(empty)
    if np.ma.is_masked(layers):
        hidden = np.ma.getmaskarray(layers)
        for band in range(bands):  # `any` is slow along a short axis
            counts = ~hidden[..., band] if counts is None else counts & ~hidden[..., band]
    samples = _contiguous(np.ma.getdata(layers), _working_type(array.dtype))
    if has_alpha and not samples[..., -1].all():
        counts = (samples[..., -1] > 0) & (True if counts is None else counts)
    depth = (None,) * (AXES - axes)
    counts = None if counts is None else np.ascontiguousarray(counts)[depth]
    return Volume(samples[depth], bands, counts), Form(array.dtype, axis, axes, order)


def _is_empty(band: NDArray[Any]) -> bool:
    """Say whether every pixel is masked or not finite. One row refutes that for most bands."""
    rows = band[len(band) // 2], band
    return not any((np.isfinite(np.ma.getdata(each)) & ~np.ma.getmask(each)).any() for each in rows)


def snapshot(samples: NDArray[Any], threads: int) -> NDArray[Any]:
    """Copy an array on several threads."""
    copy = np.empty(samples.shape, samples.dtype)
    painting.copy_bytes(samples.ravel().view(np.uint8), copy.ravel().view(np.uint8), threads)
    return copy


def pil_mode(picture: Any) -> str:
    """Choose the mode that has a PIL image as grey or RGB, and its transparency as alpha."""
    if picture.mode[0] in "IF":
        return str(picture.mode)
    return PIL_MODES.get(picture.mode, "RGB") + ("A" if picture.has_transparency_data else "")


def _as_array(image: Any, axes: int) -> tuple[NDArray[Any], bool]:
    """Return an image as an array, and whether its last channel is known to be alpha."""
    if isinstance(image, str | bytes | os.PathLike):
        raise TypeError(
            f"the image must be an array, not {image!r}; pymsocl.read_image reads files"
        )
    pillow, has_alpha = sys.modules.get("PIL.Image"), False
    if pillow and isinstance(image, pillow.Image):
        check_size((image.height, image.width))
        mode = pil_mode(image)
        image, has_alpha = image if mode == image.mode else image.convert(mode), "A" in mode
    elif math.prod(shape := getattr(image, "shape", ())) > MAX_PIXELS:
        check_size(tuple(sorted(shape, reverse=True)[:axes]))  # before a lazy array is loaded
    array = image if isinstance(image, np.ma.MaskedArray) else np.asarray(image)
    if array.dtype.kind not in "buif" or array.dtype.itemsize > 8:
        given = f"dtype {array.dtype}" if array.ndim else f"a {type(image).__name__}"
        raise TypeError(f"the image must hold bools, integers or floats of 64 bits, not {given}")
    return array, has_alpha


def _channel_axis(shape: tuple[int, ...], axis: object, axes: int) -> int | None:
    if len(shape) != axes + 1 and (len(shape) != axes or axis is not None):
        sides = ", ".join(("depth", "height", "width")[-axes:])
        raise ValueError(
            f"the image has shape {shape}; it must be ({sides}) with no channel_axis, or have one"
            " more axis for its bands"
            + "; see also segment_volume and segment_video"
            * (axes == 2 and len(shape) == 4)
        )
    if axis is None:
        if len(shape) > axes and shape[-1] > max(MAX_PLAIN_BANDS, shape[0]):
            raise ValueError(
                f"the image has shape {shape}, so its bands may be first or last; say which with"
                " channel_axis=0 or channel_axis=-1"
            )
        return None if len(shape) == axes else axes
    if isinstance(axis, bool) or not isinstance(axis, numbers.Integral):
        raise TypeError(f"channel_axis={axis!r} must be an integer or None")
    if not -len(shape) <= int(axis) < len(shape):
        raise ValueError(f"channel_axis={axis} is not an axis of shape {shape}")
    return int(axis) % len(shape)


def _as_mask(mask: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    array = np.ma.filled(np.asanyarray(mask), 0)
    if array.dtype.kind not in "biu":
        raise TypeError(f"mask has dtype {array.dtype}; pass bools, such as mask > 0")
    if array.shape != shape:
        raise ValueError(f"mask has shape {array.shape}; it must be the image's {shape}")
    return array.astype(bool, copy=False)


def _working_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(f"{dtype.kind}{max(dtype.itemsize, 4 if dtype.kind == 'f' else 1)}")


def _contiguous(layers: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if layers.flags.c_contiguous or layers.shape[-1] > 4:
        return np.require(np.asarray(layers), dtype, ["C", "A"])
    samples = np.empty(layers.shape, dtype)
    for band in range(layers.shape[-1]):  # NumPy copies slowly along a short axis
        samples[..., band] = layers[..., band]
    return samples
