"""`segment_volume`, and multi-page TIFFs."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import reference
import tifffile
from PIL import Image
from scenes import known_solids, patchwork
from skimage.measure import label, regionprops_table

import pymsocl
from pymsocl.cli import main

VOLUME = patchwork((14, 30, 41))
GREY = VOLUME[..., 0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{}, {"kernel": "anisotropic"}, {"sampling": "dense"}, {"spacing": (3, 1, 1)}],
    ids=str,
)
def test_known_solids_are_recovered(options):
    volume, truth = known_solids(60, noise=4, squash=options.get("spacing", [1])[0])
    labels = pymsocl.segment_volume(volume, spatial_bandwidth=4, **options).labels
    assert np.array_equal(labels, reference.in_raster_order(truth))


def random_job(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 5, 17, 33], 3))
    volume = patchwork(shape, rng.choice([1, 3]), seed, noise=rng.choice([0, 3, 40]))
    choices = {
        "spacing": [(4, 1, 1), (0.1, 0.3, 0.2), (1, 1, 1000), np.array([1e-6, 1e-6, 2e-6])],
        "spatial_bandwidth": ["3%", "20%", "100%"],
        "kernel": ["anisotropic", pymsocl.Anisotropic(scale=2, eccentricity=2)],
        "sampling": ["dense"],
        "min_size": [0, 9],
        "mask": [rng.random(shape) < 0.8, np.indices(shape)[0] != 1],
    }
    return volume, {k: v[rng.integers(len(v))] for k, v in choices.items() if rng.random() < 0.4}


@pytest.mark.parametrize("seed", range(50))
def test_regions_are_6_connected_and_the_same_on_opencl(seed, opencl):
    volume, options = random_job(seed)
    result = pymsocl.segment_volume(volume, device="cpu", **options)
    assert label(result.labels, connectivity=1).max() == result.n_regions
    assert np.array_equal(result.labels > 0, options.get("mask", np.ones(volume.shape[:3])))
    assert result.n_regions == result.labels.max()
    other = pymsocl.segment_volume(volume, device=opencl, **options)
    assert np.array_equal(other.labels, result.labels)


def test_one_slice_is_an_image():
    assert np.array_equal(
        pymsocl.segment_volume(VOLUME[:1]).labels[0], pymsocl.segment(VOLUME[0]).labels
    )


def test_spacing_sets_the_bandwidth_along_each_axis():
    coarse = pymsocl.segment_volume(GREY, spacing=(8, 1, 2), spatial_bandwidth="10%")
    assert coarse.settings.bandwidths == pytest.approx((1.4, 11.2, 5.6))
    metres = pymsocl.segment_volume(GREY, spacing=(1, 0.125, 0.25), spatial_bandwidth=1.4)
    assert np.array_equal(coarse.labels, metres.labels)


def test_the_result_describes_the_volume():
    result = pymsocl.segment_volume(np.moveaxis(VOLUME, -1, 1), channel_axis=1)
    wanted = "label", "area", "centroid", "bbox", "intensity_mean", "intensity_max"
    for name, column in regionprops_table(result.labels, VOLUME, wanted).items():
        assert np.allclose(result.regions[name], column), name
    assert np.array_equal(result.measure(GREY)["intensity_max"], result.regions["intensity_max-0"])
    means = result.regions["intensity_mean-2"][result.labels - 1]
    assert np.abs(result.mean_image()[:, 2] - means).max() <= 0.5
    assert set(map(tuple, result.adjacency())) == reference.touching(result.labels, False)
    assert result.boundaries().shape == result.soft_boundaries().shape == GREY.shape
    assert np.array_equal(result.plot(z=3).images[0].get_array(), result.overlay()[3])
    plt.close("all")
    assert result._repr_png_().startswith(b"\x89PNG")
    assert pymsocl.segment_volume(VOLUME, n_regions=4).labels.max() == 4


@pytest.mark.parametrize(
    ("volume", "options", "message"),
    [
        (GREY[0], {}, r"\(depth, height, width\)"),
        (GREY, {"spacing": (1, 1)}, "three sides"),
        (GREY, {"spacing": (1, 0, 1)}, "positive"),
        (GREY, {"spacing": (1e-9, 1, 1)}, "one unit"),
        (GREY, {"spacing": (9, 5, 5), "spatial_bandwidth": 3}, "shortest side, 5"),
        (GREY, {"mask": GREY[0] > 0}, "mask has shape"),
        (GREY, {"temporal_bandwidth": 3}, "not an option"),
        (np.broadcast_to(0, (2000,) * 3), {}, "2000 x 2000 x 2000 voxels"),
    ],
)
def test_bad_volumes_are_refused(volume, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pymsocl.segment_volume(volume, **options)


def page_by_page(volume):
    for page in volume:
        tifffile.imwrite("in.tif", page, append=True)


def by_pillow(volume, mode=None):
    first, *rest = (Image.fromarray(page).convert(mode) for page in volume)
    first.save("in.tif", save_all=True, append_images=rest, compression="tiff_lzw")


@pytest.mark.parametrize(
    ("volume", "save"),
    [
        (GREY, lambda v: tifffile.imwrite("in.tif", v)),
        (GREY.astype("u2") * 16, lambda v: tifffile.imwrite("in.tif", v, byteorder=">")),
        (GREY, page_by_page),
        (GREY, by_pillow),
        (VOLUME, by_pillow),
        (VOLUME, lambda v: by_pillow(v, "CMYK")),
        (
            VOLUME[..., :2],
            lambda v: tifffile.imwrite(
                "in.tif", np.moveaxis(v, -1, 1), imagej=True, metadata={"axes": "ZCYX"}
            ),
        ),
    ],
)
def test_the_command_takes_the_pages_of_a_tiff(volume, save, capsys):
    save(volume)
    assert np.array_equal(pymsocl.read_volume("in.tif"), volume)
    outputs = "-o out.tif --labels labels.tif --regions r.csv --overlay o.tif --spacing 2 1 1"
    assert main(["segment", "in.tif", *outputs.split()]) == 0
    assert "41 x 30 x 14 voxels" in capsys.readouterr().out
    expected = pymsocl.segment_volume(volume, spacing=(2, 1, 1))
    assert np.array_equal(tifffile.imread("labels.tif"), expected.labels)
    assert np.array_equal(pymsocl.read_volume("out.tif"), expected.mean_image())
    assert np.array_equal(pymsocl.read_volume("o.tif"), expected.overlay())


def test_the_command_takes_imagejs_spacing_and_a_mask():
    volume, mask = patchwork((14, 30, 41), 1, noise=12)[..., 0], np.indices((30, 41))[1] > 9
    metadata = {"axes": "ZYX", "spacing": 1.5}
    tifffile.imwrite("in.tif", volume, imagej=True, resolution=(4, 2), metadata=metadata)
    tifffile.imwrite("mask.tif", np.uint8(mask))
    assert main(["segment", "in.tif", "--labels", "labels.tif", "--mask", "mask.tif"]) == 0
    counted = np.broadcast_to(mask, volume.shape)
    expected, even = (
        pymsocl.segment_volume(volume, spacing=spacing, mask=counted).labels
        for spacing in ((6, 2, 1), None)
    )
    assert np.array_equal(tifffile.imread("labels.tif"), expected)
    assert not np.array_equal(even, expected)


@pytest.mark.parametrize(
    ("save", "output", "message"),
    [
        (lambda: tifffile.imwrite("in.tif", GREY), "out.png", "only a .tif holds"),
        (lambda: page_by_page([GREY[0], GREY[1, 1:]]), "out.tif", "differ in size"),
        (
            lambda: tifffile.imwrite(
                "in.tif", GREY.reshape(2, 7, 30, 41), metadata={"axes": "TZYX"}
            ),
            "out.tif",
            "axes TZYX",
        ),
    ],
)
def test_pages_that_are_no_volume_or_cannot_be_written(save, output, message, capsys, tmp_path):
    save()
    assert main(["segment", "in.tif", "-o", output]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / output).exists()
