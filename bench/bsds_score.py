"""Berkeley segmentation benchmark scores, fast enough to tune against.

Needs numpy, scipy, imageio and a C compiler (for match.c, beside this file).

    from bsds_score import Dataset, score_partitions, score_strength
    data = Dataset("path/to/BSDS500/data", "val")
    score_partitions(data, lambda image: [labels_at_scale_1, labels_at_scale_2])
    score_strength(data, lambda image: soft_boundary_map, thresholds)

Each score takes its own best single scale for the whole set (ODS). Boundaries are matched
nearest first and completed to a maximum matching, where Berkeley solves a minimum-cost assignment.
On Berkeley's gPb-owt-ucm results for the BSDS500 test set this gives F 0.7267 (published 0.7262)
and the published covering, PRI and VI to six digits.
"""

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from scipy.io import loadmat

MATCH_DISTANCE = 0.0075  # of the image diagonal


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    segmentations: list[np.ndarray]
    boundaries: list[np.ndarray]


class Dataset:
    """One split of BSDS500. Its "val" split is the BSDS300 test set."""

    def __init__(self, root: str | Path, split: str, step: int = 1) -> None:
        self._truth = Path(root, "groundTruth", split)
        self._images = sorted(Path(root, "images", split).glob("*.jpg"))[::step]
        if not self._images:
            raise FileNotFoundError(f"no {split} images under {root}")

    def __iter__(self) -> Iterator[Example]:
        return iter(self._examples)

    @functools.cached_property
    def _examples(self) -> list[Example]:
        return list(self._read())

    def _read(self) -> Iterator[Example]:
        for path in self._images:
            truth = loadmat(self._truth / f"{path.stem}.mat")["groundTruth"][0]
            yield Example(
                iio.imread(path),
                [t["Segmentation"][0, 0].astype(np.int16) for t in truth],
                [t["Boundaries"][0, 0].astype(bool) for t in truth],
            )


def score_partitions(
    data: Dataset, segment: Callable[[np.ndarray], Sequence[np.ndarray]]
) -> dict[str, float]:
    """Boundary F, covering, PRI and VI of a method that gives one label image per scale."""

    def score(example: Example) -> tuple[list, list]:
        scales = segment(example.image)
        edges = [_edge_counts(outline(s), example.boundaries) for s in scales]
        return edges, [_region_sums(s, example.segmentations) for s in scales]

    edges, regions = zip(*_on_all_cores(score, data), strict=True)
    covered, truths, rand, information = np.moveaxis(np.array(regions), 2, 0)
    return {
        "f": _best_f(edges),
        "covering": float((covered.sum(0) / truths.sum(0)).max()),
        "pri": float((rand / truths).mean(0).max()),
        "vi": float((information / truths).mean(0).min()),
    }


def score_strength(
    data: Dataset, strength: Callable[[np.ndarray], np.ndarray], thresholds: Sequence[float]
) -> dict[str, float]:
    """Boundary F of a method that gives a soft boundary map; and the mean of each image's F at its
    own best threshold."""

    def score(example: Example) -> list:
        soft = strength(example.image)
        return [_edge_counts(soft >= t, example.boundaries) for t in thresholds]

    edges = _on_all_cores(score, data)
    return {"f": _best_f(edges), "mean of best": float(np.mean([_best_f([e]) for e in edges]))}


def covering(labels: np.ndarray, truth: np.ndarray) -> float:
    return _region_sums(labels, [truth])[0]


def _on_all_cores(score: Callable[[Example], Any], data: Dataset) -> list:
    _library()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(score, data))


def outline(labels: np.ndarray) -> np.ndarray:
    edge = np.zeros(labels.shape, bool)
    edge[:, :-1] |= labels[:, 1:] != labels[:, :-1]
    edge[:-1] |= labels[1:] != labels[:-1]
    edge[:-1, :-1] |= labels[1:, 1:] != labels[:-1, :-1]
    return edge


def _edge_counts(edge: np.ndarray, truths: list[np.ndarray]) -> tuple[int, int, int, int]:
    """Truth pixels matched and in all; found pixels matched and in all."""
    pad, offsets = _neighbourhood(*edge.shape)
    found = np.ascontiguousarray(np.pad(edge, pad), np.uint8)
    _library().thin(found, found.size, found.shape[1])
    hit = np.zeros_like(found)
    matched = 0
    for truth in truths:
        padded = np.ascontiguousarray(np.pad(truth, pad), np.uint8)
        matched += _library().match(found, padded, found.size, offsets, len(offsets), hit)
    return matched, sum(int(t.sum()) for t in truths), int(hit.sum()), int(found.sum())


def _best_f(counts: list) -> float:
    matched, truth, hit, found = np.sum(counts, axis=0).T
    recall, precision = matched / truth, hit / np.maximum(found, 1)
    return float((2 * precision * recall / np.maximum(precision + recall, 1e-12)).max())


def _region_sums(labels: np.ndarray, truths: list[np.ndarray]) -> tuple[float, int, float, float]:
    """Covering, the number of truths, Rand index and variation of information, summed."""
    found = (np.cumsum(np.bincount(labels.ravel()) > 0) - 1)[labels.ravel()]
    n, covered, rand, information = found.size, 0.0, 0.0, 0.0

    def entropy(counts: np.ndarray) -> float:
        share = counts[counts > 0] / n
        return float(-(share * np.log2(share)).sum())

    for truth in truths:
        width = int(truth.max()) + 1
        joint = np.bincount(found * width + truth.ravel(), minlength=(found.max() + 1) * width)
        joint = joint.reshape(-1, width).astype(float)
        rows, columns = joint.sum(1), joint.sum(0)
        overlap = joint / np.maximum(rows[:, None] + columns - joint, 1)
        covered += (overlap.max(0) * columns).sum() / n
        rand += 1 - (rows @ rows + columns @ columns - 2 * (joint**2).sum()) / (n * (n - 1))
        information += 2 * entropy(joint) - entropy(rows) - entropy(columns)
    return covered, len(truths), rand, information


@functools.cache
def _neighbourhood(height: int, width: int) -> tuple[int, np.ndarray]:
    """The padding a map needs, and the flat offsets within matching distance, nearest first."""
    radius = MATCH_DISTANCE * np.hypot(height, width)
    pad = int(radius)
    y, x = np.mgrid[-pad : pad + 1, -pad : pad + 1].reshape(2, -1)
    order = np.argsort(y * y + x * x, kind="stable")
    order = order[(y * y + x * x)[order] <= radius**2]
    return pad, (y[order] * (width + 2 * pad) + x[order]).astype(np.int32)


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "match.so"))
        source = str(Path(__file__).with_name("match.c"))
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        compiled = ctypes.CDLL(library)
    mask, ints = np.ctypeslib.ndpointer(np.uint8), np.ctypeslib.ndpointer(np.int32)
    compiled.match.argtypes = [mask, mask, ctypes.c_int, ints, ctypes.c_int, mask]
    compiled.thin.argtypes = [mask, ctypes.c_int, ctypes.c_int]
    return compiled
