"""Peak memory of default `segment`, its time on the worst inputs, and Ctrl-C. Needs Linux."""

import contextlib
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from common import Image, Targets, memory_status, parse, photos, print_row, scenes, time_in_turns

import pymsocl


def peak_bytes_per_pixel(image: Image) -> float:
    """In a new process, whose allocator has nothing left over to reuse."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.npy")
        np.save(path, image)
        return float(subprocess.check_output([sys.executable, __file__, "--measure", path]))


def measure(path: str) -> None:
    image = np.load(path)
    before = memory_status("VmRSS")
    labels = pymsocl.segment(image).labels
    print((memory_status("VmHWM") - before) / labels.size)


def seconds_to_stop(image: Image, device: pymsocl.Device, **options: str | int) -> float:
    """The longest time for which Python could not act on a signal, in the first 15 seconds."""
    pymsocl.segment(image[:400, :400], device=device, **options)
    moments = [perf_counter()]

    def note(*_: object) -> None:
        moments.append(perf_counter())
        if moments[-1] - moments[0] > 15:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, note)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    with contextlib.suppress(KeyboardInterrupt):
        pymsocl.segment(image, device=device, **options)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float(np.diff([*moments, perf_counter()]).max())


def main() -> None:
    arguments = parse(__doc__, repeats=5)
    worst = {"noise": scenes.noise(), "checkerboard": scenes.checkerboard()}
    images = dict(photos(arguments.photos)) | worst
    jobs = {name: partial(pymsocl.segment, image) for name, image in images.items()}
    seconds = time_in_turns(jobs, arguments.repeats)
    pace, peak = {}, {}
    print_row("", ["megapixels", "seconds", "bytes/pixel"])
    for name, image in images.items():
        pixels = image.shape[0] * image.shape[1]
        pace[name], peak[name] = seconds[name] / pixels, peak_bytes_per_pixel(image)
        print_row(name, [pixels / 1e6, seconds[name], peak[name]])

    real = [name for name in images if name not in worst]
    targets = Targets()
    targets.at_most("bytes per pixel, worst photo", max(peak[name] for name in real), 12)
    for name in worst:
        ratio = pace[name] / geometric_mean(pace[photo] for photo in real)
        targets.at_most(f"time per pixel, {name} / photos", ratio, 10)
        targets.at_most(f"bytes per pixel, {name}", peak[name], 16)
    long_runs = {
        "paper-quality": {"preset": "paper-quality"},
        "paper-quality at 1000 px": {"preset": "paper-quality", "spatial_bandwidth": 1000},
        "8 px": {"spatial_bandwidth": 8},
        "no minimum size": {"min_size": 0},
    }
    for device in pymsocl.devices()[:2]:
        for name, options in long_runs.items():
            wait = seconds_to_stop(worst["noise"], device, **options)
            targets.at_most(f"seconds to obey Ctrl-C, noise, {name}, {device}", wait, 1)
    targets.exit()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2])
    else:
        main()
