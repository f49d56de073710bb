import numpy as np
import pytest
import reference
from steps import Steps


def every_kind_of_colour(bands):
    rng = np.random.default_rng(0)
    volume = rng.integers(0, 256, (2, 19, 37, bands), np.uint8)
    volume[1] = 255 * rng.integers(0, 2, volume.shape[1:])
    volume[0, 0, 0] = 0
    return volume


@pytest.mark.parametrize("bands", [1, 3, 6])
@pytest.mark.parametrize("range_bandwidth", ["0.01%", 0.5, "3%", "100%"])
def test_features_are_half_luma_and_chroma_within_one_unit(make_backend, bands, range_bandwidth):
    volume = every_kind_of_colour(bands)
    steps = Steps(make_backend, volume, range_bandwidth=range_bandwidth)
    features = steps.features()
    expected = reference.features(volume) * steps.colour_map.units_per_level
    black = features[0, 0, 0]
    assert features.min() >= 0
    assert np.abs(features - black - expected).max() < 0.55


def test_a_unit_is_a_64th_of_the_range_bandwidth(make_backend):
    steps = Steps(make_backend, every_kind_of_colour(3), range_bandwidth="3%")
    assert steps.colour_map.units_per_level * 0.03 * 255 == pytest.approx(64)
    assert steps.hr == pytest.approx(64)


@pytest.mark.parametrize("range_bandwidth", [0.5, 1.7, 7.65, 10.2, 99])
def test_grey_is_the_same_in_one_band_and_in_three(make_backend, range_bandwidth):
    grey = np.arange(256, dtype=np.uint8).reshape(1, 1, -1, 1)
    one, three = (
        Steps(make_backend, volume, range_bandwidth=range_bandwidth).features()
        for volume in (grey, grey.repeat(3, axis=3))
    )
    assert np.array_equal(one[..., 0], three[..., 0])
    assert (three[..., 1:] == three[0, 0, 0, 1:]).all()
