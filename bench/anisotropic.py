"""The anisotropic kernel against the Gaussian on images: the Berkeley benchmark, and thin lines."""

from functools import partial
from statistics import geometric_mean, mean

import numpy as np
from bsds_score import Dataset, score_partitions
from common import (
    Image,
    Targets,
    bsds_parser,
    colour_error,
    print_row,
    scenes,
    time_in_turns,
    tuned,
)

import pymsocl

KERNELS = ("gaussian", "anisotropic")
REGION_COUNTS = (30, 100, 300)
LINE_NOISES = (4, 6, 8, 10)
LINES = 40


def at_count(image: Image, kernel: str, count: int) -> pymsocl.Segmentation:
    def segment(range_bandwidth: float) -> pymsocl.Segmentation:
        return pymsocl.segment(image, kernel=kernel, range_bandwidth=range_bandwidth, threads=1)

    return tuned(segment, lambda result: result.n_regions, count)


def scores(data: Dataset, kernel: str, count: int) -> tuple[float, float, float]:
    """The mean region count, boundary F and the mean colour error."""
    rows = []

    def labels(image: Image) -> list[np.ndarray]:
        result = at_count(image, kernel, count)
        rows.append((result.n_regions, colour_error(image, result.mean_image())))
        return [result.labels]

    f = score_partitions(data, labels)["f"]
    regions, error = np.mean(rows, axis=0)
    return regions, f, error


def line_pieces(noise: float, kernel: str, sampling: str) -> float:
    import reference  # `common` has put the tests' folder on the path

    counts = []
    for image, inside in (scenes.noisy_line(seed, noise) for seed in range(LINES)):
        modes = pymsocl.smooth(
            image, spatial_bandwidth=8, range_bandwidth=8, kernel=kernel, sampling=sampling
        )
        counts.append(reference.pieces_before_merging(modes, inside, 8))
    return float(mean(counts))


def main() -> None:
    parser = bsds_parser(__doc__)
    parser.add_argument("--step", type=int, default=1, help="take every so many images")
    arguments = parser.parse_args()
    data, targets = Dataset(arguments.bsds, arguments.split, arguments.step), Targets()

    print_row("", ["regions", "boundary F", "colour error"])
    for count in REGION_COUNTS:
        plain, fitted = (scores(data, kernel, count) for kernel in KERNELS)
        for kernel, row in zip(KERNELS, (plain, fitted), strict=True):
            print_row(kernel, row)
        targets.at_least(f"F less the Gaussian's, {count} regions", fitted[1] - plain[1], -0.01)
        targets.at_most(f"colour error / the Gaussian's, {count} regions", fitted[2] / plain[2], 1)

    for sampling in ("adaptive", "dense"):
        ratios = []
        for example in data:
            segment = partial(pymsocl.segment, example.image, device="cpu", sampling=sampling)
            seconds = time_in_turns({k: partial(segment, kernel=k) for k in KERNELS}, 1)
            ratios.append(seconds["anisotropic"] / seconds["gaussian"])
        targets.at_most(f"time / the Gaussian's, {sampling}", geometric_mean(ratios), 4)

        print_row("pieces; noise", LINE_NOISES)
        for kernel in KERNELS:
            print_row(kernel, pieces := [line_pieces(n, kernel, sampling) for n in LINE_NOISES])
        targets.at_most(f"pieces of a line under noise of 8, {sampling}", pieces[2], 3)
    targets.exit()


if __name__ == "__main__":
    main()
