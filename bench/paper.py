"""The timing, scaling and abridging experiments of Varga and Karacs (sections 4.5, 4.6 and 3.5).

--small names a folder of small JPEG images for the last, such as BSDS500's val split; without it
the photos are shrunk to that size.
"""

import itertools
import math
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
from common import Image, parse, photos, print_row, resized, steps_in_rounds, time_in_turns
from matplotlib.figure import Figure

import pymsocl
from pymsocl.arrays.images import Volume
from pymsocl.backends.device import open_backend
from pymsocl.monitor import Monitor
from pymsocl.running.trial import run_for, time_steps
from pymsocl.threads import resolve_threads

MEGAPIXELS = (1, 2, 4, 8, 16)
PRESETS = ("paper-quality", "paper-speed")
PERCENTS = (2, 3, 4, 5)
ABRIDGING = (1.0, 0.8, 0.6, 0.4)
DEVICES = pymsocl.devices()
Curves = dict[tuple[str, str], list[float]]
"""For each panel and line, a value at each x."""


def describe(device: pymsocl.Device) -> str:
    return "Cython" if device.backend == "cython" else f"{device} on a {device.kind.upper()}"


def whole_runs(folder: Path) -> Curves:
    """Mean seconds over the photos, host to host."""
    seconds = defaultdict(lambda: [[] for _ in MEGAPIXELS])
    for _, photo in photos(folder):
        for column, megapixels in enumerate(MEGAPIXELS):
            segment = partial(pymsocl.segment, resized(photo, megapixels * 1e6))
            jobs = {
                (preset, f"{describe(device)}, {kernels or 'our'} kernels"): partial(
                    segment, preset=preset, kernels_per_round=kernels, device=device
                )
                for preset, device, kernels in itertools.product(PRESETS, DEVICES, (10, None))
            }
            if not seconds:
                time_in_turns(jobs, 1)  # compiles the loops
            for key, value in time_in_turns(jobs, 1).items():
                seconds[key][column].append(value)
    return {key: [mean(column) for column in columns] for key, columns in seconds.items()}


def single_steps(image: Image) -> Curves:
    """Mean milliseconds of 100 steps, host to host. Our rounds have a kernel in every cell."""
    volume, curves = Volume.of(image[np.newaxis]), defaultdict(list)
    for device, percent in itertools.product(DEVICES, PERCENTS):
        backend = open_backend(device, 3, resolve_threads(None, image.size), Monitor())
        options = {"preset": "paper-quality", "spatial_bandwidth": f"{percent}%"}
        cells = math.prod(run_for(backend, volume, **options).layout.pixels.cells)
        for name, kernels in {"1": 1, "10": 10, "20": 20, "ours": cells}.items():
            seconds = time_steps(backend, volume, kernels, repeats=101, **options)[1:]
            curves[describe(device), f"kernels: {name}"].append(1e3 * mean(seconds))
    return curves


def iterations_saved(images: list[Image]) -> Curves:
    """A round's lockstep iterations are the steps of its slowest kernel. Each value is a mean
    over the images and bandwidths, of the iterations at A = 1 over those at A."""
    curves = {}
    for max_iter in (40, 1000):
        ratios = []
        for image, spatial, ranged in itertools.product(images, (2, 5), (2, 5)):
            rounds = partial(
                steps_in_rounds,
                image,
                preset="paper-quality",
                spatial_bandwidth=f"{spatial}%",
                range_bandwidth=f"{ranged}%",
                kernels_per_round=100,
                max_iter=max_iter,
            )
            totals = np.array([sum(map(max, rounds(abridging=share))) for share in ABRIDGING])
            ratios.append(totals[0] / totals)
        curves["100 kernels per round", f"max_iter={max_iter}"] = np.mean(ratios, axis=0).tolist()
    return curves


def report(path: Path, xs: tuple[float, ...], curves: Curves, x_name: str, y_name: str) -> None:
    panels = list(dict.fromkeys(panel for panel, _ in curves))
    figure = Figure((4.6 * len(panels), 3.8), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    print_row(f"\n{y_name} by {x_name}".ljust(57), xs)
    for (panel, line), values in curves.items():
        print_row(f"{panel}: {line}".ljust(56), values)
        row[panels.index(panel)].plot(xs, values, "o-", label=line)
    scale = "linear" if xs == ABRIDGING else "log"
    for axes, panel in zip(row, panels, strict=True):
        axes.set(title=panel, xlabel=x_name, xscale=scale, yscale=scale)
        axes.set_xticks(xs, map(str, xs))
        axes.set_xticks([], minor=True)
        axes.legend(fontsize="small")
    row[0].set_ylabel(y_name)
    figure.savefig(path, dpi=90)


def main() -> None:
    arguments = parse(__doc__, small=None, plots=Path("docs/pictures"))
    print("; ".join(f"{device}: {device.name}" for device in DEVICES))
    folder = arguments.plots
    folder.mkdir(parents=True, exist_ok=True)
    curves = whole_runs(arguments.photos)
    report(folder / "paper-timing.png", MEGAPIXELS, curves, "megapixels", "seconds")
    curves = single_steps(resized(next(photos(arguments.photos))[1], 16e6))
    report(folder / "paper-step.png", PERCENTS, curves, "spatial bandwidth, %", "ms per step")
    small = [resized(image, 481 * 321) for _, image in photos(arguments.small or arguments.photos)]
    curves = iterations_saved(small)
    report(folder / "paper-abridging.png", ABRIDGING, curves, "A", "times fewer iterations")


if __name__ == "__main__":
    main()
