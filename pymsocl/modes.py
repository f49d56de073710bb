"""The modes that have been found, as assignment searches them."""

import numpy as np

from pymsocl.backend import Ints
from pymsocl.grid import AXES, TILE, Grid


class Modes:
    """Where the kernels so far have ended. The mode in row i has the label i + 1."""

    def __init__(self, bands: int) -> None:
        self._positions: list[Ints] = [np.empty((0, AXES), np.int32)]
        self._colours: list[Ints] = [np.empty((0, bands), np.int32)]
        self._table: tuple[Ints, Ints] | None = None
        self.count = 0

    def add(self, positions: Ints, colours: Ints) -> int:
        """Positions are pixel indices. Returns the first new label."""
        self._positions.append(positions)
        self._colours.append(colours.copy())
        self._table = None
        self.count += len(positions)
        return self.count - len(positions) + 1

    def table(self, grid: Grid) -> tuple[Ints, Ints]:
        """As cl/closest.h takes it, and each mode's cell; kept until more are added."""
        if self._table is None:
            count, positions = self.count, self.positions
            homes = grid.cells_of(np.maximum(positions, 0))  # a video's may lie before its window
            order = np.argsort(homes, kind="stable")
            table = np.zeros((AXES + grid.bands + 1, count + TILE), np.int32)
            table[:AXES, :count] = positions.take(order, axis=0).T
            table[AXES:-1, :count] = self.colours.take(order, axis=0).T
            table[-1, :count] = order + 1
            self._table = table, homes
        return self._table

    def moved_back(self, frames: int, reach: int) -> "Modes":
        """As from a later frame, without those more than `reach` frames before it."""
        positions, kept = self.positions - np.array([frames, 0, 0], np.int32), Modes(0)
        near = positions[:, 0] >= -reach
        kept._positions, kept._colours = [positions[near]], [self.colours[near]]
        kept.count = int(near.sum())
        return kept

    @property
    def positions(self) -> Ints:
        return np.concatenate(self._positions)

    @property
    def colours(self) -> Ints:
        return np.concatenate(self._colours)
