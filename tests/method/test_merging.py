import numpy as np
import pytest
import reference
from scenes import patchwork
from steps import Steps

from pymsocl.method import merging

SHAPES = [(1, 1, 1), (1, 1, 70), (1, 70, 1), (1, 37, 48), (1, 70, 1100), (4, 9, 31)]


def speckled(shape, clusters, seed=0):
    """Blocks of random labels, with single pixels scattered over them."""
    rng = np.random.default_rng(seed)
    z, y, x = np.indices(shape)
    labels = rng.integers(1, clusters + 1, shape)[z // 2, y // 5, x // 21]
    return np.where(rng.random(shape) < 0.05, rng.integers(1, clusters + 1, shape), labels)


@pytest.mark.parametrize("pair_set", ["matrix", "table", "table that must grow"])
@pytest.mark.parametrize("shape", SHAPES)
def test_contacts_are_all_8_or_26_neighbours(make_backend, monkeypatch, shape, pair_set):
    if pair_set != "matrix":
        monkeypatch.setattr(merging, "MAX_MATRIX_WORDS", 0)
    if pair_set == "table that must grow":
        monkeypatch.setattr(merging, "FIRST_SLOTS_PER_CLUSTER", 1)
    steps, labels = Steps(make_backend, patchwork(shape)), speckled(shape, 1500)
    steps.set_labels(labels)
    sizes, pairs = merging.find_contacts(steps.label_image(), 1501)
    assert np.array_equal(sizes, np.bincount(labels.ravel(), minlength=1501))
    found = [tuple(pair) for pair in pairs[pairs[:, 0] > 0].tolist()]
    assert sorted(found) == sorted(reference.touching(labels, diagonals=True))


@pytest.mark.parametrize(("shape", "bands"), [((60, 80), 3), ((45, 45), 6), ((7, 20, 30), 3)])
def test_clusters_merge_by_equations_6_and_7(make_backend, shape, bands):
    volume = patchwork(shape, bands, patches=30, noise=5)
    steps = Steps(make_backend, volume, preset="paper-quality", spatial_bandwidth=4)
    labels, _, colours, region_of, *_ = steps.clusters(merge=True)
    expected = reference.merge(labels, colours, steps.hr)
    assert 1 < len(np.unique(expected)) < 0.8 * len(np.unique(labels))
    merged = reference.in_raster_order(region_of[labels])
    assert np.array_equal(merged, reference.in_raster_order(expected))
