"""Fits the weights of pymsocl/hierarchies/ranking.py on BSDS500's train split, and prints them.

The cost of a border is a logistic regression for whether people put its two regions in different
segments. Which regions there are depends on the weights, so joining and fitting take turns.
"""

import copy
from pathlib import Path

import numpy as np
from bsds import enlarged, reduced
from bsds_score import Dataset, Example
from common import bsds_parser

from pymsocl._cpu.graph import TERMS, RegionGraph
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.hierarchies import ranking
from pymsocl.hierarchies.cues import Leaves
from pymsocl.hierarchies.leaves import find_leaves
from pymsocl.running.trial import run_for

FIXED = {"ribbon": -5.0, "alike": -4.0, "unseen": -7.0, "unseen_step": 0.6}
"""Chosen by eye, for what the benchmark's photos and cuts hardly have: they keep plain
backgrounds and smooth skies whole, and give a soft edge one border."""
START = dict.fromkeys(TERMS, 0.0) | {"step": 1.0, "smaller_size": 0.5} | FIXED
REGION_COUNTS = (500, 250, 120, 60, 30, 15, 8)
"""The borders are looked at when so many regions are left."""
ENLARGEMENTS = (1, 4)
"""Enlarged, an edge is soft, and has thin leaves along it as in a large photo."""
TURNS = 5

Case = tuple[Leaves, np.ndarray]


def prepare(example: Example, factor: int) -> Case:
    """The leaves, and the pixels that each has in each segment of each person."""
    image = enlarged(example.image, factor)
    volume = Volume.of(image[None])
    labels, leaves = find_leaves(run_for(CpuBackend(2), volume, 2), volume)
    count, overlaps = len(leaves.sizes), []
    for truth in example.segmentations:
        width = int(truth.max()) + 1
        pairs = (reduced(labels[0], factor) - 1) * width + truth
        overlaps.append(np.bincount(pairs.ravel(), minlength=count * width).reshape(count, width))
    return leaves, np.hstack(overlaps)


def borders_met(case: Case, weights: dict[str, float]) -> list[np.ndarray]:
    """Rows of: the chance that a border is real, how much it counts, and its terms."""
    leaves, overlaps = case
    graph = ranking.make_graph(copy.deepcopy(leaves), weights)
    counts, joins, rows = list(REGION_COUNTS), [], []
    for pairs, _ in ranking.rounds(graph):
        joins.append(pairs)
        if not counts or len(graph) > counts[0]:
            continue
        counts.pop(0)
        regions = RegionGraph(np.column_stack([leaves.sizes, overlaps]), pairs[:0])
        regions.join(np.concatenate(joins))
        segments = regions.totals[:, 1:]
        segments = segments / np.maximum(np.linalg.norm(segments, axis=1, keepdims=True), 1)
        ends, lengths, terms = graph.describe()
        sides = regions.region_of[ends.T]
        a, b = segments[sides]
        # Boundary F counts a border by its length, and the other scores by its regions' sizes.
        importance = lengths * np.sqrt(regions.totals[sides, 0].min(axis=0) / leaves.sizes.sum())
        rows.append(np.column_stack([1 - (a * b).sum(axis=1), importance, terms]))
    return rows


def regress(rows: np.ndarray) -> dict[str, float]:
    """By Newton's method."""
    real, importance, terms = rows[:, 0], rows[:, 1], rows[:, 2:]
    weights, free = np.array([FIXED.get(t, 0) for t in TERMS]), [t not in FIXED for t in TERMS]
    for _ in range(10):
        chance, fitted = 1 / (1 + np.exp(-terms @ weights)), terms[:, free]
        curvature = (fitted.T * (importance * chance * (1 - chance))) @ fitted
        weights[free] += np.linalg.solve(curvature, fitted.T @ (importance * (real - chance)))
    return dict(zip(TERMS, weights.round(3).tolist(), strict=True))


def fit(root: Path) -> dict[str, float]:
    cases = [prepare(example, by) for example in Dataset(root, "train") for by in ENLARGEMENTS]
    weights, met = START, []
    for _ in range(TURNS):
        # The last turn's borders count too, or the weights would swing.
        met = [
            *met[-1:],
            np.vstack([rows for case in cases for rows in borders_met(case, weights)]),
        ]
        weights = regress(np.vstack(met))
    return weights


if __name__ == "__main__":
    parser = bsds_parser(__doc__, split=False)
    for term, weight in fit(parser.parse_args().bsds).items():
        print(f'    "{term}": {weight},')
