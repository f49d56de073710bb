"""Lists the choices in which our presets differ from the paper. docs/method.md says why.

Lengths are in spatial bandwidths, and colour distances in range bandwidths.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from pymsocl.backends.grid import WINDOW
from pymsocl.options.anisotropic import LONGEST_AXIS, Anisotropic, KernelShape

MIN_LATTICE_SIDE = 128
MIN_DENSITY_SIDE = 8


@dataclass(frozen=True)
class Procedure:
    """How the steps are carried out, beyond what the options say."""

    samples_per_bandwidth: float
    """The density is estimated on a lattice this fine, or on the pixels if they are coarser."""
    global_rules: bool
    """Whether the whole image, not each block of it, decides when to stop."""
    max_seeds_per_cell: int
    max_travel: float
    path_spacing: float
    """A path keeps one point for each such distance in the joint space."""
    max_path_points: int
    paths_own_pixels: bool
    """Whether covering a pixel assigns it, or only spares it a seed."""
    distance_cost: float
    """What one spatial bandwidth, squared, adds to the squared colour distance of a mode."""
    min_lattice_side: int = MIN_LATTICE_SIDE
    """However large the bandwidth, the longest side keeps about this many samples."""
    window: float = WINDOW
    """How far from a kernel a sample can have weight."""
    sight: float = WINDOW
    """How far from a kernel the image can change its step."""
    merges_pieces: bool = False
    """Whether the paper's step 5 joins connected pieces, as a cluster may lie far and wide."""
    coverage: float = 0.99
    """The share of a cell's samples after which it gets no more seeds."""
    max_iter: int = 40
    balanced: bool = False
    """Whether step 5 is ours, which follows contours and weighs the regions' sizes."""


PUBLISHED = Procedure(
    samples_per_bandwidth=math.inf,
    global_rules=True,
    max_seeds_per_cell=256,
    max_travel=math.inf,
    path_spacing=0.0,
    max_path_points=2**31 - 1,
    paths_own_pixels=True,
    distance_cost=1.0,
)

TUNED = Procedure(
    samples_per_bandwidth=8,
    global_rules=False,
    max_seeds_per_cell=12,
    max_travel=3.0,
    path_spacing=0.5,
    max_path_points=8,
    paths_own_pixels=False,
    distance_cost=0.5,
    balanced=True,
)


class Preset(NamedTuple):
    """The defaults that a preset's name stands for."""

    spatial_bandwidth: str
    range_bandwidth: str
    abridging: float
    procedure: Procedure


PRESETS = {
    "quality": Preset("2%", "3%", 1.0, TUNED),
    "speed": Preset("3%", "4%", 0.6, TUNED),
    "paper-quality": Preset("2%", "3%", 1.0, PUBLISHED),
    "paper-speed": Preset("3%", "4%", 0.6, PUBLISHED),
}


def adapted(
    procedure: Procedure, kernel: KernelShape, *, deep: bool, dense: bool, regions: bool
) -> Procedure:
    """Adapt a procedure to the kernel, to dense sampling, if `deep` to a volume or video, and to
    whether its clusters are to become `regions`."""
    if procedure == TUNED:
        samples, cost = 6 if isinstance(kernel, Anisotropic) else 8, 1.0 if deep else 0.5
        # A third axis has the samples that the others then spare. Dense samples are means.
        samples = (3 if deep else 5) if dense else 4 if deep else samples
        procedure = replace(procedure, samples_per_bandwidth=samples, distance_cost=cost)
        if regions and not dense:  # merging by sizes makes no better regions from more
            procedure = replace(
                procedure, max_seeds_per_cell=4, coverage=0.9, max_iter=3, max_travel=2.0
            )
        elif not dense:  # blends are no flatter after more, and steep slopes would lose their modes
            procedure = replace(procedure, max_iter=3)
    if dense:
        pieces = not procedure.balanced
        procedure = replace(procedure, min_lattice_side=MIN_DENSITY_SIDE, merges_pieces=pieces)
    if not isinstance(kernel, Anisotropic):
        return procedure
    window = LONGEST_AXIS * kernel.scale
    return replace(
        procedure, min_lattice_side=MIN_DENSITY_SIDE, window=window, sight=window + LONGEST_AXIS
    )
