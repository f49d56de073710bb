import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Ints

def number_bins(features: NDArray[np.int16], shift: int) -> tuple[Ints, NDArray[np.int16]]: ...
