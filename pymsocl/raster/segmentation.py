"""The public `segment_raster`. It can be imported without the libraries that the work needs."""

import importlib.util
from pathlib import Path

from pymsocl.options.declaring import takes_after_two
from pymsocl.raster.options import Name, RasterOptions
from pymsocl.raster.result import RasterSegmentation


@takes_after_two(RasterOptions)
def segment_raster(source: Name, target: Name, options: RasterOptions) -> RasterSegmentation:
    """Segment a scene that need not fit in memory. The labels are those of `segment`.

    No output appears until all are complete. After an interruption, the same call goes on from
    the finished tiles.

    Args:
        source: Any raster that GDAL reads. Nodata, transparent and NaN pixels get label 0.
        target: The labels, as a GeoTIFF with the source's georeferencing.

    Raises:
        ValueError, TypeError: The raster or an option is not valid.
        OSError: A file could not be read or written, or the cluster failed.
        DeviceError: The device that was named is missing or failed.
    """
    optional = {"pyogrio": options.polygons, "distributed": options.scheduler}
    for package in ("rasterio", "locket", *(name for name in optional if optional[name])):
        if importlib.util.find_spec(package) is None:
            raise ImportError(f'rasters need {package}: install pymsocl\'s "raster" extra')
    from pymsocl.raster.pipeline import segment_scene

    asked = {kind: getattr(options, kind) for kind in ("mean_image", "regions", "polygons")}
    outputs = {kind: Path(name) for kind, name in asked.items() if name is not None}
    return segment_scene(source, outputs | {"labels": Path(target)}, options)
