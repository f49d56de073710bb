"""Defines `Hierarchy`, which holds nested segmentations and cuts them at any level."""

import numbers
from dataclasses import replace
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.graph import RegionGraph
from pymsocl._cpu.neighbours import border_levels
from pymsocl.backends.device import Device
from pymsocl.backends.grid import AXES
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.checks import whole_number
from pymsocl.method.regions import renumber
from pymsocl.options.settings import Settings
from pymsocl.results.segmentation import Segmentation


class Hierarchy:
    """Nested segmentations of an image, from its leaves to one region for each separate area."""

    def __init__(self, leaves: Segmentation, joins: Ints, levels: Floats) -> None:
        self._leaves, self._joins, self._levels = leaves, joins, levels
        self._volume = leaves.labels.reshape((1, *leaves.labels.shape)[-AXES:])
        levels.flags.writeable = False

    def __repr__(self) -> str:
        return f"Hierarchy(n_leaves={self.n_leaves}, device={self.device!r})"

    @property
    def n_leaves(self) -> int:
        """The most regions that a cut can have."""
        return self._leaves.n_regions

    @property
    def levels(self) -> NDArray[np.float32]:
        """The level of each join, in order. After k joins there are `n_leaves` - k regions."""
        return self._levels

    @property
    def device(self) -> Device:
        """The device that ran."""
        return self._leaves.device

    @property
    def settings(self) -> Settings:
        """The options as resolved."""
        return self._leaves.settings

    @property
    def timings(self) -> dict[str, float]:
        """Seconds for each stage, and in total."""
        return dict(self._leaves.timings)

    def cut(self, *, n_regions: int | None = None, level: float | None = None) -> Segmentation:
        """Return one of the segmentations. Its regions are unions of any finer cut's regions.

        Args:
            n_regions: Exactly so many, from the number of separate areas to `n_leaves`.
            level: Keeps the borders whose strength is above it: 0 gives the leaves, and 1 the
                separate areas. A level means about the same in every photo.
        """
        started = perf_counter()
        joins = self._joins[: self._joins_for(n_regions, level)]
        graph = RegionGraph(np.zeros((self.n_leaves, 1), np.int64), joins[:0])
        graph.join(joins)
        # A region comes in the place of its first leaf, so regions too are in raster order.
        table = np.pad(graph.region_of + 1, (1, 0))
        labels = renumber(self._volume, table, self._volume.shape, self._leaves._threads)
        timings, spent = self.timings, perf_counter() - started
        timings["merging"] += spent
        timings["total"] += spent
        return replace(
            self._leaves,
            labels=labels.reshape(self._leaves.labels.shape),
            n_regions=len(graph),
            settings=replace(self.settings, n_regions=len(graph)),
            timings=timings,
        )

    def boundary_strength(self) -> NDArray[np.float32]:
        """Map the level, from 0 to 1, below which each pixel is on a cut's `boundaries()`."""
        strength = border_levels(
            self._volume, self._joins, self._levels, self.n_leaves, self._leaves._threads
        )
        return strength.reshape(self._leaves.labels.shape)

    def _joins_for(self, n_regions: int | None, level: float | None) -> int:
        if (n_regions is None) == (level is None):
            raise TypeError("give either n_regions or level, such as cut(n_regions=30)")
        if level is not None:
            if isinstance(level, bool) or not isinstance(level, numbers.Real):
                raise TypeError(f"level={level!r} must be a number")
            if not 0 <= level <= 1:
                raise ValueError(f"level={level} must be from 0 to 1; for a count, use n_regions")
            return int(np.searchsorted(self._levels, np.float32(level), side="right"))
        count = whole_number("n_regions", n_regions, 0)
        if count > self.n_leaves:
            raise ValueError(
                f"n_regions={count} is more than the hierarchy's {self.n_leaves} leaves; ask for"
                " fewer, or lower spatial_bandwidth or min_size to get more leaves"
            )
        if count < (areas := self.n_leaves - len(self._joins)):
            raise ValueError(
                f"n_regions={count} must be at least {areas}, the number of separate areas"
            )
        return self.n_leaves - count
