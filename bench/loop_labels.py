"""Runs every loop on an OpenCL device, and compares the outcome with Cython's.

As a script it takes this process's one device. .ci/check_loops.py calls it for each runtime.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from common import scenes

from pymsocl import read_image
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.opencl import program
from pymsocl.backends.opencl.backend import OpenCLBackend, build, find_devices, natural_shape
from pymsocl.hierarchies.leaves import rank_volume
from pymsocl.method import merging
from pymsocl.method.pipeline import label_volume
from pymsocl.monitor import Monitor
from pymsocl.results.smoothing import smooth_volume
from pymsocl.running.trial import run_for, time_steps


class Job(NamedTuple):
    samples: np.ndarray
    options: dict[str, Any]
    steps: Callable[..., Any] = label_volume
    matrix_words: int = merging.MAX_MATRIX_WORDS
    """0 puts the contacts in a hash table, as many clusters would."""


def small_jobs() -> list[Job]:
    """Between them they run every loop, and are small enough for a simulator."""
    patchwork, dense, fitted = scenes.patchwork, {"sampling": "dense"}, {"kernel": "anisotropic"}
    paper = {"preset": "paper-quality"}
    return [
        Job(patchwork((30, 48), noise=5), {"spatial_bandwidth": 4}),
        Job(patchwork((11, 35), noise=5), {"spatial_bandwidth": 4, **paper}, matrix_words=0),
        Job(patchwork((20, 256), noise=5), {"spatial_bandwidth": 13, "preset": "speed"}),
        Job(patchwork((9, 200)), {"spatial_bandwidth": 20}, rank_volume),
        Job(patchwork((9, 70)), {"spatial_bandwidth": 8, "max_iter": 3, **dense}, smooth_volume),
        Job(patchwork((27, 41), patches=2, noise=3), {"spatial_bandwidth": 5}, smooth_volume),
        Job(patchwork((3, 9, 17)), {"spatial_bandwidth": 3}),
        Job(patchwork((3, 5, 17)), {"spatial_bandwidth": 2, **paper}),
        Job(patchwork((3, 5, 17)), {"spatial_bandwidth": 2, **fitted}),
        Job(patchwork((5, 33)), {"spatial_bandwidth": 2, **fitted, **dense}, smooth_volume),
        Job(patchwork((145, 145), patches=2), {"spatial_bandwidth": 99, **paper}),
        Job(patchwork((21, 33), bands=1), {"spatial_bandwidth": 5, "preset": "paper-speed"}),
        Job(patchwork((9, 35), bands=6), {"spatial_bandwidth": 2, "value_range": (20, 200)}),
    ]


def larger_jobs() -> list[Job]:
    patchwork = scenes.patchwork
    return [
        Job(patchwork((701, 1003), patches=60, noise=6), {}),
        Job(
            patchwork((400, 500), patches=30), {"spatial_bandwidth": 90, "preset": "paper-quality"}
        ),
        Job(
            patchwork((150, 200), patches=30, noise=6),
            {"spatial_bandwidth": 9, "kernel": "anisotropic"},
        ),
        Job(patchwork((301, 403), patches=30, noise=6), {}, smooth_volume),
        Job(scenes.noise(64, 1100)[None], {"spatial_bandwidth": 8}),
    ]


SHAPES = {"gpu": program.gpu_shape(), "cpu": program.CPU_SHAPE}
PHOTO_OPTIONS = [{}, {"spatial_bandwidth": 8}, {"preset": "paper-quality"}]
DENSITY_LOOPS = {
    "sample_density",
    "seek_densely",
    "fit_kernels",
    "seek_fitted",
    "seek_fitted_densely",
}
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def compare(device: Any, shape: program.Shape, job: Job) -> tuple[bool, set[str]]:
    """Say whether the device has Cython's outcome, and which loops it ran."""
    volume = Volume.of(job.samples)
    backend = OpenCLBackend(device, volume.bands, Monitor(), shape)
    with (
        mock.patch.object(merging, "MAX_MATRIX_WORDS", job.matrix_words),
        mock.patch.object(backend, "run", wraps=backend.run) as run,
    ):
        found = job.steps(run_for(backend, volume, **job.options), volume)
    expected = job.steps(run_for(CpuBackend(2), volume, 2, **job.options), volume)
    same = all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))
    return same, {call.args[0] for call in run.call_args_list}


def verdicts(
    device: Any, shape: program.Shape, jobs: list[Job], say: Callable[[str], object]
) -> dict[str, list[bool]]:
    """For each loop, whether each of the jobs that ran it had Cython's outcome."""
    by_loop = {loop: [] for loop in build(device, 3, shape).loops}
    for job in jobs:
        same, loops = compare(device, shape, job)
        say(f"{'identical' if same else 'DIFFERENT':10} {job.samples.shape} {job.options}")
        for loop in loops:
            by_loop[loop].append(same)
    return by_loop


def plant_race(device: Any, shape: program.Shape) -> None:
    racy = program.source().replace(BARRIER, "", 1)
    with mock.patch.object(program, "source", return_value=racy):
        samples, options, *_ = small_jobs()[0]
        backend = OpenCLBackend(device, 3, Monitor(), shape)
        time_steps(backend, Volume.of(samples), kernels=1, repeats=1, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--small", action="store_true", help="for a simulator")
    parser.add_argument("--plant-race", action="store_true", help="take a barrier out")
    parser.add_argument("--photo", type=Path)
    arguments = parser.parse_args()
    shape, (device,), excused, lines = SHAPES[arguments.shape], find_devices(), set(), []
    if arguments.plant_race:
        return plant_race(device, shape)

    jobs = small_jobs() + ([] if arguments.small else larger_jobs())
    if "llvmpipe" in device.name and shape != natural_shape(device):
        # Mesa 22.3's compiler crashes or stalls on these loops in a shape that it is never given.
        jobs = [job for job in jobs if not {"sampling", "kernel"} & job.options.keys()]
        jobs = [job for job in jobs if job.steps is not smooth_volume]
        excused = {*DENSITY_LOOPS, "blend_guide", "blend"}
    if arguments.photo:
        jobs += [Job(read_image(arguments.photo)[None], each) for each in PHOTO_OPTIONS]
    by_loop = verdicts(device, shape, jobs, lines.append)
    if unrun := {loop for loop, each in by_loop.items() if not each} - excused:
        sys.exit(f"no job here runs {sorted(unrun)}: add one")
    if not all(map(all, by_loop.values())):
        sys.exit("\n".join(lines))
    print(f"{device.name.strip()}, {arguments.shape} shape: {len(jobs)} jobs identical")


if __name__ == "__main__":
    main()
