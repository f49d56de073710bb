"""How well plain `segment` keeps objects apart, follows contours and explains colours."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from bsds_score import Dataset, Example
from common import Targets, bsds_parser, colour_error, photos, print_row, scenes, tuned

import pymsocl

RAMPS = [((256, 256), 1), ((321, 481), 3), ((800, 1200), 1), ((800, 1200), 3), ((3264, 4896), 3)]
EXPOSURES = {"": (1, 0), "dark": (0.3, 0), "flat": (0.3, 90)}
"""A gain and an offset."""
EARLIER = """
import json, sys, numpy, pymsocl
image = numpy.load(sys.argv[1])
result = pymsocl.segment(image, range_bandwidth=sys.argv[2])
squares = numpy.square(image - result.mean_image().astype("f4"))
print(json.dumps([result.n_regions, float(squares.mean(dtype="f8")) ** 0.5]))
"""


def achievable_accuracy(labels: np.ndarray, example: Example) -> float:
    """The share of right pixels if each region goes to the segment that it overlaps most."""
    shares = []
    for truth in example.segmentations:
        shape = int(labels.max()) + 1, int(truth.max()) + 1
        pairs = np.ravel_multi_index((labels.ravel(), truth.ravel()), shape)
        overlaps = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
        shares.append(overlaps.max(axis=1).sum() / labels.size)
    return float(np.mean(shares))


def against_people(data: Dataset, targets: Targets) -> None:
    print_row("", ["regions", "accuracy", "colour error", "largest"])
    means = {}
    for preset in ("quality", "speed"):
        rows = []
        for example in data:
            result = pymsocl.segment(example.image, preset=preset)
            accuracy = achievable_accuracy(result.labels, example)
            largest = result.regions["area"].max() / result.labels.size
            error = colour_error(example.image, result.mean_image())
            rows.append([result.n_regions, accuracy, error, largest])
        means[preset] = np.mean(rows, axis=0)
        print_row(preset, means[preset])
    targets.at_most("regions", means["quality"][0], 300)
    targets.at_least("accuracy", means["quality"][1], 0.950)
    targets.at_most("colour error", means["quality"][2], 16.3)


def on_ramps(targets: Targets) -> None:
    ratios, steps = [], []
    for shape, bands in RAMPS:
        image, heights = scenes.curved_ramp(shape, bands)
        ratios.append(scenes.length_against_contours(pymsocl.segment(image).labels, heights))
        smoothed = pymsocl.smooth(image).astype(np.int16)
        steps.append(max(abs(np.diff(smoothed, axis=axis)).max() for axis in (0, 1)))
    targets.at_most("a ramp's borders / its contours, worst", max(ratios), 1.3)
    targets.at_most("the largest step in a smoothed ramp", max(steps), 1)


def earlier_release(python: Path, image: Path, levels: float = 7.65) -> tuple[int, float]:
    """The count and the colour error. The range bandwidth is by default its usual 3%."""
    command = [python, "-c", EARLIER, image, f"{levels / 2.55}%"]
    return json.loads(subprocess.check_output(command, cwd=image.parent))


def against_earlier(folder: Path, python: Path, scratch: Path, targets: Targets) -> None:
    """Each release's default result, beside the other's with as many regions."""
    print_row(
        "", ["our regions", "theirs, tuned", "error / theirs", "their regions", "cut / theirs"]
    )
    rows, theirs = [], partial(earlier_release, python, scratch)
    for name, photo in photos(folder):
        for exposure, (gain, offset) in EXPOSURES.items():
            image = np.rint(np.arange(256) * gain + offset).astype(np.uint8)[photo]
            np.save(scratch, image)
            ours, usual = pymsocl.segment(image), theirs()
            near = tuned(theirs, lambda found: found[0], ours.n_regions)
            tree = pymsocl.hierarchy(image, merging="balanced")
            cut = tree.cut(n_regions=min(usual[0], tree.n_leaves))
            first, second = (colour_error(image, each.mean_image()) for each in (ours, cut))
            rows.append([first / near[1], second / usual[1]])
            cells = ours.n_regions, near[0], rows[-1][0], usual[0], rows[-1][1]
            print_row(f"{name[:9]} {exposure}", cells)
    for name, ratios in zip(("our", "their"), zip(*rows, strict=True), strict=True):
        targets.at_most(f"colour error / theirs at {name} count", geometric_mean(ratios), 1)
        targets.at_most("  the worst", max(ratios), 1)


def main() -> None:
    parser = bsds_parser(__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of large JPEG photos")
    parser.add_argument("--earlier", type=Path, help="a Python that has an earlier pymsocl")
    arguments, targets = parser.parse_args(), Targets()
    if bool(arguments.photos) != bool(arguments.earlier):
        parser.error("--photos and --earlier go together")
    against_people(Dataset(arguments.bsds, arguments.split), targets)
    on_ramps(targets)
    if arguments.photos:
        with tempfile.TemporaryDirectory() as folder:
            against_earlier(arguments.photos, arguments.earlier, Path(folder, "image.npy"), targets)
    targets.exit()


if __name__ == "__main__":
    main()
