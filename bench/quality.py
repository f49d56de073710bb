"""Whether sampling costs anything: exact borders, thin lines, small squares and colour error."""

import math
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from common import Image, Targets, parse, photos, print_row, scenes

import pymsocl
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method.pipeline import label_volume
from pymsocl.method.run import Run, make_plan
from pymsocl.monitor import Monitor
from pymsocl.options.procedure import PUBLISHED
from pymsocl.options.settings import Settings
from pymsocl.threads import resolve_threads

FOREIGN_COLOURS = [(255, 0, 255), (0, 255, 0)]
RANGE_FACTORS = (0.7, 0.85, 1.0, 1.15)


def wrong_border_pixels(seeds: int) -> int:
    wrong = 0
    for step in [(60, 60, 60), (60, 0, 0), (0, 60, 0), (0, 0, 60)]:
        for seed in range(seeds):
            image, truth = scenes.known_shapes(seed, step)
            labels = pymsocl.segment(image).labels
            for number in range(truth.max() + 1):
                inside = truth == number
                wrong += int(((labels == np.bincount(labels[inside]).argmax()) != inside).sum())
    return wrong


def broken_marks(image: Image, count: int, rng: np.random.Generator) -> tuple[int, int]:
    """How many of `count` lines, and of as many squares, are not exactly one region."""
    broken = [0, 0]
    for trial in range(count):
        # Every third line is along an axis or a diagonal, or nearly so, as the lattice is.
        regular = rng.integers(4) * np.pi / 4 + rng.choice([0, 0.005, -0.01])
        angle = rng.uniform(0, np.pi) if trial % 3 else regular
        shape = image.shape[:2]
        marks = scenes.line_across(shape, rng, angle), scenes.square_within(shape, rng)
        for kind, inside in enumerate(marks):
            marked = image.copy()
            noise = rng.normal(0, 4 * (trial // 2 % 2), (inside.sum(), 3))
            marked[inside] = np.clip(FOREIGN_COLOURS[trial % 2] + noise, 0, 255)
            broken[kind] += not scenes.is_one_region(pymsocl.segment(marked).labels, inside)
    return broken[0], broken[1]


def regions_and_error(image: Image, settings: Settings) -> tuple[int, float]:
    """The error is the root mean square, in levels, of each pixel against its region's mean."""
    threads = resolve_threads(None, image.size)
    volume = Volume.of(image[None])
    run = Run(*make_plan(volume.shape, 3, settings), CpuBackend(threads), threads, Monitor())
    labels, count = label_volume(run, volume)
    labels = labels.ravel().astype(np.intp)
    sizes = np.bincount(labels)[1:]
    explained = sum(
        (np.bincount(labels, band)[1:] ** 2 / sizes).sum() for band in image.reshape(-1, 3).T
    )
    squares = np.bincount(image.ravel(), minlength=256) @ np.arange(256) ** 2
    return count, math.sqrt((squares - explained) / image.size)


def error_at(regions: float, image: Image, settings: Settings, seeds: int) -> float:
    """Read off a power law through runs at several range bandwidths."""
    runs = [
        regions_and_error(
            image, replace(settings, range_levels=settings.range_levels * factor, seed=seed)
        )
        for factor in RANGE_FACTORS
        for seed in range(seeds)
    ]
    return math.exp(np.polyval(np.polyfit(*np.log(runs).T, 1), math.log(regions)))


def compare_errors(folder: Path, seeds: int, targets: Targets) -> None:
    """Against our procedure with every pixel a sample, and the paper's with our minimum size."""
    print_row("", ["regions", "error", "/ every pixel", "/ paper"])
    rows = []
    for name, image in photos(folder):
        ours = pymsocl.segment(image).settings
        runs = [regions_and_error(image, replace(ours, seed=seed)) for seed in range(4 * seeds)]
        regions, error = map(geometric_mean, zip(*runs, strict=True))
        every_pixel = replace(ours.procedure, samples_per_bandwidth=math.inf)
        paper = replace(ours, procedure=PUBLISHED, max_iter=PUBLISHED.max_iter)
        others = replace(ours, procedure=every_pixel), paper
        ratios = [error / error_at(regions, image, other, seeds) for other in others]
        rows.append([regions, *ratios])
        print_row(name, [round(regions), error, *ratios])
    counts, *columns = zip(*rows, strict=True)
    for name, ratios in zip(("every pixel", "paper"), columns, strict=True):
        targets.at_most(f"colour error / {name}, geometric mean", geometric_mean(ratios), 1.05)
        targets.at_most(f"colour error / {name}, worst photo", max(ratios), 1.05)
    targets.at_least("regions, fewest", min(counts), 30)


def main() -> None:
    arguments = parse(__doc__, marks=24, seeds=2)
    targets, rng = Targets(), np.random.default_rng(0)
    name = f"wrong pixels in {4 * arguments.seeds} images of known shapes"
    targets.at_most(name, wrong_border_pixels(arguments.seeds), 0)
    broken = [broken_marks(image, arguments.marks, rng) for _, image in photos(arguments.photos)]
    for kind, count in zip(("lines", "squares"), np.sum(broken, axis=0), strict=True):
        targets.at_most(f"{kind} broken, of {len(broken) * arguments.marks}", count, 0)
    compare_errors(arguments.photos, arguments.seeds, targets)
    targets.exit()


if __name__ == "__main__":
    main()
