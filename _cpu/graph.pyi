from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Floats, Ints

TERMS: tuple[str, ...]
UNITS: tuple[int, ...]

class RegionGraph:
    def __init__(
        self, totals: Ints, edges: Ints, borders: Ints | None = ..., spreads: Ints | None = ...
    ) -> None: ...
    def __len__(self) -> int: ...
    @property
    def region_of(self) -> Ints: ...
    @property
    def totals(self) -> Ints: ...
    @property
    def edges(self) -> Ints: ...
    @property
    def waits(self) -> NDArray[np.bool_]: ...
    def isolate_empty_nodes(self) -> None: ...
    def join(self, pairs: Ints) -> None: ...
    def join_nearest(self, *, within2: float = ..., smaller_than: int = ...) -> bool: ...
    def join_cheapest(
        self,
        rule: Mapping[str, float],
        limit: float,
        rise: float,
        *,
        smaller_than: int = ...,
        history: list[tuple[Ints, Floats]] | None = ...,
    ) -> None: ...

class BorderGraph(RegionGraph):
    def __init__(
        self,
        sizes: Ints,
        cues: Floats,
        edges: Ints,
        borders: Floats,
        chromas: int,
        chroma_weight: float,
        size_unit: float,
        network: Floats,
        threads: int,
    ) -> None: ...
    def choose_borders(self) -> NDArray[np.uint64]: ...
    def join_across(self, keys: NDArray[Any]) -> tuple[Ints, Floats]: ...
    def describe(self) -> tuple[Ints, Floats]: ...

def pairs_in_matrix(words: Ints) -> Ints: ...
