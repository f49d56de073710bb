"""What the benchmarks share: their inputs, a fair clock and the report."""

import argparse
import platform
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any, TypeVar
from unittest import mock

import numpy as np
from numpy.typing import NDArray

import pymsocl
from pymsocl._cpu.processor import instruction_sets
from pymsocl.backends.protocol import Ints
from pymsocl.method.seeking import STEPS, Kernels, seek_modes

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
import scenes

__all__ = ["scenes"]

Image = NDArray[np.uint8]
Name = TypeVar("Name")
Result = TypeVar("Result")
DENSE = {
    "spatial_bandwidth": 8,
    "range_bandwidth": 16 / 3,
    "color_space": "raw",
    "max_iter": 5,
    "sampling": "dense",
}
"""The nearest that `smooth` comes to cv2.pyrMeanShiftFiltering(image, 8, 16, maxLevel=0)."""
SETTLE_SECONDS = 0.03
"""The last contender's idle threads spin for a while, and must not slow the next."""


def parse(description: str | None, **options: int | Path | None) -> argparse.Namespace:
    """Each option is a count or a path, with its default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("photos", type=Path, help="a folder of large JPEG photos")
    for name, default in options.items():
        kind = int if isinstance(default, int) else Path
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"default: {default}")
    arguments = parser.parse_args()
    if not any(arguments.photos.glob("*.jpg")):
        parser.error(f"there is no .jpg file in {arguments.photos}")
    print(
        f"pymsocl {pymsocl.__version__}, Python {platform.python_version()}, {platform.machine()}"
    )
    return arguments


def bsds_parser(description: str | None, *, split: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("bsds", type=Path, help="BSDS500's folder of images and groundTruth")
    if split:
        parser.add_argument("--split", default="val", help="default: %(default)s")
    return parser


def photos(folder: Path) -> Iterator[tuple[str, Image]]:
    for path in sorted(folder.glob("*.jpg")):
        yield path.stem, pymsocl.read_image(path)


def resized(image: Image, pixels: float) -> Image:
    import PIL.Image

    scale = (pixels / (image.shape[0] * image.shape[1])) ** 0.5
    size = round(image.shape[1] * scale), round(image.shape[0] * scale)
    return np.array(PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.LANCZOS))


def steps_in_rounds(image: Image, **options: Any) -> list[Ints]:
    """For each round of a segmentation, the steps that each of its kernels took."""
    rounds = []

    def seek_and_note(*arguments: Any, **named: Any) -> Kernels:
        kernels = seek_modes(*arguments, **named)
        rounds.append(kernels.records[:, STEPS].copy())
        return kernels

    with (
        mock.patch("pymsocl.method.pipeline.seek_modes", seek_and_note),
        mock.patch("pymsocl.method.assignment.seek_modes", seek_and_note),
    ):
        pymsocl.segment(image, device="cpu", **options)
    return rounds


def colour_error(image: Image, painted: Image) -> float:
    """The root mean square, in levels."""
    return float(np.sqrt(np.square(image - painted.astype(np.float32)).mean(dtype=np.float64)))


def tuned(
    segment: Callable[[float], Result], regions: Callable[[Result], float], wanted: float
) -> Result:
    """The result whose range bandwidth gives nearest the `wanted` regions."""
    low, bandwidth, high, results = 1.0, 8.0, 64.0, []
    for _ in range(12):
        results.append(segment(bandwidth))
        excess = regions(results[-1]) / wanted
        if abs(excess - 1) < 0.02:
            break
        low, high = (bandwidth, high) if excess > 1 else (low, bandwidth)
        # In small steps down: far below, all pieces are specks, and the count falls again.
        guess = bandwidth * max(excess**0.7, 0.75)
        bandwidth = guess if low < guess < high else (low * high) ** 0.5
    return min(results, key=lambda result: abs(regions(result) - wanted))


def fast_slic(image: Image) -> object:
    from fast_slic import Slic, avx2

    return (avx2.SlicAvx2 if "avx2" in instruction_sets() else Slic)(2000).iterate(image)


def memory_status(field: str) -> int:
    """In bytes, on Linux."""
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def time_in_turns(
    jobs: Mapping[Name, Callable[[], object]], repeats: int, settle: float = SETTLE_SECONDS
) -> dict[Name, float]:
    """Median seconds. The jobs take turns, so that a noisy spell slows them all."""
    seconds: dict[Name, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            sleep(settle)
            started = perf_counter()
            job()
            seconds[name].append(perf_counter() - started)
    return {name: median(times) for name, times in seconds.items()}


def print_row(name: str, cells: Iterable[object]) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"{name:14}" + "".join(f"{text:>15}" for text in texts), flush=True)


class Targets:
    """Prints each figure beside its target. The exit status says whether all were met."""

    def __init__(self) -> None:
        self._missed = False

    def at_least(self, name: str, value: float, target: float) -> None:
        self._report(name, value, f">= {target:g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._report(name, value, f"<= {target:g}", value <= target)

    def _report(self, name: str, value: float, target: str, met: bool) -> None:
        print(f"{name:64}{value:9.3f}  {target:8} {'met' if met else 'MISSED'}", flush=True)
        self._missed |= not met

    def exit(self) -> None:
        sys.exit(int(self._missed))
