"""The GeoTIFFs, the table and the polygons of a raster."""

import csv
import shutil
import subprocess

import numpy as np
import pyogrio.raw
import pytest
import shapely
from rasterio.control import GroundControlPoint
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasters import PLACE, fields, open_raster, read, write
from scenes import noise

import pymsocl
from pymsocl.raster import geotiff, statistics

NAMES = {"mean_image": "mean.tif", "regions": "regions.csv", "polygons": "regions.gpkg"}
TURNED = Affine.translation(3e5, 5e6) @ Affine.rotation(20) @ Affine.scale(2, -3)


def run(folder, source, *kinds, **options):
    outputs = {kind: folder / NAMES[kind] for kind in kinds}
    return pymsocl.segment_raster(
        source, folder / "labels.tif", tile_size=256, **outputs, **options
    )


def polygons_in(path):
    meta, _, shapes, columns = pyogrio.raw.read(path)
    return shapely.from_wkb(shapes), dict(zip(meta["fields"], columns, strict=True)), meta


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with every output, and the array's result."""
    folder, image = tmp_path_factory.mktemp("made"), fields(530, 600, 4) * np.uint16(40) + 1
    image[200:300, 100:560] = image[::50, ::30] = 0
    source = write(folder / "scene.tif", image, nodata=0)
    with open_raster(source, "r+") as dataset:
        dataset.descriptions, dataset.scales = ("blå", "green", "red", "<nir>"), (1e-4,) * 4
    run(folder, source, *NAMES)
    return folder, pymsocl.segment(pymsocl.read_image(source), spatial_bandwidth=5)


def test_only_the_outputs_are_left(made):
    assert {path.name for path in made[0].iterdir()} == {"scene.tif", "labels.tif", *NAMES.values()}


def test_labels_are_a_tiled_compressed_geotiff(made):
    with open_raster(made[0] / "labels.tif") as labels:
        assert (labels.crs, labels.transform) == (PLACE["crs"], PLACE["transform"])
        assert (labels.nodata, labels.dtypes, labels.block_shapes) == (0, ("int32",), [(256, 256)])
        assert labels.compression.name == "deflate"


def test_the_mean_image_is_the_arrays_with_the_bands_descriptions(made):
    folder, expected = made
    assert np.array_equal(read(folder / "mean.tif"), expected.mean_image())
    with open_raster(folder / "mean.tif") as mean, open_raster(folder / "scene.tif") as scene:
        for name in ("crs", "transform", "nodata", "descriptions", "scales"):
            assert getattr(mean, name) == getattr(scene, name)
        assert np.array_equal(mean.dataset_mask() > 0, expected.labels > 0)


def assert_table_is(path, expected):
    with path.open() as stream:
        names, *rows = csv.reader(stream)
    assert names == list(expected)
    for name, column in zip(names, np.array(rows, float).T, strict=True):
        assert np.allclose(column, expected[name], rtol=1e-12, atol=1e-9), name


def test_the_table_is_the_arrays(made):
    assert_table_is(made[0] / "regions.csv", made[1].regions)


def test_one_band_of_floats_in_a_bigtiff_and_a_long_table(tmp_path, monkeypatch):
    monkeypatch.setattr(geotiff, "MAX_CLASSIC_BYTES", 1000)
    monkeypatch.setattr(statistics, "ROWS_AT_ONCE", 7)
    image = fields(bands=1)[..., 0] / np.float32(7) + 1000
    image[100:120] = np.nan
    run(tmp_path, write(tmp_path / "scene.tif", image), "regions", "mean_image")
    expected = pymsocl.segment(image, spatial_bandwidth=5)
    assert_table_is(tmp_path / "regions.csv", expected.regions)
    assert np.allclose(read(tmp_path / "mean.tif"), expected.mean_image(), equal_nan=True)
    assert (tmp_path / "mean.tif").read_bytes()[2] == 43


def test_the_mean_image_keeps_transparency(tmp_path):
    image = np.dstack([fields(), (noise(300, 600)[..., 0] > 8) * np.uint8(255)])
    run(tmp_path, write(tmp_path / "a.tif", image, photometric="rgb", alpha="yes"), "mean_image")
    assert np.array_equal(
        pymsocl.read_image(tmp_path / "mean.tif").mask[..., 0], image[..., 3] == 0
    )


def assert_polygons_are_the_labels(folder, transform):
    labels, (shapes, columns, _) = read(folder / "labels.tif"), polygons_in(folder / "regions.gpkg")
    assert sorted(columns["label"]) == list(range(1, labels.max() + 1))
    assert shapely.is_valid(shapes).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(shapes)).all()
    assert np.allclose(shapely.area(shapes), columns["area"])
    pairs = zip(shapes, columns["label"], strict=True)
    assert np.array_equal(
        rasterize(pairs, labels.shape, transform=transform, dtype="int32"), labels
    )
    return shapes


def test_polygons_have_their_regions_statistics(made):
    folder, expected = made
    assert_polygons_are_the_labels(folder, PLACE["transform"])
    _, columns, meta = polygons_in(folder / "regions.gpkg")
    assert (meta["crs"], meta["geometry_type"]) == (PLACE["crs"], "Polygon")
    rows = columns["label"] - 1
    assert np.array_equal(columns["pixels"], expected.regions["area"][rows])
    for name in ("mean", "std"):
        for band in range(4):
            wanted = expected.regions[f"intensity_{name}-{band}"][rows]
            assert np.allclose(columns[f"{name}_{band + 1}"], wanted)


@pytest.mark.parametrize(
    "place", [{"transform": TURNED}, {"transform": None, "crs": None}], ids=str
)
def test_polygons_that_touch_themselves_are_valid(tmp_path, place):
    """Noise near the percolation threshold has holes that meet at corners, and islands in them."""
    image = np.uint8([0, 90, 250])[np.digitize(noise(270, 280)[..., 0], [20, 90])]
    run(tmp_path, write(tmp_path / "scene.tif", image, nodata=0, **place), "polygons", min_size=2)
    shapes = assert_polygons_are_the_labels(tmp_path, place["transform"] or Affine.identity())
    assert shapely.get_num_interior_rings(shapes).max() > 100


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
def test_ogrinfo_opens_the_polygons(made):
    command = "ogrinfo", "-so", made[0] / "regions.gpkg", "regions"
    report = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"Feature Count: {made[1].n_regions}\n" in report.stdout
    assert "UTM zone 33N" in report.stdout
    assert not report.stderr


def test_a_scene_of_nodata_has_empty_outputs(tmp_path):
    source = write(tmp_path / "scene.tif", np.zeros((300, 20, 2), np.uint8), nodata=0)
    assert run(tmp_path, source, *NAMES).n_regions == 0
    assert len((tmp_path / "regions.csv").read_text().splitlines()) == 1
    assert not len(polygons_in(tmp_path / "regions.gpkg")[0])
    assert not read(tmp_path / "mean.tif").any()


@pytest.mark.parametrize(
    "place",
    [
        {"transform": TURNED},
        {"crs": "+proj=laea +lat_0=12 +lon_0=34 +ellps=GRS80"},
        {"crs": "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +ellps=GRS80"},
        {"crs": None, "transform": None},
    ],
    ids=str,
)
def test_any_place_is_kept(tmp_path, place):
    source = write(tmp_path / "scene.tif", fields(20, 30), **place)
    with open_raster(source, "r+") as scene:
        scene.update_tags(AREA_OR_POINT="Point")
    run(tmp_path, source)
    with open_raster(tmp_path / "labels.tif") as labels, open_raster(source) as scene:
        assert labels.crs == scene.crs
        assert labels.transform.almost_equals(scene.transform, 1e-8)


def test_control_points_are_kept_but_give_no_polygons(tmp_path):
    points = [GroundControlPoint(*each) for each in ((0, 0, 5, 50), (0, 9, 6, 50), (9, 0, 5, 49))]
    source = write(tmp_path / "a.tif", fields(20, 30), gcps=points, crs="EPSG:4326", transform=None)
    run(tmp_path, source)
    with open_raster(tmp_path / "labels.tif") as labels:
        assert [(each.row, each.x) for each in labels.gcps[0]] == [(0, 5), (0, 6), (9, 5)]
        assert labels.gcps[1] == "EPSG:4326"
    with pytest.raises(ValueError, match="warp it first"):
        run(tmp_path, source, "polygons")
