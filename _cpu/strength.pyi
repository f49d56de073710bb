import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Ints

def border_levels(
    leaves: Ints, joins: Ints, levels: NDArray[np.float32], count: int, threads: int
) -> NDArray[np.float32]: ...
