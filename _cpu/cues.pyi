import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Floats, Ints

SCALE_COUNT: int
TERMS: tuple[str, ...]

def measure(
    planes: Floats, chroma_weight: float, leaves: Ints, threads: int
) -> tuple[Floats, NDArray[np.uint8], Floats, Floats]: ...
def leaf_rows(
    planes: Floats, gradient: Floats, texture: NDArray[np.uint8], leaves: Ints, leaf_colours: Floats
) -> Floats: ...
def contacts_of(edges: Ints, numbers: Ints) -> Ints: ...
def border_rows(
    planes: Floats,
    chroma_weight: float,
    leaves: Ints,
    gradient: Floats,
    pyramid: list[Floats],
    cues: Floats,
    contacts: Ints,
    network: Floats | None,
    threads: int,
) -> tuple[Ints, Floats]: ...
