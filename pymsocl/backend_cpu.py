"""The Cython + OpenMP backend."""

import importlib
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import processor
from pymsocl.backend import Loop

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=processor.stop_threads)


class CpuBackend:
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
        return np.zeros(size, dtype)

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.ravel()

    def download(self, buffer: NDArray[Any]) -> NDArray[Any]:
        return buffer

    def run(self, loop: Loop, tasks: int, *arguments: NDArray[Any] | bytes) -> None:
        getattr(self._loops, loop)(self._threads, tasks, *arguments)
