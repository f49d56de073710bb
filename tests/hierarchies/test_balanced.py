import numpy as np
import pytest
import reference
from scenes import patchwork

import pymsocl

IMAGE = patchwork((150, 290), patches=80, noise=6)[0]


@pytest.mark.parametrize(
    "options", [{}, {"min_size": 90}, {"mask": np.indices((150, 290))[1] % 100 > 2}]
)
def test_it_passes_through_the_result_of_plain_segment(options):
    plain = pymsocl.segment(IMAGE, **options)
    tree = pymsocl.hierarchy(IMAGE, merging="balanced", **options)
    assert tree.n_leaves > plain.n_regions
    assert np.array_equal(tree.cut(level=0.5).labels, plain.labels)
    assert np.array_equal(tree.cut(n_regions=plain.n_regions).labels, plain.labels)
    assert tree.cut(level=1).n_regions == (3 if "mask" in options else 1)


def test_cuts_are_exact_connected_and_free_of_specks():
    tree = pymsocl.hierarchy(IMAGE, merging="balanced")
    assert 0 < tree.levels[0] <= tree.levels[-1] <= 1
    assert (np.diff(tree.levels) >= 0).all()
    for count in (1, 2, 9, 40, 85, tree.n_leaves - 5):
        labels = tree.cut(n_regions=count).labels[None]
        assert labels.max() == count
        assert np.array_equal(labels, reference.pieces(labels))
    cut = pymsocl.segment(IMAGE, n_regions=10, merging="balanced")
    assert np.array_equal(cut.labels, tree.cut(n_regions=10).labels)
    assert cut.regions["area"].min() > 0.01 * cut.labels.size


@pytest.mark.parametrize("options", [{}, {"preset": "paper-quality"}, {"sampling": "dense"}])
def test_volumes_and_other_procedures(options):
    volume = patchwork((9, 30, 40), patches=9)
    assert pymsocl.segment_volume(volume, n_regions=4, merging="balanced", **options).n_regions == 4


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("mask", [np.zeros((4, 4), bool), np.eye(4, dtype=bool)])
def test_images_with_nothing_to_join(mask):
    tree = pymsocl.hierarchy(IMAGE[:4, :4], merging="balanced", mask=mask)
    assert tree.n_leaves == tree.cut(level=1).n_regions == mask.sum()
