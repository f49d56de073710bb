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
) -> tuple[Ints, Ints, Ints, Ints]: ...
