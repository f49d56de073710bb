import pickle

import imageio.v3 as iio
import matplotlib
import numpy as np
import pytest
import reference
from scenes import patchwork
from skimage.measure import regionprops_table
from skimage.segmentation import find_boundaries, mark_boundaries

import pymsocl

IMAGE = patchwork((150, 211), noise=5)[0]
MASK = np.indices(IMAGE.shape[:2]).sum(axis=0) % 120 > 15
RESULT = pymsocl.segment(IMAGE, mask=MASK)
PROPERTIES = (
    "label",
    "area",
    "centroid",
    "bbox",
    *(f"intensity_{n}" for n in ("mean", "std", "min", "max")),
)


def assert_is_scikit_images(table, labels, image):
    expected = regionprops_table(labels, image.astype(float), PROPERTIES)
    assert list(table) == list(expected)
    for name, column in expected.items():
        assert np.allclose(table[name], column, rtol=1e-11, atol=1e-6), name


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        IMAGE[..., 0],
        IMAGE[..., :1],
        np.float32(IMAGE) / 7,
        IMAGE + 1e9,
        patchwork((150, 211), 6)[0] - np.int16(99),
    ],
)
def test_regions(image):
    result = pymsocl.segment(image, mask=MASK)
    assert_is_scikit_images(result.regions, result.labels, image)


def test_tables_do_not_depend_on_the_threads():
    tables = [pymsocl.segment(IMAGE / 7, threads=threads).regions for threads in (1, 5)]
    assert all(np.array_equal(tables[0][name], tables[1][name]) for name in tables[0])


def test_statistics_of_a_second_image():
    heights = np.random.default_rng(0).normal(900, 40, MASK.shape)
    assert_is_scikit_images(RESULT.measure(heights), RESULT.labels, heights)
    assert_is_scikit_images(
        RESULT.measure(IMAGE.transpose(2, 0, 1), channel_axis=0), RESULT.labels, IMAGE
    )
    with pytest.raises(ValueError, match=r"the labels' height and width, \(150, 211\)"):
        RESULT.measure(heights.T)


def test_gaps_in_a_second_image_are_skipped():
    heights = np.random.default_rng(0).normal(900, 40, MASK.shape)
    gaps = (RESULT.labels == 1) | (heights > 950)
    for image in (np.where(gaps, np.nan, heights), np.ma.array(heights, mask=gaps)):
        table = RESULT.measure(image)
        assert np.array_equal(table["area"], RESULT.regions["area"])
        assert np.isnan(table["intensity_mean"][0])
        assert table["intensity_std"][1] == pytest.approx(
            heights[(RESULT.labels == 2) & ~gaps].std()
        )


def test_adjacency():
    touching = reference.touching(RESULT.labels[None], diagonals=False)
    assert RESULT.adjacency().tolist() == sorted([a, b] for a, b in touching if a)


def test_boundaries_and_overlay_are_scikit_images():
    result = pymsocl.segment(IMAGE)
    assert np.array_equal(result.boundaries(), find_boundaries(result.labels))
    marked = mark_boundaries(IMAGE, result.labels, color=(1, 0, 0), mode="thick")
    assert np.array_equal(result.overlay(color=(255, 0, 0)), np.rint(255 * marked))
    with pytest.raises(ValueError, match="three integers from 0 to 255"):
        result.overlay(color=(1.0, 0, 0))


@pytest.mark.parametrize("bands", [[0, 1, 2], [0], [0, 0], [0, 1, 2, 0, 1]])
def test_an_overlay_shows_the_value_range(bands):
    result = pymsocl.segment(IMAGE[..., bands] * -8.0, value_range=(-2040, 0), mask=MASK)
    expected = np.broadcast_to(255 - IMAGE[..., bands[:3] if len(bands) > 2 else [0]], IMAGE.shape)
    inside = ~result.boundaries()
    assert np.array_equal(result.overlay()[inside], (expected * MASK[..., None])[inside])


def test_the_notebooks_picture_is_a_small_overlay():
    assert np.array_equal(iio.imread(RESULT._repr_png_()), RESULT.overlay())
    wide = pymsocl.segment(np.tile(IMAGE, (1, 10, 1)))
    assert iio.imread(wide._repr_png_()).shape == (50, 704, 3)


def test_plot():
    matplotlib.use("agg")
    axes = RESULT.plot()
    assert np.array_equal(axes.images[0].get_array(), RESULT.overlay())
    assert axes.get_xlim() == (-0.5, 210.5)
    assert RESULT.plot(axes) is axes


def test_a_result_of_any_image_pickles_and_outlives_its_input():
    image, mask = (IMAGE / 7).astype(">f4"), MASK.copy()
    result = pymsocl.segment(image, mask=mask)
    expected = result.mean_image()
    image[:], mask[:] = 0, False
    copy = pickle.loads(pickle.dumps(result))
    assert np.array_equal(copy.mean_image(), expected)
    assert_is_scikit_images(copy.regions, copy.labels, np.float32(IMAGE / 7))
