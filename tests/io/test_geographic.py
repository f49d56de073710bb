"""`read_image` and both commands leave out the same pixels, which are GDAL's."""

import os
import subprocess
import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasters import PLACE, open_raster, read, write
from scenes import FIELDS, fields, finds, grain

import pymsocl
from pymsocl.cli import main

Y, X = np.indices(FIELDS.shape)
LEFT, NONE = X < 20, X < 0
pytestmark = pytest.mark.usefixtures("in_a_folder")


def with_value(image, value, band=slice(None)):
    image = np.atleast_3d(image).copy()
    image[:, :20, band] = value
    return image


def changed(path, **attributes):
    with open_raster(path, "r+") as dataset:
        for name, value in attributes.items():
            getattr(dataset, name)(**value) if isinstance(value, dict) else setattr(
                dataset, name, value
            )


def last_is_alpha(image, **profile):
    write("in.tif", image, **profile)
    changed(
        "in.tif", colorinterp=[ColorInterp.undefined] * (image.shape[2] - 1) + [ColorInterp.alpha]
    )


def rounded_tag():
    image = with_value(np.float32(fields(0, 225)), np.finfo("f4").min)[..., 0]
    tifffile.imwrite("in.tif", image, extratags=[(42113, "s", 0, "-3.40282306073709653e+38")])


def sidecar():
    write("in.tif", with_value(np.float32(fields(500, 700)), -9999))
    band = '<PAMRasterBand band="1"><NoDataValue>-9999</NoDataValue></PAMRasterBand>'
    Path("in.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")


def mask_band(inside):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside):
        changed(write("in.tif", np.uint8(fields(9, 240, 3))), write_mask={"mask_array": ~LEFT})


def nodata_values():
    write("in.tif", with_value(np.uint8(fields(9, 240, 3)), [1, 2, 3]))
    changed("in.tif", update_tags={"NODATA_VALUES": "1 2 3"})


def sparse():
    size = {"width": 160, "height": 160, "count": 1, "dtype": "int16", "nodata": -1, **PLACE}
    blocks = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    with open_raster("in.tif", "w", "GTiff", **size, **blocks) as dataset:
        dataset.write(np.int16(fields(9, 900))[:, 20:], 1, window=((0, 160), (20, 160)))


AS_GDAL = {
    "a rounded tag": rounded_tag,
    "a sidecar": sidecar,
    "a mask inside": lambda: mask_band(True),
    "a mask beside": lambda: mask_band(False),
    "NODATA_VALUES": nodata_values,
    "sparse blocks": sparse,
    "LERC": lambda: write(
        "in.tif", with_value(np.float32(fields(1, 9)), np.nan), compress="lerc", nodata=np.nan
    ),
    "four bits": lambda: write("in.tif", with_value(np.uint8(fields(1, 15)), 0), nbits=4, nodata=0),
    "zeros in one band": lambda: write(
        "in.tif", with_value(np.uint8(fields(0, 150, 3)), 0), nodata=0
    ),
    "alpha": lambda: last_is_alpha(
        with_value(np.uint8(np.dstack([fields(9, 240, 3), X * 0 + 255])), 0, 3)
    ),
}
BY_OUR_RULES = {
    "far in one band": (
        lambda: write("in.tif", with_value(np.int16(fields(500, 1500, 4)), -9999, 3), nodata=-9999),
        LEFT,
    ),
    "alpha beside nodata": (
        lambda: last_is_alpha(
            with_value(np.float32(np.dstack([fields(0.02, 0.2, 4), X * 0 + 255])), 0, 4), nodata=0
        ),
        LEFT,
    ),
    "infrared called alpha": (
        lambda: last_is_alpha(np.uint8(np.dstack([90 + grain(1, 3), fields(0, 220)]))),
        NONE,
    ),
    "NaN in one band": (
        lambda: write("in.tif", with_value(np.float32(fields(1, 9, 2)), np.nan, 1)),
        LEFT,
    ),
}


def assert_all_leave_out(expected, name="in.tif", *flags):
    assert main(["raster", name, "-o", "tiled.tif", "--mean-image", "tiled-mean.tif", *flags]) == 0
    assert main(["segment", name, "--labels", "whole.tif", "-o", "mean.tif", *flags]) == 0
    image = pymsocl.read_image(name, nodata=float(flags[1]) if flags else None)
    assert np.array_equal(np.atleast_3d(np.ma.getmaskarray(image))[..., 0], expected)
    for labels in map(read, ("tiled.tif", "whole.tif")):
        assert np.array_equal(labels == 0, expected)
        assert finds(labels, FIELDS)
    for mean in ("tiled-mean.tif", "mean.tif"):
        with open_raster(mean) as dataset:
            assert (dataset.read_masks()[:, ~expected] > 0).all()
        assert np.array_equal(pymsocl.segment(pymsocl.read_image(mean)).labels == 0, expected)


@pytest.mark.parametrize("name", AS_GDAL)
def test_the_mask_is_gdals(name):
    AS_GDAL[name]()
    with open_raster("in.tif") as dataset:
        assert np.array_equal(dataset.read_masks()[:3].max(axis=0) == 0, LEFT)
    assert_all_leave_out(LEFT)


@pytest.mark.parametrize("name", BY_OUR_RULES)
def test_our_own_rules(name):
    make, expected = BY_OUR_RULES[name]
    make()
    assert_all_leave_out(expected)


def test_the_readers_agree_on_real_scenes(data):
    for path in sorted(data.glob("satellite/**/*.tif")):
        with open_raster(path) as dataset:
            expected = (dataset.dataset_mask() == 0) | np.isnan(dataset.read()).any(axis=0)
        pymsocl.segment_raster(path, "tiled.tif", spatial_bandwidth=20)
        assert np.array_equal(read("tiled.tif") == 0, expected), path
        assert np.array_equal(pymsocl.segment(pymsocl.read_image(path)).labels == 0, expected), path


@pytest.mark.parametrize("own", [None, 7])
def test_the_users_nodata_replaces_the_files(own):
    write("in.tif", with_value(np.int16(fields(7, 900)), -9999), nodata=own)
    assert_all_leave_out(LEFT, "in.tif", "--nodata", "-9999")


def test_nodata_of_a_plain_picture():
    iio.imwrite("in.png", with_value(np.uint8(fields(9, 240, 3)), 0))
    assert main(["segment", "in.png", "--labels", "a.tif", "--nodata", "0"]) == 0
    assert np.array_equal(tifffile.imread("a.tif") == 0, LEFT)


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("nodata", [np.nan, -9999])
@pytest.mark.parametrize("command", ["raster in.tif -o a.tif", "segment in.tif --labels a.tif"])
def test_an_empty_band_is_skipped_by_name(command, nodata, capsys):
    image = np.float32(fields(0.1, 0.5, 6))
    image[..., 4] = nodata
    write("in.tif", image, nodata=nodata)
    assert main(command.split()) == 0
    assert "skipping band 5 of" in capsys.readouterr().err
    assert np.array_equal(read("a.tif"), FIELDS + 1)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_mean_that_is_the_nodata_value_is_moved_off_it(dtype):
    image = np.where((X + Y) % 2, 1, -1) + 300 * (X >= 80)
    write("in.tif", image.astype(dtype), nodata=0)
    for command in ("raster in.tif -o a.tif --mean-image", "segment in.tif -o", "smooth in.tif -o"):
        assert main([*command.split(), "out.tif"]) == 0
        with open_raster("out.tif") as dataset:
            assert dataset.read_masks().all()
            assert abs(dataset.read(1)[:, :80]).max() <= 1


@pytest.mark.parametrize("profile", [{"photometric": "rgb", "interleave": "band"}, {}])
def test_jpeg_in_a_geotiff(profile):
    write("in.tif", np.uint8(fields(30, 220, 3)), compress="jpeg", **profile)
    assert np.array_equal(pymsocl.read_image("in.tif"), read("in.tif"))


def test_a_world_file_places_the_outputs():
    iio.imwrite("in.png", np.uint8(fields(30, 220, 3)))
    Path("in.pgw").write_text("2\n0\n0\n-2\n101\n899\n")
    assert main(["segment", "in.png", "--labels", "a.tif"]) == 0
    with open_raster("a.tif") as dataset:
        assert tuple(dataset.transform)[:6] == (2, 0, 100, 0, -2, 900)


@pytest.mark.parametrize("command", ["raster in.tif -o a.tif", "segment in.tif --labels a.tif"])
def test_control_points_without_a_crs(command):
    points = [GroundControlPoint(*each) for each in ((0, 0, 5, 50), (9, 0, 6, 50), (0, 9, 5, 49))]
    write("in.tif", np.uint8(fields(30, 220)), crs=rasterio.CRS(), transform=None, gcps=points)
    assert main(command.split()) == 0
    with open_raster("a.tif") as dataset:
        assert [each.x for each in dataset.gcps[0]] == [5, 6, 5]


def test_geographic_pages_are_a_volume_and_no_raster():
    pages = np.int16([with_value(fields(1, 900) + n, -1)[..., 0] for n in range(5)])
    tifffile.imwrite("in.tif", pages, extratags=[(42113, "s", 0, "-1", False)], metadata=None)
    volume = pymsocl.read_volume("in.tif")
    assert np.array_equal(volume.data, pages)
    assert np.array_equal(volume.mask, pages == -1)
    with pytest.raises(pymsocl.FileError, match="several pages"):
        pymsocl.segment_raster("in.tif", "a.tif")


def test_without_the_extra_one_line_names_it():
    write("in.tif", np.uint8(fields(30, 220)))
    code = "import sys; sys.modules['rasterio'] = None; from pymsocl.cli import main; main()"
    command = sys.executable, "-c", code, "segment", "in.tif", "-o", "a.png"
    (line,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert '"raster" extra' in line


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize(
    "name",
    ["final!", "a b;c=d?e#f%20'\"", "ünï 名", os.fsdecode(b"caf\xe9"), "x" * 246, "a.zip"],
    ids=range(6),
)
def test_any_legal_path_works(name):
    os.mkdir(name)
    source, start = f"{name}/{name}.tif", f"{name}/{name}"
    os.rename(write("in.tif", np.uint8(fields(30, 220))), source)
    assert main(["raster", source, "-o", f"{start}-a.tif", "--polygons", f"{start}.gpkg"]) == 0
    assert main(["segment", source, "--labels", f"{start}-b.tif"]) == 0
    assert len(os.listdir(name)) == 4
