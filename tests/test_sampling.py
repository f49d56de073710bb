import numpy as np
import pytest
from scenes import patchwork
from stage import Stage

from pymsocl.sampling import Sampler, make_lattice

OPEN = -1


def positions_in_lattice(make_backend, seed):
    """The (y, x) that each sample came from, as the pixels' bands are their coordinates."""
    volume = np.zeros((1, 243, 251, 6), np.uint8)
    volume[0, ..., 0], volume[0, ..., 1] = np.indices((243, 251))
    stage = Stage(make_backend, volume, spatial_bandwidth=17, range_bandwidth=64)
    assert stage.layout.stride == (1, 2, 2)
    lattice = make_lattice(stage.backend, stage.pixels, stage.layout, seed)
    return stage.features(lattice)[0, ..., :2] - stage.colour_map.floor[:2]


def test_the_lattice_has_one_pixel_of_each_box_at_an_even_chance(make_backend):
    positions = positions_in_lattice(make_backend, seed=0)
    assert np.array_equal(positions // 2, np.moveaxis(np.indices((122, 126)), 0, -1))
    assert (positions < (243, 251)).all()
    corners = np.bincount((positions % 2 @ [2, 1]).ravel()) / (122 * 126)
    assert corners == pytest.approx([0.25] * 4, abs=0.015)
    moved = (positions != positions_in_lattice(make_backend, seed=2**32 - 1)).any(axis=-1)
    assert moved.mean() == pytest.approx(0.75, abs=0.02)


def half_covered(make_backend, shape, **options):
    """A sampler whose cells are covered to all degrees, and which samples are open."""
    stage = Stage(make_backend, patchwork(shape), spatial_bandwidth=8, **options)
    rng = np.random.default_rng(1)
    cells = stage.grid.cells_of(np.argwhere(np.ones(stage.grid.shape)))
    is_open = rng.random(len(cells)) < rng.random(len(stage.all_cells))[cells] ** 6
    stage.set_labels(np.where(is_open, OPEN, 1).reshape(stage.grid.shape))
    sampler = Sampler(stage.backend, stage.pixels, stage.settings, coverage=0.99)
    assert np.array_equal(sampler.open, np.bincount(cells))
    sampler.open[:] = np.bincount(cells, is_open)
    return stage, sampler, is_open.reshape(stage.grid.shape)


@pytest.mark.parametrize("shape", [(75, 101), (21, 37, 45)])
def test_each_cell_under_99_percent_gets_one_open_sample(make_backend, shape):
    stage, sampler, is_open = half_covered(make_backend, shape)
    seeds = sampler.next_seeds()
    wanting = np.flatnonzero(sampler.open > 0.01 * stage.grid.cell_sizes)
    assert 0 < len(wanting) < len(stage.all_cells)
    assert np.array_equal(seeds.cells, wanting)
    assert np.array_equal(stage.grid.cells_of(seeds.positions), wanting)
    assert is_open[tuple(seeds.positions.T)].all()
    assert np.array_equal(seeds.colours, stage.features()[tuple(seeds.positions.T)])


def test_a_limited_round_goes_where_most_is_open(make_backend):
    stage, sampler, _ = half_covered(make_backend, (75, 101), kernels_per_round=5)
    seeds = sampler.next_seeds(stage.layout.block_of_cell)
    assert sorted(sampler.open[seeds.cells]) == sorted(sampler.open)[-5:]


@pytest.mark.parametrize(("preset", "goes_on"), [("quality", True), ("paper-quality", False)])
def test_only_the_paper_stops_when_the_whole_is_99_percent_covered(make_backend, preset, goes_on):
    stage = Stage(make_backend, patchwork((100, 100)), preset=preset, spatial_bandwidth=8)
    sampler = Sampler(stage.backend, stage.pixels, stage.settings, coverage=0.99)
    sampler.open[:] = 0
    sampler.open[0] = 101
    assert sampler.next_seeds() is not None
    sampler.open[0] = 99
    assert (sampler.next_seeds() is not None) == goes_on


def test_a_cell_gets_a_limited_number_of_seeds(make_backend):
    stage, sampler, _ = half_covered(make_backend, (40, 40))
    rounds = list(iter(sampler.next_seeds, None))
    assert len(rounds) == stage.settings.procedure.max_seeds_per_cell
