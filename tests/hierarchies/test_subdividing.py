import numpy as np
import pytest
import reference
from scenes import curved_ramp, length_against_contours

import pymsocl

Y, X = np.indices((200, 300))
DISC = np.hypot(Y - 100, X - 100) < 60


@pytest.mark.parametrize("mask", [None, X % 100 > 3], ids=["whole", "masked"])
def test_a_drawing_has_hundreds_of_leaves_that_keep_its_borders(mask):
    tree = pymsocl.hierarchy(DISC, mask=mask)
    assert tree.n_leaves > 1000
    for count in (7, 60, 500, tree.n_leaves):
        labels = tree.cut(n_regions=count).labels
        assert len(np.unique(reference.pieces(labels[None])[0][labels > 0])) == count
        assert set(labels[DISC]) & set(labels[~DISC]) <= {0}
        assert np.bincount(labels.ravel())[1:].min() >= tree.settings.min_size
    assert np.array_equal(tree.cut(level=0).labels, labels)
    assert tree.cut(level=1e-20).n_regions < tree.n_leaves / 3


def test_a_flat_volume():
    assert pymsocl.segment_volume(np.zeros((20, 30, 30)), n_regions=50).n_regions == 50


def test_coarse_cuts_of_a_ramp_follow_its_contours():
    image, heights = curved_ramp((300, 400))
    assert length_against_contours(pymsocl.segment(image, n_regions=6).labels, heights) < 1.1
