"""Runs the loops on the host, compiled by Cython, on OpenMP's threads."""

import importlib
import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import processor
from pymsocl.backends.protocol import Buffer, host_zeros, launches

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=processor.stop_threads)


LAUNCH_WORK_PER_THREAD = 10**8
"""About 30 ms with AVX-512, and 200 ms without AVX2."""


class CpuBackend:
    """The `Backend` whose buffers are NumPy arrays."""

    max_buffer_bytes = sys.maxsize
    max_task_work = LAUNCH_WORK_PER_THREAD // 4

    def __init__(self, threads: int, instruction_set: str | None = None) -> None:
        self._threads = threads
        self._loops = importlib.import_module(
            f"pymsocl._cpu.loops_{instruction_set or processor.instruction_sets()[0]}"
        )

    def empty(self, size: int, dtype: type[np.generic]) -> NDArray[Any]:
        # Starts on a cache line, so that no vector straddles two.
        memory = np.empty(size + 64, dtype)
        start = -memory.ctypes.data % 64 // memory.itemsize
        return memory[start : start + size]

    def zeros(self, size: int, dtype: type[np.generic]) -> NDArray[Any]:
        return host_zeros(size, dtype)

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.ravel()

    def download(self, buffer: Buffer) -> NDArray[Any]:
        return np.asarray(buffer)

    def run(self, loop: str, tasks: int, *arguments: object, work: int, steps: int = 1) -> None:
        """Run a loop. This backend also has `read_features`, which takes Python objects."""
        threads = self._threads
        for span in launches(tasks, work * steps, LAUNCH_WORK_PER_THREAD * threads, threads):
            getattr(self._loops, loop)(threads, *span, *arguments)
