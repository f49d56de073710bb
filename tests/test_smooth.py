"""`smooth`, and dense sampling."""

from functools import partial

import numpy as np
import pytest
import reference
from scenes import checkerboard, known_shapes, noise, patchwork
from steps import Steps, outcome_on

import pymsocl
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method import blending
from pymsocl.method.dense import overwrite_with_modes
from pymsocl.method.guide import FULL_TRUST, make_guide
from pymsocl.method.modes import Modes, Round
from pymsocl.results.smoothing import smooth_volume

SAMPLINGS = pytest.mark.parametrize("sampling", ["adaptive", "dense"])


def dense_modes(steps):
    modes = overwrite_with_modes(steps.run, steps.pixels)
    return modes.swapaxes(1, 2).reshape(*steps.grid.shape, -1)


@pytest.mark.parametrize(("shape", "bands"), [((21, 37), 3), ((19, 22), 1), ((5, 9, 11), 6)])
@pytest.mark.parametrize(("max_iter", "tolerance"), [(1, 0.02), (5, 0.06)])
def test_each_pixel_climbs_as_in_the_reference(make_backend, shape, bands, max_iter, tolerance):
    options = {"preset": "paper-quality", "spatial_bandwidth": 4.3, "max_iter": max_iter}
    steps = Steps(make_backend, patchwork(shape, bands, noise=6), sampling="dense", **options)
    points = steps.points()
    seeds = points.reshape(-1, 3 + bands)[::5]
    expected = [
        reference.climb(points, seed, steps.hs, steps.hr, max_iter)[-1, 3:] for seed in seeds
    ]
    errors = np.linalg.norm(dense_modes(steps).reshape(-1, bands)[::5] - expected, axis=1)
    assert np.percentile(errors, 98) < tolerance * steps.hr


@pytest.mark.parametrize(
    ("shape", "bands", "bandwidth"),
    [
        ((1, 1), 3, 2),
        ((67, 1), 1, 9),
        ((61, 99), 3, 8),
        ((70, 130), 4, 23),
        ((30, 33), 7, 1e9),
        ((9, 21, 35), 3, 8),
    ],
)
def test_every_build_gives_the_same_modes(make_backend, shape, bands, bandwidth):
    volume, options = (
        patchwork(shape, bands, noise=8),
        {"spatial_bandwidth": bandwidth, "max_iter": 9, "sampling": "dense"},
    )
    plain = Steps(lambda _: CpuBackend(1, "baseline"), volume, **options)
    assert np.array_equal(dense_modes(Steps(make_backend, volume, **options)), dense_modes(plain))


def test_our_samples_give_nearly_the_modes_of_all_pixels():
    image = patchwork((120, 160), patches=30, noise=8)[0]
    options = {"spatial_bandwidth": 8, "range_bandwidth": 16, "max_iter": 5, "sampling": "dense"}
    ours, exact = (
        pymsocl.smooth(image / 1, preset=p, **options) for p in ("quality", "paper-quality")
    )
    assert np.abs(ours - exact).mean() < 0.1 * np.abs(image - exact).mean()


@SAMPLINGS
@pytest.mark.parametrize("space", ["ycbcr", "lab", "raw"])
def test_noise_goes_and_edges_stay(sampling, space):
    image, truth = known_shapes(height=200, width=300)
    clean = 120 + 60 * np.array([0, 1, -1, 1, -1, 1, 0, -1])[truth, None]
    before = image.copy()
    smoothed = pymsocl.smooth(image, sampling=sampling, color_space=space, range_bandwidth=10)
    assert np.array_equal(image, before)
    assert np.abs(smoothed - clean).mean() < 0.7
    assert np.abs(smoothed - clean).max() < 15


@SAMPLINGS
@pytest.mark.parametrize("space", ["ycbcr", "lab", "raw"])
@pytest.mark.parametrize("range_bandwidth", [0.5, 16, "30%", 1e30])
def test_a_constant_image_is_unchanged(sampling, space, range_bandwidth):
    for colour in ((0, 0, 0), (255, 255, 255), (201, 63, 110), (77,)):
        image = np.full((9, 20, len(colour)), colour, np.uint8)
        options = {"sampling": sampling, "color_space": space, "range_bandwidth": range_bandwidth}
        assert np.abs(pymsocl.smooth(image, **options) - image.astype(int)).max() <= (
            range_bandwidth == 1e30
        )


@pytest.mark.parametrize(
    ("shape", "bands", "hs"), [((61, 83), 3, 5.3), ((45, 150), 1, 21.1), ((43, 67), 6, 4.1)]
)
def test_pixels_blend_the_modes_as_in_the_reference(make_backend, shape, bands, hs):
    volume = patchwork(shape, bands, patches=2, noise=4)
    volume[0, ::9, ::7] ^= 128  # details, too small for the guide to see
    steps = Steps(make_backend, volume, spatial_bandwidth=hs, range_bandwidth=10)
    features = steps.features().astype(float)
    positions, colours = (each.repeat(3, axis=0) for each in steps.random_pixels(40))
    plain = (positions[:, 1] % 9 > 0) | (positions[:, 2] % 7 > 0)
    positions, colours = positions[plain], colours[plain]
    modes = Modes.none(steps.grid).after(Round(steps.grid.cells_of(positions), positions, colours))
    guide = make_guide(steps.run, steps.pixels, noise=1)
    points, nearness = np.column_stack([positions, colours]), blending.nearness(modes, guide)
    blend = partial(
        reference.blends, modes=points, nearness=nearness, hs=hs, hr=steps.hr, own_cost=2**2 + 4.6
    )
    trust, means = guide[:, 0] / FULL_TRUST, guide[:, 1 : 1 + bands].swapaxes(1, 2).astype(float)
    expected, shares, weights = reference.guided_blends(features, trust, means, blend, steps.hr)

    blended = blending.blend_modes(steps.run, steps.pixels, modes, noise=1)
    found = np.moveaxis(blended.features(blended.offsets.swapaxes(0, 1)), 0, -1)
    kept = blended.offsets[:, 0] < 0
    assert (
        min(each.sum() for each in (kept, shares == 1, shares % 1 > 0, ~kept & (shares == 0))) > 9
    )
    assert nearness.min() == 1 < nearness.max()
    assert np.array_equal(kept, (shares == 0) & (weights == 0))
    assert np.abs(found - expected)[~kept].max() < 1.1 / blended.gain


@pytest.mark.parametrize(
    ("shape", "bands", "bandwidth"),
    [((1, 1), 3, 2), ((67, 1), 1, 9), ((131, 150), 3, 8), ((70, 130), 3, 23), ((30, 33), 6, 1e9)],
)
def test_every_build_gives_the_same_blends(make_backend, shape, bands, bandwidth):
    volume = patchwork(shape, bands, patches=4).astype(np.float32)
    volume[0, 20:24, 5:9] = np.nan
    found, expected = (
        outcome_on(backend, volume, steps=smooth_volume, spatial_bandwidth=bandwidth)
        for backend in (make_backend(bands), CpuBackend(1, "baseline"))
    )
    assert np.array_equal(found, expected, equal_nan=True)


@pytest.mark.parametrize("bands", [4, 17, 256])
def test_many_bands_blend_as_one_does(bands):
    grey = patchwork((40, 50), 1, patches=3)[0].astype(np.float32)
    options = {"color_space": "raw", "value_range": (0, 255), "channel_axis": -1}
    one, many = (pymsocl.smooth(grey.repeat(n, axis=2), **options) for n in (1, bands))
    assert np.abs(many - one).mean() < 0.1 * np.abs(grey - one).mean()


def ramps(height=300, width=420):
    y, x = np.mgrid[:height, :width]
    u, v, radius = x / width, y / height, np.hypot(x - 170, y - 160)
    return {
        "curved": 30 + 105 * u**2,
        "faint": 100 + 10 * u**2 + 5 * v,
        "cone": 40 + 0.5 * radius,
        "wavy": 128 + 40 * np.sin((0.6 * x + 0.8 * y) / 80),
        "sky": np.dstack([60 + 70 * v**2, 110 + 40 * v**2 + 10 * u, 230 - 40 * u * v]),
        "crossed": np.dstack([30 + 100 * u**2, 30 + 90 * v**1.5, 220 - 0.4 * radius]),
    }


@pytest.mark.parametrize("name", ramps(2, 2))
@pytest.mark.parametrize(("dtype", "unit"), [("u1", 1), ("u2", 257), ("f4", 1 / 255)])
def test_a_noisy_ramp_has_no_facets(name, dtype, unit):
    ramp = ramps()[name]
    values = np.random.default_rng(0).normal(ramp) * unit
    smoothed = pymsocl.smooth((values if dtype == "f4" else values.round()).astype(dtype)) / unit
    assert max(np.abs(np.diff(smoothed, axis=axis)).max() for axis in (0, 1)) <= 1
    assert np.abs(smoothed - ramp).mean() < 1


def test_flat_areas_stay_exactly_flat_up_to_their_edges():
    truth = known_shapes(height=200, width=300)[1]
    image = np.float32([0.1, 0.9, 0.3, 0.5, 0.7, 0.3, 0.9, 0.6])[truth]
    smoothed = pymsocl.smooth(image)
    assert len(np.unique(smoothed)) == len(np.unique(image))
    assert np.abs(smoothed - image).max() < 0.001


def test_details_too_small_for_a_mode_stay():
    image = np.random.default_rng(0).normal(100, 1, (300, 900)).round().astype(np.uint8)
    details = np.zeros(image.shape, bool)
    details[150], details[40::70, 30::90] = True, True
    image[details] += 70
    smoothed = pymsocl.smooth(image, value_range=(0, 255)).astype(int)
    assert np.abs(smoothed - 170)[details].max() <= 4
    assert (smoothed[~details] == 100).all()


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "f4"])
@pytest.mark.parametrize("bands", [1, 3, 5])
def test_each_type_has_the_blends_of_doubles(dtype, bands):
    image = patchwork((40, 300), bands)[0].astype(dtype) - (100 if dtype == "i2" else 0)
    mask = np.random.default_rng(0).random(image.shape[:2]) < 0.99
    found, expected = (pymsocl.smooth(each, mask=mask) for each in (image, image.astype(float)))
    assert found.dtype == dtype
    assert np.abs(found - expected).max() < (0.001 if dtype == "f4" else 0.501)


def test_dense_sampling_keeps_a_slope():
    ramp = np.tile(np.linspace(0, 1, 300), (40, 1))
    assert np.abs(pymsocl.smooth(ramp, sampling="dense") - ramp)[:, 40:-40].max() < 0.01


def test_dense_regions_are_the_known_shapes_and_do_not_chain_through_a_slope():
    image, truth = known_shapes(height=400, width=600)
    labels = pymsocl.segment(image, sampling="dense").labels
    assert np.array_equal(labels, reference.in_raster_order(truth))
    ramp = np.tile(np.linspace(0, 1, 300), (40, 1))
    assert 5 < pymsocl.segment(ramp, sampling="dense").n_regions < 30


@pytest.mark.parametrize("image", [noise(50, 70), checkerboard(50, 70), noise(1, 300), noise(1, 1)])
@pytest.mark.parametrize("spatial_bandwidth", [1, 9, 1e30])
@pytest.mark.parametrize("range_bandwidth", ["0.001%", "3%", 1e30])
def test_dense_sampling_of_hard_images(image, spatial_bandwidth, range_bandwidth):
    options = {
        "spatial_bandwidth": spatial_bandwidth,
        "range_bandwidth": range_bandwidth,
        "sampling": "dense",
    }
    result = pymsocl.segment(image, min_size=0, **options)
    assert np.array_equal(result.labels, reference.pieces(result.labels[None])[0])
    smoothed = pymsocl.smooth(image, **options)
    if range_bandwidth == "0.001%":
        assert np.array_equal(smoothed, image)
        assert result.n_regions == result.labels.size
    if range_bandwidth == 1e30:
        assert result.n_regions == 1


def test_the_papers_windows_are_refused_where_they_would_take_hours():
    with pytest.raises(ValueError, match="use preset='quality'"):
        pymsocl.smooth(
            noise(300, 300), preset="paper-quality", sampling="dense", spatial_bandwidth=99
        )


def test_smooth_has_no_minimum_size():
    with pytest.raises(TypeError, match="min_size= is not an option"):
        pymsocl.smooth(noise(9, 9), min_size=3)


@SAMPLINGS
def test_progress(sampling, capsys):
    calls, image = [], patchwork((90, 120))[0]
    pymsocl.segment(image, sampling=sampling, progress=lambda *call: calls.append(call))
    assert calls[0][0] == "seeking"
    assert calls[-1] == ("done", 1, 1)
    assert all(0 <= done <= total for _, done, total in calls)
    assert not capsys.readouterr().err
    pymsocl.smooth(image, sampling=sampling, progress=True)
    assert "done: 100%" in capsys.readouterr().err
