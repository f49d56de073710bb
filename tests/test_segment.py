"""The promises of the public interface."""

import pickle

import numpy as np
import pytest
import reference
from PIL import Image
from scenes import patchwork

import pymsocl
from pymsocl.options.procedure import PRESETS

IMAGE = patchwork((150, 211))[0]
SIDES = [1, 2, 3, 15, 16, 17, 31, 64, 129, 257]


def random_job(seed):
    rng = np.random.default_rng(seed)
    shape = (1, 1) if seed < 2 else tuple(rng.choice(SIDES, 2))
    image = patchwork(shape, rng.choice([1, 3]), seed, noise=rng.choice([0, 3, 40]))[0]
    choices = {
        "preset": list(PRESETS),
        "spatial_bandwidth": [1, 2.5, 8, 20, 5000, "5%", "100%"],
        "range_bandwidth": [0.5, 4, 30, 1e12, "0.01%", "100%"],
        "min_size": [0, 1, 7, 100, 10**9],
        "abridging": [0.01, 0.5, 1],
        "kernels_per_round": [10, 100],
        "max_iter": [1, 3, 1000],
        "seed": [1, 2**32 - 1],
    }
    options = {k: v[rng.integers(len(v))] for k, v in choices.items() if rng.random() < 0.4}
    return image[..., 0] if image.shape[2] == 1 and seed % 2 else image, options


@pytest.mark.parametrize("seed", range(150))
def test_invariants(seed):
    image, options = random_job(seed)
    before = image.copy()
    result = pymsocl.segment(image, device="cpu", **options)
    labels = result.labels
    assert np.array_equal(image, before)
    assert (labels.dtype, labels.shape) == (np.int32, image.shape[:2])
    assert np.array_equal(np.unique(labels), np.arange(1, result.n_regions + 1))
    sizes = np.bincount(labels.ravel())[1:]
    assert sizes.min() >= min(result.settings.min_size, labels.size)
    if not options.get("preset", "").startswith("paper") or options.get("min_size", 0) > 1:
        across = labels[:, 1:] == labels[:, :-1]
        assert reference.count_pieces(across, labels[1:] == labels[:-1]) == result.n_regions
        assert np.array_equal(labels, reference.in_raster_order(labels))

    bands = image.reshape(labels.size, -1).T
    means = np.array([np.bincount(labels.ravel(), band)[1:] / sizes for band in bands]).T
    painted = result.mean_image()
    assert (painted.dtype, painted.shape) == (image.dtype, image.shape)
    assert np.abs(painted - means[labels - 1].reshape(image.shape)).max() <= 0.5


def test_random_jobs_give_the_same_labels_on_opencl(opencl):
    for image, options in map(random_job, range(150)):
        labels = (pymsocl.segment(image, device=d, **options).labels for d in ("cpu", opencl))
        assert np.array_equal(*labels), (image.shape, options)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_constant_image_is_one_region(preset):
    assert pymsocl.segment(np.full((70, 333, 3), 9, np.uint8), preset=preset).n_regions == 1


def test_boundaries_mark_both_sides():
    image = np.zeros((4, 5), np.uint8)
    image[2:, 3:] = 200
    assert pymsocl.segment(image).boundaries().astype(int).tolist() == [
        [0, 0, 0, 0, 0],
        [0, 0, 0, 1, 1],
        [0, 0, 1, 1, 1],
        [0, 0, 1, 1, 0],
    ]


@pytest.mark.parametrize(
    ("preset", "numbers"),
    [
        ("quality", (20, 7.65, 1, 25)),
        ("speed", (30, 10.2, 0.6, 57)),
        ("paper-quality", (20, 7.65, 1, 1)),
        ("paper-speed", (30, 10.2, 0.6, 1)),
    ],
)
def test_presets(preset, numbers):
    s = pymsocl.segment(np.tile(np.uint8([0, 255]).repeat(500), (300, 1)), preset=preset).settings
    assert (s.spatial_bandwidth, s.range_bandwidth, s.abridging, s.min_size) == pytest.approx(
        numbers
    )


def test_a_share_of_the_side_is_at_least_two_pixels():
    assert pymsocl.segment(IMAGE[:20, :20]).settings.spatial_bandwidth == 2


@pytest.mark.parametrize(
    "option",
    [
        {"spatial_bandwidth": 9},
        {"range_bandwidth": "1%"},
        {"min_size": 300},
        {"max_size": 30},
        {"abridging": 0.2},
        {"kernels_per_round": 10},
        {"max_iter": 1},
        {"seed": 1},
    ],
    ids=str,
)
def test_each_option_overrides_the_preset(option):
    image = patchwork((90, 120), patches=60, noise=20)[0]
    steps = {"max_iter": 40} if "abridging" in option else {}  # few kernels rest within three
    changed, usual = (pymsocl.segment(image, **steps, **each).labels for each in (option, {}))
    assert not np.array_equal(changed, usual)


def test_timings_add_up():
    timings = pymsocl.segment(IMAGE, device="cpu").timings
    total = timings.pop("total")
    assert timings.pop("transfer") == 0
    assert list(timings) == ["sampling", "seeking", "assignment", "merging"]
    assert min(timings.values()) > 0
    assert sum(timings.values()) <= total


def test_the_same_pixels_in_another_form_give_the_same_labels():
    frozen = IMAGE.copy()
    frozen.flags.writeable = False
    opaque = np.dstack([IMAGE, np.full(IMAGE.shape[:2], 255, np.uint8)])
    backwards = IMAGE[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]
    expected = pymsocl.segment(IMAGE)
    for form in (frozen, opaque, backwards, np.asfortranarray(IMAGE), Image.fromarray(IMAGE)):
        result = pymsocl.segment(form)
        assert np.array_equal(result.labels, expected.labels)
        assert result.mean_image().shape == np.shape(form)
        assert np.array_equal(result.mean_image()[..., :3], expected.mean_image())


def test_grey_and_its_three_band_copy_give_the_same_labels():
    grey = IMAGE[..., :1]
    assert np.array_equal(pymsocl.segment(grey).labels, pymsocl.segment(grey.repeat(3, 2)).labels)


def test_a_result_outlives_its_input_and_pickles():
    image = IMAGE.copy()
    result = pymsocl.segment(image)
    image[:] = 0
    for kept in (result, pickle.loads(pickle.dumps(result))):
        assert np.array_equal(kept.mean_image(), pymsocl.segment(IMAGE).mean_image())


@pytest.mark.parametrize("label", [-1, 10**6])
def test_labels_edited_out_of_range_are_refused(label):
    result = pymsocl.segment(IMAGE)
    result.labels[3, 3] = label
    with pytest.raises(ValueError, match="labels were changed"):
        result.mean_image()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"spatial_bandwidth": 0.02}, ValueError, r'spatial_bandwidth=0.02 .* use "2%"'),
        ({"range_bandwidth": 0.03}, ValueError, r'range_bandwidth=0.03 .* use "3%"'),
        ({"spatial_bandwidth": "2"}, ValueError, "'2' must be a number, or a share"),
        ({"spatial_bandwidth": "nan%"}, ValueError, "'nan%'"),
        ({"range_bandwidth": "0%"}, ValueError, "'0%'"),
        ({"range_bandwidth": -1}, ValueError, "-1 must be positive"),
        ({"spatial_bandwidth": float("inf")}, ValueError, "inf must be positive and finite"),
        ({"spatial_bandwidth": True}, TypeError, "True must be a number"),
        ({"preset": "fast"}, ValueError, "'fast' is unknown; use one of quality, speed"),
        ({"abridging": 6}, ValueError, "abridging=6 .* such as 0.6"),
        ({"min_size": 2.5}, TypeError, "2.5 must be an integer"),
        ({"min_size": -1}, ValueError, "min_size=-1"),
        ({"kernels_per_round": 0}, ValueError, "kernels_per_round=0"),
        ({"max_iter": 1001}, ValueError, "from 1 to 1000"),
        ({"threads": 0}, ValueError, "threads=0"),
        ({"seed": -1}, ValueError, "seed=-1"),
        ({"device": "cuda"}, ValueError, "'cuda' is unknown"),
        ({"sampling": "all"}, ValueError, "use one of adaptive, dense"),
        ({"color_space": "hsv"}, ValueError, "use one of auto, ycbcr, lab, raw"),
        ({"value_range": (9, 9)}, ValueError, "each low below its high"),
        ({"value_range": (0, np.nan)}, ValueError, "must be finite"),
        ({"value_range": 255}, TypeError, r"must be \(low, high\)"),
        ({"value_range": [(0, 9)] * 2}, ValueError, "2 pairs, and the image has 3 bands"),
        ({"value_range": (0, 1e9), "range_bandwidth": 8}, ValueError, "narrower value_range"),
        ({"mask": np.ones((3, 3), bool)}, ValueError, r"must be the image's \(150, 211\)"),
        ({"mask": np.ones((150, 211))}, TypeError, "pass bools"),
        ({"channel_axis": 3}, ValueError, "not an axis"),
        ({"channel_axis": 0, "color_space": "lab"}, ValueError, "has 150 bands"),
        ({"progress": "yes"}, TypeError, "True or a function"),
        ({"n_regions": 0}, ValueError, "n_regions=0"),
        ({"device": 0}, TypeError, "device=0"),
    ],
)
def test_bad_options_name_the_value_and_the_fix(options, error, message):
    with pytest.raises(error, match=message):
        pymsocl.segment(IMAGE, **options)


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [
        (IMAGE * 1j, TypeError, "not dtype complex128"),
        (None, TypeError, "not a NoneType"),
        ("photo.jpg", TypeError, "read_image reads files"),
        (IMAGE[None], ValueError, r"shape \(1, 150, 211, 3\)"),
        (IMAGE[0, :, 0], ValueError, r"shape \(211,\)"),
        (IMAGE.transpose(2, 0, 1), ValueError, r"shape \(3, 150, 211\).* channel_axis=0"),
        (IMAGE[:0], ValueError, "no pixels"),
        (np.zeros((5, 5, 0)), ValueError, "no pixels"),
        (np.zeros((300, 2, 257)), ValueError, "257 bands; the limit is 256"),
        (np.broadcast_to(np.uint8(0), (2**16, 2**15)), ValueError, "limits are 2147483647 pixels"),
        (np.broadcast_to(np.uint8(0), (1, 2**22 + 1)), ValueError, "4194304 a side"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_images_are_refused(image, error, message):
    with pytest.raises(error, match=message):
        pymsocl.segment(image)


def test_the_longest_side_allowed():
    row = np.repeat(np.uint8([[0, 200]]), 2**21, axis=1)
    assert np.array_equal(pymsocl.segment(row).labels, 1 + (row > 0))
