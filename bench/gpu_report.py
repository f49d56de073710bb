"""Reports on the best OpenCL device, most valuable figures first, and prints as it goes.

1. Times from host to host beside Cython's, with a profile of each loop.
2. Every loop's labels against Cython's.
3. With --tests, the test suite, which takes longer and is not held to --minutes.

It needs no data, no network, and no package but pymsocl, NumPy and pyopencl.
"""

import argparse
import ctypes.util
import faulthandler
import math
import os
import platform
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from common import DENSE, Image, Targets, scenes, steps_in_rounds

import pymsocl
from pymsocl.backends.advice import advice
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.grid import WINDOW
from pymsocl.threads import resolve_threads

OPERATIONS_PER_SAMPLE = 35
"""In the row loop of cl/seeking.h for three bands, loads and addressing aside: 9 for offsets and
their conversion, 5 for the colour distance, 3 for the spatial term's sum and the two truncations,
10 for the weight, and 8 for the sums."""
TIMING_SHARE = 0.6
"""The timings may take this share of the time, so that the labels are always compared."""
MOST_REPEATS = 7
FITTED = {"kernel": "anisotropic"}

say = partial(print, flush=True)


def labels(image: np.ndarray, **options: Any) -> np.ndarray:
    return pymsocl.segment(image, **options).labels


class Case(NamedTuple):
    function: Callable[..., np.ndarray]
    options: dict[str, Any]
    prepare: Callable[[Image], np.ndarray] = np.asarray


CASES = {
    "default": Case(labels, {}),
    "paper-quality": Case(labels, {"preset": "paper-quality"}),
    "dense smooth": Case(pymsocl.smooth, DENSE),
    "8 px": Case(labels, {"spatial_bandwidth": 8}),
    "30 regions": Case(labels, {"n_regions": 30}),
    "anisotropic": Case(labels, FITTED),
    "anisotropic dense smooth, a quarter": Case(
        pymsocl.smooth, DENSE | FITTED, lambda image: image[: len(image) // 4]
    ),
    "uint16": Case(labels, {}, lambda image: image * np.uint16(257)),
    "481 x 321": Case(labels, {}, lambda image: image[:321, :481].copy()),
}


def made_up_photo(megapixels: float) -> Image:
    """Shaded patches under grain of three sizes, which take about as many kernels as a photo."""
    side = max(round(math.sqrt(megapixels * 1e6 / (48 * 72))), 1)
    rng = np.random.default_rng(0)
    image = (scenes.patchwork((48, 72), patches=60)[0] // 4 * 3).repeat(side, 0).repeat(side, 1)
    for size in (2, 7, 23):
        grain = rng.integers(0, 22, (len(image) // size + 1, image.shape[1] // size + 1, 1), "u1")
        image += grain.repeat(size, 0).repeat(size, 1)[: len(image), : image.shape[1]]
    return image


class Profile(NamedTuple):
    """One call: its seconds in all and in each loop or transfer, and how often each ran."""

    total: float
    seconds: Counter[str]
    calls: Counter[str]


def profiled(backend: type, call: Callable[[], np.ndarray]) -> tuple[np.ndarray, Profile]:
    seconds, calls = Counter(), Counter()

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **sizes: int) -> Any:
            name = arguments[1] if method.__name__ == "run" else method.__name__
            started, inner = perf_counter(), seconds.total()
            outcome = method(*arguments, **sizes)
            seconds[name] += perf_counter() - started - (seconds.total() - inner)
            calls[name] += 1
            return outcome

        return wrapper

    methods = {name: timed(getattr(backend, name)) for name in ("run", "upload", "download")}
    with mock.patch.multiple(backend, **methods):
        started = perf_counter()
        outcome = call()
    return outcome, Profile(perf_counter() - started, seconds, calls)


def time_case(
    name: str, image: Image, device: pymsocl.Device, until: float
) -> tuple[Profile, Profile, bool]:
    """Print a case's times. Returns the device's median call, Cython's, and whether they agree."""
    from pymsocl.backends.opencl.backend import OpenCLBackend

    function, options, prepare = CASES[name]
    call = partial(function, prepare(image), **options)
    sides = (OpenCLBackend, partial(call, device=device)), (CpuBackend, partial(call, device="cpu"))
    first, runs, same = profiled(*sides[0])[1].total, [], True
    while not runs or (len(runs) < MOST_REPEATS and perf_counter() < until):
        outcomes, profiles = zip(*(profiled(*side) for side in sides), strict=True)
        runs.append(profiles)
        same &= np.array_equal(*outcomes)
    ours, theirs = (
        sorted(side, key=lambda run: run.total)[(len(runs) - 1) // 2]
        for side in zip(*runs, strict=True)
    )
    say(
        f"\n{name}: {1e3 * ours.total:.1f} ms against Cython's {1e3 * theirs.total:.1f}, or"
        f" {theirs.total / ours.total:.2f}x; {'identical' if same else 'DIFFERENT'}; medians of"
        f" {len(runs)}; the first call took {first:.1f} s"
    )
    say(f"  {'':22}{'ms':>10}{'calls':>7}{'Cython ms':>12}")
    for loop in sorted({*ours.calls, *theirs.calls}, key=lambda loop: -ours.seconds[loop]):
        seconds, other = ours.seconds[loop], 1e3 * theirs.seconds[loop]
        say(f"  {loop:22}{1e3 * seconds:10.1f}{ours.calls[loop]:7}{other:12.1f}")
    rest = [1e3 * (each.total - each.seconds.total()) for each in (ours, theirs)]
    say(f"  {'on the host':22}{rest[0]:10.1f}{'':7}{rest[1]:12.1f}")
    return ours, theirs, same


def time_cases(image: Image, device: pymsocl.Device, until: float) -> dict[str, Any]:
    """Each case repeats within an even share of the time that is left."""
    found = {}
    for done, name in enumerate(CASES):
        if (left := until - perf_counter()) > 0:
            found[name] = time_case(
                name, image, device, perf_counter() + left / (len(CASES) - done) / 2
            )
        else:
            say(f"\n{name}: NOT TIMED, for lack of time")
    return found


def report_targets(found: dict[str, Any], image: Image, limit: float, targets: Targets) -> None:
    say("\nTargets for an H100 beside 16 cores, at 16 megapixels")
    targets.at_least("cases timed", len(found), len(CASES))
    targets.at_most("cases with other labels", sum(not same for *_, same in found.values()), 0)
    for name, most in {"default": 60, "paper-quality": 120}.items():
        if name in found:
            targets.at_most(f"ms, {name}", 1e3 * found[name][0].total, most)
    if "dense smooth" in found:
        ours, theirs, _ = found["dense smooth"]
        targets.at_least("dense smooth, against Cython", theirs.total / ours.total, 5)
    if "paper-quality" in found:
        ours, theirs = (each.seconds["seek"] for each in found["paper-quality"][:2])
        targets.at_least("seek under paper-quality, against Cython", theirs / ours, 8)
        # Only the samples inside each window's circle count.
        steps = sum(int(each.sum()) for each in steps_in_rounds(image, preset="paper-quality"))
        samples = steps * math.pi * (WINDOW * 0.02 * max(image.shape)) ** 2
        share = samples * OPERATIONS_PER_SAMPLE / ours / limit
        say(f"seek does {share:.0%} of the {limit / 1e12:.3g} T operations a second of the lanes")


def compare_loops(card: Any, targets: Targets) -> None:
    from loop_labels import larger_jobs, small_jobs, verdicts

    from pymsocl.backends.opencl.backend import natural_shape

    say("\nEvery loop against Cython")
    by_loop = verdicts(card, natural_shape(card), larger_jobs() + small_jobs(), say)
    for loop, each in sorted(by_loop.items()):
        say(f"  {loop:22}identical in {sum(each)} of {len(each)} jobs")
    failing = sum(not each or not all(each) for each in by_loop.values())
    targets.at_most("loops that differ or did not run", failing, 0)


def find_nvidia_driver() -> None:
    """A container often has NVIDIA's driver without the file that lists it."""
    listed = any("nvidia" in icd.name for icd in Path("/etc/OpenCL/vendors").glob("*.icd"))
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    on_path = any(Path(folder, "libnvidia-opencl.so.1").exists() for folder in folders)
    if not listed and (on_path or ctypes.util.find_library("nvidia-opencl")):
        os.environ["OCL_ICD_FILENAMES"] = "libnvidia-opencl.so.1"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--photo", type=Path, help="default: a made-up picture")
    parser.add_argument("--megapixels", type=float, default=16, help="of that; default: 16")
    parser.add_argument("--minutes", type=float, default=4, help="when to give up; default: 4")
    lanes = "in a compute unit: 128 (the default) for NVIDIA, 64 for AMD, 8 for Intel"
    parser.add_argument("--lanes", type=int, default=128, help=lanes)
    parser.add_argument("--tests", action="store_true", help="run the test suite last")
    return parser.parse_args()


def main() -> None:
    arguments, started, targets = parse(), perf_counter(), Targets()
    # It ends even a hung driver, and prints where.
    faulthandler.dump_traceback_later(60 * arguments.minutes, exit=True)
    find_nvidia_driver()
    cpu, *others = listed = pymsocl.devices()
    for line in advice(listed):
        say(line)
    if not others:
        sys.exit("no OpenCL driver lists a device")
    from pymsocl.backends.opencl.backend import find_devices

    device, card, threads = others[0], find_devices()[0], resolve_threads(None, 10**9)
    say(f"pymsocl {pymsocl.__version__}, Python {platform.python_version()}, {platform.platform()}")
    say(f"{device.name}, driver {card.driver_version}; beside {cpu.name}, {threads} threads")
    if device.kind != "gpu":
        say(f"{device.name} IS NOT A GPU. Its figures are no GPU's, and the targets are a GPU's.")
    photo = arguments.photo
    image = pymsocl.read_image(photo) if photo else made_up_photo(arguments.megapixels)
    say(f"{image.shape[1]} x {image.shape[0]} pixels, {photo or 'made up'}")

    found = time_cases(image, device, started + 60 * arguments.minutes * TIMING_SHARE)
    limit = card.max_compute_units * arguments.lanes * card.max_clock_frequency * 1e6
    report_targets(found, image, limit, targets)
    compare_loops(card, targets)
    faulthandler.cancel_dump_traceback_later()
    say(f"\nThe report took {perf_counter() - started:.0f} s")
    if arguments.tests:
        tests = Path(__file__).resolve().parents[1] / "tests"
        status = subprocess.run([sys.executable, "-m", "pytest", "-v", "--tb=short", tests])
        targets.at_most("exit status of the tests", status.returncode, 0)
    targets.exit()


if __name__ == "__main__":
    main()
