"""The public `segment_raster`."""

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from pymsocl.job import Options, refuse_unknown
from pymsocl.raster.result import RasterSegmentation

DEFAULT_TILE_SIZE = 4096
SPATIAL_BANDWIDTH = 5
NOT_HERE = {
    "n_regions": "it needs the whole image's hierarchy; use range_bandwidth and min_size",
    "mask": "give the file a nodata value, an alpha band or a GDAL mask",
    "channel_axis": "bands= chooses among the file's bands",
}

Name: TypeAlias = str | os.PathLike[str]


def segment_raster(
    source: Name,
    target: Name,
    *,
    tile_size: int = DEFAULT_TILE_SIZE,
    bands: Sequence[int] | None = None,
    mean_image: Name | None = None,
    regions: Name | None = None,
    polygons: Name | None = None,
    scheduler: Any = None,
    **options: Unpack[Options],
) -> RasterSegmentation:
    """Segment a scene that need not fit in memory. The labels are those of `segment`.

    No output appears until all are complete. After an interruption, the same call goes on from
    the finished tiles.

    Args:
        source: Any raster that GDAL reads. Nodata, transparent and NaN pixels get label 0.
        target: The labels, as a GeoTIFF with the source's georeferencing.
        tile_size: The most pixels along a tile's side, rounded up to a multiple of 256. Smaller
            needs less memory and more time.
        bands: Counted from 1, as GDAL does. By default, all but alpha.
        mean_image: A GeoTIFF of each region in its mean colour.
        regions: A CSV table, with the columns of `Segmentation.regions`.
        polygons: A GeoPackage with each region's polygon, area, and bands' means and deviations.
        scheduler: The address of a Dask scheduler, or a client. Its workers must find `source`
            and the folder of `target` under the same names. By default, threads of this process.
        options: Those of `segment`, but for `n_regions`, `mask`, `channel_axis` and the paper's
            presets. `spatial_bandwidth` is 5 pixels by default.

    Raises:
        ValueError, TypeError: The raster or an option is not valid.
        OSError: A file could not be read or written, or the cluster failed.
        DeviceError: The device that was named is missing or failed.
    """
    for name in sorted(options.keys() & NOT_HERE.keys()):
        raise ValueError(f"{name} is not an option for rasters: {NOT_HERE[name]}")
    refuse_unknown(options, Options)
    for package in ("rasterio", "dask", "locket", *["pyogrio"] * (polygons is not None)):
        if importlib.util.find_spec(package) is None:
            raise ImportError(f'rasters need {package}: install pymsocl\'s "raster" extra')
    from pymsocl.raster.pipeline import segment_scene

    if options.get("spatial_bandwidth") is None:
        options["spatial_bandwidth"] = SPATIAL_BANDWIDTH
    optional = {"mean_image": mean_image, "regions": regions, "polygons": polygons}
    outputs = {kind: Path(name) for kind, name in optional.items() if name is not None}
    outputs["labels"] = Path(target)
    return segment_scene(source, outputs, tile_size, bands, scheduler, dict(options))
