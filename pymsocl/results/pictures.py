"""Makes pictures from labels, in the image's own values or stretched for the eye."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl.arrays.images import Volume, snapshot
from pymsocl.backends.protocol import Ints


def in_type(values: NDArray[np.floating], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Round and clip values to the nearest that `dtype` holds."""
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    limits = np.iinfo(dtype)
    # The largest integers of 64 bits round up out of their range as floats.
    highest = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    rounded: NDArray[np.floating] = np.rint(values)
    return rounded.clip(limits.min, highest, out=rounded).astype(dtype)


def palette_of(means: NDArray[np.floating], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert regions' means to `dtype`, with halves rounded up."""
    return in_type(means if dtype.kind == "f" else np.floor(means + 0.5), dtype)


def paint(labels: Ints, palette: NDArray[Any], volume: Volume, threads: int) -> NDArray[Any]:
    """Give each pixel its label's row of `palette`. Label 0 and alpha keep the volume's values.

    The rows of `labels` may be padded.
    """
    picture = np.empty_like(volume.samples)
    rows = picture.shape[0] * picture.shape[1]
    source, target = (
        each.view(np.uint8).reshape(rows, picture.shape[2], -1)
        for each in (volume.samples, picture)
    )
    colours = np.ascontiguousarray(palette).view(np.uint8)
    painting.paint(labels.reshape(rows, -1), colours, source, target, threads)
    return picture


def for_display(volume: Volume, value_range: Any, threads: int = 1) -> NDArray[np.uint8]:
    """Stretch the first three bands, or the mean of fewer, to 8-bit RGB; black where left out."""
    bands, layers = min(volume.bands, 3), volume.samples.reshape(-1, *volume.samples.shape[2:])
    lows, highs = np.broadcast_to(value_range, (volume.bands, 2))[:bands].T.astype(float, "C")
    nominal = layers.dtype == np.uint8 and not lows.any() and (highs == 255).all()
    if nominal and bands == layers.shape[2] == 3:
        picture = snapshot(layers, threads)
    else:
        picture = np.empty((*layers.shape[:2], 3), np.uint8)
        painting.stretch(layers, lows, 255 / (highs - lows), picture, threads)
    if volume.mask is not None or layers.dtype.kind == "f":
        picture.view("V3").ravel()[~volume.counted()] = bytes(3)
    return picture.reshape(*volume.shape, 3)
