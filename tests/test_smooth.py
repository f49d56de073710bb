"""`smooth`, and dense sampling."""

import numpy as np
import pytest
import reference
from scenes import checkerboard, known_shapes, noise, patchwork
from steps import Steps

import pymsocl
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method.dense import overwrite_with_modes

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


def test_dense_sampling_keeps_a_slope():
    ramp = np.tile(np.linspace(0, 1, 300), (40, 1))
    assert np.abs(pymsocl.smooth(ramp, sampling="dense") - ramp)[:, 40:-40].max() < 0.01


def test_dense_regions_are_the_known_shapes_and_do_not_chain_through_a_slope():
    image, truth = known_shapes(height=400, width=600)
    labels = pymsocl.segment(image, sampling="dense").labels
    assert np.array_equal(labels, reference.in_raster_order(truth))
    ramp = np.tile(np.linspace(0, 1, 300), (40, 1))
    assert 5 < pymsocl.segment(ramp, sampling="dense").n_regions < 20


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
