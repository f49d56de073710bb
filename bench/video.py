"""Video against our own frame-by-frame result, and its speed and memory."""

import argparse
import resource
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice, pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import cv2
import numpy as np
from common import Image, Targets, colour_error, print_row, time_in_turns

import pymsocl
from pymsocl.method.layout import CELL_BANDWIDTHS
from pymsocl.video.windows import WINDOW_LAYERS

SEEDS = 3
WINDOW = 3 * CELL_BANDWIDTHS * (WINDOW_LAYERS - 1)
"""The frames from one join to the next."""
MADE_FRAMES = 4 * WINDOW
NOISES = (2, 5, 8)
Segmenter = Callable[..., Iterable[pymsocl.Segmentation]]


class Clip(NamedTuple):
    name: str
    frames: list[Image]
    objects: list[np.ndarray] | None = None

    def later(self, seed: int) -> "Clip":
        """Each seed has its joins at other frames, so that hard frames do not pass for joins."""
        rest = slice(seed * WINDOW // SEEDS, None)
        return Clip(self.name, self.frames[rest], self.objects and self.objects[rest])


class Scores(NamedTuple):
    """For each frame; flicker and renewal start with the second."""

    regions: np.ndarray
    error: np.ndarray
    iou: np.ndarray
    flicker: np.ndarray
    renewal: np.ndarray
    """The share of pixels whose label the frame before did not have."""


def davis(folder: Path) -> Iterator[Clip]:
    for clip in sorted(folder.iterdir()):
        frames, masks = (
            [pymsocl.read_image(path) for path in sorted((clip / kind).iterdir())]
            for kind in ("frames", "masks")
        )
        yield Clip(clip.name, frames, [mask > 0 for mask in masks])


def noisy(frames: Iterable[np.ndarray], noise: float) -> list[Image]:
    rng = np.random.default_rng(0)
    grains = (frame + noise * rng.standard_normal(frame.shape, np.float32) for frame in frames)
    return [frame.clip(0, 255).round().astype(np.uint8) for frame in grains]


def pan_and_fade(clip: Clip) -> tuple[Clip, Clip]:
    image, times = clip.frames[0], range(MADE_FRAMES)
    height, width = image.shape[:2]
    larger = cv2.resize(image, None, fx=1.25, fy=1.25, interpolation=cv2.INTER_CUBIC)
    pan = (larger[t : t + height, 3 * t : 3 * t + width] for t in times)
    fade = (image * np.float32(1 - 0.7 * t / MADE_FRAMES) for t in times)
    return Clip(f"pan {clip.name}", noisy(pan, 2)), Clip(f"fade {clip.name}", noisy(fade, 2))


def frame_by_frame(frames: list[Image], **options: object) -> Iterator[pymsocl.Segmentation]:
    return (pymsocl.segment(frame, **options) for frame in frames)


def achievable_iou(labels: np.ndarray, inside: np.ndarray) -> float:
    chosen = 2 * np.bincount(labels.ravel(), inside.ravel()) > np.bincount(labels.ravel())
    return (chosen[labels] & inside).sum() / max((chosen[labels] | inside).sum(), 1)


def score(clip: Clip, segment: Segmenter) -> Scores:
    results = list(segment(clip.frames))
    labels, means = [r.labels for r in results], [r.mean_image() for r in results]
    return Scores(
        np.array([result.n_regions for result in results]),
        np.array(list(map(colour_error, clip.frames, means))),
        np.array(list(map(achievable_iou, labels, clip.objects)) if clip.objects else [np.nan]),
        np.array([cv2.absdiff(a, b).mean() for a, b in pairwise(means)]),
        np.array([(b > a.max()).mean() for a, b in pairwise(labels)]),
    )


def compare(clip: Clip, kernel: str, seed: int = 0) -> tuple[Scores, Scores]:
    ours = score(clip, partial(pymsocl.segment_video, kernel=kernel, seed=seed))
    single = score(clip, partial(frame_by_frame, seed=seed))
    print_row(clip.name[:14], (float(values.mean()) for values in (*ours, *single[:4])))
    return ours, single


def at_joins(series: Iterable[np.ndarray], first: int = 0) -> tuple[float, float]:
    """The mean over the first frames of windows, and over the others. Series start at `first`."""
    values, frames = np.concatenate(
        [[each, np.arange(len(each)) + first] for each in series], axis=1
    )
    joins = frames % WINDOW == 0
    return values[joins & (frames > 0)].mean(), values[~joins].mean()


def by_clip(series: list[np.ndarray], clips: int) -> np.ndarray:
    """The means over frames and seeds."""
    return np.reshape([each.mean() for each in series], (clips, -1)).mean(axis=1)


def quality(clips: list[Clip], kernel: str, targets: Targets) -> None:
    print_row(kernel, [*Scores._fields, *(f"single {name}" for name in Scores._fields[:4])])
    for noise in NOISES:
        stills = (Clip(f"still {c.name}", noisy([c.frames[0]] * MADE_FRAMES, noise)) for c in clips)
        pairs = [compare(clip, kernel) for clip in stills]
        ratios = [ours.flicker / single.flicker.mean() for ours, single in pairs]
        targets.at_most(f"flicker, noise {noise}, worst scene", max(map(np.mean, ratios)), 0.1)
        joins, others = at_joins(ratios, 1)
        targets.at_most(f"  at the joins; elsewhere {others:.3f}", joins, 0.1)

    pans, fades = zip(*map(pan_and_fade, clips), strict=True)
    for name, kind in {"DAVIS": clips, "pans": pans, "fades": fades}.items():
        seeds = range(SEEDS if name == "DAVIS" else 1)
        pairs = [compare(clip.later(seed), kernel, seed) for clip in kind for seed in seeds]
        ratios = [ours.error / single.error for ours, single in pairs]
        targets.at_most(f"colour error on {name}", by_clip(ratios, len(kind)).mean(), 1.15)
        targets.at_most("  the worst clip", by_clip(ratios, len(kind)).max(), 1.15)
        joins, others = at_joins(ratios)
        targets.at_most(f"  at the joins; elsewhere {others:.3f}", joins, 1.15)
        joins, others = at_joins((ours.renewal for ours, _ in pairs), 1)
        print(f"  pixels with new labels: {joins:.3%} at the joins, and {others:.3%} elsewhere")
        if name == "DAVIS":
            regions, ious = zip(*((ours.regions, ours.iou) for ours, _ in pairs), strict=True)
            targets.at_most("regions in a frame", by_clip([*regions], len(kind)).mean(), 300)
            targets.at_least("object IoU", by_clip([*ious], len(kind)).mean(), 0.82)
            gains = [ours.iou - single.iou for ours, single in pairs]
            targets.at_least("IoU gained", by_clip(gains, len(kind)).mean(), -0.01)
            targets.at_least("  the worst clip", by_clip(gains, len(kind)).min(), -0.01)
            joins, others = at_joins(gains)
            targets.at_least(f"  at the joins; elsewhere {others:.3f}", joins, -0.03)


def exhaust(results: Iterable[object]) -> None:
    for _ in results:
        pass


def speed(clips: list[Clip], targets: Targets) -> None:
    rows = []
    for clip in clips:
        video = partial(pymsocl.segment_video, clip.frames, device="cpu")
        jobs = {
            "OpenCV": lambda c=clip: [cv2.pyrMeanShiftFiltering(f, 8, 16) for f in c.frames],
            "frame by frame": lambda c=clip: exhaust(frame_by_frame(c.frames, device="cpu")),
            "gaussian": lambda video=video: exhaust(video()),
            "anisotropic": lambda video=video: exhaust(video(kernel="anisotropic")),
        }
        if not rows:
            print_row("frames / s", jobs)
        rows.append({job: len(clip.frames) / s for job, s in time_in_turns(jobs, 2).items()})
        print_row(clip.name, rows[-1].values())
    rate = {job: geometric_mean(row[job] for row in rows) for job in rows[0]}
    print_row("geometric mean", rate.values())
    targets.at_least("frame rate / OpenCV's", rate["gaussian"] / rate["OpenCV"], 5)
    targets.at_most("anisotropic time / Gaussian", rate["gaussian"] / rate["anisotropic"], 8)


def peak_megabytes(folder: Path, count: int) -> float:
    paths = sorted(next(folder.glob("*/frames")).iterdir())
    frames = map(pymsocl.read_image, islice(cycle(paths + paths[::-1]), count))
    exhaust(pymsocl.segment_video(frames, device="cpu"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def memory(folder: Path, targets: Targets) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        short, long = pool.map(partial(peak_megabytes, folder), (300, 3000))
    targets.at_most(f"memory at 3,000 frames / {short:.0f} MB at 300", long / short, 1.03)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("davis", type=Path, help="a folder of clips, each with frames/ and masks/")
    parts = ["memory", "speed", "gaussian", "anisotropic"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments, targets = parser.parse_args(), Targets()
    if "memory" in arguments.parts:  # first, as a child's peak starts from its parent's
        memory(arguments.davis, targets)
    clips = list(davis(arguments.davis))
    if "speed" in arguments.parts:
        speed(clips, targets)
    for kernel in parts[2:]:
        if kernel in arguments.parts:
            quality(clips, kernel, targets)
    targets.exit()


if __name__ == "__main__":
    main()
