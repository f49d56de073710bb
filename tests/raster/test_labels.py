"""A raster's labels are those of the whole array, however it is stored and cut."""

import zipfile

import imageio.v3 as iio
import numpy as np
import pytest
from rasterio.enums import ColorInterp
from rasters import assert_as_array, fields, open_raster, read, write
from scenes import checkerboard, curved_ramp, noise

import pymsocl
from pymsocl.io import gdal

SATELLITE = (
    "landsat7_6band_uint8",
    "landsat7_rgb_uint8",
    "naip_4band_uint8",
    "sentinel1_float32_nan",
)


@pytest.fixture(autouse=True)
def short_strips(monkeypatch):
    monkeypatch.setattr(gdal, "PART_VALUES", range(2**16, 2**17))


@pytest.mark.parametrize("name", SATELLITE)
def test_satellite_files_for_every_tile_size_and_worker_count(data, tmp_path, name):
    source = data / "satellite" / f"{name}.tif"
    expected = pymsocl.segment(pymsocl.read_image(source), spatial_bandwidth=5).labels
    for tile_size, threads in ((256, 3), (500, 1), (4096, 2)):
        pymsocl.segment_raster(source, tmp_path / "a.tif", tile_size=tile_size, threads=threads)
        assert np.array_equal(read(tmp_path / "a.tif"), expected), tile_size


def test_a_large_photo(data, tmp_path):
    image = pymsocl.read_image(data / "photos" / "courtyard.jpg")
    source = write(tmp_path / "photo.tif", image)
    assert_as_array(tmp_path, source, image, tile_size=1500, min_size=50)


def test_opencl(opencl, tmp_path):
    image = fields(270, 1100)
    source = write(tmp_path / "scene.tif", image)
    pymsocl.segment_raster(source, tmp_path / "a.tif", tile_size=512, device=opencl, threads=2)
    expected = pymsocl.segment(image, spatial_bandwidth=5, device="cpu").labels
    assert np.array_equal(read(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 1), {}),
        ((1, 700), {}),
        ((700, 1), {}),
        ((257, 513), {"min_size": 0}),
        ((600, 700), {"spatial_bandwidth": 2, "min_size": 200, "seed": 3}),
        ((70, 2000), {"preset": "speed", "kernels_per_round": 150, "threads": 1}),
        ((3100, 70), {"spatial_bandwidth": 13, "range_bandwidth": 4, "color_space": "lab"}),
        ((300, 600), {"spatial_bandwidth": "10%", "value_range": (20, 200)}),
        ((300, 600), {"sampling": "dense", "spatial_bandwidth": 2}),
        ((300, 600), {"sampling": "dense", "spatial_bandwidth": 14, "max_iter": 4}),
        ((300, 600), {"max_size": 700, "min_size": 30}),
        ((300, 600), {"max_size": 70_000, "range_bandwidth": "20%"}),
        ((60, 1400), {"kernel": "anisotropic"}),
        ((2300, 50), {"kernel": pymsocl.Anisotropic(scale=1.5), "spatial_bandwidth": 10}),
        ((40, 600), {"kernel": "anisotropic", "sampling": "dense", "spatial_bandwidth": 9}),
    ],
    ids=str,
)
def test_shapes_and_options(tmp_path, shape, options):
    assert_as_array(tmp_path, write(tmp_path / "scene.tif", fields(*shape)), **options)


@pytest.mark.parametrize(("spatial", "colour", "side"), [(2, 6.5, 3), (12, 6.5, 3), (3, 1, 6)])
def test_ties_fall_as_in_the_whole_image(tmp_path, spatial, colour, side):
    """With few greys, evenly spaced, most clusters and pieces have equally near neighbours."""
    greys = noise(300 // side, 600 // side)[..., 0] // 52 * 12 + 100
    image = greys.repeat(side, axis=0).repeat(side + 2, axis=1)
    options = {"spatial_bandwidth": spatial, "range_bandwidth": colour, "min_size": 60}
    assert_as_array(tmp_path, write(tmp_path / "scene.tif", image), **options)


def test_a_checkerboard_of_single_pixels(tmp_path):
    assert_as_array(tmp_path, write(tmp_path / "scene.tif", checkerboard(270, 300)), min_size=3)


@pytest.mark.parametrize(("bandwidth", "bands"), [(3, 3), (5, 1), (7, 4), (14, 3)])
def test_contours_go_on_across_tiles(tmp_path, bandwidth, bands):
    image, _ = curved_ramp((270, 1300), bands)
    source = write(tmp_path / "scene.tif", image)
    assert assert_as_array(tmp_path, source, spatial_bandwidth=bandwidth).n_regions < 60


def with_holes(image, value):
    """A whole tile, a line along a seam, and specks."""
    image = image.copy()
    image[:256, 256:512] = image[:, 255] = image[::7, ::11] = value
    return image


def mostly(value, image):
    ground = np.full_like(image, value)
    ground[250:262, 250:262] = image[100:112, 100:112]
    return ground


def with_fourth_band(top, bottom):
    return np.dstack([fields(), np.uint8([[top], [bottom]]).repeat(150, 0).repeat(600, 1)])


STORED = {
    "nodata": (with_holes(fields(), 0), {"nodata": 0}),
    "nodata in one band only": (fields() * np.uint8([1, 0, 1]), {"nodata": 0}),
    "signed": (with_holes(fields(bands=2) * np.int16(30) - 999, -9999), {"nodata": -9999}),
    "12 bits by bands": (fields(bands=5) * np.uint16(16), {"interleave": "band", "tiled": True}),
    "NaN": (with_holes(fields(bands=1) / np.float32(900), np.nan), {"nodata": 0}),
    "NaN as nodata": (with_holes(fields() * 3.5, np.nan), {"nodata": np.nan}),
    "the lowest float": (
        with_holes(np.float32(fields()), -3.4028235e38),
        {"nodata": -3.4028235e38},
    ),
    "all nodata": (np.zeros((300, 300, 4), np.uint8), {"nodata": 0}),
    "nearly all nodata": (mostly(0, fields() * np.uint16(9)), {"nodata": 0}),
    "nearly all one value": (mostly(700, fields() * np.uint16(9)), {}),
    "constant": (np.full((300, 300), 7, np.int32), {}),
    "alpha": (with_holes(with_fourth_band(255, 9), 0), {"photometric": "rgb", "alpha": "yes"}),
    "alpha with nodata": (fields(bands=4), {"photometric": "rgb", "alpha": "yes", "nodata": 0}),
    "an opaque fourth band": (with_fourth_band(255, 255), {}),
    "a fourth band of two opacities": (with_fourth_band(255, 1), {"blockysize": 50}),
    "big-endian": (fields() * np.uint16(257), {"endianness": "big", "compress": "lzw"}),
}


@pytest.mark.filterwarnings("ignore:skipping band 2")
@pytest.mark.parametrize("name", STORED)
def test_files_as_read_image_has_them(tmp_path, name):
    image, profile = STORED[name]
    assert_as_array(tmp_path, write(tmp_path / "scene.tif", image, **profile))


def test_a_gdal_mask(tmp_path):
    source, shown = (
        write(tmp_path / "scene.tif", fields()),
        with_holes(np.ones((300, 600), bool), 0),
    )
    with open_raster(source, "r+") as dataset:
        dataset.write_mask(shown)
    assert np.array_equal(assert_as_array(tmp_path, source).labels > 0, shown)


def test_a_palette_is_its_colours(tmp_path):
    indices, colours = with_holes(fields(bands=1)[..., 0], 0), noise(1, 256)[0]
    source = write(tmp_path / "scene.tif", indices, photometric="palette", nodata=0)
    with open_raster(source, "r+") as dataset:
        dataset.write_colormap(1, dict(enumerate(map(tuple, colours.tolist()))))
    hidden = np.dstack([indices == 0] * 3)
    assert_as_array(tmp_path, source, np.ma.MaskedArray(colours[indices], hidden))


def test_bands_are_counted_from_1_and_may_include_alpha(tmp_path):
    image = fields(bands=4)
    image[:50, :, 3], image[50:200, :, 3] = 0, 255
    source = write(tmp_path / "scene.tif", image, photometric="rgb", alpha="yes")
    with open_raster(source) as dataset:
        assert dataset.colorinterp[3] == ColorInterp.alpha
    assert assert_as_array(tmp_path, source, image[..., [3, 0, 1]], bands=[4, 1, 2]).labels.all()
    green = np.ma.MaskedArray(image[..., 1], image[..., 3] == 0)
    assert_as_array(tmp_path, source, green, bands=np.array([2]))


def test_a_picture_with_no_place_inside_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("b.png", iio.imwrite("<bytes>", fields(), extension=".png"))
    assert_as_array(tmp_path, f"/vsizip/{tmp_path}/a.zip/b.png", fields())


def test_a_virtual_stack_of_two_types(tmp_path):
    first, second = fields(bands=1), fields(bands=1, seed=1) * np.float32(1.5)
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}"><SimpleSource><SourceFilename>'
        f"{write(tmp_path / f'{kind}.tif', band)}</SourceFilename></SimpleSource></VRTRasterBand>"
        for kind, band in (("Byte", first), ("Float32", second))
    )
    stack = tmp_path / "stack.vrt"
    stack.write_text(f'<VRTDataset rasterXSize="600" rasterYSize="300">{bands}</VRTDataset>')
    assert_as_array(tmp_path, stack, np.dstack([first, second]))
    outer = tmp_path / "outer.vrt"
    outer.write_text(stack.read_text().replace("Byte.tif", "stack.vrt"))
    for source in (stack, outer):
        with pytest.raises(ValueError, match="is the input"):
            pymsocl.segment_raster(source, tmp_path / "Byte.tif")
