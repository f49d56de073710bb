"""Decides how many CPU threads a call uses, and keeps idle ones from spinning."""

import functools
import importlib
import math
import os
from pathlib import Path

MAX_THREADS = 1024
PIXELS_PER_THREAD = 20_000
LONG_JOB_PIXELS = 2**27
"""The load of one moment says nothing about a job so long."""
BRIEF_WAITING = {"GOMP_SPINCOUNT": "3000", "KMP_BLOCKTIME": "0"}
"""A thread that spins for milliseconds, as by default, holds the core that another waits for."""


def load_openmp() -> None:
    """Load OpenMP so that its idle threads soon sleep. It reads its settings only as it loads."""
    added = {} if "OMP_WAIT_POLICY" in os.environ else BRIEF_WAITING
    added = {name: value for name, value in added.items() if name not in os.environ}
    os.environ.update(added)
    try:
        importlib.import_module("pymsocl._cpu.processor")
    finally:
        for name in added:
            del os.environ[name]


def resolve_threads(threads: int | None, pixels: int) -> int:
    """Return the given number of threads, or by default the cores that this process may use.

    The default is at most OMP_NUM_THREADS, fewer for an image too small to keep them busy, and 1 if
    other processes have every core, since each pass would then wait for its slowest thread.
    """
    if threads is not None:
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = int(asked) if asked.isdecimal() else 0
    usable = min(
        cores or 1, _container_cores(), limit or MAX_THREADS, 1 + pixels // PIXELS_PER_THREAD
    )
    return 1 if usable > 1 and pixels < LONG_JOB_PIXELS and _all_cores_are_busy() else usable


def _all_cores_are_busy() -> bool:
    cores = os.cpu_count() or 1
    try:
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
        if running <= cores:
            return False
        own = (
            task.read_text().rpartition(")")[2] for task in Path("/proc/self/task").glob("*/stat")
        )
        return running - sum(state.startswith(" R") for state in own) >= cores
    except OSError:  # only Linux says, and a thread may have ended meanwhile
        return False


@functools.cache
def _container_cores() -> int:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # no container, or no quota
        return MAX_THREADS
