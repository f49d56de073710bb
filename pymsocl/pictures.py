"""Pictures from labels and from features, in the image's own values or for the eye."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl.backend import Ints
from pymsocl.colour import ColourMap
from pymsocl.images import Volume, snapshot

VALUES_AT_ONCE = 2**18
"""So that NumPy's passes stay in cache."""


def in_type(values: NDArray[np.floating], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest values that `dtype` holds."""
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    limits = np.iinfo(dtype)
    # The largest integers of 64 bits round up out of their range as floats.
    highest = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    rounded: NDArray[np.floating] = np.rint(values)
    return rounded.clip(limits.min, highest, out=rounded).astype(dtype)


def paint(labels: Ints, palette: NDArray[Any], volume: Volume, threads: int) -> NDArray[Any]:
    """The samples with each label's row of `palette`. Label 0 and alpha keep their values.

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


def colours_of_features(
    features: NDArray[Any], colours: ColourMap, volume: Volume, threads: int
) -> NDArray[Any]:
    """The samples with the colours of (row, band, x) features, where these are not absent."""
    picture, dtype = np.empty_like(volume.samples), volume.samples.dtype
    source, target = (
        each.reshape(len(features), *each.shape[2:]) for each in (volume.samples, picture)
    )
    short = dtype.itemsize <= 2 and (abs(colours.lows) + colours.spans).max() < 2**17
    precision = np.float32 if short else np.float64
    step = max(VALUES_AT_ONCE // target[0].size, 1)

    def convert(first: int) -> None:
        rows = slice(first, first + step)
        planes = features[rows].swapaxes(0, 1)
        for band, values in enumerate(colours.values(planes, precision)):
            target[rows, :, band] = in_type(values, dtype)
        target[rows, :, volume.bands :] = source[rows, :, volume.bands :]
        if planes[0].min() < 0:
            np.copyto(target[rows], source[rows], where=planes[0, ..., None] < 0)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(convert, range(0, len(features), step)))
    return picture


def for_display(volume: Volume, value_range: Any, threads: int = 1) -> NDArray[np.uint8]:
    """As (z, y, x) of 8-bit RGB: the first three bands, or the mean of fewer. Black where left
    out."""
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
