"""Steps 2 to 4 in their rounds: from features to a cluster for every pixel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl import assignment
from pymsocl.assignment import FIT, NEAR_REACH, Contest, Modes
from pymsocl.backend import Backend, Buffer, Ints
from pymsocl.grid import SUBSTEPS, TILE, Grid, Samples
from pymsocl.layout import Layout
from pymsocl.sampling import Sampler, Seeds, make_lattice, where
from pymsocl.seeking import WINDOW, Kernels, seek_modes
from pymsocl.settings import Settings
from pymsocl.timing import Stopwatch

COVERAGE = 0.99
DETAIL_COVERAGE = 0.995
DETAIL_ROUNDS = 2


class Clusters(NamedTuple):
    grid: Grid
    labels: Buffer
    colours: Ints
    """The colour of each label's mode; row 0 belongs to no pixel."""


def find_clusters(
    backend: Backend, pixels: Samples, layout: Layout, settings: Settings, stopwatch: Stopwatch
) -> Clusters:
    rounds = Rounds(backend, pixels, layout, settings, stopwatch)
    sampler = rounds.cover_lattice()
    if not settings.procedure.paths_own_pixels:
        sampler = rounds.assign_pixels()
    modes = Modes.concatenate(rounds.modes)
    rounds.assign_leftovers(sampler, modes)
    return Clusters(pixels.grid, pixels.labels, np.pad(modes.colours, ((1, 0), (0, 0))))


class Rounds:
    def __init__(
        self,
        backend: Backend,
        pixels: Samples,
        layout: Layout,
        settings: Settings,
        stopwatch: Stopwatch,
    ) -> None:
        self._backend, self._pixels, self._layout = backend, pixels, layout
        self._settings, self._stage = settings, stopwatch.stage
        with self._stage("sampling"):
            self._lattice = make_lattice(backend, pixels, layout, settings.seed)
        self.modes: list[Modes] = []

    def cover_lattice(self) -> Sampler:
        """Varga and Karacs's recursion: seed, seek and cover, until enough is covered."""
        backend, lattice, layout = self._backend, self._lattice, self._layout
        sampler = Sampler(backend, lattice, self._settings, COVERAGE)
        while seeds := self._sample(sampler, layout.block_of_cell):
            blocks = layout.block_of_cell[seeds.cells]
            kernels = self._seek(seeds.positions * SUBSTEPS, seeds.colours, blocks)
            with self._stage("assignment"):
                cells = self._worth_covering(sampler, seeds.cells, kernels)
                first_label = self.modes[-1].first_label
                sampler.open[cells] = assignment.cover(
                    backend, lattice, layout.block, kernels, seeds.cells, first_label, cells
                )
        return sampler

    def assign_pixels(self) -> Sampler:
        """Give each pixel to a mode that fits it, and seed the detail that the lattice missed."""
        grid, procedure = self._pixels.grid, self._settings.procedure
        sampler = Sampler(self._backend, self._pixels, self._settings, DETAIL_COVERAGE)
        self._assign(sampler, Modes.concatenate(self.modes), Contest(NEAR_REACH, FIT, reopen=True))
        reach = grid.cells_spanned(grid.lengths(NEAR_REACH + procedure.max_travel))
        for _ in range(detail_rounds(self._layout)):
            if seeds := self._sample(sampler):
                self._seek(self._layout.to_lattice(seeds.positions), seeds.colours)
                nearby = grid.around(seeds.cells, reach)
                self._assign(sampler, self.modes[-1], Contest(NEAR_REACH, FIT), nearby)
        return sampler

    def assign_leftovers(self, sampler: Sampler, modes: Modes) -> None:
        for contest in assignment.leftover_contests(self._layout, self._settings.procedure):
            if sampler.open.any():
                self._assign(sampler, modes, contest)

    def _sample(self, sampler: Sampler, blocks: Ints | None = None) -> Seeds | None:
        with self._stage("sampling"):
            return sampler.next_seeds(blocks)

    def _seek(self, positions: Ints, colours: Ints, groups: Ints | None = None) -> Kernels:
        with self._stage("seeking"):
            kernels = seek_modes(
                self._backend, self._lattice, positions, colours, self._settings, groups
            )
            first_label = self.modes[-1].next_label if self.modes else 1
            at = self._layout.to_pixels(kernels.positions)
            self.modes.append(Modes(at, kernels.colours.copy(), first_label))
        return kernels

    def _worth_covering(self, sampler: Sampler, seed_cells: Ints, kernels: Kernels) -> Ints:
        owning = self._settings.procedure.paths_own_pixels
        worth = sampler.open > 0 if owning else sampler.wanting()
        if owning or self._settings.kernels_per_round is not None:
            grid = self._lattice.grid
            worth &= grid.around(seed_cells, assignment.covering_reach(grid, kernels))
        return where(worth)

    def _assign(
        self, sampler: Sampler, modes: Modes, contest: Contest, nearby: NDArray[np.bool_] | bool = True
    ) -> None:
        with self._stage("assignment"):
            cells = where(nearby & (sampler.open > 0))
            sampler.open[cells] = assignment.assign_closest(
                self._backend, self._pixels, modes, cells, contest, self._settings.procedure
            )


def detail_rounds(layout: Layout) -> int:
    """A lattice that has every pixel misses nothing."""
    return DETAIL_ROUNDS if max(layout.stride) > 1 else 0


def with_halo(box: tuple[slice, ...], layout: Layout, settings: Settings) -> tuple[slice, ...]:
    """The part of the image that decides the clusters in `box`, for `Layout.part`."""
    grid, procedure = layout.pixels, settings.procedure
    if procedure.global_rules:
        return tuple(slice(0, side) for side in grid.shape)
    cell, block = np.array(grid.cell), np.multiply(grid.cell, layout.block)
    # Each term adds a stride or two for the rounding between lattice and pixels.
    travel = np.add(grid.lengths(procedure.max_travel), 2 * np.array(layout.stride))
    window = np.add(grid.lengths(WINDOW), 2 * np.array(layout.stride))
    near = np.add(grid.lengths(NEAR_REACH), TILE)
    leftover = np.add(grid.lengths(assignment.leftover_contests(layout, procedure)[-1].reach), TILE)
    # A label comes from a mode, that from a seed, and a detail seed from its whole cell's labels.
    seeds = leftover + travel + detail_rounds(layout) * (cell + near + travel)
    starts = (np.array([side.start for side in box]) - seeds) // block * block - travel - window
    stops = -((-np.array([side.stop for side in box]) - seeds) // block) * block + travel + window
    starts, stops = np.maximum(starts // cell * cell, 0), np.minimum(stops, grid.shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))
