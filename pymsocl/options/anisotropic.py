"""Declares the `kernel` option, and the parameters of anisotropic kernels."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

from pymsocl.checks import number_within, one_of, truth
from pymsocl.options.declaring import Declared, Flag, option

KERNELS = "anisotropic kernels"
"""Their group in the command line's help."""
LONGEST_AXIS = 3.0
"""The longest semi-axis of a kernel, in spatial bandwidths, before the user's scale."""


def _within(default: float, lowest: float, highest: float, name: str = "") -> Any:
    flag = Flag(KERNELS, "NUMBER", float, name)
    return option(default, partial(number_within, lowest=lowest, highest=highest), flag)


@dataclass(frozen=True, kw_only=True)
class Anisotropic(Declared):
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

    scale: float = _within(1.0, 0.5, 2, "kernel_scale")
    eccentricity: float = _within(1.5, 1, 2)
    static_bias: float = _within(0.75, 0, 0.95)
    tie_color: bool = option(True, truth, Flag(KERNELS, name="fixed_color"))


KernelShape: TypeAlias = Literal["gaussian"] | Anisotropic


def resolve_kernel(name: str, kernel: object) -> KernelShape:
    """Return "gaussian" or an `Anisotropic`, given either or the name "anisotropic"."""
    if isinstance(kernel, Anisotropic):
        return kernel
    anisotropic = one_of(name, kernel, ("gaussian", "anisotropic")) == "anisotropic"
    return Anisotropic() if anisotropic else "gaussian"
