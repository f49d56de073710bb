import hashlib
import itertools
import pickle

import numpy as np
import pytest
from PIL import Image
from scenes import checkerboard, known_shapes, made_of_integers, noise, patchwork
from scipy import ndimage
from steps import outcome_on

import pymsocl
from pymsocl.backends.cpu import CpuBackend
from pymsocl.hierarchies.leaves import rank_volume

IMAGE = patchwork((150, 211), noise=5)[0]


@pytest.fixture(scope="module")
def tree():
    return pymsocl.hierarchy(IMAGE)


def same_partition(a, b):
    return len(np.unique(a * (int(b.max()) + 1) + b)) == len(np.unique(a)) == len(np.unique(b))


def assert_cuts_are_exact_connected_and_nested(tree, counts):
    cuts = [tree.cut(n_regions=count) for count in counts]
    for count, cut in zip(counts, cuts, strict=True):
        numbers, firsts = np.unique(cut.labels, return_index=True)
        assert cut.n_regions == cut.settings.n_regions == count
        assert numbers.tolist() == list(range(1, count + 1))
        assert (np.diff(firsts) > 0).all()
        for number, box in enumerate(ndimage.find_objects(cut.labels), 1):
            assert ndimage.label(cut.labels[box] == number)[1] == 1
    for coarse, fine in itertools.pairwise(cuts):
        assert len(np.unique(fine.labels * 10**4 + coarse.labels)) == fine.n_regions


def test_cuts(tree):
    assert_cuts_are_exact_connected_and_nested(tree, [1, 2, 3, 12, 50, 499, 500, tree.n_leaves])


@pytest.mark.parametrize("seed", range(40))
def test_cuts_of_any_image_with_any_options(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 5, 33, 140, 300], 2)
    scenes = patchwork(shape, rng.choice([1, 3]), seed)[0], noise(*shape), checkerboard(*shape)
    tree = pymsocl.hierarchy(
        scenes[seed % 3] // rng.choice([1, 1, 255]).astype(np.uint8),
        preset=str(rng.choice(["quality", "paper-speed"])),
        spatial_bandwidth=rng.choice([6, 17, 40, 1e12]),
        min_size=[None, 10, 10**6][rng.choice(3, p=[0.5, 0.4, 0.1])],
    )
    counts = np.unique([1, *rng.integers(1, tree.n_leaves + 1, 2), tree.n_leaves])
    assert_cuts_are_exact_connected_and_nested(tree, counts)
    assert ((tree.levels > 0) & (tree.levels <= 1)).all()


def test_strength_is_on_the_scale_of_level(tree):
    strength = tree.boundary_strength()
    assert (strength.dtype, strength.shape) == (np.float32, IMAGE.shape[:2])
    assert (np.diff(tree.levels) >= 0).all()
    for level in (0, 1e-4, 0.01, 0.3, 1, *tree.levels[[5, -30, -4]]):
        assert np.array_equal(strength > level, tree.cut(level=level).boundaries())
    assert (tree.cut(level=0).n_regions, tree.cut(level=1).n_regions) == (tree.n_leaves, 1)


def test_segment_gives_the_cut(tree):
    result = pymsocl.segment(IMAGE, n_regions=12)
    assert np.array_equal(result.labels, tree.cut(n_regions=12).labels)
    assert np.abs(result.mean_image() - IMAGE.astype(int)).mean() < 6


def test_it_survives_pickling_and_edits_of_a_cut(tree):
    expected = tree.cut(level=0).labels.copy()
    tree.cut(level=0).labels[:] = 0
    assert np.array_equal(pickle.loads(pickle.dumps(tree)).cut(level=0).labels, expected)


@pytest.mark.parametrize("preset", ["quality", "paper-quality"])
def test_leaves_scale_with_the_bandwidth(preset):
    fine, coarse = (pymsocl.hierarchy(IMAGE, preset=preset, spatial_bandwidth=h) for h in (6, 18))
    assert fine.n_leaves > 4 * coarse.n_leaves
    assert np.bincount(coarse.cut(level=0).labels.ravel())[1:].min() >= 18**2 / 4


@pytest.mark.parametrize("step", [(60, 60, 60), (60, 0, 0), (0, 0, 60)])
@pytest.mark.parametrize("height", [320, 1000])
def test_known_shapes_are_the_last_to_join(step, height):
    image, truth = known_shapes(step=step, height=height, width=height * 3 // 2)
    assert same_partition(pymsocl.segment(image, n_regions=8).labels, truth)


def test_texture_parts_two_halves_of_one_mean_colour():
    image = np.full((300, 450), 128.0)
    image[:, 200:] += np.random.default_rng(0).normal(0, 12, (300, 250))
    labels = pymsocl.segment(image.astype(np.uint8), n_regions=2).labels
    assert ((labels == labels[0, 0]) == (np.arange(450) < 200)).mean() > 0.97


def test_a_smooth_sky_stays_whole_while_faint_objects_are_apart():
    y, x = np.indices((320, 480))
    ground = patchwork((120, 480), patches=30, noise=1)[0] // 3
    sky = np.stack([90 + y / 4, 130 + y / 5 + x / 30, 220 - y / 10], axis=-1)[:200]
    labels = pymsocl.segment(np.vstack([sky.round().astype(np.uint8), ground]), n_regions=25).labels
    assert len(np.unique(labels[:200])) == 1


def discs(count, radius):
    """The labels of discs in rows of 10, on a ground of 0."""
    y, x = np.indices((320, 480))
    numbers = 1 + y // 48 * 10 + x // 48
    return numbers * (np.hypot(y % 48 - 24, x % 48 - 24) < radius) * (numbers <= count)


@pytest.mark.parametrize("count", [1, 8, 50])
@pytest.mark.parametrize("slope", [0, 0.1])
def test_small_things_outlast_a_plain_ground(count, slope):
    truth = discs(count, 6)
    ground = 40 + slope * np.indices(truth.shape).sum(axis=0)
    image = np.random.default_rng(0).normal(ground + 90 * (truth > 0), 3).astype(np.uint8)
    assert (pymsocl.segment(image, n_regions=count + 1).labels > 1).sum() == (truth > 0).sum()


@pytest.mark.parametrize("blur", [1.5, 3])
def test_a_soft_edge_has_one_border(blur):
    """A ring that stayed would take the place of a disc."""
    truth = discs(20, 16)
    colours = np.float32([[50, 60, 90], [200, 160, 60]])[np.sign(truth)]
    image = ndimage.gaussian_filter(colours, (blur, blur, 0)).astype(np.uint8)
    labels = pymsocl.segment(image, n_regions=21).labels
    assert same_partition(labels[24::48, 24::48], truth[24::48, 24::48])
    assert ((labels > 1) == (truth > 0)).mean() > 0.97


@pytest.mark.parametrize("name", ["dunes", "courtyard", "tea_gardens"])
def test_a_coarse_cut_of_a_photo_has_few_specks(data, name):
    image = pymsocl.read_image(data / "photos" / f"{name}.jpg")[::2, ::2]
    labels = pymsocl.segment(image, n_regions=20).labels
    assert (np.bincount(labels.ravel())[1:] < 0.002 * labels.size).sum() <= 5


def test_the_most_bands_part_what_only_the_last_one_does():
    image = np.full((40, 60, 256), 100, np.uint8)
    image[:, 25:, -1] = 250
    labels = pymsocl.segment(image, n_regions=2, value_range=(0, 255), channel_axis=-1).labels
    assert (labels == 1 + (np.arange(60) >= 25)).all()


def test_a_line_too_thin_for_the_smaller_image_is_still_a_region():
    image = np.full((1000, 1500, 3), 100, np.uint8)
    image[502:504] = 220, 30, 200
    assert same_partition(
        pymsocl.segment(image, n_regions=3).labels, ndimage.label(image[..., 0] == 100)[0]
    )


def test_enlarged_images_mostly_have_the_same_cut():
    """Their soft edges have thin leaves, which must not outlast the faintest real border."""
    agreements = []
    for seed in range(12):
        image = patchwork((120, 160), patches=9, seed=seed)[0]
        large = np.asarray(Image.fromarray(image).resize((1280, 960), Image.Resampling.BICUBIC))
        small_cut, large_cut = (
            pymsocl.segment(each, n_regions=9, value_range=(0, 255)).labels
            for each in (image, large)
        )
        overlaps = np.zeros((10, 10))
        np.add.at(overlaps, (small_cut, large_cut[4::8, 4::8]), 1 / small_cut.size)
        agreements.append(min(overlaps.max(axis=0).sum(), overlaps.max(axis=1).sum()))
    assert sum(agreement > 0.97 for agreement in agreements) >= 9


def ranked(backend, volume, threads=1, **options):
    return outcome_on(backend, volume, threads, rank_volume, **options)


@pytest.mark.parametrize(
    ("shape", "bands", "bandwidth"),
    [
        ((90, 131), 3, 5),
        ((130, 700), 3, 40),
        ((60, 300), 1, 20),
        ((50, 300), 6, 20),
        ((9, 30, 260), 1, 20),
    ],
)
def test_every_build_gives_the_same_hierarchy(make_backend, shape, bands, bandwidth):
    volume = patchwork(shape, bands, patches=5)
    expected = ranked(CpuBackend(1, "baseline"), volume, spatial_bandwidth=bandwidth)
    found = ranked(make_backend(bands), volume, 3, spatial_bandwidth=bandwidth)
    assert all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))
    assert len(found[2]) == found[1] - 1


def test_a_graph_large_enough_for_threads_gives_the_hierarchy_of_one():
    image = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    one, three = (
        pymsocl.hierarchy(image, min_size=1, value_range=(0, 255), threads=count)
        for count in (1, 3)
    )
    assert one.n_leaves > 40_000
    assert np.array_equal(one.levels, three.levels)
    for level in one.levels[::20_000]:
        assert np.array_equal(three.boundary_strength() > level, one.cut(level=level).boundaries())


def test_grey_and_its_three_band_copy_have_one_hierarchy():
    grey, colour = (pymsocl.hierarchy(IMAGE[..., [0] * bands]) for bands in (1, 3))
    assert np.array_equal(grey.boundary_strength(), colour.boundary_strength())


@pytest.mark.parametrize(
    ("value_range", "expected"), [((0, 255), "598286077e10c5f3"), (None, "ba5d0147daf349f3")]
)
def test_the_hierarchy_is_that_of_this_release_on_every_machine(value_range, expected):
    """A change here belongs in the changelog."""
    strength = pymsocl.hierarchy(
        made_of_integers(), spatial_bandwidth=16, value_range=value_range
    ).boundary_strength()
    assert hashlib.sha256(strength.astype("<f4")).hexdigest()[:16] == expected


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "either n_regions or level"),
        ({"n_regions": 2, "level": 0.5}, TypeError, "either n_regions or level"),
        ({"n_regions": 0}, ValueError, "at least 1"),
        ({"n_regions": 10**6}, ValueError, "leaves; ask for fewer"),
        ({"n_regions": 2.5}, TypeError, "must be an integer"),
        ({"level": 30}, ValueError, "for a count, use n_regions"),
        ({"level": float("nan")}, ValueError, "from 0 to 1"),
        ({"level": "high"}, TypeError, "must be a number"),
    ],
)
def test_bad_cuts(tree, options, error, message):
    with pytest.raises(error, match=message):
        tree.cut(**options)


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="n_regions= is not an option"):
        pymsocl.hierarchy(IMAGE, n_regions=3)


def test_soft_boundaries_are_the_dilated_luma_less_the_luma():
    result = pymsocl.segment(IMAGE, preset="paper-quality")
    luma = result.mean_image() @ [0.299, 0.587, 0.114] / 255
    dilated = ndimage.grey_dilation(luma, footprint=ndimage.generate_binary_structure(2, 1))
    assert np.allclose(result.soft_boundaries(), dilated - luma, atol=1e-6)
    assert result.soft_boundaries().max() > 0.1
