"""The paper's quality experiment (its sections 4.4 and 5.1): F of the soft boundary map."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from bsds_score import Dataset, score_strength
from common import Targets, bsds_parser, print_row
from matplotlib.figure import Figure

import pymsocl

PUBLISHED_F = 0.5816
PERCENTS = (2, 3, 4, 5)
ABRIDGING = (0.4, 0.6, 0.8, 1.0)
THRESHOLDS = np.array([1, 5, 9, 14, 19, 25, 32, 40, 50, 65, 85]) / 255
READINGS = {"f": "F at one threshold", "mean of best": "mean of each image's best F"}
MIN_SIZE = 500
"""The best of 100, 200, 300 and 500 on the train split."""


def scores(data: Dataset, **options: Any) -> dict[str, float]:
    options = {"preset": "paper-quality", "kernels_per_round": 100, "threads": 1} | options
    return score_strength(
        data, lambda image: pymsocl.segment(image, **options).soft_boundaries(), THRESHOLDS
    )


def sweep(data: Dataset) -> Figure:
    figure = Figure(figsize=(10, 5.4), layout="constrained")
    panels = figure.subplots(len(READINGS), len(PERCENTS), sharex=True, sharey=True)
    print_row("hs, hr", (f"A = {share}" for share in ABRIDGING))
    for (spatial, column), colour in itertools.product(
        zip(PERCENTS, panels.T, strict=True), PERCENTS
    ):
        bandwidths = {"spatial_bandwidth": f"{spatial}%", "range_bandwidth": f"{colour}%"}
        found = [scores(data, abridging=share, **bandwidths) for share in ABRIDGING]
        print_row(
            f"{spatial}%, {colour}%", (" ".join(f"{f:.4f}" for f in row.values()) for row in found)
        )
        for axes, reading in zip(column, READINGS, strict=True):
            axes.plot(ABRIDGING, [row[reading] for row in found], marker="o", label=f"hr {colour}%")
        column[0].set(title=f"hs {spatial}%")
        column[-1].set(xlabel="abridging", xticks=ABRIDGING)
    for axes in panels.flat:
        axes.axhline(PUBLISHED_F, color="grey", linestyle="--", label="the paper's best")
    for axes, label in zip(panels[:, 0], READINGS.values(), strict=True):
        axes.set(ylabel=label)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure


def main() -> None:
    parser = bsds_parser(__doc__)
    parser.add_argument("--plot", type=Path, help="also try all 64 settings, and draw them here")
    arguments = parser.parse_args()
    data, targets = Dataset(arguments.bsds, arguments.split), Targets()
    rows = {
        "as published": scores(data),
        "with min_size": scores(data, min_size=MIN_SIZE),
        "ours with it": scores(data, preset="quality", kernels_per_round=None, min_size=MIN_SIZE),
    }
    print_row("", rows["as published"])
    for name, row in rows.items():
        print_row(name, (f"{score:.4f}" for score in row.values()))
    for name in ("with min_size", "ours with it"):
        targets.at_least(f"F {name}, min_size={MIN_SIZE}", rows[name]["f"], PUBLISHED_F)
    if arguments.plot:
        sweep(data).savefig(arguments.plot, dpi=90)
    targets.exit()


if __name__ == "__main__":
    main()
