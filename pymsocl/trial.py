"""Small jobs that show whether a device works, and how fast it is."""

from dataclasses import replace
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, DeviceError
from pymsocl.device import CPU, Device, open_backend
from pymsocl.features import make_features
from pymsocl.grid import SUBSTEPS
from pymsocl.images import Volume
from pymsocl.pipeline import Run, label_volume, plan
from pymsocl.seeking import seek_modes
from pymsocl.settings import Settings, resolve_settings
from pymsocl.timing import Stopwatch


def check_labels(device: Device) -> None:
    """Raises DeviceError unless the device builds, runs and gives the CPU's labels."""
    volume = _test_card()
    settings = resolve_settings(volume.shape[:3], spatial_bandwidth=16)
    found, expected = (
        label_volume(Run(_open(each), Volume.of(volume), settings, 1, Stopwatch()))[0]
        for each in (device, CPU)
    )
    if not np.array_equal(found, expected):
        raise DeviceError(f"{device.name} gives other labels than the CPU, so its driver is faulty")


def speed_up(device: Device) -> float:
    """How many CPU threads a device that passes `check_labels` is worth in mode seeking."""
    check_labels(device)
    volume = _test_card()
    settings = resolve_settings(volume.shape[:3], preset="paper-quality", spatial_bandwidth=30)
    theirs = min(time_steps(_open(device), volume, settings, kernels=20_000, repeats=2)) / 20_000
    return min(time_steps(_open(CPU), volume, settings, kernels=500, repeats=2)) / 500 / theirs


def time_steps(
    backend: Backend, volume: NDArray[np.uint8], settings: Settings, kernels: int, repeats: int
) -> list[float]:
    """Seconds for one step of kernels on random pixels, every pixel a sample, host to host."""
    colours, layout = plan(volume.shape[:3], volume.shape[3], settings)
    pixels = make_features(backend, Volume.of(volume), colours, layout)
    rng, one_step, seconds = np.random.default_rng(0), replace(settings, max_iter=1), []
    for _ in range(repeats):
        positions = rng.integers(0, volume.shape[:3], (kernels, 3), np.int32)
        # A step costs the same whatever the kernel's colour.
        black = np.zeros((kernels, volume.shape[3]), np.int32)
        started = perf_counter()
        seek_modes(backend, pixels, positions * SUBSTEPS, black, one_step)
        seconds.append(perf_counter() - started)
    return seconds


def _open(device: Device) -> Backend:
    return open_backend(device, 3, 1, Stopwatch())


def _test_card() -> NDArray[np.uint8]:
    rng = np.random.default_rng(0)
    patches = rng.integers(0, 230, (1, 9, 13, 3), np.uint8).repeat(27, axis=1).repeat(27, axis=2)
    patches += rng.integers(0, 25, patches.shape, np.uint8)
    return patches
