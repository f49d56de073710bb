"""Positions resolve 1/64 of a sample, colours 1/64 of a bandwidth, and weights about 1%."""

import numpy as np
import pytest
import reference
from scenes import patchwork
from steps import Steps

from pymsocl.method.seeking import RESTING, STEPS, TRAVEL

STEP_TOLERANCE = 0.025
"""In bandwidths of the joint space; rounding three colours alone accounts for 0.014."""


def separation(steps, a, b):
    return np.sqrt(sum(reference.distances2(a, b, steps.hs, steps.hr)))


@pytest.mark.parametrize(
    ("shape", "bands", "hs"),
    [
        ((61, 83), 3, 2),
        ((61, 83), 3, 8.4),
        ((61, 83), 1, 13),
        ((300, 35), 3, 150),
        ((1, 50), 3, 5),
        ((50, 1), 1, 5),
        ((45, 47), 6, 7),
        ((13, 21, 35), 1, 4),
    ],
)
def test_every_step_is_equation_2(make_backend, shape, bands, hs):
    steps = Steps(
        make_backend, patchwork(shape, bands), preset="paper-quality", spatial_bandwidth=hs
    )
    points, (positions, colours) = steps.points(), steps.random_pixels(12)
    kernels = steps.seek(positions, colours)
    longest = 0
    for seed, path, record in zip(positions, steps.paths(kernels), kernels.records, strict=True):
        assert np.array_equal(path[0], points[tuple(seed)])
        expected = [reference.mean_shift(points, point, hs, steps.hr) for point in path[:-1]]
        assert separation(steps, path[1:], expected).max() < STEP_TOLERANCE
        moves = separation(steps, path[1:], path[:-1])
        assert len(moves) == record[STEPS]
        assert (moves[:-1] >= 0.02).all()
        assert (moves[-1] < 0.02) == record[RESTING]
        assert record[RESTING] or len(moves) == 40
        longest = max(longest, moves.max())
    assert longest > 5 * STEP_TOLERANCE


def test_kernels_end_at_the_modes_of_the_reference(make_backend):
    steps = Steps(make_backend, patchwork((70, 90)), preset="paper-quality", spatial_bandwidth=9)
    points, seeds = steps.points(), steps.random_pixels(40)
    paths = steps.paths(steps.seek(*seeds))
    modes = np.array([reference.climb(points, path[0], 9, steps.hr)[-1] for path in paths])
    space, colour = reference.distances2(np.array([p[-1] for p in paths]), modes, 9, steps.hr)
    # On a plateau, where a kernel stops depends on the last digit; its colour does not.
    assert np.sqrt(np.median(space)) < 0.03
    assert np.sqrt(colour.max()) < 0.05


def test_a_kernel_with_nothing_in_range_stays(make_backend):
    steps = Steps(make_backend, np.zeros((1, 20, 20, 3), np.uint8), spatial_bandwidth=4)
    positions, colours = steps.random_pixels(3)
    kernels = steps.seek(positions, colours + 500)
    assert np.array_equal(kernels.positions, positions * 64)
    assert np.array_equal(kernels.colours, colours + 500)


def test_sums_over_a_huge_window_do_not_overflow(make_backend):
    """Every sample has nearly the most weight that its offset allows, all to one side."""
    volume = np.full((1, 1200, 1500, 1), 115, np.uint8)
    steps = Steps(make_backend, volume, preset="paper-quality", spatial_bandwidth=1e30, max_iter=1)
    colour = steps.features()[0, :1, 0]
    kernels = steps.seek(np.zeros((1, 3), np.int32), colour - 64)
    assert kernels.positions.tolist() == [[0, 1199 * 32, 1499 * 32]]
    assert np.array_equal(kernels.colours, colour)


@pytest.mark.parametrize("abridging", [0.1, 0.6, 0.8])
def test_abridging_stops_each_group_when_its_share_rests(make_backend, abridging):
    volume, options = patchwork((70, 90)), {"preset": "paper-quality", "spatial_bandwidth": 6}
    whole = Steps(make_backend, volume, **options)
    steps = Steps(make_backend, volume, abridging=abridging, **options)
    seeds, groups = steps.random_pixels(30), np.arange(30) % 3
    full_paths = whole.paths(whole.seek(*seeds))
    needed = np.array([len(path) - 1 for path in full_paths])
    stops = np.array([np.sort(needed[groups == g])[round(10 * abridging) - 1] for g in range(3)])
    assert (stops[groups] < needed).any()
    paths = steps.paths(steps.seek(*seeds, groups))
    for path, full_path, stop in zip(paths, full_paths, stops[groups], strict=True):
        assert np.array_equal(path, full_path[: stop + 1])


def test_our_presets_thin_the_same_paths(make_backend):
    volume = patchwork((70, 90), noise=6)
    paper = Steps(make_backend, volume, preset="paper-quality", spatial_bandwidth=6)
    ours = Steps(make_backend, volume, spatial_bandwidth=6, max_iter=40)
    seeds = ours.random_pixels(40)
    thinned, full = ours.paths(ours.seek(*seeds)), paper.paths(paper.seek(*seeds))
    assert max(map(len, thinned)) > 3
    for path, full_path in zip(thinned, full, strict=True):
        kept = [full_path[0]]
        for point in full_path[1:-1]:
            if separation(ours, point, kept[-1]) >= 0.5 and len(kept) < 7:
                kept.append(point)
        assert np.array_equal(path, [*kept, full_path[-1]])


def test_our_presets_stop_a_kernel_two_bandwidths_from_its_seed(make_backend):
    """In a wedge that doubles in width every few pixels, a kernel slides to the wide end."""
    y, x = np.ogrid[-60:61, :60]
    volume = np.uint8(200 * (abs(y) <= 1.25**x / 4))[None, ..., None]
    travel = {}
    for preset in ("quality", "paper-quality"):
        steps = Steps(make_backend, volume, preset=preset, spatial_bandwidth=4, max_iter=40)
        kernels = steps.seek(np.array([[0, 60, 2]], np.int32), steps.features()[0, 60:61, 2])
        travel[preset] = kernels.positions[0, 2] / 64 - 2
        assert kernels.records[:, TRAVEL][:, 2].max() == 64 * travel[preset]
    assert travel["quality"] == 8 < travel["paper-quality"]
