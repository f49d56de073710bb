"""Builds the hierarchy of `merging="balanced"`, which carries on the rule of plain `segment`."""

import math

import numpy as np

from pymsocl.backends.protocol import Floats, Ints
from pymsocl.method.balancing import Balance, History
from pymsocl.method.clusters import Clusters
from pymsocl.method.pieces import split_into_pieces
from pymsocl.method.regions import Regions, graph_of_leaves
from pymsocl.method.run import Run

RISE_UPWARD = 1.3
"""Every cut is someone's result, so the rounds above that of `segment` are finer."""
LEAST_UPWARD_COST = 1.001


def rank_by_balance(run: Run, clusters: Clusters) -> tuple[Ints, int, Ints, Floats]:
    """Return the labels of the leaves, their count, and the joins and levels of their hierarchy.

    Level 0.5 is where plain `segment` stops.
    """
    balance, min_size = Balance.of(run.layout.pixels), run.settings.min_size
    pieces, nodes, contacts = split_into_pieces(clusters, min_size, balance, run.threads)
    graph = graph_of_leaves(nodes, contacts, min_size, balance)
    leaves = Regions.of(pieces, nodes, graph, run.threads)
    leaf_of_piece = leaves.numbers[graph.region_of] - 1
    lower: History = [(np.empty((0, 2), np.int32), np.empty(0, np.float32))]
    upper: History = []
    balance.merge(graph, lower)
    graph.join_cheapest(balance._asdict(), math.inf, RISE_UPWARD, history=upper)

    rounds = lower + [(pairs, np.maximum(costs, LEAST_UPWARD_COST)) for pairs, costs in upper]
    joins = np.concatenate([pairs[np.argsort(costs, kind="stable")] for pairs, costs in rounds])
    costs = np.maximum.accumulate(np.concatenate([np.sort(costs) for _, costs in rounds]))
    # Costs span a dozen powers of ten, and roots are exact on every machine.
    odds = np.sqrt(np.sqrt(costs.astype(np.float64)))
    return leaves.labels, leaves.total, leaf_of_piece[joins], (odds / (1 + odds)).astype(np.float32)
