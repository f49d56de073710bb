"""Writes and reads the files of the raster tests."""

import warnings

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import Affine
from scenes import patchwork

import pymsocl

PLACE = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 4_600_000)}


def fields(height=300, width=600, bands=3, seed=0):
    """Noisy enough for specks, and for regions that wind across the seams."""
    part = patchwork((min(height, 150), min(width, 200)), bands, seed, noise=9)[0]
    margins = (0, height - part.shape[0]), (0, width - part.shape[1]), (0, 0)
    return np.pad(part, margins, "symmetric")


def write(path, image, driver="GTiff", **profile):
    layers = np.moveaxis(np.atleast_3d(image), -1, 0)
    size = dict(zip(("count", "height", "width"), layers.shape, strict=True))
    usual = PLACE | {"photometric": "minisblack"} if driver == "GTiff" else {}
    with open_raster(path, "w", driver, dtype=image.dtype, **size, **usual | profile) as dataset:
        dataset.write(layers)
    return path


def open_raster(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(*arguments, **options)


def read(path):
    with open_raster(path) as dataset:
        return dataset.read(1) if dataset.count == 1 else np.moveaxis(dataset.read(), 0, -1)


def assert_as_array(folder, source, image=None, *, tile_size=256, bands=None, **options):
    """The raster gets the labels and settings that `segment` gives the whole array."""
    image = pymsocl.read_image(source) if image is None else image
    options = {"spatial_bandwidth": 5} | options
    expected = pymsocl.segment(image, channel_axis=-1 if image.ndim == 3 else None, **options)
    target = folder / "labels.tif"
    found = pymsocl.segment_raster(source, target, tile_size=tile_size, bands=bands, **options)
    assert found.settings == expected.settings
    assert found.n_regions == expected.n_regions
    assert np.array_equal(read(target), expected.labels)
    return expected
