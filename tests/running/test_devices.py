import os

import numpy as np
import pytest
from scenes import patchwork
from steps import outcome_on

import pymsocl
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.device import CPU
from pymsocl.backends.opencl import program as opencl_program
from pymsocl.cli import main
from pymsocl.monitor import Monitor
from pymsocl.options.keywords import Options
from pymsocl.options.settings import resolve_settings
from pymsocl.running import selection, trial
from pymsocl.threads import resolve_threads

IMAGE = patchwork((60, 70))[0]


def test_every_device_is_chosen_by_itself_and_by_its_name():
    found = pymsocl.devices()
    assert str(found[0]) == "cpu"
    for device in found:
        for request in (device, str(device)):
            assert pymsocl.segment(IMAGE, device=request).device == device


def test_opencl_is_the_best_opencl_device(opencl):
    result = pymsocl.segment(IMAGE, device="opencl")
    assert result.device == opencl
    assert result.timings["transfer"] > 0


def test_a_named_device_that_is_missing_raises():
    with pytest.raises(pymsocl.DeviceError, match=r"'opencl:99' was not found.*'cpu'"):
        pymsocl.segment(IMAGE, device="opencl:99")


def test_memory_of_a_device_that_is_not_the_host(opencl, monkeypatch):
    from pymsocl.backends.opencl import backend as backend_opencl
    from pymsocl.backends.opencl import staging as opencl_staging

    monkeypatch.setattr(backend_opencl, "kind_of", lambda device: "gpu")
    monkeypatch.setattr(backend_opencl, "staging_of", opencl_staging.StagingBuffer)
    monkeypatch.setattr(opencl_staging, "DIRECT_BYTES", 500)
    monkeypatch.setattr(opencl_staging, "STAGE_BYTES", 4099)
    for preset in ("quality", "paper-speed"):
        labels = (pymsocl.segment(IMAGE, device=d, preset=preset).labels for d in ("cpu", "gpu"))
        assert np.array_equal(*labels)


@pytest.fixture
def gpu(opencl, monkeypatch):
    """The OpenCL device, listed as a GPU, in a process that has not tried it yet."""
    stand_in = pymsocl.Device("opencl", "gpu", "stand-in", opencl.index)
    monkeypatch.setattr("pymsocl.backends.device._opencl_devices", lambda: [stand_in])
    monkeypatch.setattr(selection, "_speed_ups", {})
    return stand_in


def choice(core_seconds, threads=4):
    return selection.run_on("auto", str, selection.Forecast(core_seconds, 0.03), threads)[1]


def test_auto_starts_a_gpu_for_a_long_job_and_then_uses_it_where_it_gains(gpu, monkeypatch):
    monkeypatch.setattr(trial, "speed_up", lambda device: 100)
    assert [choice(seconds) for seconds in (1, 10, 1, 0.1)] == [CPU, gpu, gpu, CPU]


def test_auto_leaves_a_gpu_that_is_slower_than_the_threads(gpu, monkeypatch):
    monkeypatch.setattr(trial, "speed_up", lambda device: 3)
    assert (choice(100, threads=4), choice(100, threads=2)) == (CPU, gpu)


def test_the_trial_measures_a_working_device(gpu):
    choice(100)
    assert selection._speed_ups[gpu] > 0


def test_the_forecast_grows_as_the_lattice_gets_finer():
    def seconds(**options):
        return selection.Forecast.of(
            16_000_000, resolve_settings(Options(**options), (4000, 4000))
        )[0]

    assert seconds() < selection.OPENCL_START_SECONDS < seconds(preset="paper-quality")


@pytest.mark.parametrize(
    ("sound", "faulty", "message"),
    [
        ("#define TILE", "not OpenCL C", "failed to build"),
        ("#define VERTEX 10.4", "#define VERTEX 4.4", "other labels"),
    ],
)
def test_a_faulty_gpu_is_passed_over_with_one_warning(
    gpu, monkeypatch, capsys, sound, faulty, message
):
    from pymsocl.backends.opencl import backend as backend_opencl

    source = opencl_program.source().replace(sound, faulty)
    monkeypatch.setattr(opencl_program, "source", lambda: source)
    monkeypatch.setattr(backend_opencl, "build", backend_opencl.build.__wrapped__)
    monkeypatch.setattr(selection, "OPENCL_START_SECONDS", -1)
    with pytest.warns(RuntimeWarning, match=message) as warned:
        used = [pymsocl.segment(IMAGE).device, choice(100)]
    assert (used, len(warned), warned[0].filename) == ([CPU, CPU], 1, __file__)
    assert main(["devices"]) == 1
    assert message in capsys.readouterr().out


def test_a_gpu_that_fails_midway_raises_by_name_and_is_left_by_auto(gpu, monkeypatch):
    def job(device):
        if device == gpu:
            raise pymsocl.DeviceError("out of memory")
        return "labels"

    monkeypatch.setattr(trial, "speed_up", lambda device: 100)
    long_job = selection.Forecast(100, 0)
    with pytest.raises(pymsocl.DeviceError, match="out of memory"):
        selection.run_on("gpu", job, long_job, 1)
    with pytest.warns(RuntimeWarning, match="out of memory"):
        assert selection.run_on("auto", job, long_job, 1) == ("labels", CPU)


def test_a_kernel_that_allows_only_small_groups_is_built_again_for_them(opencl, monkeypatch):
    import pyopencl

    from pymsocl.backends.opencl import backend as backend_opencl

    monkeypatch.setattr(pyopencl.Kernel, "get_work_group_info", lambda *_: 48)
    device, volume = backend_opencl.find_devices()[opencl.index], IMAGE[None]
    shape = backend_opencl.build.__wrapped__(device, 3, opencl_program.gpu_shape()).shape
    assert shape.team == 32
    backends = backend_opencl.OpenCLBackend(device, 3, Monitor(), shape), CpuBackend(1)
    labels = (outcome_on(each, volume)[0] for each in backends)
    assert np.array_equal(*labels)


def test_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (resolve_threads(None, 10**8), resolve_threads(5, 1)) == (1, 5)
    monkeypatch.setenv("OMP_NUM_THREADS", "junk")
    assert 1 == resolve_threads(None, 100) <= resolve_threads(None, 10**8) <= os.cpu_count()


def test_a_struct_of_the_wrong_size_is_refused():
    buffers = (np.zeros(1, dtype) for dtype in (np.uint8, np.int32, np.int16, np.int32))
    with pytest.raises(ValueError, match="was given 3"):
        CpuBackend(1).run("make_features", 1, b"abc", *buffers, work=1)
