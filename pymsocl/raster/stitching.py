"""Makes one graph from the tiles' graphs, with its nodes in the order of the whole image's."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from pymsocl.backends.protocol import Ints
from pymsocl.checks import MAX_INT
from pymsocl.raster.tiling import Tile
from pymsocl.raster.workspace import Workspace, writing

EDGE_BYTES_IN_MEMORY = 2**29


def number_nodes(workspace: Workspace, step: str, tiles: list[Tile]) -> tuple[int, list[Ints]]:
    """Return the count of nodes, and the numbers of each tile's.

    The step's first array has their keys, which are equal for a node that several tiles have.
    """
    keys = [workspace.load(step, tile, 1)[0] for tile in tiles]
    ordered = np.concatenate(keys)
    ordered.sort()
    ordered = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(ordered) > MAX_INT:
        raise ValueError(
            f"the scene's graph has {len(ordered)} nodes, and the limit is {MAX_INT}; use larger"
            " bandwidths"
        )
    return len(ordered), [np.searchsorted(ordered, each).astype(np.int32) for each in keys]


class Stored(NamedTuple):
    """Where a batch of edges is in the file."""

    offset: int
    edges: int


class EdgeBatches:
    """A `StreamedGraph`'s edges: in memory as far as they fit, and the rest in a file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._room = stream, EDGE_BYTES_IN_MEMORY
        self._batches: list[Ints | Stored] = []

    def add(self, edges: Ints) -> None:
        """Keep one more batch. All must be added before any is revised."""
        self._room -= edges.nbytes
        self._batches.append(edges if self._room >= 0 else self._store(edges))

    def revise(self, function: Callable[[Ints], Ints]) -> None:
        """Replace each batch with what `function` makes of it, which must be no more edges."""
        for index, batch in enumerate(self._batches):
            if isinstance(batch, Stored):
                edges = np.empty((batch.edges, 2), np.int32)
                self._stream.seek(batch.offset)
                self._stream.readinto(edges.ravel().data)  # type: ignore[attr-defined]
                self._stream.seek(batch.offset)
                self._batches[index] = self._store(function(edges))
            else:
                self._batches[index] = function(batch)

    def _store(self, edges: Ints) -> Stored:
        offset = self._stream.tell()
        self._stream.write(edges.ravel().data)
        return Stored(offset, len(edges))


@contextmanager
def edge_batches(workspace: Workspace) -> Iterator[EdgeBatches]:
    """Keep batches of edges, with a temporary file in the work folder."""
    with writing(workspace.folder), tempfile.TemporaryFile(dir=workspace.folder) as stream:
        yield EdgeBatches(stream)
