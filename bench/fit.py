"""Fits the networks of pymsocl/hierarchies/networks.py on BSDS500's train split, and writes them.

First comes the one that judges fragments. The other tells whether people put a border's two regions
in different segments. Which regions there are depends on it, so joining and fitting take turns.
"""

import copy
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bsds import enlarged
from bsds_score import Dataset, Example
from common import bsds_parser
from drawings import drawing
from scipy import ndimage
from training import train

from pymsocl._cpu.graph import RegionGraph
from pymsocl.hierarchies import networks, ranking
from pymsocl.hierarchies.cues import Cues, Leaves, measure_cues
from pymsocl.hierarchies.leaves import find_leaves
from pymsocl.options.keywords import RegionOptions
from pymsocl.running.job import Job

DRAWINGS = 120
DRAWING_WEIGHT = 4
"""In the joins. Their regions are easy, and it takes this much to become sure of them."""
NEAR = 2.3
"""A fragment is on a line that someone drew if it is within so many pixels."""
REGION_COUNTS = (math.inf, 700, 350, 180, 100, 60, 40, 25, 16, 10, 6, 4)
"""The borders are looked at when so many regions are left."""
MOST_BORDERS = 400
"""Of those in one look; the rest are left out at random."""
TURNS = 4


class Case(NamedTuple):
    leaves: Leaves
    overlaps: np.ndarray
    """The pixels that each leaf has in each segment of each person."""
    drawn: np.ndarray
    """For each pixel, the share of the people who drew a line near it."""
    weight: float


def cases_of(root: Path) -> Iterator[Case]:
    """Each photo as it is and in one altered form, and then the drawings."""
    for number, example in enumerate(Dataset(root, "train")):
        yield prepare(example)
        yield prepare(altered(example, number))
    for seed in range(DRAWINGS):
        yield prepare(drawing(seed), DRAWING_WEIGHT)


def altered(example: Example, number: int) -> Example:
    """Grey, large, out of focus, small or close up. The truths keep their scale."""
    image, truths = example.image, (example.segmentations, example.boundaries)
    match number % 5:
        case 0:
            return Example(np.uint8(image @ [0.299, 0.587, 0.114] + 0.5), *truths)
        case 1:
            return Example(enlarged(image, 4), *truths)
        case 2:
            return Example(ndimage.gaussian_filter(enlarged(image, 2), (2, 2, 0)), *truths)
        case 3:
            return Example(enlarged(image, 0.5), *truths)
    middle = tuple(slice(side // 5, -side // 5) for side in image.shape[:2])
    return Example(enlarged(image[middle], 3), *([one[middle] for one in each] for each in truths))


def prepare(example: Example, weight: float = 1) -> Case:
    job = Job.of(example.image, RegionOptions(device="cpu"), for_leaves=True)
    (labels, leaves), _ = job.run(find_leaves)
    zoom = np.divide(example.segmentations[0].shape, labels.shape[1:])
    labels = ndimage.zoom(labels[0] - 1, zoom, order=0, mode="nearest", grid_mode=True)
    count, overlaps = len(leaves.sizes), []
    for truth in example.segmentations:
        width = int(truth.max()) + 1
        pairs = (labels * width + truth).ravel()
        overlaps.append(np.bincount(pairs, minlength=count * width).reshape(count, width))
    near = [ndimage.distance_transform_edt(~lines) <= NEAR for lines in example.boundaries]
    return Case(leaves, np.hstack(overlaps), np.mean(near, axis=0, dtype=np.float32), weight)


def apart(overlaps: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """From 0, for two regions that all people put in the same segments, to 1."""
    lengths = np.maximum(np.linalg.norm(overlaps, axis=1, keepdims=True), 1)
    a, b = np.float32(overlaps / lengths)[pairs.T]
    return 1 - (a * b).sum(axis=1)


def fragments_of(case: Case) -> np.ndarray:
    """As examples for `train`. A fragment counts by its length."""
    _, edges, rows = measure_cues(case.leaves, None, 1)
    edges, rows = edges[len(case.leaves.contacts) :], rows[len(case.leaves.contacts) :]
    places, terms = rows[:, 1:3], rows[:, 3:]
    pixels = (places + 0.5) * case.drawn.shape / case.leaves.labels.shape[1:] - 0.5
    drawn = ndimage.map_coordinates(case.drawn, pixels.T, order=1, mode="nearest")
    lengths = terms[:, networks.TERMS["fragments"].index("length")]
    return np.column_stack([(drawn + apart(case.overlaps, edges)) / 2, lengths, terms])


def borders_met(case: Case, cues: Cues, network: np.ndarray) -> Iterator[np.ndarray]:
    """As examples for `train`."""
    sizes, counts, rng = case.leaves.sizes, list(REGION_COUNTS), np.random.default_rng(0)
    graph = ranking.make_graph(case.leaves, copy.deepcopy(cues), network)
    joins = [np.empty((0, 2), np.int32)]
    for pairs, _ in itertools.chain([(joins[0], None)], ranking.rounds(graph)):
        joins.append(pairs)
        if not counts or len(graph) > counts[0]:
            continue
        counts.pop(0)
        regions = RegionGraph(np.column_stack([sizes, case.overlaps]), joins[0])
        regions.join(np.concatenate(joins))
        ends, terms = graph.describe()
        kept = rng.permutation(len(ends))[:MOST_BORDERS]
        sides, terms = regions.region_of[ends[kept]], terms[kept]
        # Boundary F counts a border by its length, and the other scores by its regions' sizes.
        lengths = terms[:, networks.TERMS["borders"].index("length")]
        shares = regions.totals[sides, 0].min(axis=1) / sizes.sum()
        importance = case.weight * lengths * np.sqrt(shares) * max(len(ends) / MOST_BORDERS, 1)
        yield np.float32(np.column_stack([apart(regions.totals[:, 1:], sides), importance, terms]))


def fit(name: str, rows: list[np.ndarray], steps: int, decay: float) -> np.ndarray:
    """Train a network and write its file. Returns its constants as they are read from there."""
    lines = train(np.vstack(rows), networks.layers_of(name), steps, decay)
    text = [networks.TERMS[name], *([f"{value:.5g}" for value in line] for line in lines)]
    networks.path_of(name).write_text("".join(" ".join(line) + "\n" for line in text))
    networks.load.cache_clear()
    return networks.load(name)


def fit_both(cases: list[Case]) -> None:
    network = fit("fragments", [fragments_of(case) for case in cases], steps=12_000, decay=0.07)
    measured = [(case, measure_cues(case.leaves, network, 1)) for case in cases]
    network, earlier = np.zeros(networks.size_of("borders"), np.float32), []
    for _ in range(TURNS):
        met = [rows for case, cues in measured for rows in borders_met(case, cues, network)]
        # The last turn's borders count too, or the network would swing.
        network, earlier = fit("borders", earlier + met, steps=4000, decay=0.35), met


if __name__ == "__main__":
    root = bsds_parser(__doc__, split=False).parse_args().bsds
    fit_both(list(cases_of(root)))
