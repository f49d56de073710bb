"""Decides how many CPU threads a call uses."""

import functools
import math
import os
from pathlib import Path

MAX_THREADS = 1024
PIXELS_PER_THREAD = 20_000


def resolve_threads(threads: int | None, pixels: int) -> int:
    """Return the given number of threads, or by default the cores that this process may use.

    The default is at most OMP_NUM_THREADS, and fewer for an image too small to keep them busy.
    """
    if threads is not None:
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = int(asked) if asked.isdecimal() else 0
    return min(
        cores or 1, _container_cores(), limit or MAX_THREADS, 1 + pixels // PIXELS_PER_THREAD
    )


@functools.cache
def _container_cores() -> int:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # no container, or no quota
        return MAX_THREADS
