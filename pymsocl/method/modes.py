"""Keeps the modes at which the kernels have ended, round by round."""

from typing import NamedTuple

import numpy as np

from pymsocl.backends.grid import AXES, Grid
from pymsocl.backends.protocol import Ints


class Round(NamedTuple):
    """The modes of the kernels that started together."""

    cells: Ints
    """Where each kernel started."""
    positions: Ints
    """Pixel indices along (z, y, x)."""
    colours: Ints


class Modes(NamedTuple):
    """All modes so far. In the order of the rounds, they are the clusters from 1."""

    rounds: tuple[Round, ...]
    total: int

    @classmethod
    def none(cls, grid: Grid) -> "Modes":
        """Start with one empty round, which gives the joined arrays their shapes."""
        cells, positions = np.empty(0, np.int32), np.empty((0, AXES), np.int32)
        return cls((Round(cells, positions, np.empty((0, grid.bands), np.int32)),), 0)

    def after(self, latest: Round) -> "Modes":
        """Return these modes and those of one more round."""
        return Modes((*self.rounds, latest), self.total + len(latest.cells))

    @property
    def positions(self) -> Ints:
        """Each mode's pixel indices."""
        return np.concatenate([each.positions for each in self.rounds])

    @property
    def colours(self) -> Ints:
        """Each mode's features."""
        return np.concatenate([each.colours for each in self.rounds])
