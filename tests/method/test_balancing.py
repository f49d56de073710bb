"""Our merge rule: its costs against the reference, and what it promises users."""

import numpy as np
import pytest
import reference
from scenes import patchwork
from steps import Steps

import pymsocl
from pymsocl._cpu.graph import RegionGraph
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method.balancing import Balance
from pymsocl.method.clusters import Clusters
from pymsocl.method.pieces import split_into_pieces
from pymsocl.method.regions import label_regions

HS, HR = 10, 64
BALANCE = Balance(1 / HR, HS**2, 1 / HS, 0, (1, 1, 1))
BYTES = {"value_range": (0, 255)}


def graph_of(sizes, colours, edges, lengths, variances=0, step=0):
    """Colours, variances and the step are in range bandwidths."""
    sizes = np.int64(sizes)
    sums = np.rint(sizes[:, None] * np.reshape(colours, (len(sizes), -1)) * HR).astype(np.int64)
    spreads = np.rint(sizes * variances * HR**2).astype(np.int64)
    borders = np.int32(np.outer(lengths, [1, 8 * step]))
    return RegionGraph(np.column_stack([sizes, sums]), np.int32(edges), borders, spreads)


@pytest.mark.parametrize("bands", [1, 3, 4, 7])
def test_a_border_costs_what_the_formula_says(bands):
    rng = np.random.default_rng(bands)
    for _ in range(200):
        sizes, length = (10 ** rng.uniform(0.5, 5, 2)).astype(int), int(10 ** rng.uniform(0, 3))
        offset = np.rint(rng.normal(0, 10 ** rng.uniform(-1.3, 1), bands) * HR) / HR
        variance, step, history = 10 ** rng.uniform(-3, 0), rng.integers(8) / 8, []
        graph = graph_of(sizes, [0 * offset, offset], [(0, 1), (1, 0)], [length, 1], variance, step)
        graph.join_cheapest(BALANCE._asdict(), np.inf, 3, history=history)
        expected = reference.border_cost(sizes, offset, length + 1, step, variance, HS)
        assert history[0][1] == pytest.approx([expected], rel=2e-3)


@pytest.mark.parametrize("shape", [(1, 140, 300), (20, 40, 70)])
def test_borders_have_their_lengths_and_steps_across_patches(shape):
    z, y, x = np.indices(shape)
    labels = np.int32(1 + (x + y) // 37 % 3 + 3 * ((y + 2 * z) // 29 % 2))
    colours = np.arange(7, dtype=np.int32)[:, None] * HR
    clusters = Clusters(labels, shape, colours, np.arange(7, dtype=np.int32))
    balance = BALANCE._replace(box_pixels=1e-9, face_lengths=(3, 2, 1))  # so that nothing joins
    _, _, contacts = split_into_pieces(clusters, 0, balance, 2)
    parted = contacts.borders[:, 1] > 0
    steps = [(abs(np.diff(labels, axis=axis)), face) for axis, face in enumerate((3, 2, 1))]
    assert contacts.borders[parted, 0].sum() == sum(face * (s > 0).sum() for s, face in steps)
    assert contacts.borders[:, 1].sum() == sum(8 * face * s.sum() for s, face in steps)


def test_joins_do_not_chain_along_a_row_of_even_steps():
    count = 200
    edges = np.column_stack([np.arange(count - 1), np.arange(1, count)])
    graph = graph_of([HS**2] * count, np.arange(count) / 4, edges, [HS] * (count - 1))
    BALANCE.merge(graph)
    assert 1 < np.bincount(graph.region_of).max() <= 6


def test_the_order_of_the_edges_decides_nothing():
    rng, nodes = np.random.default_rng(0), np.arange(900).reshape(30, 30)
    edges = np.vstack([np.c_[a[:-1].ravel(), a[1:].ravel()] for a in (nodes, nodes.T)])
    colours, found = rng.integers(0, 4, 900), []
    for _ in range(3):
        shuffled = rng.permuted(rng.permutation(edges), axis=1)
        BALANCE.merge(graph := graph_of([25] * 900, colours, shuffled, [5] * len(edges)))
        found.append(graph.region_of)
    assert 20 < len(graph) < 400
    assert (found == found[0]).all()


@pytest.mark.parametrize(("shape", "bands"), [((150, 290), 3), ((40, 45), 6), ((20, 40, 70), 1)])
def test_no_border_is_left_that_costs_under_1(shape, bands):
    volume = patchwork(shape, bands, patches=150, noise=6) // 2
    steps = Steps(lambda _: CpuBackend(2), volume, spatial_bandwidth=6)
    clusters = steps.clusters()
    colours = clusters.colours[clusters.labels] / steps.hr
    labels, count = label_regions(steps.run, clusters._replace(labels=clusters.labels.copy()))
    assert np.array_equal(labels, reference.pieces(labels))
    sizes = np.bincount(labels.ravel())
    means = np.array([colours[labels == label].mean(axis=0) for label in range(1, count + 1)])
    costs = [
        reference.border_cost(
            sizes[[a, b]], means[a - 1] - means[b - 1], length, 0, 0, 6, len(shape)
        )
        for (a, b), length in reference.border_lengths(labels).items()
        if np.linalg.norm(means[a - 1] - means[b - 1]) > 0.75
    ]
    assert 0.999 < min(costs) < 1.5


@pytest.mark.parametrize(
    ("shape", "sigma", "options"),
    [
        ((60, 80, 3), 1, {}),
        ((300, 400), 10, {}),
        ((300, 400, 3), 10, BYTES),
        ((500, 700, 3), 4, {"spatial_bandwidth": 5}),
        ((300, 300, 8), 4, {"spatial_bandwidth": 2}),
        ((150, 200, 3), 6, {"sampling": "dense"}),
        ((150, 200, 3), 6, {"kernel": "anisotropic", "preset": "speed"}),
    ],
    ids=str,
)
def test_a_flat_noisy_image_is_one_region(shape, sigma, options):
    image = np.random.default_rng(0).normal(128, sigma, shape).round().astype(np.uint8)
    assert pymsocl.segment(image, **options).n_regions == 1


def test_a_flat_noisy_volume_is_one_region():
    assert pymsocl.segment_volume(np.random.default_rng(0).normal(0, 1, (64,) * 3)).n_regions == 1


@pytest.mark.parametrize(("bandwidth", "count"), [(4, 2), (10, 2), (30, 1)])
def test_the_range_bandwidth_says_how_much_large_areas_may_differ(bandwidth, count):
    image = np.random.default_rng(0).normal(100 + 10 * (np.arange(400) > 170), 1, (300, 400))
    result = pymsocl.segment(image, range_bandwidth=bandwidth, color_space="raw", **BYTES)
    assert result.n_regions == count


def test_a_texture_does_not_dissolve_into_a_ground_of_nearly_its_colour():
    rng, (y, x) = np.random.default_rng(0), np.indices((240, 360))
    inside = np.hypot(y - 120, x - 180) < 60
    image = rng.normal(90 + 12 * inside[..., None], 6, (240, 360, 3))
    labels = pymsocl.segment(image, **BYTES).labels
    assert np.isin(labels, np.bincount(labels[inside]).argmax()).mean() < 0.16


@pytest.mark.parametrize(("side", "radius"), [(400, 2.1), (512, 3), (1500, 7)])
def test_small_features_of_high_contrast_survive(side, radius):
    rng, (y, x) = np.random.default_rng(side), np.indices((side, side))
    image = rng.normal(np.dstack([200 + 0.02 * x, 160 + 0.02 * y, 140 + 0 * x]), 3)
    centres = np.rint(rng.uniform(0.1, 0.9, (8, 2)) * side)
    pupils = [np.hypot(y - row, x - column) < radius for row, column in centres]
    image[np.any(pupils, axis=0)] = 30
    labels = pymsocl.segment(image, **BYTES).labels
    assert all(np.array_equal(labels == labels[pupil][0], pupil) for pupil in pupils)


@pytest.mark.parametrize("max_size", [1, 7, 150, 3000, 20_000])
def test_no_region_is_over_max_size(max_size):
    image = patchwork((150, 290), patches=4)[0]
    result = pymsocl.segment(image, max_size=max_size, mask=image[..., 0] % 61 > 0)
    sizes = np.bincount(result.labels.ravel())[1:]
    assert max_size / 4 < np.median(sizes) <= sizes.max() <= max_size
    assert len(np.unique(reference.pieces(result.labels[None])[0][result.labels > 0])) == len(sizes)


def test_max_size_keeps_borders_and_min_size():
    truth = np.hypot(*(np.indices((200, 300)) - 100)) < 60
    labels = pymsocl.segment(truth * np.uint8(200), max_size=900, min_size=100).labels
    sizes = np.bincount(labels.ravel())[1:]
    assert 100 <= sizes.min() <= sizes.max() <= 900
    assert not np.intersect1d(labels[truth], labels[~truth]).size


def test_max_size_in_volumes_and_video():
    volume = patchwork((8, 40, 70), patches=3)
    assert np.bincount(pymsocl.segment_volume(volume, max_size=500).labels.ravel()).max() <= 500
    frames = [result.labels for result in pymsocl.segment_video([volume[0]] * 4, max_size=200)]
    assert max(np.bincount(labels.ravel()).max() for labels in frames) <= 200
    assert (frames == frames[0]).all()


def test_a_lower_min_size_keeps_smaller_details_if_they_stand_out():
    image = np.full((600, 800), 100, np.uint8)
    image[300:310, 400:410], image[100:110, 100:110] = 255, 130
    counts = [
        pymsocl.segment(image, spatial_bandwidth=60, min_size=least, **BYTES).n_regions
        for least in (None, 10)
    ]
    assert counts == [1, 2]


def test_a_max_size_that_nothing_reaches_changes_nothing():
    image = patchwork((150, 290), patches=30)[0]
    limited, free = (pymsocl.segment(image, max_size=most).labels for most in (10**6, None))
    assert np.array_equal(limited, free)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_size": 0}, "max_size=0"),
        ({"max_size": 10, "min_size": 11}, "at most max_size=10"),
        ({"max_size": 10, "n_regions": 3}, "give one of them"),
        ({"max_size": 10, "preset": "paper-speed"}, "needs preset='quality'"),
        ({"merging": "ward"}, "objects"),
    ],
)
def test_options_that_contradict_each_other(options, words):
    with pytest.raises(ValueError, match=words):
        pymsocl.segment(np.zeros((5, 5)), **options)
