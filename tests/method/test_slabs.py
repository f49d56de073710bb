"""An image too large for one of the device's buffers gives the same labels in parts."""

import numpy as np
import pytest
from scenes import patchwork
from steps import outcome_on

from pymsocl import DeviceError
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.hierarchies.leaves import rank_volume
from pymsocl.method.slabs import plan_slabs
from pymsocl.results.smoothing import smooth_volume
from pymsocl.running.trial import run_for


def wedge():
    """Its kernels slide down through several slabs."""
    y, x = np.ogrid[:400, -100:101]
    return np.uint8(200 * (abs(x) <= 1.12 ** (y % 50)))[None, ..., None]


def limit_buffers(backend, max_bytes):
    def checked(allocate, size_of):
        def allocate_within_limit(*arguments):
            assert size_of(*arguments) <= max_bytes
            return allocate(*arguments)

        return allocate_within_limit

    backend.max_buffer_bytes = max_bytes
    backend.upload = checked(backend.upload, lambda array: array.nbytes)
    backend.zeros = checked(backend.zeros, lambda size, dtype: size * np.dtype(dtype).itemsize)
    return backend


@pytest.mark.parametrize(
    ("volume", "options"),
    [
        (patchwork((777, 401), patches=40), {"spatial_bandwidth": 8}),
        (patchwork((777, 401), patches=40), {"spatial_bandwidth": 23, "preset": "speed"}),
        (patchwork((777, 401), patches=40), {"preset": "paper-speed", "kernels_per_round": 30}),
        (wedge(), {"spatial_bandwidth": 12, "preset": "paper-quality", "max_iter": 30}),
        (patchwork((150, 30, 47), bands=1), {"spatial_bandwidth": 4}),
        (patchwork((777, 201)), {"spatial_bandwidth": 14, "sampling": "dense", "max_iter": 4}),
        (patchwork((190, 9, 47)), {"spatial_bandwidth": 8, "sampling": "dense", "max_iter": 2}),
    ],
    ids=["every pixel", "lattice", "paper", "far travel", "volume", "dense", "dense volume"],
)
def test_slabs_give_the_labels_of_one_buffer(make_backend, volume, options):
    layout, bands = run_for(None, Volume.of(volume), **options).layout, volume.shape[-1]
    max_bytes = volume[..., 0].size * max(2 * bands, 4) // 3
    assert len(plan_slabs(layout, max_bytes)) > 3
    backends = limit_buffers(make_backend(bands), max_bytes), CpuBackend(1)
    labels = (outcome_on(each, volume, 2, **options)[0] for each in backends)
    assert np.array_equal(*labels)
    trees = (outcome_on(each, volume, 2, rank_volume, **options) for each in backends)
    assert all(np.array_equal(*pair) for pair in zip(*trees, strict=True))


@pytest.mark.parametrize("bandwidth", [9, 23])
def test_slabs_give_the_blends_of_one_buffer(make_backend, bandwidth):
    volume = patchwork((555, 101), patches=5).astype(np.float32)
    backends = limit_buffers(make_backend(3), volume.size * 2 // 3), CpuBackend(1)
    options = {"steps": smooth_volume, "spatial_bandwidth": bandwidth}
    assert np.array_equal(*(outcome_on(each, volume, 2, **options) for each in backends))


def test_short_launches_give_the_labels_of_long_ones(monkeypatch):
    volume = patchwork((150, 211), noise=6)
    options = {"spatial_bandwidth": 14}
    expected = outcome_on(CpuBackend(2), volume, 2, **options)[0]
    monkeypatch.setattr("pymsocl.backends.cpu.LAUNCH_WORK_PER_THREAD", 1)
    monkeypatch.setattr(CpuBackend, "max_task_work", 1)
    assert np.array_equal(outcome_on(CpuBackend(2), volume, 2, **options)[0], expected)


def test_a_buffer_too_small_for_one_kernel_is_refused_at_once():
    volume = patchwork((100, 100))
    options = {"preset": "paper-quality", "spatial_bandwidth": 20}
    with pytest.raises(DeviceError, match="of 50000 bytes, cannot hold"):
        outcome_on(limit_buffers(CpuBackend(1), 50_000), volume, 1, **options)


@pytest.mark.parametrize("seed", range(40))
def test_any_limit_gives_the_same_labels(seed):
    rng = np.random.default_rng(seed)
    volume = patchwork((rng.integers(500, 700), rng.integers(1, 70)), seed=seed, noise=5)
    preset, bandwidth = rng.choice(["quality", "paper-speed"]), rng.uniform(1, 30)
    options = {"preset": preset, "spatial_bandwidth": bandwidth}
    grid, limited = run_for(None, Volume.of(volume), **options).layout.pixels, CpuBackend(2)
    limited.max_buffer_bytes = int(6 * grid.pitch * (grid.cell[1] + rng.integers(120, 300)))
    labels = (outcome_on(b, volume, 2, **options)[0] for b in (limited, CpuBackend(1)))
    assert np.array_equal(*labels)
