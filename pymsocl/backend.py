"""What the stages need from a device: memory, and the loops of cl/. A backend decides nothing."""

import struct
from collections.abc import Iterable
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Buffer: TypeAlias = Any
"""A flat array in a backend's own memory, which only that backend may look into."""
Loop: TypeAlias = Literal[
    "make_features",
    "make_lattice",
    "draw_seeds",
    "seek",
    "cover",
    "assign_closest",
    "find_contacts",
]


class DeviceError(RuntimeError):
    """A device is missing, or failed to build or run the loops."""


class Backend(Protocol):
    def empty(self, size: int, dtype: type[np.generic]) -> Buffer: ...

    def zeros(self, size: int, dtype: type[np.generic]) -> Buffer: ...

    def upload(self, array: NDArray[Any]) -> Buffer:
        """The buffer may share the array's memory."""

    def download(self, buffer: Buffer) -> NDArray[Any]:
        """The flat array may share the buffer's memory."""

    def run(self, loop: Loop, tasks: int, *arguments: Buffer | bytes) -> None:
        """Finish tasks 0 to `tasks` - 1 of a loop. Structs are passed as made by `pack`."""


def pack(ints: Iterable[int], floats: Iterable[float] = ()) -> bytes:
    """A C struct of ints followed by floats."""
    whole, real = tuple(ints), tuple(floats)
    return struct.pack(f"={len(whole)}i{len(real)}f", *whole, *real)
