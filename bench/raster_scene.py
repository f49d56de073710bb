"""Writes a four-band uint16 GeoTIFF of any size, as a mosaic of a real four-band 8-bit scene.

    python bench/raster_scene.py ../shared/data/satellite/naip_4band_uint8.tif scene.tif 1000

Each copy is mirrored to meet its neighbours and has its own gain and sensor noise, so no two are
alike. A wedge of 2% is nodata, as beside a swath.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

GAIN = 40
"""From 8 bits to about the 0 to 10,000 of a reflectance product."""
STRIP = 512
WEDGE = 0.04


def write_mosaic(real: Path, target: Path, megapixels: float) -> None:
    with rasterio.open(real) as source:
        values, crs, transform = source.read(), source.crs, source.transform
    side = math.ceil(math.sqrt(megapixels * 1e6))
    rng = np.random.default_rng(0)
    (copy_y, y), (copy_x, x) = (_mirrored(side, length) for length in values.shape[1:])
    gains = rng.uniform(0.9 * GAIN, 1.1 * GAIN, (4, copy_y[-1] + 1, copy_x[-1] + 1)).astype("f4")
    layout = {"tiled": True, "blockxsize": STRIP, "blockysize": STRIP, "bigtiff": "if_safer"}
    packing = {"compress": "deflate", "predictor": 2, "zlevel": 1, "num_threads": "all_cpus"}
    place = {"crs": crs, "transform": transform, "nodata": 0, "photometric": "minisblack"}
    with rasterio.open(
        target, "w", "GTiff", side, side, 4, dtype="uint16", **place, **layout, **packing
    ) as scene:
        for top in range(0, side, STRIP):
            rows = np.arange(top, min(top + STRIP, side))
            strip = values[:, y[rows]].take(x, axis=2) * gains[:, copy_y[rows]].take(copy_x, axis=2)
            strip = strip.astype(np.uint16) + rng.integers(1, GAIN, strip.shape, np.uint16)
            strip *= np.arange(side) >= WEDGE * rows[:, None]
            scene.write(strip, window=Window(0, top, side, len(rows)))


def _mirrored(side: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: each pixel's copy, and its index in the real scene."""
    copies, indices = np.divmod(np.arange(side), length)
    return copies, np.where(copies % 2, length - 1 - indices, indices)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("megapixels", type=float)
    write_mosaic(**vars(parser.parse_args()))
