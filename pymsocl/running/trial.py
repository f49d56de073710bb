"""Runs small jobs that show whether a device works, and how fast it is."""

from time import perf_counter
from typing import Any

import numpy as np

from pymsocl.arrays.images import Volume
from pymsocl.backends.device import CPU, Device, open_backend
from pymsocl.backends.grid import SUBSTEPS
from pymsocl.backends.protocol import Backend, DeviceError
from pymsocl.method.features import make_features
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.run import Run, make_plan
from pymsocl.method.seeking import Seeds, seek_modes
from pymsocl.monitor import Monitor
from pymsocl.options.keywords import RegionOptions
from pymsocl.options.settings import resolve_settings


def check_labels(device: Device) -> None:
    """Raise DeviceError unless the device builds, runs and gives the CPU's labels."""
    card = _test_card()
    for preset in ("quality", "paper-quality"):
        # Merging would hide small faults, so it is the clusters that are compared.
        found, expected = (
            mean_shift(run_for(_open(each), card, preset=preset, spatial_bandwidth=16), card)
            for each in (device, CPU)
        )
        labels = (each.labels[..., : card.shape[2]] for each in (found, expected))
        tables = (found.colours, expected.colours), (found.region_of, expected.region_of)
        if not all(np.array_equal(*pair) for pair in (labels, *tables)):
            raise DeviceError(
                f"{device.name} gives other labels than the CPU, so its driver is faulty"
            )


def speed_up(device: Device) -> float:
    """Measure how many CPU threads a device that passes `check_labels` is worth in mode seeking."""
    check_labels(device)
    card, options = _test_card(), {"preset": "paper-quality", "spatial_bandwidth": 30}
    theirs, ours = (
        min(time_steps(_open(each), card, kernels, repeats=2, **options)) / kernels
        for each, kernels in ((device, 20_000), (CPU, 500))
    )
    return ours / theirs


def time_steps(
    backend: Backend, volume: Volume, kernels: int, repeats: int, **options: Any
) -> list[float]:
    """Time one step of kernels at random pixels, every pixel a sample, from host to host."""
    run = run_for(backend, volume, max_iter=1, **options)
    pixels, rng, seconds = make_features(run, volume), np.random.default_rng(0), []
    for _ in range(repeats):
        positions = rng.integers(0, volume.shape, (kernels, 3), np.int32)
        # A step costs the same whatever the kernel's colour.
        black = np.zeros((kernels, volume.bands), np.int32)
        seeds = Seeds(pixels.grid.cells_of(positions), positions, positions * SUBSTEPS, black)
        started = perf_counter()
        seek_modes(run, pixels, seeds)
        seconds.append(perf_counter() - started)
    return seconds


def run_for(backend: Backend, volume: Volume, threads: int = 1, **options: Any) -> Run:
    """Plan a run on a given backend. The value range is 0 to 255, unless the options have one."""
    settings = resolve_settings(RegionOptions(**options), volume.shape)
    return Run(*make_plan(volume.shape, volume.bands, settings), backend, threads, Monitor())


def _open(device: Device) -> Backend:
    return open_backend(device, 3, 1, Monitor())


def _test_card() -> Volume:
    rng = np.random.default_rng(0)
    patches = rng.integers(0, 230, (1, 9, 13, 3), np.uint8).repeat(27, axis=1).repeat(27, axis=2)
    return Volume.of(patches + rng.integers(0, 25, patches.shape, np.uint8))
