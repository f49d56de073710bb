import os
import subprocess
import sys

import numpy as np
import pytest
from scenes import patchwork

import pymsocl
from pymsocl import selection
from pymsocl.backend_cpu import CpuBackend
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
    from pymsocl import backend_opencl

    monkeypatch.setattr(backend_opencl, "kind_of", lambda device: "gpu")
    for preset in ("quality", "paper-speed"):
        labels = (pymsocl.segment(IMAGE, device=d, preset=preset).labels for d in ("cpu", "gpu"))
        assert np.array_equal(*labels)


@pytest.fixture
def long_jobs_and_a_gpu(opencl, monkeypatch):
    gpu = pymsocl.Device("opencl", "gpu", "stand-in", opencl.index)
    monkeypatch.setattr(selection, "_opencl_devices", lambda: [gpu])
    monkeypatch.setattr(selection, "_failed_gpus", set())
    monkeypatch.setattr(selection, "OPENCL_START_SECONDS", 0)
    return gpu


def test_auto_takes_a_gpu_for_a_long_job(long_jobs_and_a_gpu):
    assert pymsocl.segment(IMAGE).device == long_jobs_and_a_gpu


def test_a_gpu_that_cannot_build_raises_by_name_and_is_passed_over_with_one_warning(
    long_jobs_and_a_gpu, monkeypatch
):
    from pymsocl import backend_opencl

    monkeypatch.setattr(backend_opencl, "source", lambda: "not OpenCL C")
    monkeypatch.setattr(backend_opencl, "build", backend_opencl.build.__wrapped__)
    with pytest.raises(pymsocl.DeviceError, match="failed to build"):
        pymsocl.segment(IMAGE, device="gpu")
    with pytest.warns(RuntimeWarning, match="not using this GPU") as warned:
        used = [str(pymsocl.segment(IMAGE).device) for _ in range(2)]
    assert (used, len(warned), warned[0].filename) == (["cpu", "cpu"], 1, __file__)


def run_python(code, **environment):
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_import_and_a_short_job_do_not_load_opencl():
    code = """if True:
        import sys, numpy, pymsocl
        print(pymsocl.segment(numpy.eye(99, dtype='u1')).device, 'pyopencl' in sys.modules)"""
    assert run_python(code) == "cpu False\n"


@pytest.mark.parametrize("driver", ["none", "missing", "not a library", "pyopencl cannot load"])
def test_without_a_working_driver_auto_is_silent_and_runs_on_the_cpu(tmp_path, driver):
    library = tmp_path / "driver.so"
    if driver in ("missing", "not a library"):
        (tmp_path / "driver.icd").write_text(f"{library}\n")
    if driver == "not a library":
        library.write_text("text")
    code = f"""if True:
        import sys, numpy, pymsocl
        if {driver == "pyopencl cannot load"}: sys.modules['pyopencl'] = None
        pymsocl.selection.OPENCL_START_SECONDS = 0
        print(pymsocl.segment(numpy.eye(99, dtype='u1')).device, *pymsocl.devices())
        try: pymsocl.segment(numpy.eye(9, dtype='u1'), device='opencl')
        except pymsocl.DeviceError: print('refused')"""
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    assert run_python(code, **hidden) == "cpu cpu\nrefused\n"


def test_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (resolve_threads(None, 10**8), resolve_threads(5, 1)) == (1, 5)
    monkeypatch.setenv("OMP_NUM_THREADS", "junk")
    assert 1 == resolve_threads(None, 100) <= resolve_threads(None, 10**8) <= os.cpu_count()


def test_a_struct_of_the_wrong_size_is_refused():
    buffers = (np.zeros(1, dtype) for dtype in (np.uint8, np.int32, np.int16, np.int32))
    with pytest.raises(ValueError, match="was given 3"):
        CpuBackend(1).run("make_features", 1, b"abc", *buffers)
