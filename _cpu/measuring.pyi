from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Ints

def sum_samples(
    labels: Ints,
    samples: NDArray[Any],
    regions: int,
    means: NDArray[np.float64] | None,
    threads: int,
) -> NDArray[np.float64]: ...
def sum_places(labels: Ints, height: int, regions: int, threads: int) -> Ints: ...
