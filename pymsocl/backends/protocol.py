"""Defines what the method needs from a device: memory, and the loops of cl/."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float32]


class DeviceError(RuntimeError):
    """A device is missing, or failed to build or run the loops."""


class Buffer(Protocol):
    """A flat array in a backend's own memory, which only that backend may look into."""

    @property
    def size(self) -> int:
        """The number of items."""


class Backend(Protocol):
    """Allocates, copies and runs loops, and decides nothing. Work is counted in samples visited."""

    @property
    def max_buffer_bytes(self) -> int:
        """The largest allocation."""

    @property
    def max_task_work(self) -> int:
        """The most work that one task should do, as nothing can interrupt it."""

    def empty(self, size: int, dtype: type[np.generic]) -> Buffer:
        """Allocate a buffer that may hold anything."""

    def zeros(self, size: int, dtype: type[np.generic]) -> Buffer:
        """Allocate a buffer of zeros."""

    def upload(self, array: NDArray[Any]) -> Buffer:
        """Return a buffer with the array's items. It may share the array's memory."""

    def download(self, buffer: Buffer) -> NDArray[Any]:
        """Return a flat array with the buffer's items. It may share the buffer's memory."""

    def run(
        self, loop: str, tasks: int, *arguments: Buffer | bytes, work: int, steps: int = 1
    ) -> None:
        """Finish tasks 0 to `tasks` - 1 of a loop of cl/loops.cl, each about `steps` times `work`.

        Structs are passed as made by `structs.pack`.
        """


def launches(tasks: int, work: int, budget: int, workers: int) -> Iterator[tuple[int, int]]:
    """Split tasks into spans short enough for Ctrl-C and a display's watchdog to wait for."""
    size = max(budget // work, workers)
    return ((first, min(first + size, tasks)) for first in range(0, tasks, size))


def host_zeros(size: int, dtype: type[np.generic]) -> NDArray[Any]:
    """Allocate zeros and touch their pages here, where Ctrl-C works, not all in one launch."""
    array, step = np.zeros(size, dtype), 2**23
    for start in range(step, size, step):
        array[start : start + step : 1024] = 0
    return array
