"""The default scale finds what is there, whatever the unit, and whatever else is in the image."""

import numpy as np
import pytest
import tifffile
from scenes import FIELDS, fields, finds, grain, patchwork

import pymsocl

PHOTO = patchwork((90, 131), noise=4)[0]
Y, X = np.indices(FIELDS.shape)


def labels_of(image, **options):
    return pymsocl.segment(image, **options).labels


def agreement(labels, others):
    """The share of pixels whose region overlaps one of the others most, at worst of both ways."""
    table = np.zeros((labels.max() + 1, others.max() + 1))
    np.add.at(table, (labels, others), 1)
    return min(table.max(axis=0).sum(), table.max(axis=1).sum()) / labels.size


@pytest.mark.parametrize("seed", range(24))
def test_gains_and_offsets_leave_the_regions_the_same(seed):
    rng, bands = np.random.default_rng(seed), (1, 2, 3, 3, 4, 7)[seed % 6]
    image = patchwork((70, 90), bands, seed, noise=rng.uniform(0, 3))[0].astype(float)
    image += rng.uniform(-0.5, 0.5, image.shape) * (seed % 4 == 0)
    # Three bands are a photo's, unless the user says otherwise.
    options = {"min_size": 12, "color_space": "raw" if seed % 6 == 3 else "auto"}
    count = 1 if seed % 6 == 2 else bands
    gains = 10 ** rng.uniform(-5, 5, count)
    changed = image * gains + gains * rng.uniform(-1e4, 1e4, count)
    assert agreement(labels_of(image, **options), labels_of(changed, **options)) > 0.99


@pytest.mark.parametrize(("gain", "offset"), [(1.8, 32), (1e-4, -0.2), (3, 1000)])
@pytest.mark.parametrize("options", [{}, {"n_regions": 9}], ids=str)
def test_a_photo_in_another_unit_has_exactly_its_labels(gain, offset, options):
    assert np.array_equal(
        labels_of(PHOTO * float(gain) + offset, **options), labels_of(PHOTO, **options)
    )


@pytest.mark.parametrize("bands", [2, 4, 6])
def test_bytes_fractions_and_words_of_many_bands_agree(bands):
    image = patchwork((70, 90), bands, noise=5)[0]
    for other in (image / 255, image * np.uint16(257)):
        assert np.array_equal(labels_of(other), labels_of(image))


@pytest.mark.parametrize("gain", np.geomspace(0.1, 300, 9))
def test_there_is_no_cliff_at_a_nominal_range(gain):
    assert finds(labels_of((fields(0.8, 1) + grain(0.001)) * gain), FIELDS)


@pytest.mark.parametrize("bands", [2, 3, 5])
def test_each_band_has_its_own_scale(bands):
    """Only the dim band tells the fields apart."""
    loud = [1000 * (Y // 80) + grain(5, seed=band) for band in range(1, bands)]
    image = np.dstack([fields(-0.2, 0.8) + grain(0.002), *loud])
    assert finds(labels_of(image), FIELDS)
    assert pymsocl.segment(image).settings.color_space == "raw"


@pytest.mark.parametrize("image", [PHOTO, PHOTO * np.uint8([1, 1, 0]), PHOTO * 40.0 + 7])
def test_a_photos_bands_share_one_range(image):
    settings = pymsocl.segment(image).settings
    assert (settings.color_space, np.shape(settings.value_range)) == ("ycbcr", (2,))


SPOILT = {
    "fill": (X < 24, -9999),
    "mostly fill": (Y >= 40, 0),
    "the lowest float": (X < 24, np.finfo(np.float32).min),
    "saturation": (Y > 130, 65535),
    "hot pixels": (grain(1, seed=5) > 2.5, 30000 + grain(3000)),
    "a small cloud": (np.hypot(X - 20, Y - 20) < 12, 20000 + grain(300)),
    "a large cloud": (np.hypot(X - 80, Y - 80) < 38, 20000 + grain(300)),
}


@pytest.mark.parametrize("bands", [1, 4])
@pytest.mark.parametrize("name", SPOILT)
def test_a_minority_does_not_flatten_the_rest(name, bands):
    where, values = SPOILT[name]
    image = np.float32(fields(7000, 7600, bands) + grain(2, bands))
    image[where] = np.broadcast_to(values, where.shape)[where][:, None]
    assert finds(labels_of(image, min_size=5) * ~where, FIELDS)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("sigma", [0, 1e-3, 3])
def test_bright_objects_stay_apart_even_if_no_sample_meets_them(sigma, sign):
    image = 100 + np.random.default_rng(0).normal(0, sigma, (500, 500))
    for n, value in enumerate((600, 3000, 9000, 60000)):
        image[100:106, 100 + 6 * n : 106 + 6 * n] = value
    labels = labels_of(image * sign)
    assert len({labels[0, 0], *labels[103, 103:124:6]}) == labels.max() == 5


@pytest.mark.parametrize("sigma", [0.3, 1, 20, 3000])
@pytest.mark.parametrize("bands", [1, 2, 3, 6])
def test_noise_is_one_region(sigma, bands):
    assert pymsocl.segment(np.uint16(np.rint(20000 + grain(sigma, bands)))).n_regions == 1


@pytest.mark.parametrize("other", [100 + grain(5), 0 * X])
def test_a_band_with_nothing_in_it_does_no_harm(other):
    assert finds(labels_of(np.dstack([fields(200, 3000), other])), FIELDS)


def test_a_fine_drawing_is_no_noise():
    drawing = (X // 3 + Y // 3) % 2
    assert pymsocl.segment(drawing, min_size=1).n_regions == 54**2


@pytest.mark.parametrize(
    ("image", "top"),
    [(PHOTO // 9, 255), (PHOTO / 255, 1), (PHOTO * np.uint16(100), 65535), (PHOTO * 1.0, 255)],
)
def test_the_papers_presets_keep_the_nominal_range(image, top):
    assert pymsocl.segment(image, preset="paper-speed").settings.value_range == (0, top)


def test_an_overlay_has_a_photos_own_colours():
    result = pymsocl.segment(PHOTO)
    inside = ~result.boundaries()
    assert result.settings.value_range != (0, 255)
    assert np.array_equal(result.overlay()[inside], PHOTO[inside])


def test_speckled_power_in_decibels():
    power = 10 ** (fields(-60, 0) / 10) * np.random.default_rng(0).gamma(30, 1 / 30, X.shape)
    power[5, 5], power[6, 6] = 0, np.nan
    result = pymsocl.segment(power, decibels=True, min_size=20)
    assert finds(result.labels, FIELDS)
    assert not finds(labels_of(power, min_size=20), FIELDS)
    assert (result.labels == 0).sum() == 1
    assert result.settings.value_range == pytest.approx((-60, 0), abs=2)
    assert np.array_equal(
        labels_of(power * 1024, decibels=True, min_size=20) > 0, result.labels > 0
    )
    smoothed = pymsocl.smooth(power, decibels=True, range_bandwidth=2)
    assert np.nanmedian(abs(10 * np.log10(smoothed.clip(1e-9)) - fields(-60, 0))) < 0.3


@pytest.mark.parametrize("turned", [False, True])
def test_a_long_strip_has_the_regions_of_a_short_one(turned):
    belt = np.zeros((60, 12000), np.uint8)
    belt[10:50] = np.tile(np.uint8([0, 200, 0]).repeat(40), 100)
    assert pymsocl.segment(belt.T if turned else belt).n_regions == 101


def test_a_small_noisy_volume_is_not_shattered():
    z, y, x = np.indices((24, 48, 48))
    balls = ((z % 12 - 6) ** 2 + (y % 16 - 8) ** 2 + (x % 16 - 8) ** 2) < 20
    volume = 300 + 100 * balls + np.random.default_rng(0).normal(0, 14, z.shape)
    assert 19 <= pymsocl.segment_volume(volume).n_regions <= 38


def test_real_scenes_and_stacks(data):
    bands = [tifffile.imread(data / f"satellite/landsat8/B{band}.tif") for band in (2, 3, 4, 5)]
    assert np.bincount(labels_of(np.dstack(bands)).ravel()).max() < 0.2 * bands[0].size
    stack = pymsocl.read_volume(data / "microscopy/nuclei_3d_uint16.tif")
    assert 40 < pymsocl.segment_volume(stack).n_regions < 200


@pytest.mark.parametrize("form", ["nan", "masked", "nodata"])
def test_an_empty_band_is_skipped_by_name(form):
    image = fields(0.1, 0.5, 5)
    image[..., 1] = -9999 if form == "nodata" else np.nan
    given = np.ma.masked_invalid(image) if form == "masked" else image
    with pytest.warns(UserWarning, match="skipping band 1 "):
        result = pymsocl.segment(given, nodata=-9999 if form == "nodata" else None)
    assert np.array_equal(result.labels, FIELDS + 1)
    assert np.allclose(result.mean_image(), image, equal_nan=True)
    means = [name[-1] for name in result.regions if name.startswith("intensity_mean")]
    assert means == ["0", "2", "3", "4"]


def test_nodata_of_an_array():
    image = np.int16(fields(0, 1500, 4))
    image[:9], image[:, :9, 2] = -9999, -9999
    assert np.array_equal(labels_of(image, nodata=-9999) == 0, (Y < 9) | (X < 9))
    image = np.uint8(fields(0, 150, 4))
    image[:9] = 0
    assert np.array_equal(labels_of(image, nodata=0) == 0, Y < 9)
