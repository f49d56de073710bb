"""Copies arrays between the host and a GPU's own memory."""

import functools
import threading
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pymsocl._cpu.painting import copy_bytes

STAGE_BYTES = 2**23
DIRECT_BYTES = 2**20
"""Up to here, the driver's own copy is as fast."""


class StagingBuffer:
    """Page-locked memory that large arrays cross in. A driver has its own, but fills it, and
    takes a new array's page faults, on one thread."""

    def __init__(self, context: cl.Context) -> None:
        self._context, self._in_use = context, threading.Lock()

    def write(
        self, queue: cl.CommandQueue, target: cl.Buffer, array: NDArray[Any], threads: int
    ) -> None:
        """Copy a flat array to the device."""
        if array.nbytes <= DIRECT_BYTES:
            cl.enqueue_copy(queue, target, array)
            return
        with self._in_use:
            for offset, part, locked in self._parts(array):
                copy_bytes(part, locked, threads)
                cl.enqueue_copy(queue, target, locked, dst_offset=offset)

    def read(
        self, queue: cl.CommandQueue, source: cl.Buffer, array: NDArray[Any], threads: int
    ) -> None:
        """Copy a buffer into a flat array."""
        if array.nbytes <= DIRECT_BYTES:
            cl.enqueue_copy(queue, array, source)
            return
        with self._in_use:
            for offset, part, locked in self._parts(array):
                cl.enqueue_copy(queue, locked, source, src_offset=offset)
                copy_bytes(locked, part, threads)

    def _parts(self, array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
        for offset in range(0, array.nbytes, STAGE_BYTES):
            part = array.view(np.uint8)[offset : offset + STAGE_BYTES]
            yield offset, part, self._locked[: len(part)]

    @functools.cached_property
    def _locked(self) -> NDArray[np.uint8]:
        memory = cl.Buffer(self._context, cl.mem_flags.ALLOC_HOST_PTR, STAGE_BYTES)
        queue, access = cl.CommandQueue(self._context), cl.map_flags.READ | cl.map_flags.WRITE
        mapped, _ = cl.enqueue_map_buffer(
            queue, memory, cast(cl.map_flags, access), 0, (STAGE_BYTES,), np.dtype(np.uint8)
        )
        return np.asarray(mapped)


staging_of = functools.cache(StagingBuffer)
"""Locking pages is slow, so each context keeps its buffer."""
