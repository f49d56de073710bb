"""Reads any box of a raster through GDAL, as `read_image` would have it in the whole."""

import numbers
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from pymsocl.arrays.images import MAX_BANDS, MAX_SIDE, Volume
from pymsocl.backends.grid import PerAxis
from pymsocl.io.errors import FileError

Box: TypeAlias = tuple[slice, ...]
"""Along (z, y, x). A scene is one slice deep."""

_warning_filters = threading.Lock()


@dataclass(frozen=True)
class Source:
    """How to read a raster's chosen bands. It holds no open file, so any worker can take it."""

    name: str
    shape: PerAxis
    block_height: int
    numbers: tuple[int, ...]
    """The bands that are read, from 1."""
    dtype: np.dtype[Any]
    bands: int
    """How many of them count, as in a `Volume`."""
    nodata: tuple[float, ...] | None
    alpha: int | None
    has_mask: bool
    palette: tuple[tuple[int, ...], ...] | None
    """RGBA for each index."""

    @property
    def channels(self) -> int:
        """The length of the last axis of what is read."""
        return 3 if self.palette else len(self.numbers)

    def read(self, box: Box, threads: int = 1) -> Volume:
        """Read a box's pixels and mask."""
        window = Window.from_slices(*box[1:])
        samples = np.empty((window.height, window.width, len(self.numbers)), self.dtype)
        planes, shown = np.moveaxis(samples, -1, 0), []
        with opened(self.name, threads) as dataset:
            if len(set(dataset.dtypes)) == 1:
                dataset.read(self.numbers, planes, window)
            else:  # rasterio reads only one type at a time
                for number, plane in zip(self.numbers, planes, strict=True):
                    plane[:] = dataset.read(number, window=window)
            if self.alpha:
                shown.append(dataset.read(self.alpha, window=window) != 0)
            if self.has_mask:
                shown.append(dataset.read_masks(self.numbers[0], window=window) != 0)
        if self.nodata:
            shown.append(_has_data(samples, self.nodata))
        if self.palette:
            colours = np.array(self.palette, np.uint8).take(planes[0], axis=0, mode="clip")
            samples = np.ascontiguousarray(colours[..., :3])
            shown.append(colours[..., 3] > 0)
        mask = np.logical_and.reduce(shown)
        return Volume(samples[None], self.bands, None if mask.all() else mask[None])


@contextmanager
def allowing_no_georeference() -> Iterator[None]:
    """Silence rasterio's warning about a picture with no place on a map, which is fine here."""
    with _warning_filters, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


@contextmanager
def opened(name: str, threads: int = 1) -> Iterator[Any]:
    """Open a dataset, and turn rasterio's errors into FileError."""
    try:
        # Left to itself, GDAL fills what a truncated JPEG lacks with grey.
        with rasterio.Env(GDAL_NUM_THREADS=threads, GDAL_ERROR_ON_LIBJPEG_WARNING=True):
            with allowing_no_georeference():
                dataset = rasterio.open(name)
            with dataset:
                yield dataset
    except RasterioError as error:
        cause = str(error.__cause__ or error).removeprefix(f"{name}: ")
        raise FileError(f"cannot read {name}: {cause}") from error


def gdal_name(source: str | os.PathLike[str]) -> str:
    """Make a file's name absolute, as a worker may be in another folder. Other names are GDAL's."""
    name = os.fsdecode(source)
    return os.path.abspath(name) if os.path.exists(name) else name


def files_of(dataset: Any) -> list[str]:
    """List every file of a dataset. GDAL lists a VRT's sources, but not theirs."""
    files: list[str] = list(dataset.files)
    for name in files:
        if name != dataset.name and name.lower().endswith(".vrt"):
            with opened(name) as inner:
                files += set(map(gdal_name, inner.files)).difference(files)
    return files


def describe_source(name: str, dataset: Any, bands: Sequence[int] | None) -> Source:
    """Check a dataset and a choice of its bands, and note how to read them."""
    if not dataset.count:
        inside = ", ".join(dataset.subdatasets[:3])
        raise FileError(f"{name} has no bands of its own; name a subdataset, such as {inside}")
    if max(dataset.shape) > MAX_SIDE:
        raise ValueError(
            f"{name} is {dataset.width} x {dataset.height} pixels; the limit is {MAX_SIDE} a side"
        )
    # As in GDAL, nodata outranks alpha: its writers often call a fourth band alpha unasked.
    transparent = dataset.count > 1 and dataset.colorinterp[-1] == ColorInterp.alpha
    alpha = dataset.count if transparent and dataset.nodata is None else None
    if bands is None:
        chosen = tuple(number for number in dataset.indexes if number != alpha)
    else:
        chosen = _band_numbers(bands, dataset.count)
    if len(chosen) > MAX_BANDS:
        raise ValueError(f"the raster has {len(chosen)} bands; choose at most {MAX_BANDS}")
    types = [dataset.dtypes[number - 1] for number in chosen]
    if any("complex" in each for each in types):
        raise TypeError(f"{name} holds complex numbers; segment their amplitude instead")
    nodata = tuple(dataset.nodatavals[number - 1] for number in chosen)
    palette = None
    if len(chosen) == 1 and dataset.colorinterp[chosen[0] - 1] == ColorInterp.palette:
        palette = tuple(dataset.colormap(chosen[0]).values())
    return Source(
        name=name,
        shape=(1, *dataset.shape),
        block_height=dataset.block_shapes[chosen[0] - 1][0],
        numbers=chosen,
        dtype=np.result_type(*types, *[np.float32] * ("float16" in types)),
        bands=3 if palette else len(chosen),
        nodata=None if None in nodata else nodata,
        alpha=None if alpha in chosen else alpha,
        has_mask=dataset.mask_flag_enums[chosen[0] - 1] == [MaskFlags.per_dataset],
        palette=palette,
    )


def _band_numbers(bands: Any, count: int) -> tuple[int, ...]:
    chosen = tuple(bands) if np.ndim(bands) == 1 else ()
    if not chosen or any(
        isinstance(n, bool) or not isinstance(n, numbers.Integral) for n in chosen
    ):
        raise TypeError(f"bands={bands!r} must be a list of band numbers, such as [4, 3, 2]")
    if min(chosen) < 1 or max(chosen) > count:
        raise ValueError(f"bands={list(bands)} must be from 1 to {count}, as GDAL counts them")
    return tuple(map(int, chosen))


def _has_data(samples: NDArray[Any], nodata: tuple[float, ...]) -> NDArray[np.bool_]:
    """Mark the pixels where some band is not nodata. The method leaves NaN out by itself."""
    whole = samples.dtype.kind != "f"
    first, *rest = (int(value) if whole and value.is_integer() else value for value in nodata)
    with np.errstate(over="ignore"):  # the value may not fit a float32
        shown: NDArray[np.bool_] = samples[..., 0] != first
        rows = np.flatnonzero(~shown.all(axis=1))
        doubtful = slice(rows[0], rows[-1] + 1) if len(rows) else slice(0)
        for band, value in enumerate(rest, 1):
            shown[doubtful] |= samples[doubtful, :, band] != value
    return shown
