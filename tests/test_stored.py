"""What a release has pickled still loads. The files were made by those releases."""

import lzma
import pickle
from pathlib import Path

import numpy as np

import pymsocl


def test_the_results_of_0_3_0():
    stored = pickle.loads(
        lzma.decompress((Path(__file__).parent / "stored/0.3.0.pickle.xz").read_bytes())
    )
    result, tree, frame, expected = stored.values()
    assert (result.settings.kernel, str(result.device)) == (pymsocl.Anisotropic(), "cpu")
    assert np.array_equal(result.mean_image(), expected["mean_image"])
    assert result.overlay().shape == (24, 32, 3)
    assert np.array_equal(tree.cut(n_regions=3).labels, expected["cut"])
    assert np.array_equal(frame.regions["area"], expected["frame_areas"])
