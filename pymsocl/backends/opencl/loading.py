"""Guards against the hangs and crashes that loading OpenCL can cause."""

import atexit
import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from pymsocl.backends.protocol import DeviceError

_forked_with_opencl = False


def prepare_for_opencl() -> None:
    """Make it safe to use OpenCL in this process, or raise DeviceError. Call it before each use."""
    if _forked_with_opencl:
        raise DeviceError(
            "OpenCL would hang here, as this process was forked from one that had loaded it; use"
            " multiprocessing.get_context('spawn'), or device='cpu'"
        )
    _find_a_cache()
    _drop_empty_driver_names()


def _note_fork() -> None:
    global _forked_with_opencl
    _forked_with_opencl = "pyopencl" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@functools.cache
def _find_a_cache() -> None:
    """Without a cache folder that they can write, pyopencl raises and PoCL lists no device."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not all(_is_writable(home / name) for name in ("pytools", "pyopencl")):
        os.environ["PYOPENCL_NO_CACHE"] = "1"
    if not _is_writable(Path(os.environ.get("POCL_CACHE_DIR") or home / "pocl")):
        os.environ["POCL_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="pymsocl-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


@functools.cache
def _drop_empty_driver_names() -> None:
    """The loader in pyopencl's wheels writes out of bounds on an empty name."""
    names = os.environ.pop("OCL_ICD_FILENAMES", "").split(os.pathsep)
    if any(names):
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, names))


def _is_writable(folder: Path) -> bool:
    """Say whether files can be written in a folder, or in the parent where it would be made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=existing):
            return True
    except OSError:
        return False
