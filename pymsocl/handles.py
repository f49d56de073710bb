"""The `kernel` option."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pymsocl.checks import number_within, one_of

KERNELS = ("gaussian", "anisotropic")
LONGEST_AXIS = 3.0
"""Of a kernel, in spatial bandwidths, before the user's scale."""


@dataclass(frozen=True, kw_only=True)
class Anisotropic:
    """Wang, Thiesson, Xu and Cohen's kernels: each sample has an ellipse, or an ellipsoid, fitted
    to the samples of its colour around it.

    Args:
        scale: Multiplies every kernel's axes; 0.5 to 2. Larger gives larger regions.
        eccentricity: From 1, which keeps the fitted shape, to 2. Larger makes long kernels longer
            still, and favours thin regions.
        static_bias: From 0 to 0.95. In video, larger grows the kernels that lie along time, and so
            the regions of what stands still. It is 1 less the patent's alpha.
        tie_color: Whether a kernel's range bandwidth grows with it, or stays `range_bandwidth`.
    """

    scale: float = 1.0
    eccentricity: float = 1.5
    static_bias: float = 0.75
    tie_color: bool = True

    def __post_init__(self) -> None:
        number_within("scale", self.scale, 0.5, 2)
        number_within("eccentricity", self.eccentricity, 1, 2)
        number_within("static_bias", self.static_bias, 0, 0.95)
        if not isinstance(self.tie_color, bool):
            raise TypeError(f"tie_color={self.tie_color!r} must be True or False")


Kernel: TypeAlias = Literal["gaussian"] | Anisotropic


def resolve_kernel(kernel: object) -> Kernel:
    if isinstance(kernel, Anisotropic):
        return kernel
    return "gaussian" if one_of("kernel", kernel, KERNELS) == "gaussian" else Anisotropic()
