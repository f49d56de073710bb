"""Turns a video's clusters into regions that keep their labels, one frame after another.

A frame's regions depend on its clusters and on the frame before. So it does not matter here where
one window ends and the next begins. A pixel is *still* while its colour has barely changed since
it last chose a region, and then it stays in that region.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.tracking import feature_totals, hold_still_pixels, overlaps
from pymsocl.backends.protocol import Ints
from pymsocl.checks import MAX_INT
from pymsocl.method.balancing import Balance
from pymsocl.method.clusters import Clusters
from pymsocl.method.pieces import split_into_pieces
from pymsocl.method.regions import Regions, graph_of_leaves, join_by_colour, linked_graph, renumber
from pymsocl.method.run import Plan

NOISE_SAMPLES = 1000
USUAL_CHANGES = 12
"""A pixel's squared change may be so many times the frame's median."""
NOISE_SHARE = 0.5
"""Noise leaves the squared change of a block's mean under this share of its changes' variance."""

# In range bandwidths.
JUMP, SLIGHT, DRIFT = 3.0, 0.25, 0.7
"""The most change of a still pixel; and of its block's mean, without noise and with."""
SAME_REGION = 2.0
"""A region whose colour differs more from the one in its place is another."""
SAME_PART = 0.5
"""The same, for the smaller parts of a region that has come apart."""
MATCHING_ROUNDS = 3
WIDER = 1.07
"""Pixels' means differ more than modes do. Merging as at a bandwidth so much wider gives a frame
about the regions of an image."""


class Tracked(NamedTuple):
    """A frame's regions, numbered from 1. Row 0 of each table is the mask's."""

    regions: Ints
    """(y, x)"""
    names: NDArray[np.int32]
    """Their labels in the video, ascending."""
    colours: Ints

    def labels(self, threads: int) -> Ints:
        """Return the frame's labels in the video, as (1, y, x)."""
        return renumber(self.regions[None], self.names, (1, *self.regions.shape), threads)


class Tracker:
    """Makes each frame's regions from its clusters, and carries their labels on."""

    def __init__(self) -> None:
        self._last: Tracked | None = None
        self._reference: NDArray[np.int16] | None = None
        """The features with which each pixel last chose its region."""
        self._next_name = self._threads = 1

    def forget(self, *, keep_labels: bool) -> None:
        """Forget the colours so far. If labels are kept, they go on by overlap alone."""
        self._reference, self._last = None, self._last if keep_labels else None

    def track(self, window: Clusters, plan: Plan, frame: int, threads: int) -> Tracked:
        """Return the regions of one frame of a window. Frames must come in order."""
        (settings, _, layout), self._threads = plan, threads
        shape, features = (1, *window.shape[1:]), _features(window, frame)
        labels, region_of = window.labels[frame], window.region_of
        within2 = math.inf if self._reference is None else layout.pixels.range2
        if self._last is None or self._reference is None:
            self._reference = features.copy()
        else:  # the last frame's regions follow the clusters, and hold the pixels that are still
            changes, held = (features, self._reference), np.empty_like(self._last.regions)
            limits, count = _stillness(*changes, within2), len(region_of)
            hold_still_pixels(
                *changes, labels, self._last.regions, count - 1, limits, held, threads
            )
            alone = count + np.arange(len(self._last.names) - 1, dtype=np.int32)
            labels, region_of = held, np.concatenate([region_of, alone])

        # A mode has the colour of several frames, which in a fade is not this one's.
        totals = feature_totals(labels, features, len(region_of))
        present = np.flatnonzero(totals[1:, 0]) + 1
        colours = np.zeros(totals.shape, np.int32)
        colours[present, :-1] = _means(totals[present])
        # One more band counts the still pixels. It is 0 or 1, too little to sway a distance.
        colours[len(window.region_of) :, -1] = 1
        clusters = Clusters(labels[None], shape, colours, region_of, window.masked)
        regions = _merge(clusters, plan, threads)
        self._last = self._name(regions, within2, in_parts=settings.max_size is None)
        return self._last

    def _name(self, pieces: Regions, range2: float, *, in_parts: bool) -> Tracked:
        totals = np.zeros((pieces.total + 1, pieces.graph.totals.shape[1] - 1), np.int64)
        totals[pieces.numbers] = pieces.graph.totals[:, :-1]
        names = np.zeros(len(totals), np.int64)
        if self._last is not None:
            earlier = _predecessors(pieces.labels[0], totals, self._last, range2, in_parts=in_parts)
            names[:] = self._last.names[earlier]
        new = np.flatnonzero(names == 0)[1:]
        names[new] = self._next_name + np.arange(len(new))
        self._next_name += len(new)
        if self._next_name > MAX_INT:
            raise ValueError(f"the video has over {MAX_INT} regions; segment it in parts")
        present, numbers = np.unique(names, return_inverse=True)
        graph_totals = np.zeros((len(present), totals.shape[1]), np.int64)
        np.add.at(graph_totals, numbers, totals)
        regions = renumber(
            pieces.labels, numbers.astype(np.int32), pieces.labels.shape, self._threads
        )
        return Tracked(regions[0], present.astype(np.int32), _means(graph_totals))


def _merge(clusters: Clusters, plan: Plan, threads: int) -> Regions:
    """Make a frame's regions by the preset's rule. The last band marks the still pixels."""
    settings, grid, balance = plan.settings, plan.layout.pixels, None
    if settings.procedure.balanced:
        wider = tuple(WIDER * length for length in grid.bandwidth)
        balance = Balance.of(
            replace(grid, shape=clusters.shape, bandwidth=wider), settings.max_size
        )
    pieces, nodes, contacts = split_into_pieces(clusters, settings.min_size, balance, threads)
    if balance:
        graph = graph_of_leaves(nodes, contacts, settings.min_size, balance)
    else:
        graph = linked_graph(nodes, contacts)
    # What is mostly still may be joined but chooses no neighbour, so a still scene stays as is.
    graph.waits[:] = 2 * graph.totals[:, -1] > graph.totals[:, 0]
    if balance:
        balance.merge(graph)
    else:
        join_by_colour(graph, grid.range2, settings.min_size)
    return Regions.of(pieces, nodes, graph, threads)


def _features(window: Clusters, frame: int) -> NDArray[np.int16]:
    return window.features[frame * window.shape[1] :][: window.shape[1]]


def _stillness(now: NDArray[np.int16], then: NDArray[np.int16], range2: float) -> dict[str, float]:
    """Work out the limits within which a pixel is still.

    Its own change must be usual for the frame; and that of its block's mean must be slight, or
    small and such as noise would make.
    """
    step = 1 + math.isqrt(now[:, 0].size // NOISE_SAMPLES)
    few, before = (each[::step, :, ::step].swapaxes(1, 2) for each in (now, then))
    present = (few[..., 0] >= 0) & (before[..., 0] >= 0)
    changes2 = _distances2(few[present], before[present])
    usual2 = USUAL_CHANGES * float(np.median(changes2)) if len(changes2) else 0
    return {
        "jump2": min(max(usual2, range2), JUMP**2 * range2),
        "slight2": SLIGHT**2 * range2,
        "drift2": DRIFT**2 * range2,
        "noise_share": NOISE_SHARE,
    }


def _predecessors(
    pieces: Ints, totals: Ints, last: Tracked, range2: float, *, in_parts: bool
) -> Ints:
    """Find the region of the last frame that each piece continues, or 0. Only with `in_parts` can
    several continue one."""
    piece, region, counts = overlaps(pieces, last.regions, 4 * len(totals))
    colours = _means(totals)
    distances2 = (
        _distances2(colours[piece], last.colours[region]) if range2 < math.inf else counts * 0
    )
    predecessors, taken = np.zeros(len(totals), np.int32), np.zeros(len(last.names), bool)
    free = np.flatnonzero(distances2 < SAME_REGION**2 * range2)
    for _ in range(MATCHING_ROUNDS):
        ones, others = piece[free], region[free]
        choices = _largest(ones, others, counts[free]), _largest(others, ones, counts[free])
        mutual = free[np.intersect1d(*choices, assume_unique=True)]
        predecessors[piece[mutual]], taken[region[mutual]] = region[mutual], True
        free = free[(predecessors[ones] == 0) & ~taken[others]]
    parts = (predecessors[piece] == 0) & (2 * counts > totals[piece, 0])
    parts &= (distances2 < SAME_PART**2 * range2) & in_parts
    predecessors[piece[parts]] = region[parts]
    return predecessors


def _largest(owners: Ints, others: Ints, counts: NDArray[Any]) -> Ints:
    """Find the index of each owner's greatest count; of equals, that of the lowest other."""
    best = np.flatnonzero(_is_greatest(owners, counts))
    return np.asarray(best[_is_greatest(owners[best], -others[best])])


def _is_greatest(owners: Ints, values: NDArray[Any]) -> NDArray[np.bool_]:
    greatest = np.full(owners.max(initial=0) + 1, values.min(initial=0))
    np.maximum.at(greatest, owners, values)
    return np.asarray(values == greatest[owners])


def _means(totals: Ints) -> Ints:
    sizes = np.maximum(totals[:, :1], 1)
    return np.asarray((totals[:, 1:] + sizes // 2) // sizes, np.int32)


def _distances2(colours: Ints, others: Ints) -> Ints:
    offsets = (colours - others).astype(np.int64)
    return np.asarray(np.einsum("ij,ij->i", offsets, offsets))
