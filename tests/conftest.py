import os
import re
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

import pymsocl
from pymsocl._cpu import processor
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.opencl.program import CPU_SHAPE, gpu_shape
from pymsocl.monitor import Monitor

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PHOTOS = (
    *("canyon", "courtyard", "dandelions", "dunes", "hill_sunset"),
    *("lake", "night_bridge", "sky_cables", "spices", "tea_gardens"),
)
QUICK = re.compile(
    r"(cli|io|options)/|raster/test_outputs|test_(results|stored|structs)|of_this_release"
    r"|test_python_examples|test_memory_of_a_device|test_a_cluster_that_loses"
)
"""The tests that lean on other libraries, and the digests of the labels."""
NOT_QUICK = re.compile("demo|truncated|every_shared|are_those_of_segment_video.*(mkv|mov)")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if QUICK.search(item.nodeid) and not NOT_QUICK.search(item.nodeid):
            item.add_marker("quick")


@pytest.fixture(scope="session")
def opencl():
    """The best OpenCL device."""
    found = pymsocl.devices()[1:]
    if not found:
        if os.environ.get("PYMSOCL_REQUIRE_OPENCL"):
            pytest.fail("PYMSOCL_REQUIRE_OPENCL is set, and there is no OpenCL device")
        pytest.skip("there is no OpenCL device")
    return found[0]


@pytest.fixture(params=["avx512", "avx2", "baseline", "opencl-cpu-shape", "opencl-gpu-shape"])
def make_backend(request):
    """Each build of the loops, for a band count. Its fresh memory is full of garbage."""
    if request.param.startswith("opencl"):
        index = request.getfixturevalue("opencl").index
        from pymsocl.backends.opencl import backend as adapter

        device = adapter.find_devices()[index]
        shape = gpu_shape() if request.param == "opencl-gpu-shape" else CPU_SHAPE
        return lambda bands: littered(adapter.OpenCLBackend(device, bands, Monitor(), shape))
    if request.param not in processor.instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    return lambda bands: littered(CpuBackend(3, request.param))


def littered(backend):
    rng = np.random.default_rng(0)

    def empty(size, dtype):
        garbage = rng.integers(0, 256, size * np.dtype(dtype).itemsize, np.uint8)
        return backend.upload(garbage.view(dtype))

    backend.empty = empty
    return backend


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return DATA


@pytest.fixture(scope="session", params=PHOTOS)
def photo(request, data):
    image = iio.imread(data / "photos" / f"{request.param}.jpg")
    image.flags.writeable = False
    return image
