from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Ints

def relabel(
    source: Ints, table: Ints, offsets: Ints, patch: tuple[int, ...], target: Ints, threads: int
) -> None: ...
def copy_bytes(source: NDArray[np.uint8], target: NDArray[np.uint8], threads: int) -> None: ...
def paint(
    labels: Ints,
    colours: NDArray[np.uint8],
    source: NDArray[np.uint8],
    target: NDArray[np.uint8],
    threads: int,
) -> None: ...
def mix_planes(
    planes: NDArray[np.int16],
    terms: NDArray[np.float32],
    lowest: float,
    highest: float,
    source: NDArray[Any],
    target: NDArray[Any],
    threads: int,
) -> None: ...
def stretch(
    samples: NDArray[Any],
    lows: NDArray[np.float64],
    scales: NDArray[np.float64],
    picture: NDArray[np.uint8],
    threads: int,
) -> None: ...
