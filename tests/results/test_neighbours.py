"""What a result says of the pixels at its borders, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import patchwork

import pymsocl
from pymsocl.arrays.colour import LUMA

SHAPES = [(1, 1), (1, 70), (70, 1), (2, 2), (9, 64), (9, 65), (40, 131), (3, 1, 5), (5, 7, 66)]


def faces(labels):
    """Each neighbour's label, with the pixel's own past the image's edge."""
    padded, inner = np.pad(labels, 1, "edge"), (slice(1, -1),) * labels.ndim
    shifts = [(step, axis) for axis in range(labels.ndim) for step in (1, -1)]
    return np.stack([np.roll(padded, *shift)[inner] for shift in shifts])


@pytest.fixture(params=SHAPES, ids=str)
def result(request):
    rng, shape = np.random.default_rng(0), request.param
    image = rng.integers(0, 256, (*shape, 3), np.uint8)
    segment = pymsocl.segment if len(shape) == 2 else pymsocl.segment_volume
    return segment(image, mask=rng.random(shape) < 0.8, min_size=3, threads=3)


def test_boundaries_and_adjacency(result):
    labels, others = np.broadcast_arrays(result.labels, faces(result.labels))
    apart = (labels != others) & (labels > 0) & (others > 0)
    assert np.array_equal(result.boundaries(), apart.any(axis=0))
    pairs = np.column_stack([labels[apart], others[apart]])
    assert result.adjacency().tolist() == np.unique(np.sort(pairs), axis=0).tolist()


def test_soft_boundaries_see_only_regions(result):
    luma = np.zeros(result.n_regions + 1)
    luma[result.labels] = result.mean_image() @ LUMA / 255 * (result.labels > 0)
    rises = (luma[faces(result.labels)] - luma[result.labels]).max(axis=0).clip(0)
    assert np.allclose(result.soft_boundaries(), rises * (result.labels > 0), atol=1e-6)


def test_each_slice_of_an_overlay_has_its_own_boundaries(result):
    labels, others = result.labels, faces(result.labels)[-4:]
    drawn = ((labels != others) & (others > 0)).any(axis=0)
    image = np.random.default_rng(0).integers(0, 256, (*labels.shape, 3), np.uint8)
    expected = np.where(drawn[..., None], (1, 2, 3), image) * (labels > 0)[..., None]
    shown = replace(result, settings=replace(result.settings, value_range=(0, 255)))
    assert np.array_equal(shown.overlay(color=(1, 2, 3)), expected)


@pytest.mark.parametrize("bands", [1, 2, 3, 5])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint64, np.float32])
def test_an_overlay_shows_the_value_range(bands, dtype):
    image = patchwork((30, 40), bands)[0].astype(dtype)
    result = pymsocl.segment(image, value_range=(60, 200))
    levels = (image[..., :3] - np.float64(60)) * (255 / 140)
    levels = levels if bands > 2 else levels.mean(axis=-1, keepdims=True).repeat(3, axis=-1)
    inside = ~result.boundaries()
    assert np.array_equal(result.overlay()[inside], levels.clip(0, 255).round()[inside])
