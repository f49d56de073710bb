import numpy as np
import pytest
import reference
from scenes import noise, patchwork
from scipy import ndimage
from steps import outcome_on

import pymsocl
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.hierarchies.leaves import rank_volume
from pymsocl.method.pipeline import label_volume
from pymsocl.options.procedure import PRESETS

IMAGE = patchwork((140, 300), noise=4)[0]


def random_mask(shape, rng):
    """Blobs, speckle, a few lone pixels or a thin line; or their opposites."""
    field = rng.random(shape)
    kinds = [
        ndimage.uniform_filter(field, 25) > 0.5,
        field < 0.6,
        field < 0.001,
        np.indices(shape)[-1] == shape[-1] // 2,
    ]
    return kinds[rng.integers(4)] ^ (rng.random() < 0.3)


@pytest.mark.parametrize("seed", range(80))
def test_invariants(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 17, 140, 300], 2))
    image, mask = (
        patchwork(shape, rng.choice([1, 3, 4]), seed)[0] // (1 + seed % 7),
        random_mask(shape, rng),
    )
    options = {
        "preset": list(PRESETS)[seed % 4],
        "spatial_bandwidth": rng.choice([2, 7, 14, 30]),
        "min_size": rng.choice([2, 40]),
        "sampling": "dense" if seed % 5 == 0 and seed % 4 < 2 else "adaptive",
    }
    result = pymsocl.segment(image, mask=mask, **options)
    labels = result.labels
    assert np.array_equal(labels > 0, mask)
    assert np.array_equal(np.unique(labels[mask]), np.arange(1, result.n_regions + 1))
    assert np.array_equal(
        reference.in_raster_order(reference.pieces(labels[None])[0][mask]), labels[mask]
    )
    small = np.flatnonzero(np.bincount(labels.ravel()) < options["min_size"])
    assert not np.isin(result.adjacency(), small).any()

    other = np.where(mask[..., None], image, rng.integers(0, 256, image.shape, np.uint8))
    changed = pymsocl.segment(other, mask=mask, **options)
    assert np.array_equal(changed.labels, labels)
    assert np.array_equal(
        changed.mean_image(), np.where(mask[..., None], result.mean_image(), other)
    )


@pytest.mark.parametrize("preset", ["paper-quality", "paper-speed"])
def test_unconnected_regions_leave_the_mask_out(preset):
    mask = random_mask(IMAGE.shape[:2], np.random.default_rng(1))
    result = pymsocl.segment(IMAGE, mask=mask, preset=preset)
    assert np.array_equal(result.labels > 0, mask)
    assert len(np.unique(result.labels)) == result.n_regions + 1


def test_every_way_to_leave_pixels_out_agrees():
    mask = ndimage.uniform_filter(np.random.default_rng(0).random(IMAGE.shape[:2]), 25) > 0.5
    expected = pymsocl.segment(IMAGE, mask=mask).labels
    one_band = ~mask[..., None] & [False, True, False]
    for image in (
        np.ma.array(IMAGE, mask=one_band),
        *(
            np.where(one_band, bad, IMAGE).astype(t)
            for bad in (np.nan, np.inf, -np.inf)
            for t in ("f2", "f8")
        ),
    ):
        assert np.array_equal(pymsocl.segment(image).labels, expected)
        assert np.array_equal(pymsocl.segment(image, color_space="lab").labels > 0, mask)
        for sampling in ("adaptive", "dense"):
            smoothed = pymsocl.smooth(image, sampling=sampling)
            assert np.array_equal(smoothed[~mask], np.asarray(image)[~mask], equal_nan=True)
            of_bytes = pymsocl.smooth(IMAGE, mask=mask, sampling=sampling)
            assert np.abs(smoothed[mask] - of_bytes[mask].astype(float)).max() <= 0.6
    assert np.array_equal(pymsocl.segment(IMAGE, mask=mask * 255).labels, expected)


def test_a_small_island_keeps_its_own_colours():
    image, mask = np.zeros((900, 900, 3), np.uint8), np.zeros((900, 900), bool)
    mask[:300], mask[801:803, 700:706], image[:, 703:] = True, True, 200
    labels = pymsocl.segment(image, mask=mask, spatial_bandwidth=60, min_size=0).labels
    assert labels[801, 700:706].tolist() == [3, 3, 3, 4, 4, 4]


@pytest.mark.parametrize("options", [{}, {"sampling": "dense"}, {"preset": "paper-speed"}], ids=str)
@pytest.mark.parametrize("spatial_bandwidth", [3, 20])
def test_all_masked(options, spatial_bandwidth):
    image, options = np.full((40, 300), np.nan), options | {"spatial_bandwidth": spatial_bandwidth}
    tree = pymsocl.hierarchy(image, **options)
    for result in (pymsocl.segment(image, **options), tree.cut(level=0.5), tree.cut(n_regions=0)):
        assert (result.n_regions, result.labels.any(), len(result.adjacency())) == (0, False, 0)
        assert np.isnan(result.mean_image()).all()
        assert not result.overlay().any()
        assert {len(column) for column in result.regions.values()} == {0}
    assert not tree.boundary_strength().any()
    assert np.isnan(pymsocl.smooth(image, **options)).all()


@pytest.mark.parametrize("seed", range(12))
def test_a_hierarchy_ends_at_the_separate_areas(seed):
    rng = np.random.default_rng(seed)
    mask = random_mask(IMAGE.shape[:2], rng)
    options = {"mask": mask, "spatial_bandwidth": [6, 20][seed % 2]}
    tree, (areas, count) = pymsocl.hierarchy(IMAGE, **options), ndimage.label(mask)
    assert np.array_equal(tree.cut(n_regions=count).labels, areas)
    with pytest.raises(ValueError, match=f"at least {count}, the number of separate areas"):
        tree.cut(n_regions=count - 1)
    strength = tree.boundary_strength()
    assert np.array_equal(strength > 0.01, tree.cut(level=0.01).boundaries())
    other = np.where(mask[..., None], IMAGE, noise(*mask.shape))
    assert np.array_equal(pymsocl.hierarchy(other, **options).boundary_strength(), strength)


@pytest.mark.parametrize("shape", [(130, 290), (9, 40, 70)])
@pytest.mark.parametrize(
    "options",
    [
        {"spatial_bandwidth": 5},
        {"spatial_bandwidth": 17},
        {"preset": "paper-speed"},
        {"sampling": "dense", "max_iter": 3},
    ],
    ids=str,
)
def test_every_build_agrees(make_backend, shape, options):
    samples = patchwork(shape, 4) * np.uint16(257)
    mask = ndimage.uniform_filter(np.random.default_rng(0).random(samples.shape[:3]), 9) > 0.5
    options = {**options, "value_range": (0, 65535)}
    for stages in (label_volume, rank_volume):
        found, expected = (
            outcome_on(backend, Volume(samples, 4, mask), threads, stages, **options)
            for backend, threads in ((make_backend(4), 3), (CpuBackend(1, "baseline"), 1))
        )
        assert all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))
        assert np.array_equal(found[0] > 0, mask)


@pytest.mark.parametrize("spatial_bandwidth", [6, 20])
def test_a_masked_corner_leaves_far_pixels_their_closest_modes(spatial_bandwidth):
    mask = np.ones(IMAGE.shape[:2], bool)
    mask[0, 0] = False
    masked, whole = (
        pymsocl.smooth(IMAGE, mask=each, spatial_bandwidth=spatial_bandwidth)
        for each in (mask, None)
    )
    assert np.array_equal(masked[:, 200:], whole[:, 200:])
