from collections.abc import Mapping

from pymsocl.backends.protocol import Ints

def split_patches(
    clusters: Ints,
    region_of: Ints,
    colours: Ints,
    boxes: Ints,
    speck_size: int,
    masked: bool,
    pieces: Ints,
    threads: int,
    origin: tuple[int, ...],
    whole: tuple[int, ...],
    face_lengths: tuple[int, ...],
    rule: Mapping[str, float],
    limit: float,
    rise: float,
) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints]: ...
def steps_between(colours: Ints, ours: Ints, theirs: Ints, inverse_range: float) -> Ints: ...
