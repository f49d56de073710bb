"""Orders the joins of a hierarchy's leaves: borders that people seldom draw go first."""

from collections.abc import Iterator, Mapping

import numpy as np

from pymsocl._cpu.graph import TERMS, BorderGraph
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.hierarchies.cues import Leaves

WEIGHTS = {
    "constant": -6.325,
    "contrast": 1.208,
    "step": 0.01,
    "texture_step": 0.22,
    "chroma_step": 0.124,
    "hue": 0.18,
    "texture_histogram": 2.6,
    "chroma_histograms": 0.722,
    "smaller_size": 0.288,
    "larger_size": 0.298,
    "width": 0.135,
    "length": -0.216,
    "enclosure": -1.209,
    "smaller_contrast": -0.286,
    "least_contrast": 0.749,
    "ribbon": -5.0,
    "alike": -4.0,
    "unseen": -7.0,
    "unseen_step": 0.6,
}
"""A border's cost is the log odds that it parts two objects. bench/fit.py gives these weights."""
ROUND_SHARE = 0.15
"""Of the borders that are some region's cheapest, the share that goes before costs are renewed."""


def make_graph(leaves: Leaves, weights: Mapping[str, float], threads: int = 1) -> BorderGraph:
    """Build the graph of the leaves, which overwrites their arrays as it joins them."""
    return BorderGraph(*leaves, [weights[term] for term in TERMS], threads)


def rounds(graph: BorderGraph) -> Iterator[tuple[Ints, Floats]]:
    """Join all that touch, and yield each round's pairs of leaves and their costs."""
    while len(keys := graph.cheapest_borders()):
        keys.sort()
        keys = keys[: 1 + int(len(keys) * ROUND_SHARE)]
        yield graph.join_across(keys[np.append(True, keys[1:] != keys[:-1])])


def rank(leaves: Leaves | None, threads: int = 1) -> tuple[Ints, Floats]:
    """Return the joins in order, each as a leaf of either side, and their levels in (0, 1]."""
    nothing = np.empty((0, 2), np.int32), np.empty(0, np.float32)
    found = rounds(make_graph(leaves, WEIGHTS, threads)) if leaves else ()
    joins, costs = map(np.concatenate, zip(nothing, *found, strict=True))
    # The logistic function, with a power in place of exp, which differs between machines.
    odds = 1 + np.maximum.accumulate(costs).clip(-60, 60).astype(np.float64) / 1024
    for _ in range(10):
        odds *= odds
    return joins, (odds / (1 + odds)).astype(np.float32)
