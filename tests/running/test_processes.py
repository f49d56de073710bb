"""Threads, child processes, Ctrl-C, and machines with no driver or no place for a cache."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import imageio.v3 as iio
import numpy as np
import pytest
from rasters import write
from scenes import patchwork

import pymsocl
from pymsocl.threads import resolve_threads

PRELUDE = """
import multiprocessing, signal, sys, numpy, pymsocl
IMAGE = numpy.random.default_rng(0).integers(0, 60, (99, 99, 3), numpy.uint8)
def outcome(device):
    try:
        result = pymsocl.segment(IMAGE, device=device, threads=2)
    except pymsocl.DeviceError as error:
        return str(error)
    same = (result.labels == pymsocl.segment(IMAGE, device="cpu").labels).all()
    return f"{result.device} {same}"
if __name__ == "__main__":
"""


@pytest.fixture
def run_python(tmp_path):
    def run(code, **environment):
        script = tmp_path / "script.py"
        script.write_text(PRELUDE + textwrap.indent(textwrap.dedent(code), "    "))
        command = [sys.executable, "-W", "error", "-W", "ignore::DeprecationWarning", script]
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=200
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run


def test_import_and_a_short_job_do_not_load_opencl(run_python):
    assert run_python("print(outcome('auto'), 'pyopencl' in sys.modules)") == ["cpu True False"]


@pytest.mark.parametrize("driver", ["none", "missing", "not a library", "pyopencl cannot load"])
def test_without_a_working_driver_auto_is_silent_and_runs_on_the_cpu(run_python, tmp_path, driver):
    library = tmp_path / "driver.so"
    if driver in ("missing", "not a library"):
        (tmp_path / "driver.icd").write_text(f"{library}\n")
    if driver == "not a library":
        library.write_text("text")
    code = f"""
        if {driver == "pyopencl cannot load"}: sys.modules["pyopencl"] = None
        pymsocl.running.selection.OPENCL_START_SECONDS = -1
        print(outcome("auto"), *pymsocl.devices())
        print(outcome("opencl"))"""
    auto, named = run_python(code, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="")
    assert auto == "cpu True cpu"
    assert ("cannot be loaded" if "pyopencl" in driver else "was not found") in named


@pytest.mark.parametrize(("given", "kept"), [("", "None"), (":a.so::b.so:", "a.so:b.so")])
def test_empty_driver_names_never_reach_the_loader(run_python, given, kept):
    code = "import os; pymsocl.devices(); print(os.environ.get('OCL_ICD_FILENAMES'))"
    assert run_python(code, OCL_ICD_FILENAMES=given) == [kept]


def test_a_cache_folder_that_cannot_be_written_does_no_harm(run_python, opencl, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "temporary").mkdir()
    places = {"HOME": "file", "XDG_CACHE_HOME": "file/cache", "TMPDIR": "temporary"}
    environment = {name: str(tmp_path / place) for name, place in places.items()}
    assert run_python("print(outcome('opencl'))", **environment) == [f"{opencl} True"]
    assert not list((tmp_path / "temporary").glob("pymsocl-*"))


def test_several_threads_at_once(opencl):
    image = patchwork((150, 211))[0]

    def labels_on(device):
        return pymsocl.segment(image, device=device, threads=2).labels

    with ThreadPoolExecutor(4) as pool:
        for labels in pool.map(labels_on, ["cpu", opencl, opencl] * 6):
            assert np.array_equal(labels, labels_on("cpu"))


@pytest.mark.skipif(os.name != "posix", reason="it needs fork or signals")
@pytest.mark.parametrize(
    ("method", "parent_uses", "child_opencl"),
    [("fork", "cpu", "True"), ("fork", "opencl", "'spawn'"), ("spawn", "opencl", "True")],
)
def test_children_work_or_say_why_not(run_python, opencl, method, parent_uses, child_opencl):
    code = f"""
        outcome("cpu"), outcome({parent_uses!r})
        pymsocl.running.selection.OPENCL_START_SECONDS = -1
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            print(*pool.map(outcome, ["cpu", "auto", "opencl"]), sep="\\n")
        print(outcome("cpu"))"""
    cpu, auto, named, parent = run_python(code)
    assert (cpu, parent) == ("cpu True", "cpu True")
    assert auto.endswith("True")
    assert child_opencl in named


@pytest.mark.skipif(os.name != "posix", reason="it needs fork or signals")
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_ctrl_c_ends_a_run_of_minutes_and_the_next_one_works(run_python, request, device):
    """bench/limits.py measures how soon."""
    name = str(request.getfixturevalue("opencl")) if device == "opencl" else device
    code = f"""
        outcome({name!r})
        image = numpy.tile(IMAGE * 4, (40, 40, 1))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            pymsocl.segment(image, preset="paper-quality", spatial_bandwidth=300, device={name!r})
        except KeyboardInterrupt:
            print(outcome({name!r}))"""
    assert run_python(code) == [f"{name} True"]


@pytest.mark.skipif(os.name != "posix", reason="it needs fork")
@pytest.mark.parametrize("name", ["in.jpg", "in.tif"])
def test_a_child_forked_during_a_read_reads(run_python, tmp_path, name):
    image, path = patchwork((300, 300))[0], tmp_path / name
    write(path, image) if name == "in.tif" else iio.imwrite(path, image)
    code = f"""
        import threading
        pymsocl.read_image(path := {str(path)!r})
        def prefetch():
            while not stop:
                pymsocl.read_image(path)
        stop, context = False, multiprocessing.get_context("fork")
        (thread := threading.Thread(target=prefetch)).start()
        for _ in range(5):
            (child := context.Process(target=pymsocl.read_image, args=[path], daemon=True)).start()
            child.join(30)
            print(child.exitcode)
        stop = True"""
    assert run_python(code) == ["0"] * 5


@pytest.mark.skipif(sys.platform != "linux", reason="it reads GCC's OpenMP")
def test_openmp_waits_briefly_and_the_environment_stays_as_it_was():
    own = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    code = "import os, pymsocl; assert 'GOMP_SPINCOUNT' not in os.environ"
    command, own["OMP_DISPLAY_ENV"] = (sys.executable, "-c", code), "verbose"
    shown = subprocess.run(command, env=own, capture_output=True, text=True, check=True).stderr
    assert "GOMP_SPINCOUNT = '3000'" in shown


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives the load")
def test_a_busy_machine_gets_one_thread(monkeypatch):
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    try:
        assert 1 in {resolve_threads(None, 10**6) for _ in range(50)}
    finally:
        for process in busy:
            process.kill()
            process.wait()
    monkeypatch.setattr(os, "cpu_count", lambda: 10**6)
    assert resolve_threads(None, 10**6) == min(resolve_threads(None, 10**9), 51)
