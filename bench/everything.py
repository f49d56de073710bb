"""Every public function and command, on each backend, size and kind of input, beside a peer or a
floor. Memory is the peak of this process above what it held before, so it needs Linux."""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from common import DENSE, Targets, fast_slic, memory_status, time_in_turns
from untuned import INPUTS, Input, panning

import pymsocl
from pymsocl import writing

SIZES = {"thumbnail": (96, 128), "bsds": (321, 481), "16": (3264, 4896), "160": (10328, 15492)}
SECONDS_FOR_REPEATS, MOST_REPEATS = 0.7, 9
NOTICED_SECONDS = 0.002
"""A smaller gap is not listed, whatever its ratio."""

Call = Callable[[], object]


class Job(NamedTuple):
    name: str
    ours: Call
    against: str
    theirs: Call


class Row(NamedTuple):
    size: str
    input: str
    job: str
    seconds: float
    bytes_per_pixel: float
    against: str
    their_seconds: float

    @property
    def ratio(self) -> float:
        return self.seconds / self.their_seconds

    def __str__(self) -> str:
        return (
            f"{self.size:10}{self.input:9}{self.job:28}{1000 * self.seconds:10.2f} ms"
            f"{self.bytes_per_pixel:7.1f} B/px{self.ratio:8.2f} x {self.against}"
        )


def floor(*read: np.ndarray, written: int = 0) -> tuple[str, Call]:
    """One core reading these arrays once, and filling so many new bytes."""
    return "floor", lambda: ([array.max() for array in read], np.ones(written, np.uint8))


def segmenting(given: Input, device: str, whole: bool) -> Iterator[Job]:
    """With `whole`, also those whose time depends little on the kind of input."""
    image, rgb, options = given.image, given.rgb, given.options | {"device": device}
    peer: tuple[str, Call] = "fast-slic", partial(fast_slic, rgb)
    if isinstance(radius := options.get("spatial_bandwidth"), int):
        peer = f"OpenCV at {radius} px", partial(cv2.pyrMeanShiftFiltering, rgb, radius, 16)
    for function in (pymsocl.segment, pymsocl.hierarchy, pymsocl.smooth):
        yield Job(function.__name__, partial(function, image, **options), *peer)
    yield Job(
        "anisotropic", partial(pymsocl.segment, image, kernel="anisotropic", **options), *peer
    )
    if not whole:
        return
    yield Job("fit_kernels", partial(pymsocl.fit_kernels, image, **options), *peer)
    pan = panning(image)
    peer = "fast-slic on each", lambda: [fast_slic(frame) for frame in pan]
    yield Job("segment_volume", partial(pymsocl.segment_volume, pan, **options), *peer)
    yield Job("segment_video", lambda: deque(pymsocl.segment_video(pan, **options), 0), *peer)
    peer = "OpenCV at 8 px", partial(cv2.pyrMeanShiftFiltering, rgb, 8, 16, maxLevel=0)
    yield Job("dense smooth", partial(pymsocl.smooth, image, **options, **DENSE), *peer)
    tifffile.imwrite("scene.tif", image, tile=(256, 256))
    yield Job(
        "segment_raster", partial(pymsocl.segment_raster, "scene.tif", "l.tif", **options), *peer
    )


def results(given: Input) -> Iterator[Job]:
    image, result = given.image, pymsocl.segment(given.image, **given.options)
    labels, pixels = result.labels, result.labels.size
    yield Job("mean_image", result.mean_image, *floor(labels, image, written=image.nbytes))
    regions = partial(pymsocl.Segmentation.regions.func, result)  # past the cache
    yield Job("regions", regions, *floor(labels, image))
    yield Job("measure", partial(result.measure, image), *floor(labels, image))
    yield Job("boundaries", result.boundaries, *floor(labels, written=pixels))
    yield Job("soft_boundaries", result.soft_boundaries, *floor(labels, image, written=4 * pixels))
    yield Job("adjacency", result.adjacency, *floor(labels))
    yield Job("overlay", result.overlay, *floor(labels, image, written=3 * pixels))

    means = writing.to_look_at(result.mean_image(), None, result.settings.value_range)
    for suffix in (".png", ".jpg", ".tif"):
        ours = partial(writing.encode_picture, suffix, means)
        yield Job(f"write {suffix}", ours, "OpenCV", partial(cv2.imencode, suffix, means))
    theirs = partial(cv2.imencode, ".tif", labels)
    yield Job("write labels", partial(writing.encode_labels, ".tif", labels), "OpenCV", theirs)

    tree = pymsocl.hierarchy(image, **given.options)
    yield Job("cut", partial(tree.cut, level=0.3), *floor(labels, written=4 * pixels))
    yield Job("boundary_strength", tree.boundary_strength, *floor(labels, written=4 * pixels))


def files(given: Input) -> Iterator[Job]:
    for name in ("in.png", "in.jpg", "in.tif"):
        cv2.imwrite(name, given.rgb if name == "in.jpg" else given.image)
        theirs = partial(cv2.imread, name, cv2.IMREAD_UNCHANGED)
        yield Job(f"read {name[2:]}", partial(pymsocl.read_image, name), "OpenCV", theirs)


def process(*words: str) -> Call:
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)


def commands(given: Input, device: str) -> Iterator[Job]:
    pan = panning(given.rgb)
    clip = cv2.VideoWriter("in.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 25, pan.shape[2:0:-1])
    for frame in pan:
        clip.write(frame)
    clip.release()
    cv2.imwrite("in.jpg", given.rgb)
    tifffile.imwrite("scene.tif", given.image, tile=(256, 256))
    limit = "import PIL.Image; PIL.Image.MAX_IMAGE_PIXELS = None"
    peer = "decoding", process("-c", f"{limit}; import imageio.v3; imageio.v3.imread('in.jpg')")
    for line in (
        "segment in.jpg -o out.png",
        "smooth in.jpg -o out.png",
        "kernels in.jpg -o out.png",
        "video in.mp4 -o out.mp4",
        "raster scene.tif -o out.tif",
    ):
        words = *line.split(), "--device", device
        yield Job(f"pymsocl {words[0]}", process("-m", "pymsocl", *words), *peer)


def starting(device: str) -> Iterator[Job]:
    peer = "import numpy", process("-c", "import numpy")
    first = f"import numpy, pymsocl; pymsocl.segment(numpy.eye(99), device={device!r})"
    yield Job("first call", process("-c", first), *peer)
    yield Job("pymsocl demo", process("-m", "pymsocl", "demo", "--device", device), *peer)
    compare = "compare", "in.jpg", "--repeats", "1", "--device", device
    yield Job("pymsocl compare", process("-m", "pymsocl", *compare), *peer)
    if device == "cpu":
        yield Job("import", process("-c", "import pymsocl"), *peer)
        yield Job("pymsocl devices", process("-m", "pymsocl", "devices"), *peer)


def jobs_for(size: str, name: str, devices: list[str], groups: list[str]) -> Iterator[Job]:
    given, usual = INPUTS[name](SIZES[size]), name == "textured"
    for device in devices:
        each = {
            "segmenting": segmenting(given, device, usual),
            "results": results(given) if device == "cpu" else (),
            "files": files(given)
            if device == "cpu" and not given.options and name != "8-bands"
            else (),
            "commands": commands(given, device) if usual else (),
        }
        for job in (job for group in groups for job in each[group]):
            yield job._replace(name=f"{job.name}, {device}" if device != "cpu" else job.name)
        if usual and size == "thumbnail" and "commands" in groups:
            for job in starting(device):
                yield job._replace(name=f"{job.name}, {device}" if device != "cpu" else job.name)


def seconds_and_peak(call: Call) -> tuple[float, int]:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, started = memory_status("VmRSS"), perf_counter()
    call()
    seconds, peak = perf_counter() - started, memory_status("VmHWM") - before
    if repeats := min(int(SECONDS_FOR_REPEATS / seconds), MOST_REPEATS):
        seconds = time_in_turns({0: call}, repeats, settle=0)[0]
    return seconds, peak


def summarise(rows: list[Row], targets: Targets) -> None:
    ratios = defaultdict(list)
    for row in rows:
        ratios[row.job, row.size].append(row)
    print("\nTimes the peer or floor: the median over the inputs, and the worst")
    for (job, size), own in sorted(ratios.items(), key=lambda item: item[0][0]):
        worst = max(own, key=lambda row: row.ratio)
        typical = median(row.ratio for row in own)
        print(f"{job:28}{size:10}{typical:8.2f}{worst.ratio:8.2f}  {worst.input}")

    print("\nThe worst gaps")
    noticed = (row for row in rows if row.seconds - row.their_seconds > NOTICED_SECONDS)
    print(*sorted(noticed, key=lambda row: -row.ratio)[:30], sep="\n")

    found = {(row.size, row.input, row.job): row for row in rows}
    growth = defaultdict(list)
    for (size, name, job), large in found.items():
        if size == "160" and (small := found.get(("16", name, job))):
            growth[job].append((large.seconds / small.seconds / 10, large, small))
    for job, each in growth.items():
        times = [ratio for ratio, *_ in each]
        targets.at_most(
            f"{job}: time a pixel, 160 / 16 MP (worst {max(times):.2f})", median(times), 1.5
        )
        more = max(large.bytes_per_pixel - 1.1 * small.bytes_per_pixel for _, large, small in each)
        targets.at_most("  bytes a pixel beyond 1.1 times, worst", more, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, choices in {
        "sizes": list(SIZES),
        "inputs": list(INPUTS),
        "devices": ["cpu", "opencl"][: len(pymsocl.devices())],
        "groups": ["segmenting", "results", "files", "commands"],
    }.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--jobs", default="", help="a regular expression for their names")
    arguments, rows, targets = parser.parse_args(), [], Targets()
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size in arguments.sizes:
            for name in arguments.inputs:
                known: dict[str, float] = {}
                for job in jobs_for(size, name, arguments.devices, arguments.groups):
                    if not re.search(arguments.jobs, job.name):
                        continue
                    seconds, peak = seconds_and_peak(job.ours)
                    if job.against not in known or job.against in ("floor", "OpenCV"):
                        known[job.against] = seconds_and_peak(job.theirs)[0]
                    own = seconds, peak / np.prod(SIZES[size])
                    rows.append(Row(size, name, job.name, *own, job.against, known[job.against]))
                    print(rows[-1], flush=True)
    summarise(rows, targets)
    targets.exit()


if __name__ == "__main__":
    main()
