"""Seconds from array to labels, beside the fastest peers, on large photos and small ones."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import cv2
from common import Image, Targets, fast_slic, parse, print_row, time_in_turns
from skimage.segmentation import felzenszwalb

import pymsocl
from pymsocl._cpu.processor import instruction_sets

MOST_PICTURES = 25
Jobs = dict[str, Callable[[], object]]


def without_avx512(image: Image) -> None:
    with mock.patch("pymsocl._cpu.processor.instruction_sets", return_value=["avx2"]):
        pymsocl.segment(image, device="cpu")


def contenders(path: Path) -> Jobs:
    image = pymsocl.read_image(path)
    jobs = {
        "OpenCV": partial(cv2.pyrMeanShiftFiltering, image, 8, 16),
        "fast-slic": partial(fast_slic, image),
        "cpu 1 thread": partial(pymsocl.segment, image, device="cpu", threads=1),
        "cpu speed": partial(pymsocl.segment, image, device="cpu", preset="speed"),
    }
    if "avx2" in instruction_sets():
        jobs["cpu AVX2"] = partial(without_avx512, image)
    for device in ("cpu", "opencl")[: len(pymsocl.devices())]:
        segment = partial(pymsocl.segment, image, device=device)
        jobs[device] = segment
        jobs[f"{device} 8 px"] = partial(segment, spatial_bandwidth=8)
        jobs[f"{device} paper"] = partial(segment, preset="paper-quality")
    return jobs


def small_contenders(path: Path) -> Jobs:
    image = pymsocl.read_image(path)
    hfs = cv2.hfs.HfsSegment_create(*image.shape[:2])
    return {
        "hfs": partial(hfs.performSegmentCpu, image, False),
        "felzenszwalb": partial(felzenszwalb, image),
        "cpu": partial(pymsocl.segment, image, device="cpu"),
    }


def commands(folder: str, path: Path) -> Jobs:
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, cwd=folder)
    decode = "import sys, imageio.v3; imageio.v3.imread(sys.argv[1])"
    command = Path(sys.executable).with_name("pymsocl")
    return {
        "decoding": partial(run, [sys.executable, "-c", decode, path.resolve()]),
        "command": partial(run, [command, "segment", path.resolve(), "-o", "out.png"]),
    }


def table(folder: Path, jobs_for: Callable[[Path], Jobs], repeats: int) -> dict[str, float]:
    """Each job's geometric mean over the first pictures of a folder."""
    rows = []
    for path in sorted(folder.glob("*.jpg"))[:MOST_PICTURES]:
        jobs = jobs_for(path)
        if not rows:
            time_in_turns(jobs, 1)  # builds the kernels
            print_row("", jobs)
        rows.append(time_in_turns(jobs, repeats))
        print_row(path.stem, rows[-1].values())
    mean = {job: geometric_mean(row[job] for row in rows) for job in rows[0]}
    print_row("geometric mean", mean.values())
    return mean


def main() -> None:
    arguments, targets = parse(__doc__, repeats=3, small=None), Targets()
    print(f"OpenCV {cv2.__version__};", "; ".join(device.name for device in pymsocl.devices()[:2]))
    if arguments.small:
        mean = table(arguments.small, small_contenders, arguments.repeats)
        targets.at_least("hfs / default", mean["hfs"] / mean["cpu"], 3)
        targets.at_least("felzenszwalb / default", mean["felzenszwalb"] / mean["cpu"], 5)

    with tempfile.TemporaryDirectory() as folder:
        mean = table(arguments.photos, partial(commands, folder), arguments.repeats)
    targets.at_most("the command / decoding", mean["command"] / mean["decoding"], 3)

    mean = table(arguments.photos, contenders, arguments.repeats)
    targets.at_least("OpenCV / default", mean["OpenCV"] / mean["cpu"], 20)
    targets.at_least("fast-slic / default", mean["fast-slic"] / mean["cpu"], 2)
    targets.at_least("OpenCV / spatial_bandwidth=8", mean["OpenCV"] / mean["cpu 8 px"], 4)
    targets.at_least("one thread / all", mean["cpu 1 thread"] / mean["cpu"], 1.7)
    for job in mean:
        if job.startswith("opencl"):
            targets.at_most(f"{job} / Cython", mean[job] / mean[job.replace("opencl", "cpu")], 2)
    targets.exit()


if __name__ == "__main__":
    main()
