import numpy as np
import pytest
from scenes import curved_ramp, is_one_region, length_against_contours
from scipy import ndimage
from steps import Steps

import pymsocl
from pymsocl._cpu.contours import part_clusters
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method import contours
from pymsocl.method.layout import in_samples


@pytest.mark.parametrize(
    ("shape", "bands"),
    [((256, 256), 1), ((301, 450), 3), ((300, 400), 5), ((700, 1003), 1), ((40, 150, 160), 1)],
)
def test_borders_in_a_ramp_are_its_contours(shape, bands):
    image, heights = curved_ramp(shape, bands)
    result = (pymsocl.segment if len(shape) == 2 else pymsocl.segment_volume)(image)
    assert 6 < result.n_regions < 40
    assert length_against_contours(result.labels, heights) < 1.1


@pytest.mark.parametrize("step", [21, 25, 40])
def test_a_faint_edge_across_a_ramp_stays_where_it_is(step):
    image, _ = curved_ramp((300, 400))
    inside = np.hypot(*(np.indices((300, 400)) - 150)) < 90
    labels = pymsocl.segment(image[..., 0] / 2 + step * inside, value_range=(0, 255)).labels
    share = ndimage.mean(inside, labels, 1 + np.arange(labels.max()))
    assert np.mean((share[labels - 1] > 0.5) != inside) < 0.0005


def test_a_line_too_thin_for_the_boxes_keeps_its_pixels():
    image = np.full((400, 3000), 100, np.uint8)
    image[:, 1500:] = image[200, 1200:] = 150
    labels = pymsocl.segment(image, spatial_bandwidth=200, value_range=(0, 255)).labels
    assert is_one_region(labels, image == 150)


@pytest.mark.parametrize(
    ("shape", "box"), [((1, 37, 150), (1, 4, 4)), ((9, 11, 70), (2, 3, 5)), ((1, 1, 9), (1, 1, 9))]
)
@pytest.mark.parametrize("channels", [1, 3])
def test_pixels_take_the_bins_of_the_interpolated_heights(shape, box, channels):
    rng, boxes = np.random.default_rng(0), in_samples(shape, box)
    heights = rng.uniform(-1.5, 1.5, (channels, *boxes)).astype(np.float32)
    knots, between = contours._knots(heights, rng.random(boxes) < 0.95)
    before = rng.integers(-1, 4, shape, np.int32)
    own_bins, first_parts = rng.integers(-1, 1, (4, channels), np.int32), np.int32([0, 10, 0, 50])
    part_clusters(labels := before.copy(), shape[2], knots, between, box, first_parts, own_bins, 2)

    places = (np.indices(shape).T - np.subtract(box, 1) / 2) / box + 1
    places = (places * (np.array(between.shape) > 1)).T
    exact = np.stack([ndimage.map_coordinates(k, places, order=1) for k in knots.T.swapaxes(1, 3)])
    offsets = np.floor(exact) - np.moveaxis(own_bins[before], -1, 0) + 1
    parted = (first_parts[before] > 0) & (before > 0) & between[*places.astype(int)].astype(bool)
    parted &= ((offsets >= 0) & (offsets < 3)).all(axis=0)
    parts = first_parts[before] + np.tensordot(3 ** np.arange(channels)[::-1], offsets, 1)
    assert np.array_equal(labels, np.where(parted, parts, before))


def test_a_band_is_the_parts_of_many_clusters():
    volume = curved_ramp((120, 200), 3)[0][None]
    steps = Steps(lambda _: CpuBackend(1), volume, spatial_bandwidth=8)
    clusters = steps.clusters()
    bands = clusters.region_of[clusters.labels]
    assert (bands < 0).mean() > 0.97
    assert len(np.unique(clusters.labels)) > 5 * len(np.unique(bands))
