"""Given the same features, paths and modes, only float32 rounding separates us from float64."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from scenes import patchwork
from steps import Steps

from pymsocl.method import assignment
from pymsocl.method.closest import ModeTable, Search, assign_closest, searches
from pymsocl.method.modes import Modes, Round

OPEN = -1
CASES = [((61, 83), 3, 7.3), ((90, 150), 3, 21.1), ((33, 47), 1, 2.2), ((40, 37), 6, 9.1)]
VOLUME = ((9, 21, 35), 3, 3.3)


def open_counts(steps, labels):
    return np.bincount(steps.grid.cells_of(np.argwhere(labels == OPEN)), None, len(steps.all_cells))


def cover(steps, block, seeds, first_label):
    kernels = steps.seek(*seeds)
    reach = assignment.covering_reach(steps.pixels, kernels)
    run = steps.run._replace(layout=replace(steps.layout, block=block))
    left = assignment.cover(run, steps.pixels, kernels, reach, first_label, steps.all_cells)
    return steps.paths(kernels), left


@pytest.mark.parametrize(("shape", "bands", "hs"), [*CASES, VOLUME])
def test_paths_cover_by_equations_4_and_5_and_earlier_rounds_keep_theirs(
    make_backend, shape, bands, hs
):
    steps = Steps(
        make_backend, patchwork(shape, bands), preset="paper-quality", spatial_bandwidth=hs
    )
    expected = np.full(steps.grid.shape, OPEN)
    for first_label in (1, 16):
        seeds = steps.random_pixels(15, seed=first_label)
        paths, left = cover(steps, steps.layout.block, seeds, first_label)
        owners = reference.cover(steps.points(), paths, hs, steps.hr)
        won = (expected == OPEN) & (owners >= 0)
        expected[won] = owners[won] + first_label
        assert won.any()
        assert np.array_equal(steps.labels(), expected)
        assert np.array_equal(left, open_counts(steps, expected))


def test_a_kernel_covers_only_in_its_own_block(make_backend):
    steps = Steps(make_backend, np.zeros((1, 64, 64, 3), np.uint8), spatial_bandwidth=8)
    seeds = np.array([[0, 30, 30]], np.int32), steps.features()[0, :1, 0]
    paths, _ = cover(steps, (1, 2, 2), seeds, 1)
    covered = reference.cover(steps.points(), paths, 8, steps.hr) == 0
    assert covered[0, 33, 33]
    covered[:, 32:] = covered[..., 32:] = False
    assert np.array_equal(steps.labels() == 1, covered)


def assign(steps, positions, colours, planned):
    found = Round(steps.grid.cells_of(positions), positions, colours)
    modes = ModeTable.of(Modes.none(steps.grid).after(found), steps.pixels)
    procedure = steps.settings.procedure
    for search in planned:
        left = assign_closest(steps.run, steps.pixels, modes, steps.all_cells, search)
    points = np.column_stack([positions, colours])
    costs = reference.mode_costs(
        steps.points(), points, steps.hs, steps.hr, procedure.distance_cost
    )
    return steps.labels(), costs, left


def cost_of(labels, costs):
    return np.take_along_axis(costs, np.maximum(labels - 1, 0)[None], axis=0)[0]


@pytest.mark.parametrize("share_open", [0.03, 1.0])
@pytest.mark.parametrize(("shape", "bands", "hs"), [*CASES, VOLUME])
def test_the_papers_leftovers_go_to_the_closest_mode_of_all(
    make_backend, shape, bands, hs, share_open
):
    steps = Steps(
        make_backend, patchwork(shape, bands), preset="paper-quality", spatial_bandwidth=hs
    )
    was_open = np.random.default_rng(0).random(steps.grid.shape) < share_open
    steps.set_labels(np.where(was_open, OPEN, 7))
    planned = searches(steps.layout, steps.settings.procedure)
    labels, costs, left = assign(steps, *steps.random_pixels(40), planned)
    assert not left.any()
    assert (labels[~was_open] == 7).all()
    assert (labels > 0).all()
    assert np.allclose(cost_of(labels, costs)[was_open], costs.min(axis=0)[was_open], rtol=1e-6)


@pytest.mark.parametrize("share_open", [0.03, 1.0])
def test_a_pixel_takes_the_closest_mode_that_fits_within_reach_of_its_tile(
    make_backend, share_open
):
    steps = Steps(make_backend, patchwork((96, 112), noise=16), spatial_bandwidth=7.9)
    was_open = np.random.default_rng(0).random(steps.grid.shape) < share_open
    steps.set_labels(np.where(was_open, OPEN, 7))
    positions, colours = steps.random_pixels(150)
    labels, costs, left = assign(steps, positions, colours, [Search(reach=1.5, fit=2)])
    corners = np.moveaxis(np.indices(steps.grid.shape), 0, -1) // 16 * 16
    for cost, position in zip(costs, positions, strict=True):
        gaps = np.maximum(np.maximum(corners - position, position - corners - 15), 0)
        cost[np.linalg.norm(gaps, axis=-1) >= 1.5 * 7.9] = np.inf
    fits = was_open & (costs.min(axis=0) < 2**2)
    assert 0.2 < fits.sum() / was_open.sum() < 0.9
    assert np.array_equal(labels == OPEN, was_open & ~fits)
    assert np.allclose(cost_of(labels, costs)[fits], costs.min(axis=0)[fits], rtol=1e-6)
    assert np.array_equal(left, open_counts(steps, labels))


@pytest.mark.parametrize("share_open", [0.03, 1.0])
def test_of_equal_modes_the_first_wins(make_backend, share_open):
    steps = Steps(make_backend, patchwork((32, 32)), spatial_bandwidth=8)
    steps.set_labels(np.where(np.random.default_rng(0).random((32, 32)) < share_open, OPEN, 1))
    positions, colours = (values.repeat(40, axis=0) for values in steps.random_pixels(1))
    assert (assign(steps, positions, colours, [Search(9)])[0] == 1).all()


def test_reopening_lets_every_pixel_choose_again(make_backend):
    steps = Steps(make_backend, patchwork((35, 33)), spatial_bandwidth=8)
    steps.set_labels(99)
    labels, costs, _ = assign(steps, *steps.random_pixels(9), [Search(9, reopen=True)])
    assert np.array_equal(labels, costs.argmin(axis=0) + 1)
