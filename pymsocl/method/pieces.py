"""Splits clusters into connected pieces, patch by patch, and lists how the pieces touch."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl._cpu.pieces import split_patches, steps_between
from pymsocl.backends.grid import AXES, PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.method.balancing import LIMIT_IN_PATCH, RISE, Balance
from pymsocl.method.clusters import Clusters

IMAGE_PATCH = (1, 128, 256)
VOLUME_PATCH = (16, 32, 64)
SPECK_SIZE = 32
"""Smaller pieces are absorbed within their patch, which keeps the image's graph small."""
NO_BALANCE = Balance(0, 0, 0, 0, (1,) * AXES)


class Crossing(NamedTuple):
    """What the clusters say about each pair of pixels across a seam."""

    same: NDArray[np.bool_]
    """Whether the two are of one piece."""
    steps: Ints

    @classmethod
    def of(cls, clusters: Clusters, before: Ints, after: Ints, balance: Balance) -> "Crossing":
        """Compare two lines of pixels, given their clusters."""
        before, after, region_of = before.ravel(), after.ravel(), clusters.region_of
        steps = steps_between(clusters.colours, before, after, balance.inverse_range)
        return cls(region_of.take(before) == region_of.take(after), steps)


class Contacts(NamedTuple):
    """How pieces touch. Pairs may repeat."""

    edges: Ints
    borders: Ints
    """Each edge's length, and its steps in colour summed along that."""
    links: Ints
    """Those of the edges whose pieces would be one, but for a seam between patches."""

    @classmethod
    def at_seam(cls, before: Ints, after: Ints, crossing: Crossing, face: int) -> "Contacts":
        """Sum up the pieces of two lines of pixels, on the two sides of a seam."""
        same, steps = crossing
        changes = (before[1:] != before[:-1]) | (after[1:] != after[:-1]) | (same[1:] != same[:-1])
        starts = np.flatnonzero(np.append(True, changes))
        edges = np.column_stack([before[starts], after[starts]])
        sums = np.diff(starts, append=len(same)), np.add.reduceat(steps, starts)
        return cls(edges, np.column_stack(sums).astype(np.int32) * face, edges[same[starts]])

    @classmethod
    def joined(cls, parts: Sequence["Contacts"]) -> "Contacts":
        """Put several in one."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Nodes(NamedTuple):
    """A row for each piece, in the order of their patches and then of their first pixels."""

    totals: Ints
    spreads: Ints
    first_pixels: Ints


class Pieces(NamedTuple):
    """Each pixel's piece."""

    labels: Ints
    """From 0 in each patch. With its patch's offset, a label is the piece's node."""
    offsets: Ints
    patch: PerAxis

    def overwrite(self, table: Ints, threads: int) -> Ints:
        """Replace the labels with their nodes' entries in `table`, and return them."""
        painting.relabel(self.labels, table, self.offsets, self.patch, self.labels, threads)
        return self.labels


def patch_for(shape: PerAxis, most_pixels: float = math.inf) -> PerAxis:
    """Choose a patch whose sides are powers of two, so that tiles are whole patches."""
    patch = list(IMAGE_PATCH if shape[0] == 1 else VOLUME_PATCH)
    while math.prod(sides := list(map(min, patch, shape))) > max(most_pixels, 1):
        patch[sides.index(max(sides))] //= 2
    return tuple(patch)


def split_into_pieces(
    clusters: Clusters,
    min_size: int,
    balance: Balance | None,
    threads: int,
    origin: PerAxis = (0,) * AXES,
    whole: PerAxis | None = None,
) -> tuple[Pieces, Nodes, Contacts]:
    """Find the pieces, absorb the specks and, given a `balance`, remove the cheapest borders.

    The clusters may be those of whole patches at `origin`, in an image of shape `whole`.
    """
    rows, shape, colours, region_of, masked, *_ = clusters
    rule, whole = balance or NO_BALANCE, whole or shape
    # A piece that is too large falls apart at the seams, into parts of which any two may join.
    patch = patch_for(whole, rule.max_size / 2 or math.inf)
    corners = np.moveaxis(np.mgrid[tuple(map(slice, (0,) * AXES, shape, patch))], 0, -1)
    boxes = np.concatenate([corners, np.minimum(corners + patch, shape)], axis=-1, dtype=np.int32)
    labels = np.empty(shape, np.int32)
    boxes, speck = np.ascontiguousarray(boxes.reshape(-1, 2 * AXES)), min(min_size, SPECK_SIZE)
    merging = rule.face_lengths, rule._asdict(), LIMIT_IN_PATCH if balance else 0, RISE
    offsets, *nodes, edges, borders = split_patches(
        rows, region_of, colours, boxes, speck, masked, labels, threads, origin, whole, *merging
    )
    pieces = Pieces(labels, offsets.reshape(corners.shape[:AXES]), patch)
    seams = _seams(pieces, clusters, rule)
    return pieces, Nodes(*nodes), Contacts.joined([Contacts(edges, borders, edges[:0]), *seams])


def _seams(pieces: Pieces, clusters: Clusters, balance: Balance) -> Iterator[Contacts]:
    """Yield the contacts across the seams of each axis."""
    (labels, offsets, patch), rows = pieces, clusters.labels[..., : clusters.shape[2]]
    for axis, step in enumerate(patch):
        if labels.shape[axis] <= step:
            continue
        nodes, owners = [], []
        for side in (slice(step - 1, -1, step), slice(step, None, step)):
            face = (slice(None),) * axis + (side,)
            patches = (
                np.arange(length)[side if other == axis else slice(None)] // patch[other]
                for other, length in enumerate(labels.shape)
            )
            face_offsets = offsets
            for other, indices in enumerate(patches):
                face_offsets = face_offsets.take(indices, axis=other)
            # Seam after seam, so that equal pairs follow one another.
            nodes.append(np.moveaxis(labels[face] + face_offsets, axis, 0).ravel())
            owners.append(np.moveaxis(rows[face], axis, 0))
        crossing = Crossing.of(clusters, owners[0], owners[1], balance)
        yield Contacts.at_seam(nodes[0], nodes[1], crossing, balance.face_lengths[axis])
