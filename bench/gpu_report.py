"""Everything about the best OpenCL device in one run: tests, comparison, limit and profile.

--lanes is the arithmetic lanes in a compute unit: 128 for recent NVIDIA cards, 64 for AMD's, 8 for
Intel's. --tests 0 leaves the tests out.
"""

import math
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any
from unittest import mock

from common import Image, Targets, parse, photos, resized, steps_in_rounds

import pymsocl
from pymsocl.backend_opencl import OpenCLBackend, find_devices
from pymsocl.grid import WINDOW

OPERATIONS_PER_SAMPLE = 35
"""In the row loop of cl/seeking.h for three bands, loads and addressing aside: 9 for offsets and
their conversion, 5 for the colour distance, 3 for the spatial term's sum and the two cuts, 10 for
the weight, and 8 for the sums."""
MILLISECONDS = {"quality": 60, "paper-quality": 120}


def profile(image: Image, device: pymsocl.Device, preset: str) -> None:
    seconds, calls = Counter(), Counter()
    run = OpenCLBackend.run

    def timed_run(backend: OpenCLBackend, loop: Any, *arguments: Any, **sizes: int) -> None:
        started = perf_counter()
        run(backend, loop, *arguments, **sizes)
        seconds[loop] += perf_counter() - started
        calls[loop] += 1

    with mock.patch.object(OpenCLBackend, "run", timed_run):
        timings = pymsocl.segment(image, device=device, preset=preset).timings
    on_host = timings["total"] - timings["transfer"] - seconds.total()
    parts = [f"{loop} {1e3 * time:.1f} in {calls[loop]}" for loop, time in seconds.most_common()]
    print(f"ms in calls: {', '.join(parts)}; on the host {1e3 * on_host:.1f}\n", flush=True)


def seeking_operations(image: Image) -> float:
    """Under paper-quality, counting only the samples inside each window's circle."""
    steps = sum(int(each.sum()) for each in steps_in_rounds(image, preset="paper-quality"))
    return steps * math.pi * (WINDOW * 0.02 * max(image.shape)) ** 2 * OPERATIONS_PER_SAMPLE


def main() -> None:
    arguments = parse(__doc__, lanes=128, repeats=5, tests=1)
    if (
        subprocess.run([sys.executable, "-m", "pymsocl", "devices"]).returncode
        or not find_devices()
    ):
        sys.exit("there is no working OpenCL device")
    device, card = pymsocl.devices()[1], find_devices()[0]
    if device.kind != "gpu":
        print(f"{device.name} IS NOT A GPU. Its figures are no GPU's, and the targets are a GPU's.")
    limit = card.max_compute_units * arguments.lanes * card.max_clock_frequency * 1e6
    print(f"Limit: {limit / 1e12:.3g} T operations a second, with no fused multiply-add\n")

    targets = Targets()
    if arguments.tests:
        tests = Path(__file__).resolve().parents[1] / "tests"
        status = subprocess.run([sys.executable, "-m", "pytest", "-q", tests]).returncode
        targets.at_most("exit status of the tests", status, 0)
    totals, gains, shares, differing = {preset: [] for preset in MILLISECONDS}, [], [], 0
    for name, photo in photos(arguments.photos):
        image = resized(photo, 16e6)
        for preset in MILLISECONDS:
            comparison = pymsocl.compare_devices(
                image, devices=[device], repeats=arguments.repeats, preset=preset
            )
            print(name, comparison, sep=": ")
            profile(image, device, preset)
            *_, cython, opencl = comparison.rows
            totals[preset].append(1e3 * opencl["total"])
            differing += not comparison.all_identical
        gains.append(cython["seeking"] / opencl["seeking"])
        shares.append(seeking_operations(image) / opencl["seeking"] / limit)

    targets.at_most("comparisons with other labels", differing, 0)
    for preset, most in MILLISECONDS.items():
        targets.at_most(f"ms at 16 MP, {preset}", geometric_mean(totals[preset]), most)
    name = f"seeking, paper-quality, against Cython on {cython['threads']} threads"
    targets.at_least(name, geometric_mean(gains), 8)
    print(f"Seeking reaches {geometric_mean(shares):.0%} of the limit")
    targets.exit()


if __name__ == "__main__":
    main()
