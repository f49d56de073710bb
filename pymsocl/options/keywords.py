"""Declares the options that the public functions share, with the checks that need no image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pymsocl.backends.device import Device, check_device
from pymsocl.checks import one_of, positive_number, real_number, truth, whole_number
from pymsocl.monitor import Progress
from pymsocl.options.anisotropic import KERNELS, Anisotropic, resolve_kernel
from pymsocl.options.declaring import Declared, Flag, option
from pymsocl.options.procedure import PRESETS
from pymsocl.threads import MAX_THREADS

Pair: TypeAlias = tuple[float, float]

MAX_SPACING_RATIO = 10**6
# The groups of the command line's help.
INPUT, OUTPUTS, SIZE = "input", "outputs", "size of the regions"
METHOD, DEVICE = "mean shift", "devices and memory"


def share_of(text: str) -> float:
    """Convert a percentage such as "3%" to a share, or anything else to NaN."""
    try:
        return float(text.strip().removesuffix("%")) / 100 if "%" in text else math.nan
    except ValueError:
        return math.nan


def bandwidth(text: str) -> float | str:
    """Read a bandwidth from the command line."""
    return text if "%" in text else float(text)


def check_bandwidth(name: str, value: object) -> float | str:
    """Return a bandwidth that is a positive number or a percentage."""
    if isinstance(value, str) and not 0 < share_of(value) <= 1:
        raise ValueError(
            f"{name}={value!r} must be a number, or a share above 0% and up to 100% such as '3%'"
        )
    return value if isinstance(value, str) else positive_number(name, value)


def _value_ranges(name: str, value: object) -> list[Pair]:
    try:
        pairs = np.array(value, np.float64, ndmin=2)
    except (TypeError, ValueError):
        pairs = np.empty(0)
    if pairs.shape[1:] != (2,) or not len(pairs):
        raise TypeError(f"{name}={value!r} must be (low, high), or one such pair per band")
    if not all(1e-300 < high - low < math.inf for low, high in pairs.tolist()):
        raise ValueError(f"{name}={value!r} must be finite, with each low below its high")
    return [(low, high) for low, high in pairs.tolist()]


def _abridging(name: str, value: object) -> float:
    if (share := positive_number(name, value)) > 1:
        raise ValueError(f"{name}={value} must be a share of the kernels, up to 1, such as 0.6")
    return share


def _spacing(name: str, value: Any) -> tuple[float, ...]:
    if not isinstance(value, Sequence | np.ndarray) or np.shape(value) != (3,):
        raise TypeError(f"{name}={value!r} must be a voxel's three sides, along (z, y, x)")
    steps = tuple(positive_number(name, step) for step in value)
    if max(steps) > MAX_SPACING_RATIO * min(steps):
        raise ValueError(
            f"{name}={value!r} has sides over {MAX_SPACING_RATIO} times apart; use one unit"
        )
    return steps


def _progress(name: str, value: object) -> object:
    if not (value is None or value is True or callable(value)):
        raise TypeError(f"{name}={value!r} must be True or a function of (stage, done, total)")
    return value


def choice(default: str, others: Sequence[str], group: str) -> Any:
    """Declare an option that is one of a few names."""
    return option(default, partial(one_of, choices=others), Flag(group, "NAME"))


def count(default: int | None, group: str, *limits: int, usual: str = "") -> Any:
    """Declare an option that is an integer from the first of the limits, and up to any second."""
    flag = Flag(group, "N", int)
    return option(default, lambda name, value: whole_number(name, value, *limits), flag, usual)


@dataclass(frozen=True, kw_only=True)
class Options(Declared):
    """The options of mean shift itself, which every function takes.

    Args:
        preset: `quality` or `speed`; or `paper-quality` or `paper-speed` for Varga and Karacs's
            procedure with nothing added. The other options override it.
        spatial_bandwidth: Pixels (at least 1), or a share of the longest side (at least 2 pixels).
            Larger gives larger regions, and is faster.
        range_bandwidth: In the image's own units, or a share of the value range. It applies after
            the colour transform, so a grey step counts half. Larger joins colours that differ more.
        value_range: The low and the high value that a share is of; one pair, or one for each band.
        decibels: Work on 10 log10 of the values, as suits speckled radar power. `value_range` and
            a numeric `range_bandwidth` are then in decibels.
        color_space: `ycbcr` or `lab` for RGB and grey, or `raw` for the root mean square over the
            bands. `auto` is `ycbcr` for grey and for photos, and otherwise `raw`.
        channel_axis: The axis of the bands.
        mask: True where pixels count. The others, and pixels that are not finite, get label 0.
        nodata: A value that marks pixels to leave out. It replaces a file's own.
        sampling: `adaptive` starts kernels where they are needed. With `dense`, which is many times
            slower, every pixel climbs to its own mode, and `abridging` and `kernels_per_round` do
            not apply.
        abridging: A round ends once this share of its kernels has converged. Smaller is faster,
            and splits more.
        kernels_per_round: The most kernels that start together; the paper uses 10 and 100. Under
            our presets it holds for each block of 64 spatial bandwidths.
        max_iter: The most steps that a kernel takes, up to 1,000.
        seed: Decides which pixels are sampled.
        kernel: `gaussian`, or `anisotropic` to fit each sample's kernel to the shape around it.
        device: `auto`, `cpu` (Cython), `gpu`, `opencl` (the best OpenCL device of any type), or
            one that is listed, such as `opencl:0`.
        threads: The number of CPU threads.
        progress: True for a bar, or a function of (stage, done, total).
    """

    preset: str = choice("quality", [*PRESETS], SIZE)
    spatial_bandwidth: float | str | None = option(
        None, check_bandwidth, Flag(SIZE, "HS", bandwidth), "2%, or 3% under a speed preset"
    )
    range_bandwidth: float | str | None = option(
        None, check_bandwidth, Flag(SIZE, "HR", bandwidth), "3%, or 4% under a speed preset"
    )
    value_range: ArrayLike | None = option(
        None, _value_ranges, Flag(INPUT, ("LOW", "HIGH"), float, action="append"), "by the pixels"
    )
    decibels: bool = option(False, truth, Flag(INPUT))
    color_space: str = choice("auto", ["auto", "ycbcr", "lab", "raw"], INPUT)
    channel_axis: int | None = option(None, usual="the last, if there is one to spare")
    mask: ArrayLike | None = option(None)
    nodata: float | None = option(None, real_number, Flag(INPUT, "VALUE", float))
    sampling: str = choice("adaptive", ["adaptive", "dense"], METHOD)
    abridging: float | None = option(
        None, _abridging, Flag(METHOD, "SHARE", float), "1, or 0.6 under a speed preset"
    )
    kernels_per_round: int | None = count(None, METHOD, 1, usual="one wherever needed")
    max_iter: int | None = count(
        None,
        METHOD,
        1,
        1000,
        usual="3, or 40 with dense sampling or a paper preset",
    )
    seed: int = count(0, METHOD, 0, 2**32 - 1)
    kernel: str | Anisotropic = option("gaussian", resolve_kernel, Flag(KERNELS, "NAME"))
    device: str | Device = option("auto", check_device, Flag(DEVICE, "NAME"))
    threads: int | None = count(None, DEVICE, 1, MAX_THREADS, usual="the usable cores")
    progress: Progress = option(False, _progress)


@dataclass(frozen=True, kw_only=True)
class RegionOptions(Options):
    """The options of every function that makes regions.

    Args:
        min_size: No region has fewer pixels, if it has a neighbour to join.
    """

    min_size: int | None = count(
        None, SIZE, 0, usual="about (bandwidth / 4)^2, or none under a paper preset"
    )


@dataclass(frozen=True, kw_only=True)
class MergeOptions(RegionOptions):
    """The options of every function that merges regions until no cheap border is left.

    Args:
        max_size: No region has more pixels. It takes precedence over `min_size`.
    """

    max_size: int | None = count(None, SIZE, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_size is None:
            return
        if (self.min_size or 0) > self.max_size:
            raise ValueError(f"min_size={self.min_size} must be at most max_size={self.max_size}")
        if not PRESETS[self.preset].procedure.balanced:
            raise ValueError(
                f"max_size={self.max_size} needs preset='quality' or 'speed', as the merge rule of"
                f" preset={self.preset!r} takes no account of sizes"
            )


@dataclass(frozen=True, kw_only=True)
class HierarchyOptions(RegionOptions):
    """The options of `hierarchy`.

    Args:
        merging: How a hierarchy ranks borders. `objects` is fitted to the outlines that people
            draw. `balanced` carries on the rule of plain `segment`, for more even sizes.
    """

    merging: str = choice("objects", ["objects", "balanced"], SIZE)


@dataclass(frozen=True, kw_only=True)
class SegmentOptions(HierarchyOptions, MergeOptions):
    """The options of `segment`.

    Args:
        n_regions: Exactly so many regions, as a cut of the hierarchy.
    """

    n_regions: int | None = count(None, SIZE, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_regions is not None and self.max_size is not None:
            raise ValueError(
                f"n_regions={self.n_regions} and max_size={self.max_size} each decide where merging"
                " stops; give one of them"
            )


@dataclass(frozen=True, kw_only=True)
class VolumeOptions(SegmentOptions):
    """The options of `segment_volume`.

    Args:
        spacing: A voxel's sides along (z, y, x). `spatial_bandwidth` is then in their units, or a
            share of the volume's longest side in them.
    """

    spacing: Sequence[float] | None = option(None, _spacing, Flag(SIZE, ("Z", "Y", "X"), float))
