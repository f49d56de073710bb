import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Floats, Ints

def part_clusters(
    labels: Ints,
    width: int,
    heights: Floats,
    smooth: NDArray[np.uint8],
    box: tuple[int, ...],
    first_parts: Ints,
    own_bins: Ints,
    threads: int,
) -> None: ...
