"""How many CPU threads to use."""

import functools
import math
import os
from pathlib import Path

from pymsocl.checks import whole_number

MAX_THREADS = 1024
PIXELS_PER_THREAD = 20_000


def resolve_threads(threads: int | None, pixels: int) -> int:
    """By default, the cores that this process may use, and at most OMP_NUM_THREADS; fewer for an
    image too small to keep them busy."""
    if threads is not None:
        return whole_number("threads", threads, 1, MAX_THREADS)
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
