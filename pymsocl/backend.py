"""What the stages need from a device: memory, and the loops of cl/. A backend decides nothing."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float32]
Buffer: TypeAlias = Any
"""A flat array in a backend's own memory, which only that backend may look into."""
Loop: TypeAlias = Literal[
    "make_features",
    "read_features",
    "make_lattice",
    "draw_seeds",
    "seek",
    "cover",
    "assign_closest",
    "find_contacts",
    "shrink",
    "sample_density",
    "seek_densely",
    "fit_kernels",
    "seek_fitted",
    "seek_fitted_densely",
]
"""Only the CPU backend has "read_features"."""


class DeviceError(RuntimeError):
    """A device is missing, or failed to build or run the loops."""


class Backend(Protocol):
    """Work is counted in samples visited."""

    @property
    def max_buffer_bytes(self) -> int: ...

    @property
    def max_task_work(self) -> int:
        """The most that one task should do, as nothing can interrupt it."""

    def empty(self, size: int, dtype: type[np.generic]) -> Buffer: ...

    def zeros(self, size: int, dtype: type[np.generic]) -> Buffer: ...

    def upload(self, array: NDArray[Any]) -> Buffer:
        """The buffer may share the array's memory."""

    def download(self, buffer: Buffer) -> NDArray[Any]:
        """The flat array may share the buffer's memory."""

    def run(
        self, loop: Loop, tasks: int, *arguments: Buffer | bytes, work: int, steps: int = 1
    ) -> None:
        """Finish tasks 0 to `tasks` - 1 of a loop, each about `steps` times `work`.

        Structs are passed as made by `pack`.
        """


def launches(tasks: int, work: int, budget: int, workers: int) -> Iterator[tuple[int, int]]:
    """Spans of tasks short enough for Ctrl-C and for a display's watchdog to wait for."""
    size = max(budget // work, workers)
    return ((first, min(first + size, tasks)) for first in range(0, tasks, size))


def host_zeros(size: int, dtype: type[np.generic]) -> NDArray[Any]:
    """A large array's pages are touched here, where Ctrl-C works, and not all by one launch."""
    array, step = np.zeros(size, dtype), 2**23
    for start in range(step, size, step):
        array[start : start + step : 1024] = 0
    return array


def pack(ints: Iterable[int], floats: Iterable[float] = ()) -> bytes:
    """A C struct of ints followed by floats."""
    whole, real = tuple(ints), tuple(floats)
    return struct.pack(f"={len(whole)}i{len(real)}f", *whole, *real)
