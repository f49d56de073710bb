"""The choices in which our presets differ from the published method. docs/method.md says why.

Lengths are in spatial bandwidths, and colour distances in range bandwidths.
"""

import math
from dataclasses import dataclass, replace

from pymsocl.grid import WINDOW
from pymsocl.handles import LONGEST_AXIS, Anisotropic, Kernel

MIN_LATTICE_SIDE = 128
MIN_DENSITY_SIDE = 8


@dataclass(frozen=True)
class Procedure:
    samples_per_bandwidth: float
    """The density is estimated on a lattice this fine, or on the pixels if they are coarser."""
    dense_samples_per_bandwidth: float
    """The same for dense sampling, whose samples are means."""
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


PUBLISHED = Procedure(
    samples_per_bandwidth=math.inf,
    dense_samples_per_bandwidth=math.inf,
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
    dense_samples_per_bandwidth=5,
    global_rules=False,
    max_seeds_per_cell=12,
    max_travel=3.0,
    path_spacing=0.5,
    max_path_points=8,
    paths_own_pixels=False,
    distance_cost=0.5,
)


def adapted(procedure: Procedure, kernel: Kernel, *, deep: bool) -> Procedure:
    """For a kernel, and for a volume or a video if `deep`."""
    if procedure == TUNED:
        if isinstance(kernel, Anisotropic):
            procedure = replace(procedure, samples_per_bandwidth=6, distance_cost=2.0)
        elif deep:
            procedure = replace(procedure, distance_cost=1.0)
        if deep:  # a third axis has the samples that the others then spare
            procedure = replace(procedure, samples_per_bandwidth=4, dense_samples_per_bandwidth=3)
    if not isinstance(kernel, Anisotropic):
        return procedure
    window = LONGEST_AXIS * kernel.scale
    return replace(
        procedure, min_lattice_side=MIN_DENSITY_SIDE, window=window, sight=window + LONGEST_AXIS
    )
