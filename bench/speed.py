"""Seconds from array to labels, beside OpenCV's mean shift filter and fast-slic."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import cv2
from common import Image, Targets, parse, photos, print_row, time_in_turns

import pymsocl
from pymsocl._cpu.processor import instruction_sets

if "avx2" in instruction_sets():
    from fast_slic.avx2 import SlicAvx2 as Slic
else:
    from fast_slic import Slic


def contenders(image: Image) -> dict[str, Callable[[], object]]:
    jobs = {
        "OpenCV": partial(cv2.pyrMeanShiftFiltering, image, 8, 16),
        "fast-slic": lambda: Slic(num_components=2000).iterate(image),
        "cpu 1 thread": partial(pymsocl.segment, image, device="cpu", threads=1),
        "cpu speed": partial(pymsocl.segment, image, device="cpu", preset="speed"),
    }
    for device in ("cpu", "opencl")[: len(pymsocl.devices())]:
        segment = partial(pymsocl.segment, image, device=device)
        jobs[device] = segment
        jobs[f"{device} 8 px"] = partial(segment, spatial_bandwidth=8)
        jobs[f"{device} paper"] = partial(segment, preset="paper-quality")
    return jobs


def main() -> None:
    arguments = parse(__doc__, repeats=3)
    print(f"OpenCV {cv2.__version__};", "; ".join(device.name for device in pymsocl.devices()[:2]))
    rows = []
    for name, image in photos(arguments.photos):
        jobs = contenders(image)
        if not rows:
            time_in_turns(jobs, 1)  # builds the kernels
            print_row("", jobs)
        rows.append(time_in_turns(jobs, arguments.repeats))
        print_row(name, rows[-1].values())
    mean = {job: geometric_mean(row[job] for row in rows) for job in rows[0]}
    print_row("geometric mean", mean.values())

    targets = Targets()
    targets.at_least("OpenCV / default", mean["OpenCV"] / mean["cpu"], 12)
    targets.at_least("fast-slic / default", mean["fast-slic"] / mean["cpu"], 1)
    targets.at_least("OpenCV / spatial_bandwidth=8", mean["OpenCV"] / mean["cpu 8 px"], 2)
    for job in mean:
        if job.startswith("opencl"):
            targets.at_most(f"{job} / Cython", mean[job] / mean[job.replace("opencl", "cpu")], 2)
    targets.exit()


if __name__ == "__main__":
    main()
