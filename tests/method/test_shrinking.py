import numpy as np
import pytest
from scenes import patchwork
from steps import Steps

from pymsocl.hierarchies.cues import box_shape
from pymsocl.method.features import mean_features
from pymsocl.method.layout import in_samples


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
    steps = Steps(make_backend, patchwork(shape, bands), spatial_bandwidth=bandwidth)
    assert box_shape(steps.grid) == box
    features, small = steps.features(), mean_features(steps.run, steps.pixels, box)
    small = small.swapaxes(0, 1).reshape(bands, *in_samples(steps.grid.shape, box))
    for index in np.ndindex(small.shape[1:]):
        inside = features[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, box, strict=True))]
        assert np.array_equal(small[:, *index], np.floor(inside.mean(axis=(0, 1, 2)) + 0.5))
