"""Has GDAL word the georeferencing of an output, as tags for tifffile to write."""

import html
import io
from typing import Any

import numpy as np
import tifffile
from rasterio.crs import CRS
from rasterio.dtypes import in_dtype_range
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile

from pymsocl.io.gdal import Source, quietly
from pymsocl.io.picture import GEO_TAGS, Header

SIDECAR = "<PAMDataset><SRS>{}</SRS></PAMDataset>\n"
RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


def labels_header(dataset: Any) -> Header:
    """Make the header of the labels, with the dataset's georeferencing."""
    return _header(dataset, np.dtype(np.int32), 1, False, {"nodata": 0})


def rgb_header(dataset: Any) -> Header:
    """Make the header of an 8-bit picture of the dataset."""
    return _header(dataset, np.dtype(np.uint8), 3, True, {})


def mean_header(dataset: Any, source: Source) -> Header:
    """Make the header of the mean image, with what the dataset says of its bands too."""
    if source.palette:
        return rgb_header(dataset)
    about: dict[str, Any] = {
        name: [getattr(dataset, name)[number - 1] for number in source.numbers]
        for name in ("descriptions", "scales", "offsets", "units", "colorinterp")
    }
    is_rgb = tuple(about.pop("colorinterp")[:3]) == RGB
    # A value that the user gave may not fit the type, and then no pixel has it.
    nodata, whole = source.common_nodata, source.dtype.kind != "f"
    fits = nodata is not None and (
        not whole or (nodata % 1 == 0 and in_dtype_range(nodata, source.dtype))
    )
    about["nodata"] = nodata if fits else None
    return _header(dataset, source.dtype, source.channels, is_rgb, about)


def _header(
    dataset: Any, dtype: np.dtype[Any], channels: int, is_rgb: bool, about: dict[str, Any]
) -> Header:
    """Read the tags of a model that GDAL writes, with the dataset's place and `about`."""
    points, points_crs = dataset.gcps
    place = {"crs": dataset.crs, "transform": dataset.transform}
    if dataset.transform.is_identity:
        place = {"crs": points_crs or CRS(), "gcps": points} if points else {"crs": dataset.crs}
    size = {"width": 1, "height": 1, "count": channels, "dtype": dtype, "photometric": "minisblack"}
    with quietly(), MemoryFile() as memory:
        with memory.open(driver="GTiff", rpcs=dataset.rpcs, **size, **place) as model:
            model.update_tags(AREA_OR_POINT=dataset.tags().get("AREA_OR_POINT", "Area"))
            for name, value in about.items():
                setattr(model, name, value)
        content = memory.read()
        with MemoryFile(content) as copy, copy.open() as alone:
            lost = dataset.crs and not alone.crs
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        found = [tag.astuple() for tag in tiff.pages.first.tags if tag.code in GEO_TAGS]
    # GDAL pads a text that it has shortened, and then warns of the padding in a copy.
    tags = [
        (code, kind, count, value.rstrip(b"\0") if kind == tifffile.DATATYPE.ASCII else value, once)
        for code, kind, count, value, once in found
    ]
    sidecar = SIDECAR.format(html.escape(dataset.crs.to_wkt())) if lost else None
    return Header(dtype, channels, is_rgb, tags, sidecar, about.get("nodata"))
