"""Which arrays are images."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymsocl._cpu import painting

MAX_PIXELS = 2**31 - 1
MAX_SIDE = 2**22


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"the image is {width} x {height} pixels; the limits are {MAX_PIXELS} pixels and"
            f" {MAX_SIDE} a side"
        )


def check_image(image: ArrayLike) -> NDArray[np.uint8]:
    """The array behind an 8-bit grey, RGB or opaque RGBA image, uncopied."""
    if np.ma.is_masked(image):
        raise ValueError("the image has masked pixels, which are not supported; fill them first")
    mode = getattr(image, "mode", "RGB")
    if isinstance(mode, str) and mode not in ("L", "RGB", "RGBA"):
        raise ValueError(f"the PIL image has mode {mode!r}; pass image.convert('RGB')")
    array = np.asarray(image)
    if array.dtype != np.uint8:
        given = f"dtype {array.dtype}" if array.ndim else f"a {type(image).__name__}"
        raise TypeError(f"the image must be an array of uint8 from 0 to 255, not {given}")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"the image has shape {array.shape}; it must be (height, width) for grey or"
            " (height, width, 3) for RGB"
        )
    if not array.size:
        raise ValueError(f"the image has shape {array.shape}, so no pixels")
    check_size(*array.shape[:2])
    if array.shape[2:] == (4,) and array[..., 3].min() < 255:
        raise ValueError(
            "the image has transparent pixels or a fourth band; only opaque RGB and grey are"
            " supported, so drop that band first"
        )
    return array


def as_volume(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A contiguous (z, y, x, band) array, without an opaque alpha band."""
    return np.ascontiguousarray(np.atleast_3d(image)[np.newaxis, :, :, :3])


def snapshot(image: NDArray[np.uint8], threads: int) -> NDArray[np.uint8]:
    if not image.flags.c_contiguous:
        return image.copy()
    copy = np.empty_like(image)
    painting.copy_bytes(image.ravel(), copy.ravel(), threads)
    return copy
