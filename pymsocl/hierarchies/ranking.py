"""Orders the joins of a hierarchy's leaves: borders that people seldom draw go first."""

from collections.abc import Iterator

import numpy as np

from pymsocl._cpu.graph import BorderGraph
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.hierarchies import networks
from pymsocl.hierarchies.cues import Cues, Leaves, measure_cues


def make_graph(leaves: Leaves, cues: Cues, network: Floats, threads: int = 1) -> BorderGraph:
    """Build the graph of the leaves, which overwrites their cues as it joins them."""
    chromas = len(leaves.planes) - 1, leaves.chroma_weight
    return BorderGraph(leaves.sizes, *cues, *chromas, leaves.size_unit, network, threads)


def rounds(graph: BorderGraph) -> Iterator[tuple[Ints, Floats]]:
    """Join all that touch, and yield each round's pairs of leaves and their costs."""
    while len(keys := graph.choose_borders()):
        yield graph.join_across(keys)


def rank(leaves: Leaves | None, threads: int = 1) -> tuple[Ints, Floats]:
    """Return the joins in order, each as a leaf of either side, and their levels in (0, 1]."""
    found: list[tuple[Ints, Floats]] = [(np.empty((0, 2), np.int32), np.empty(0, np.float32))]
    if leaves:
        cues = measure_cues(leaves, networks.load("fragments"), threads)
        found.extend(rounds(make_graph(leaves, cues, networks.load("borders"), threads)))
    joins, costs = map(np.concatenate, zip(*found, strict=True))
    # The logistic function, with a power in place of exp, which differs between machines.
    odds = 1 + np.maximum.accumulate(costs).clip(-60, 60).astype(np.float64) / 1024
    for _ in range(10):
        odds *= odds
    return joins, (odds / (1 + odds)).astype(np.float32)
