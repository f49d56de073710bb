import numpy as np
import pytest
from scenes import patchwork
from stage import Stage

from pymsocl.shrinking import box_shape, shrink_features


@pytest.mark.parametrize(
    ("shape", "bands", "bandwidth", "box"),
    [
        ((33, 47), 3, 5, (1, 1, 1)),
        ((31, 700), 3, 50, (1, 5, 5)),
        ((50, 2600), 1, 180, (1, 19, 19)),
        ((5, 9, 300), 6, 20, (2, 2, 2)),
    ],
)
def test_each_sample_is_its_boxs_mean(make_backend, shape, bands, bandwidth, box):
    stage = Stage(make_backend, patchwork(shape, bands), spatial_bandwidth=bandwidth)
    assert box_shape(stage.grid) == box
    features, small = stage.features(), shrink_features(stage.backend, stage.pixels)
    for index in np.ndindex(small.shape[1:]):
        inside = features[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, box, strict=True))]
        assert np.array_equal(small[:, *index], np.floor(inside.mean(axis=(0, 1, 2)) + 0.5))
