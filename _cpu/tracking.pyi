import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Ints

def hold_still_pixels(
    features: NDArray[np.int16],
    reference: NDArray[np.int16],
    clusters: Ints,
    regions: Ints,
    offset: int,
    limits: dict[str, float],
    chosen: Ints,
    threads: int,
) -> None: ...
def feature_totals(labels: Ints, features: NDArray[np.int16], count: int) -> Ints: ...
def overlaps(first: Ints, second: Ints, expected: int) -> tuple[Ints, Ints, Ints]: ...
def find_labels(labels: Ints, present: Ints, places: Ints) -> bool: ...
