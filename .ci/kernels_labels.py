"""Runs every kernel on this process's one OpenCL runtime, and compares the labels with Cython's."""

import argparse
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from pymsocl import backend_opencl, merging, opencl_program
from pymsocl.backend_cpu import CpuBackend
from pymsocl.images import Volume
from pymsocl.pipeline import Run, label_volume, rank_volume, smooth_volume
from pymsocl.reading import read_image
from pymsocl.settings import resolve_settings
from pymsocl.timing import Stopwatch
from pymsocl.trial import time_steps

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from scenes import noise, patchwork

SHAPES = {"gpu": opencl_program.gpu_shape(), "cpu": opencl_program.CPU_SHAPE}
SMALL_JOBS = [
    (patchwork((30, 48), noise=5), {"spatial_bandwidth": 4}),
    (patchwork((20, 256), noise=5), {"spatial_bandwidth": 13, "preset": "speed"}),
    (patchwork((21, 33), bands=1), {"spatial_bandwidth": 5, "preset": "paper-speed"}),
    (patchwork((9, 200)), {"spatial_bandwidth": 20, "for_leaves": True}),
    (patchwork((9, 70)), {"spatial_bandwidth": 8, "sampling": "dense", "max_iter": 3}),
    (patchwork((9, 35), bands=6), {"spatial_bandwidth": 2, "value_range": (20, 200)}),
    (patchwork((3, 9, 17)), {"spatial_bandwidth": 3}),
    (patchwork((3, 5, 17)), {"spatial_bandwidth": 2, "kernel": "anisotropic"}),
    (patchwork((5, 33)), {"spatial_bandwidth": 2, "kernel": "anisotropic", "sampling": "dense"}),
    (patchwork((145, 145), patches=2), {"spatial_bandwidth": 99, "preset": "paper-quality"}),
]
LARGER_JOBS = [
    (patchwork((701, 1003), patches=60, noise=6), {}),
    (patchwork((400, 500), patches=30), {"spatial_bandwidth": 90, "preset": "paper-quality"}),
    (patchwork((150, 200), patches=30, noise=6), {"spatial_bandwidth": 9, "kernel": "anisotropic"}),
    (noise(64, 1100)[None], {"spatial_bandwidth": 8}),
]
PHOTO_OPTIONS = [{}, {"spatial_bandwidth": 8}, {"preset": "paper-quality"}]
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def open_device(bands: int, shape: opencl_program.Shape) -> backend_opencl.OpenCLBackend:
    (device,) = backend_opencl.find_devices()
    return backend_opencl.OpenCLBackend(device, bands, Stopwatch(), shape)


def same_labels(
    shape: opencl_program.Shape, volume: np.ndarray, options: dict[str, Any], ran: set[str]
) -> bool:
    backend = open_device(volume.shape[-1], shape)
    settings = resolve_settings(volume.shape[:3], **options)
    stages = rank_volume if options.get("for_leaves") else label_volume
    stages = smooth_volume if "sampling" in options else stages
    with mock.patch.object(backend, "run", wraps=backend.run) as run:
        found = stages(Run(backend, Volume.of(volume), settings, 1, Stopwatch()))
    ran.update(call.args[0] for call in run.call_args_list)
    expected = stages(Run(CpuBackend(2), Volume.of(volume), settings, 2, Stopwatch()))
    return all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--small", action="store_true", help="for a simulator")
    parser.add_argument("--plant-race", action="store_true", help="take a barrier out")
    parser.add_argument("--photo", type=Path)
    arguments = parser.parse_args()
    shape, ran = SHAPES[arguments.shape], set()
    if arguments.plant_race:
        racy = opencl_program.source().replace(BARRIER, "", 1)
        with mock.patch.object(opencl_program, "source", return_value=racy):
            volume, options = SMALL_JOBS[0]
            settings = resolve_settings(volume.shape[:3], **options)
            time_steps(open_device(3, shape), volume, settings, kernels=1, repeats=1)
        return

    jobs = SMALL_JOBS + ([] if arguments.small else LARGER_JOBS)
    (device,) = backend_opencl.find_devices()
    if "llvmpipe" in device.name and shape != backend_opencl.natural_shape(device):
        # Mesa 22.3's compiler crashes on these kernels in a shape that it is never given.
        jobs = [job for job in jobs if not {"sampling", "kernel"} & job[1].keys()]
        ran |= {
            "sample_density",
            "seek_densely",
            "fit_kernels",
            "seek_fitted",
            "seek_fitted_densely",
        }
    if arguments.photo:
        jobs += [(read_image(arguments.photo)[None], each) for each in PHOTO_OPTIONS]
    wrong = [(v.shape, options) for v, options in jobs if not same_labels(shape, v, options, ran)]
    with mock.patch.object(merging, "MAX_MATRIX_WORDS", 0):
        if not same_labels(shape, *jobs[0], ran):
            wrong.append("contacts in a table")
    if unrun := backend_opencl.build(device, 3, shape).kernels.keys() - ran:
        sys.exit(f"no job here runs {sorted(unrun)}: add one")
    if wrong:
        sys.exit(f"other labels than Cython's: {wrong}")
    print(f"{device.name.strip()}, {arguments.shape} shape: {len(jobs) + 1} jobs identical")


if __name__ == "__main__":
    main()
