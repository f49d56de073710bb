"""The hierarchy on the Berkeley benchmark: its scores, time and specks, and enlargements."""

from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from bsds_score import Dataset, covering, score_partitions
from common import Image, Targets, bsds_parser, photos, print_row, resized, time_in_turns

import pymsocl

LEVELS = np.arange(0.11, 0.69, 0.03)
ENLARGEMENT = 8
COMPARED_CUTS = (10, 50)
SPECK = 0.002
"""Of the image."""


def cuts(image: Image, factor: int = 1) -> list[np.ndarray]:
    tree = pymsocl.hierarchy(enlarged(image, factor), threads=1)
    return [reduced(tree.cut(level=level).labels, factor) for level in LEVELS]


def enlarged(image: Image, factor: float) -> Image:
    return resized(image, image.shape[0] * image.shape[1] * factor**2)


def reduced(labels: np.ndarray, factor: int) -> np.ndarray:
    return labels[factor // 2 :: factor, factor // 2 :: factor].copy()


def agreements(image: Image) -> list[float]:
    """How well the image's cuts are covered by those of its enlargement, and of another seed."""
    own, seeded = (pymsocl.hierarchy(image, seed=seed) for seed in (0, 1))
    large = pymsocl.hierarchy(enlarged(image, ENLARGEMENT))
    return [
        covering(reduced(other.cut(n_regions=n).labels, factor), own.cut(n_regions=n).labels)
        for n in COMPARED_CUTS
        for other, factor in ((large, ENLARGEMENT), (seeded, 1))
    ]


def shares(image: Image) -> np.ndarray:
    """Of the image, for each region in a cut of 20."""
    labels = pymsocl.segment(image, n_regions=20).labels
    return np.bincount(labels.ravel())[1:] / labels.size


def slowdown(image: Image) -> float:
    jobs = {
        "segment": lambda: pymsocl.segment(image, device="cpu"),
        "hierarchy": lambda: pymsocl.hierarchy(image, device="cpu").cut(n_regions=30),
    }
    seconds = time_in_turns(jobs, 3)
    return seconds["hierarchy"] / seconds["segment"]


def main() -> None:
    parser = bsds_parser(__doc__)
    parser.add_argument(
        "--photos", type=Path, help="a folder of large JPEG photos to time and cut too"
    )
    arguments = parser.parse_args()
    data, targets = Dataset(arguments.bsds, arguments.split), Targets()

    scores = score_partitions(data, cuts)
    targets.at_least("boundary F", scores["f"], 0.695)
    targets.at_least("covering", scores["covering"], 0.600)
    targets.at_least("PRI", scores["pri"], 0.812)
    targets.at_most("VI", scores["vi"], 1.60)

    sets = {"BSDS": (example.image for example in data)}
    if arguments.photos:
        sets["the photos"] = (image for _, image in photos(arguments.photos))
    for name, images in sets.items():
        ratios = [slowdown(image) for image in images]
        targets.at_most(f"time against segment's, on {name}", geometric_mean(ratios), 2)
        print(f"  the worst image: {max(ratios):.2f}")

    if arguments.photos:
        found = np.array([shares(image) for _, image in photos(arguments.photos)])
        targets.at_most("most specks among a photo's 20 regions", (found < SPECK).sum(1).max(), 5)
        print(f"  the largest region of any: {found.max():.0%}")

    print_row("", scores)
    print_row("enlarged", score_partitions(data, partial(cuts, factor=ENLARGEMENT)).values())
    print_row("covering", (f"{n}, {by}" for n in COMPARED_CUTS for by in ("enlarged", "seed")))
    print_row("of own cuts", np.mean([agreements(example.image) for example in data], axis=0))
    targets.exit()


if __name__ == "__main__":
    main()
