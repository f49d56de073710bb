import numpy as np
import pytest
import reference

from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method import regions
from pymsocl.method.clusters import Clusters
from pymsocl.method.merging import merge_clusters
from pymsocl.method.pieces import IMAGE_PATCH, SPECK_SIZE
from pymsocl.method.slabs import LabelImage
from pymsocl.running.trial import run_for


def clustered(shape, bands, seed):
    """Clusters, padded as a backend stores them; their regions; and colours with no ties."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(1, 30, shape)[tuple(np.indices(shape) // 3)]
    labels = np.where(rng.random(shape) < 0.3, rng.integers(1, 30, shape), coarse)
    stored = np.pad(labels, ((0, 0), (0, 0), (0, 5))).astype(np.int32)
    colours = rng.integers(0, 30000, (30, bands), np.int32)
    return labels, stored, rng.integers(0, 4, 30, np.int32), colours


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 1, 513), (1, 257, 1), (1, 129, 257), (1, 260, 530), (18, 35, 67)]
)
def test_pieces_are_connected_across_patches_and_in_raster_order(shape, threads):
    labels, stored, region_of, colours = clustered(shape, 3, seed=0)
    found, _, numbers = regions.connected_regions(
        Clusters(stored, shape, colours, region_of), 0, threads
    )
    expected = reference.pieces(region_of[labels])
    assert np.array_equal(found, expected)
    assert len(numbers) == expected.max()


@pytest.mark.parametrize("min_size", [2, 20, 150])
@pytest.mark.parametrize(("shape", "bands"), [((1, 50, 70), 3), ((1, 41, 65), 5), ((6, 17, 23), 3)])
def test_small_pieces_join_the_neighbour_nearest_in_colour(shape, bands, min_size):
    labels, stored, region_of, colours = clustered(shape, bands, seed=min_size)
    found, *_ = regions.connected_regions(Clusters(stored, shape, colours, region_of), min_size, 2)
    expected = reference.pieces(region_of[labels])
    for size in (min(min_size, SPECK_SIZE), min_size):
        expected = reference.absorb(expected, colours[labels], size)
    assert np.array_equal(found, reference.in_raster_order(expected))


def test_a_thin_piece_that_is_small_in_each_patch_is_kept():
    shape, (_, height, width) = (1, 200, 300), IMAGE_PATCH
    clusters = np.ones(shape, np.int32)
    clusters[0, height - 4 : height + 4, width - 4 : width + 4] = 2
    region_of, colours = np.arange(3, dtype=np.int32), np.arange(3, dtype=np.int32)[:, None]
    for min_size, expected in ((64, clusters), (65, np.ones(shape))):
        found, *_ = regions.connected_regions(
            Clusters(clusters, shape, colours, region_of), min_size, 2
        )
        assert np.array_equal(found, expected)


def test_the_papers_regions_stay_unconnected_and_skip_empty_clusters():
    volume = np.zeros((1, 1, 4, 1), np.uint8)
    run = run_for(CpuBackend(1), Volume.of(volume), preset="paper-quality")
    stored = LabelImage.on_host(run.layout.pixels, 1)
    stored.download()[0, 0, :4] = 1, 3, 4, 1
    colours = np.array([[0], [9000], [5000], [700], [701]], np.int32)
    clusters = Clusters(stored.download(), (1, 1, 4), colours, np.arange(5, dtype=np.int32))
    labels, count = regions.label_regions(run, merge_clusters(run, clusters, stored))
    assert (labels.tolist(), count) == ([[[1, 2, 2, 1]]], 2)
