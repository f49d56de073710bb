"""Given the same features, paths and modes, only float32 rounding separates us from float64."""

import numpy as np
import pytest
import reference
from scenes import patchwork
from stage import Stage

from pymsocl import assignment
from pymsocl.assignment import Contest
from pymsocl.modes import Modes

OPEN = -1
CASES = [((61, 83), 3, 7.3), ((90, 150), 3, 21.1), ((33, 47), 1, 2.2), ((40, 37), 6, 9.1)]
VOLUME = ((9, 21, 35), 3, 3.3)


def open_counts(stage, labels):
    return np.bincount(stage.grid.cells_of(np.argwhere(labels == OPEN)), None, len(stage.all_cells))


def cover(stage, block, seeds, first_label):
    kernels = stage.seek(*seeds)
    seed_cells = stage.grid.cells_of(seeds[0])
    left = assignment.cover(
        stage.backend, stage.pixels, block, kernels, seed_cells, first_label, stage.all_cells
    )
    return stage.paths(kernels), left


@pytest.mark.parametrize(("shape", "bands", "hs"), [*CASES, VOLUME])
def test_paths_cover_by_equations_4_and_5_and_earlier_rounds_keep_theirs(
    make_backend, shape, bands, hs
):
    stage = Stage(
        make_backend, patchwork(shape, bands), preset="paper-quality", spatial_bandwidth=hs
    )
    expected = np.full(stage.grid.shape, OPEN)
    for first_label in (1, 16):
        seeds = stage.random_pixels(15, seed=first_label)
        paths, left = cover(stage, stage.layout.block, seeds, first_label)
        owners = reference.cover(stage.points(), paths, hs, stage.hr)
        won = (expected == OPEN) & (owners >= 0)
        expected[won] = owners[won] + first_label
        assert won.any()
        assert np.array_equal(stage.labels(), expected)
        assert np.array_equal(left, open_counts(stage, expected))


def test_a_kernel_covers_only_in_its_own_block(make_backend):
    stage = Stage(make_backend, np.zeros((1, 64, 64, 3), np.uint8), spatial_bandwidth=8)
    seeds = np.array([[0, 30, 30]], np.int32), stage.features()[0, :1, 0]
    paths, _ = cover(stage, (1, 2, 2), seeds, 1)
    covered = reference.cover(stage.points(), paths, 8, stage.hr) == 0
    assert covered[0, 33, 33]
    covered[:, 32:] = covered[..., 32:] = False
    assert np.array_equal(stage.labels() == 1, covered)


def assign(stage, positions, colours, contests):
    modes = Modes(stage.grid.bands)
    modes.add(positions, colours)
    procedure = stage.settings.procedure
    for contest in contests:
        left = assignment.assign_closest(
            stage.backend, stage.pixels, modes, stage.all_cells, contest, procedure
        )
    points = np.column_stack([positions, colours])
    costs = reference.mode_costs(
        stage.points(), points, stage.hs, stage.hr, procedure.distance_cost
    )
    return stage.labels(), costs, left


def cost_of(labels, costs):
    return np.take_along_axis(costs, np.maximum(labels - 1, 0)[None], axis=0)[0]


@pytest.mark.parametrize("share_open", [0.03, 1.0])
@pytest.mark.parametrize(("shape", "bands", "hs"), [*CASES, VOLUME])
def test_the_papers_leftovers_go_to_the_closest_mode_of_all(
    make_backend, shape, bands, hs, share_open
):
    stage = Stage(
        make_backend, patchwork(shape, bands), preset="paper-quality", spatial_bandwidth=hs
    )
    was_open = np.random.default_rng(0).random(stage.grid.shape) < share_open
    stage.set_labels(np.where(was_open, OPEN, 7))
    contests = assignment.contests(stage.layout, stage.settings.procedure)
    labels, costs, left = assign(stage, *stage.random_pixels(40), contests)
    assert not left.any()
    assert (labels[~was_open] == 7).all()
    assert (labels > 0).all()
    assert np.allclose(cost_of(labels, costs)[was_open], costs.min(axis=0)[was_open], rtol=1e-6)


@pytest.mark.parametrize("share_open", [0.03, 1.0])
def test_a_pixel_takes_the_closest_mode_that_fits_within_reach_of_its_tile(
    make_backend, share_open
):
    stage = Stage(make_backend, patchwork((96, 112), noise=16), spatial_bandwidth=7.9)
    was_open = np.random.default_rng(0).random(stage.grid.shape) < share_open
    stage.set_labels(np.where(was_open, OPEN, 7))
    positions, colours = stage.random_pixels(150)
    labels, costs, left = assign(stage, positions, colours, [Contest(reach=1.5, fit=2)])
    corners = np.moveaxis(np.indices(stage.grid.shape), 0, -1) // 16 * 16
    for cost, position in zip(costs, positions, strict=True):
        gaps = np.maximum(np.maximum(corners - position, position - corners - 15), 0)
        cost[np.linalg.norm(gaps, axis=-1) >= 1.5 * 7.9] = np.inf
    fits = was_open & (costs.min(axis=0) < 2**2)
    assert 0.2 < fits.sum() / was_open.sum() < 0.9
    assert np.array_equal(labels == OPEN, was_open & ~fits)
    assert np.allclose(cost_of(labels, costs)[fits], costs.min(axis=0)[fits], rtol=1e-6)
    assert np.array_equal(left, open_counts(stage, labels))


@pytest.mark.parametrize("share_open", [0.03, 1.0])
def test_of_equal_modes_the_first_wins(make_backend, share_open):
    stage = Stage(make_backend, patchwork((32, 32)), spatial_bandwidth=8)
    stage.set_labels(np.where(np.random.default_rng(0).random((32, 32)) < share_open, OPEN, 1))
    positions, colours = (values.repeat(40, axis=0) for values in stage.random_pixels(1))
    assert (assign(stage, positions, colours, [Contest(9)])[0] == 1).all()


def test_reopening_lets_every_pixel_choose_again(make_backend):
    stage = Stage(make_backend, patchwork((35, 33)), spatial_bandwidth=8)
    stage.set_labels(99)
    labels, costs, _ = assign(stage, *stage.random_pixels(9), [Contest(9, reopen=True)])
    assert np.array_equal(labels, costs.argmin(axis=0) + 1)
