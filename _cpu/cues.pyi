import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Floats, Ints

BLOCK_SIDE: int

def measure(
    planes: Floats, chroma_weight: float, leaves: Ints, threads: int
) -> tuple[Floats, NDArray[np.uint8], Floats]: ...
def leaf_rows(
    planes: Floats, contrast: Floats, texture: NDArray[np.uint8], leaves: Ints, leaf_colours: Floats
) -> Floats: ...
def border_rows(
    planes: Floats,
    chroma_weight: float,
    contrast: Floats,
    around: Floats,
    leaves: Ints,
    contacts: Ints,
) -> tuple[Ints, Floats]: ...
