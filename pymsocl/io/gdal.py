"""Reads geographic files through GDAL, which also says what they mask. It needs the "raster" extra.

`read_image` and `segment_raster` both read through `Source`, so they agree on every pixel.
"""

import numbers
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from pymsocl.arrays.images import MAX_BANDS, MAX_SIDE, Volume
from pymsocl.arrays.nodata import Plane, Summary, is_nodata, left_out
from pymsocl.backends.grid import PerAxis
from pymsocl.checks import warn
from pymsocl.io.errors import FileError
from pymsocl.io.forking import without_forks
from pymsocl.io.paths import plain_name

Box: TypeAlias = tuple[slice, ...]
"""Along (z, y, x). A scene is one slice deep."""
Map: TypeAlias = Callable[[Callable[[Box, int], Any], list[Box]], list[Any]]
"""Calls a function with each box and a number of threads."""

PART_VALUES = range(2**22, 2**27)
"""A part is whole rows of the file's blocks, if that is no more values than this."""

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
    """How many channels count, as in a `Volume`."""
    nodata: dict[int, float]
    """The nodata value of each band that has one."""
    replaced: bool
    """Whether that is the user's value, in place of the file's."""
    alpha: int | None
    has_mask: bool
    """Whether one GDAL mask holds for all bands."""
    palette: tuple[tuple[int, ...], ...] | None
    """RGBA for each index."""
    decisive: tuple[int, ...] = ()
    """The bands whose nodata value is so far from their data that it alone leaves a pixel out."""

    @property
    def channels(self) -> int:
        """The length of the last axis of what is read."""
        return 3 if self.palette else len(self.numbers)

    @property
    def common_nodata(self) -> float | None:
        """The one nodata value that a GeoTIFF of these bands can have."""
        return self.nodata.get(self.numbers[0])

    def parts(self) -> list[Box]:
        """Divide the raster into bands of rows."""
        _, height, width = self.shape
        row = width * self.channels
        rows = self.block_height * -(-PART_VALUES.start // (self.block_height * row))
        rows = min(rows, -(-PART_VALUES.stop // row))
        tops = range(0, height, rows)
        return [(slice(0, 1), slice(top, min(top + rows, height)), slice(0, width)) for top in tops]

    def read(self, box: Box, threads: int = 1) -> Volume:
        """Read a box's pixels and mask."""
        window = Window.from_slices(*box[1:])
        with opened(self.name, threads) as dataset:
            samples, missing = self._read_bands(dataset, window)
            hidden = [left_out(missing, [number in self.decisive for number in self.numbers])]
            if self.alpha:
                hidden.append(dataset.read(self.alpha, window=window) == 0)
            if self.has_mask:
                hidden.append(dataset.read_masks(self.numbers[0], window=window) == 0)
        if self.palette:
            colours = np.array(self.palette, np.uint8).take(samples[..., 0], axis=0, mode="clip")
            samples = np.ascontiguousarray(colours[..., :3])
            hidden.append((colours[..., 3] == 0) & (not self.replaced))
        mask = ~np.logical_or.reduce(hidden)
        return Volume(samples[None], self.bands, None if mask.all() else mask[None])

    def inspected(self, map_boxes: Map) -> "Source":
        """Look at all pixels to settle alpha, empty bands, and nodata values in only some bands."""
        if not self.alpha and (
            len(self.numbers) == 1 or not (self.nodata or self.dtype.kind == "f")
        ):
            return self
        parts = map_boxes(partial(_summarise, self), self.parts())
        *summaries, alpha = (Summary.joined(band) for band in zip(*parts, strict=True))
        bands = dict(zip(self.numbers, summaries, strict=True))
        mask = self.alpha if alpha.is_mask() else None
        bands.pop(mask or 0, None)
        if (empty := [n for n in bands if not bands[n].total]) and len(empty) < len(bands):
            warn(f"skipping band {', '.join(map(str, empty))} of {self.name}: no valid pixel")
            bands = {number: each for number, each in bands.items() if each.total}
        with_nodata = (number for number in bands if number in self.nodata)
        decisive = tuple(n for n in with_nodata if bands[n].is_far_from(self.nodata[n], self.dtype))
        count = 3 if self.palette else len(bands)
        return replace(self, numbers=tuple(bands), bands=count, alpha=mask, decisive=decisive)

    def _read_bands(self, dataset: Any, window: Window) -> tuple[NDArray[Any], list[Plane]]:
        """Return the (y, x, band) samples, and where each band has its nodata value."""
        samples = np.empty((window.height, window.width, len(self.numbers)), self.dtype)
        planes = np.moveaxis(samples, -1, 0)
        if len(set(dataset.dtypes)) == 1:
            dataset.read(self.numbers, planes, window)
        else:  # rasterio reads only one type at a time
            for number, plane in zip(self.numbers, planes, strict=True):
                plane[:] = dataset.read(number, window=window)

        def missing(number: int, plane: NDArray[Any]) -> Plane:
            if self.replaced:
                return is_nodata(plane, self.nodata[number])
            if dataset.mask_flag_enums[number - 1] in ([MaskFlags.nodata], []):
                with quietly() if ColorInterp.alpha in dataset.colorinterp else nullcontext():
                    return np.asarray(dataset.read_masks(number, window=window) == 0)
            return np.zeros(plane.shape, bool)

        return samples, [missing(*band) for band in zip(self.numbers, planes, strict=True)]


def _summarise(source: Source, box: Box, threads: int) -> list[Summary]:
    """Summarise each band in a box, and last the values of the alpha band that are not 0."""
    window = Window.from_slices(*box[1:])
    with opened(source.name, threads) as dataset:
        samples, missing = source._read_bands(dataset, window)
        alpha = dataset.read(source.alpha, window=window) if source.alpha else np.zeros(0)
    return [*map(Summary.of, np.moveaxis(samples, -1, 0), missing), Summary.of(alpha, alpha == 0)]


@contextmanager
def quietly() -> Iterator[None]:
    """Silence rasterio about a picture with no place on a map, and about nodata beside alpha."""
    with without_forks(), _warning_filters, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.simplefilter("ignore", NodataShadowWarning)
        yield


@contextmanager
def opened(name: str, threads: int = 1) -> Iterator[Any]:
    """Open a dataset, and turn rasterio's errors into FileError."""
    try:
        # Left to itself, GDAL fills what a truncated JPEG lacks with grey.
        with (
            rasterio.Env(GDAL_NUM_THREADS=threads, GDAL_ERROR_ON_LIBJPEG_WARNING=True),
            plain_name(name) as plain,
        ):
            with quietly():
                dataset = rasterio.open(plain)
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
    return [os.path.realpath(name) if os.path.exists(name) else name for name in files]


def describe_source(
    name: str, dataset: Any, bands: Sequence[int] | None, nodata: float | None
) -> Source:
    """Check a dataset and a choice of its bands, and note how to read them once `inspected`."""
    if not dataset.count:
        inside = ", ".join(dataset.subdatasets[:3])
        raise FileError(f"{name} has no bands of its own; name a subdataset, such as {inside}")
    if max(dataset.shape) > MAX_SIDE:
        raise ValueError(
            f"{name} is {dataset.width} x {dataset.height} pixels; the limit is {MAX_SIDE} a side"
        )
    if dataset.driver == "GTiff" and dataset.subdatasets:
        raise FileError(f"{name} has several pages; name one, such as {dataset.subdatasets[0]}")
    chosen = dataset.indexes if bands is None else _band_numbers(bands, dataset.count)
    # GDAL's writers often call a fourth band alpha unasked, so `inspected` has the last word.
    tagged = [n for n in dataset.indexes[1:] if dataset.colorinterp[n - 1] == ColorInterp.alpha]
    alpha = tagged[-1] if tagged and (bands is None or tagged[-1] not in chosen) else None
    if len(chosen) > MAX_BANDS:
        raise ValueError(f"the raster has {len(chosen)} bands; choose at most {MAX_BANDS}")
    types = [dataset.dtypes[number - 1] for number in chosen]
    if any("complex" in each for each in types):
        raise TypeError(f"{name} holds complex numbers; segment their amplitude instead")
    values = {n: dataset.nodatavals[n - 1] if nodata is None else nodata for n in chosen}
    flags, palette = dataset.mask_flag_enums[chosen[0] - 1], None
    if len({*chosen} - {alpha}) == 1 and dataset.colorinterp[chosen[0] - 1] == ColorInterp.palette:
        palette = tuple(dataset.colormap(chosen[0]).values())
    overruled = {MaskFlags.alpha} if nodata is None else {MaskFlags.alpha, MaskFlags.nodata}
    return Source(
        name=name,
        shape=(1, *dataset.shape),
        block_height=dataset.block_shapes[chosen[0] - 1][0],
        numbers=chosen,
        dtype=np.result_type(*types, *[np.float32] * ("float16" in types)),
        bands=3 if palette else len(chosen),
        nodata={number: value for number, value in values.items() if value is not None},
        replaced=nodata is not None,
        alpha=alpha,
        has_mask=MaskFlags.per_dataset in flags and not overruled.intersection(flags),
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
