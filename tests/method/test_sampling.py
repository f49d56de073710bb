import numpy as np
import pytest
from scenes import patchwork
from steps import Steps

from pymsocl.method.sampling import Sampler, make_lattice

OPEN = -1


def positions_in_lattice(make_backend, seed):
    """The (y, x) that each sample came from, as the pixels' bands are their coordinates."""
    volume = np.zeros((1, 243, 251, 6), np.uint8)
    volume[0, ..., 0], volume[0, ..., 1] = np.indices((243, 251))
    steps = Steps(make_backend, volume, spatial_bandwidth=17, range_bandwidth=64, seed=seed)
    assert steps.layout.stride == (1, 2, 2)
    lattice = make_lattice(steps.run, steps.pixels)
    return steps.features(lattice)[0, ..., :2] - steps.colour_map.floor[:2]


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
    steps = Steps(make_backend, patchwork(shape), spatial_bandwidth=8, **options)
    rng = np.random.default_rng(1)
    cells = steps.grid.cells_of(np.argwhere(np.ones(steps.grid.shape)))
    is_open = rng.random(len(cells)) < rng.random(len(steps.all_cells))[cells] ** 6
    steps.set_labels(np.where(is_open, OPEN, 1).reshape(steps.grid.shape))
    sampler = Sampler(steps.run, steps.pixels)
    assert np.array_equal(sampler.open, np.bincount(cells))
    sampler.open[:] = np.bincount(cells, is_open)
    return steps, sampler, is_open.reshape(steps.grid.shape)


@pytest.mark.parametrize("shape", [(75, 101), (21, 37, 45)])
def test_each_cell_under_90_percent_gets_one_open_sample(make_backend, shape):
    steps, sampler, is_open = half_covered(make_backend, shape)
    seeds = sampler.next_seeds()
    wanting = np.flatnonzero(sampler.open > 0.1 * steps.grid.cell_sizes)
    assert 0 < len(wanting) < len(steps.all_cells)
    assert np.array_equal(seeds.cells, wanting)
    assert np.array_equal(steps.grid.cells_of(seeds.positions), wanting)
    assert is_open[tuple(seeds.positions.T)].all()
    assert np.array_equal(seeds.colours, steps.features()[tuple(seeds.positions.T)])


def test_a_limited_round_goes_where_most_is_open(make_backend):
    _, sampler, _ = half_covered(make_backend, (75, 101), kernels_per_round=5)
    seeds = sampler.next_seeds()
    assert sorted(sampler.open[seeds.cells]) == sorted(sampler.open)[-5:]


@pytest.mark.parametrize(("preset", "goes_on"), [("quality", True), ("paper-quality", False)])
def test_only_the_paper_stops_when_the_whole_is_99_percent_covered(make_backend, preset, goes_on):
    steps = Steps(make_backend, patchwork((100, 100)), preset=preset, spatial_bandwidth=8)
    sampler = Sampler(steps.run, steps.pixels)
    sampler.open[:] = 0
    sampler.open[0] = 101
    assert sampler.next_seeds() is not None
    sampler.open[0] = 99
    assert (sampler.next_seeds() is not None) == goes_on


def test_a_cell_gets_a_limited_number_of_seeds(make_backend):
    steps, sampler, _ = half_covered(make_backend, (40, 40))
    rounds = list(iter(sampler.next_seeds, None))
    assert len(rounds) == steps.settings.procedure.max_seeds_per_cell
