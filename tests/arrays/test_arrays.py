"""Dtypes, layouts, value ranges and colour spaces."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import patchwork
from skimage.color import rgb2lab
from steps import Steps

import pymsocl
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method.features import make_features
from pymsocl.method.run import Run, make_plan
from pymsocl.method.slabs import download_features
from pymsocl.monitor import Monitor
from pymsocl.options.keywords import Options
from pymsocl.options.settings import resolve_settings

IMAGE = patchwork((90, 131), noise=4)[0]
LABELS = pymsocl.segment(IMAGE).labels
FULL_RANGE_LABELS = pymsocl.segment(IMAGE, value_range=(0, 255)).labels


def dark_with_lights():
    image = IMAGE // 7
    image[10:12, 10:13], image[10:12, 13:15] = (255, 40, 40), 255
    return image


@pytest.mark.parametrize(
    "image",
    [IMAGE, IMAGE // 5, IMAGE // 9 + 11, IMAGE // 100, dark_with_lights(), IMAGE[..., 0] // 6],
)
@pytest.mark.parametrize("options", [{}, {"n_regions": 9}, {"color_space": "lab"}], ids=str)
def test_bytes_fractions_and_words_agree(image, options):
    expected = pymsocl.segment(image, **options).labels
    for other in (image / 255, np.float32(image / 255), image * np.uint16(257), image * 257.0):
        assert np.array_equal(pymsocl.segment(other, **options).labels, expected), other.dtype


@pytest.mark.parametrize(
    "dtype", ["u2", "u4", "u8", "i2", "i4", "i8", "f2", "f4", "f8", ">u2", ">i4", ">f2"]
)
def test_every_dtype(dtype):
    image = IMAGE.astype(dtype)
    result = pymsocl.segment(image)
    assert np.array_equal(result.labels, LABELS)
    for picture, of_bytes in (
        (result.mean_image(), pymsocl.segment(IMAGE).mean_image()),
        *(
            (pymsocl.smooth(each, sampling=how) for each in (image, IMAGE))
            for how in ("adaptive", "dense")
        ),
    ):
        assert picture.dtype == image.dtype
        assert np.abs(picture - of_bytes.astype(float)).max() <= 0.6


def test_signed_bytes_and_bools():
    signed = (IMAGE.astype(int) - 128).astype(np.int8)
    assert np.array_equal(
        pymsocl.segment(signed, value_range=(-128, 127)).labels, FULL_RANGE_LABELS
    )
    plain = np.indices((40, 50))[1] > 20
    result = pymsocl.segment(plain)
    assert np.array_equal(result.labels, 1 + plain)
    for picture in (
        result.mean_image(),
        pymsocl.smooth(plain),
        pymsocl.smooth(plain, sampling="dense"),
    ):
        assert picture.dtype == bool
        assert np.array_equal(picture, plain)


@pytest.mark.parametrize(
    ("scale", "offset"), [(2.0**-900, 0), (2.0**900, 0), (1, 1e12), (4, -5000)]
)
def test_extreme_gains_and_offsets_do_not_matter(scale, offset):
    expected = pymsocl.segment(IMAGE - 1000.0).labels
    assert np.array_equal(pymsocl.segment(IMAGE * float(scale) + offset).labels, expected)


@pytest.mark.parametrize(
    ("image", "extreme"),
    [
        (IMAGE * np.uint16(16), 65535),
        (IMAGE / 255, 1e300),
        (np.float32(IMAGE), -3e38),
        (IMAGE // 8, 255),
    ],
)
def test_a_few_extreme_pixels_do_not_flatten_the_rest(image, extreme):
    spoilt = image.copy()
    spoilt[5::31, 7::43] = extreme
    clean, found = pymsocl.segment(image), pymsocl.segment(spoilt)
    assert found.settings.value_range == pytest.approx(clean.settings.value_range, rel=0.03)
    assert found.n_regions == pytest.approx(clean.n_regions, abs=3)
    assert pymsocl.smooth(spoilt, sampling="dense")[5::31, 7::43] == pytest.approx(
        extreme, rel=1e-3
    )


@pytest.mark.parametrize("range_bandwidth", ["0.1%", "3%", "20%"])
@pytest.mark.parametrize("sign", [1, -1])
def test_colours_outside_the_value_range_stay_apart(range_bandwidth, sign):
    image, options = dark_with_lights() * np.int16(sign), {"range_bandwidth": range_bandwidth}
    labels = pymsocl.segment(image, min_size=2, **options).labels
    assert len({labels[10, 10], labels[10, 13], labels[10, 20]}) == 3
    smoothed = pymsocl.smooth(image, sampling="dense", **options)
    assert np.array_equal(smoothed[10, 10:15], image[10, 10:15])


def test_a_number_is_in_the_images_units_for_every_band():
    expected = pymsocl.segment(IMAGE, range_bandwidth=5).labels
    for image, options in (
        (IMAGE / 255, {"range_bandwidth": 5 / 255}),
        (IMAGE * np.uint16(257), {"range_bandwidth": 5 * 257}),
        (IMAGE, {"range_bandwidth": 5, "value_range": [(0, 255), (0, 100), (0, 20)]}),
    ):
        result = pymsocl.segment(image, **options)
        assert np.array_equal(result.labels, expected)
        assert result.settings.range_bandwidth == options["range_bandwidth"]


def test_a_share_is_of_each_bands_range():
    ranges = [(0, 255), (-7, 25493), (0, 0.255)]
    image = IMAGE * [1, 100, 0.001] - [0, 7, 0]
    assert np.array_equal(pymsocl.segment(image, value_range=ranges).labels, FULL_RANGE_LABELS)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channel_axis(axis):
    moved = np.moveaxis(IMAGE, -1, axis).copy()
    result = pymsocl.segment(moved, channel_axis=axis)
    assert np.array_equal(result.labels, LABELS)
    assert np.array_equal(
        np.moveaxis(result.mean_image(), axis, -1), pymsocl.segment(IMAGE).mean_image()
    )
    assert np.array_equal(
        np.moveaxis(pymsocl.smooth(moved, channel_axis=axis), axis, -1), pymsocl.smooth(IMAGE)
    )


def test_array_likes_and_unaligned_memory():
    unaligned = np.empty(IMAGE.size * 8 + 1, np.uint8)[1:].view(float).reshape(IMAGE.shape)
    unaligned[:] = IMAGE
    for form in (IMAGE.tolist(), memoryview(IMAGE), unaligned, np.ma.array(IMAGE)):
        assert np.array_equal(pymsocl.segment(form).labels, LABELS)


@pytest.mark.parametrize(
    ("mode", "plain"),
    [("P", "RGB"), ("CMYK", "RGB"), ("HSV", "RGB"), ("1", "L"), ("LA", "L"), ("F", "F")],
)
def test_pil_modes(mode, plain):
    picture = Image.fromarray(IMAGE).convert(mode)
    expected = pymsocl.segment(np.asarray(picture.convert(plain)))
    assert np.array_equal(pymsocl.segment(picture).labels, expected.labels)


def test_a_pil_images_alpha_is_a_mask():
    alpha = (np.indices(IMAGE.shape[:2])[1] // 30 * 60).astype(np.uint8)
    result = pymsocl.segment(Image.fromarray(np.dstack([IMAGE, alpha])))
    assert np.array_equal(result.labels, pymsocl.segment(IMAGE, mask=alpha > 0).labels)
    assert np.array_equal(result.mean_image()[..., 3], alpha)


@pytest.mark.parametrize("top", [np.uint8(255), np.uint16(65535), 1.0])
def test_a_fourth_band_is_ignored_only_if_opaque(top):
    image = (np.dstack([IMAGE, np.full(LABELS.shape, 255)]) / 255 * top).astype(type(top))
    assert pymsocl.segment(image).settings.color_space == "ycbcr"
    assert (pymsocl.smooth(image, sampling="dense")[..., 3] == top).all()
    image[0, 0, 3] = 0
    assert pymsocl.segment(image).settings.color_space == "raw"
    assert pymsocl.segment(image, mask=image[..., 3] > 0).settings.color_space == "ycbcr"


@pytest.mark.parametrize("bands", [1, 2, 3, 5, 17, 256])
def test_raw_distance_is_the_root_mean_square(bands):
    image = np.full((24, 40, bands), 100.0)
    image[:, 20:, ::2] += 30
    distance = np.sqrt(((image[0, 0] - image[0, -1]) ** 2).mean())
    options = {"color_space": "raw", "channel_axis": -1, "spatial_bandwidth": 3}
    counts = [
        pymsocl.segment(image, range_bandwidth=distance * f, **options).n_regions
        for f in (0.7, 1.5)
    ]
    assert counts == [2, 1]
    cut = pymsocl.segment(image, n_regions=2, **options)
    assert np.array_equal(cut.labels, 1 + (image[..., 0] > 100))


def test_lab_is_scikit_images(make_backend):
    volume = np.random.default_rng(0).integers(0, 256, (1, 40, 50, 3), np.uint8)
    volume[0, :20] //= 10
    steps = Steps(make_backend, volume, color_space="lab", range_bandwidth=1)
    found = np.moveaxis(
        steps.colour_map.opponents(np.moveaxis(steps.features(), -1, 0)).planes, 0, -1
    )
    assert np.abs(found / [2.55, 1, 1] - rgb2lab(volume)).max() < 0.12


@pytest.mark.parametrize("space", ["ycbcr", "lab"])
def test_grey_is_its_three_band_copy(space):
    grey = IMAGE[..., :1] // 5 * np.uint16(16)
    labels = (pymsocl.segment(each, color_space=space).labels for each in (grey, grey.repeat(3, 2)))
    assert np.array_equal(*labels)


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("range_bandwidth", [0.5, 8, 1e9])
def test_deep_images_have_the_features_of_their_bytes(make_backend, bands, range_bandwidth):
    volume = np.random.default_rng(0).integers(0, 256, (2, 3, 1700, bands), np.uint8)
    features = (
        Steps(make_backend, each, range_bandwidth=range_bandwidth).features()
        for each in (volume, volume.astype(np.float32))
    )
    assert np.array_equal(*features)


@pytest.mark.parametrize("range_bandwidth", [0.5, 0.7, 8, 100, 1e4])
@pytest.mark.parametrize("overshoot", [(0, 0), (2040, 0), (3, 2040), (2040, 2040)])
def test_values_far_outside_the_range_are_clipped_within_15_bits(range_bandwidth, overshoot):
    corners = np.indices((2, 2, 2)).reshape(3, -1).T[None, None] * 2e300 - 1e300
    settings = resolve_settings(Options(range_bandwidth=range_bandwidth), (1, 8))
    plan = make_plan((1, 1, 8), 3, replace(settings, overshoot=overshoot))
    colours = plan.colours
    assert colours.below >= overshoot[0]
    assert colours.above >= overshoot[1]
    pixels = make_features(Run(*plan, CpuBackend(1), 1, Monitor()), Volume.of(corners.copy()))
    features = download_features(CpuBackend(1), pixels)[0]
    assert features.min() >= 0
    expected = corners[0, 0].T.clip(-colours.below, 255 + colours.above)
    assert (
        np.abs(colours.values(features, np.float64) - expected).max() < 2 / colours.units_per_level
    )


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "u4", "u8", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("space", ["ycbcr", "lab", "raw"])
def test_the_ends_of_each_dtype_and_random_bits(dtype, space):
    dtype, rng = np.dtype(dtype), np.random.default_rng(0)
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    for value in (0, 1, limits.min, limits.max):
        image = np.full((5, 7, 3), value, dtype)
        result = pymsocl.segment(image, color_space=space)
        assert (result.labels == 1).all()
        assert np.allclose(result.mean_image() / 2, image / 2, rtol=1e-15)
    bits = rng.integers(0, 256, (20, 33, 3 * dtype.itemsize), np.uint8).view(dtype)
    options = {"color_space": space, "value_range": (-1e300, 1e300) if space == "lab" else None}
    result = pymsocl.segment(bits, **options)
    assert np.array_equal(result.labels > 0, np.isfinite(bits).all(axis=2))
    for picture in (result.mean_image(), pymsocl.smooth(bits, sampling="dense", **options)):
        assert np.array_equal(np.isfinite(picture), np.isfinite(bits))
