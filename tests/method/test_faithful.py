"""What full resolution promises. bench/quality.py tries many more of each."""

import numpy as np
import pytest
import scenes

import pymsocl

MAGENTA = (255, 0, 255)


@pytest.mark.parametrize(
    ("step", "preset"),
    [((60, 60, 60), "quality"), ((0, 0, 60), "quality"), ((60, 60, 60), "speed")],
)
def test_borders_of_known_shapes_are_exact_at_16_megapixels(step, preset):
    image, truth = scenes.known_shapes(step=step)
    result = pymsocl.segment(image, preset=preset)
    assert result.n_regions == truth.max() + 1
    for number in range(result.n_regions):
        assert scenes.is_one_region(result.labels, truth == number)


def assert_comes_out_whole(image, inside):
    marked = image.copy()
    marked[inside] = MAGENTA
    assert scenes.is_one_region(pymsocl.segment(marked).labels, inside)


def test_a_line_and_a_square_on_a_photo_are_regions_of_their_own(photo):
    rng, shape = np.random.default_rng(photo[0, 0]), photo.shape[:2]
    for angle in (0, np.pi / 2 + 0.006, rng.uniform(0, np.pi)):
        assert_comes_out_whole(photo, scenes.line_across(shape, rng, angle))
    assert_comes_out_whole(photo, scenes.square_within(shape, rng))


def test_a_line_that_the_lattice_hardly_samples_stays_whole():
    """Its kernels once slid along it towards the few samples, and left gaps."""
    rng, image = np.random.default_rng(0), np.full((300, 12000, 3), 90, np.uint8)
    for angle in rng.normal(0, 0.002, 12):
        inside = scenes.line_across(image.shape[:2], rng, angle)
        marked = image.copy()
        marked[inside] = MAGENTA
        assert scenes.is_one_region(pymsocl.segment(marked, min_size=100).labels, inside)


def test_no_photo_collapses_into_a_few_regions(photo):
    result = pymsocl.segment(photo)
    sample = photo[::5, ::5].astype(float)
    unexplained = ((result.mean_image()[::5, ::5] - sample) ** 2).mean() / sample.var((0, 1)).mean()
    assert result.n_regions > 30
    assert unexplained < 0.25


def test_a_gradient_does_not_chain_into_one_region():
    ramp = np.broadcast_to(np.linspace(0, 255, 1500).astype(np.uint8), (400, 1500))
    for preset in ("quality", "paper-quality"):
        assert pymsocl.segment(ramp, preset=preset).n_regions >= 5
