"""The public `segment`, `segment_volume`, `hierarchy` and `smooth`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from numpy.typing import ArrayLike, NDArray

from pymsocl.checks import whole_number
from pymsocl.device import Device
from pymsocl.grid import AXES
from pymsocl.handles import Anisotropic
from pymsocl.job import Job, Options, SeekingOptions, refuse_unknown
from pymsocl.pipeline import label_volume, rank_volume, smooth_volume
from pymsocl.progress import Progress
from pymsocl.result import Segmentation
from pymsocl.tree import Hierarchy


def segment(
    image: ArrayLike,
    *,
    n_regions: int | None = None,
    preset: str = "quality",
    spatial_bandwidth: float | str | None = None,
    range_bandwidth: float | str | None = None,
    value_range: ArrayLike | None = None,
    color_space: str = "auto",
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    min_size: int | None = None,
    sampling: str = "adaptive",
    abridging: float | None = None,
    kernels_per_round: int | None = None,
    max_iter: int | None = None,
    kernel: str | Anisotropic = "gaussian",
    device: str | Device = "auto",
    threads: int | None = None,
    seed: int = 0,
    progress: Progress = False,
) -> Segmentation:
    """Segment an image by mean shift. The labels are the same on every device.

    Args:
        image: (height, width), or with 1 to 256 bands; of bools, integers or floats; an array, a
            masked array or a PIL image. It is not changed.
        n_regions: Exactly so many regions, as a cut of the image's `hierarchy`.
        preset: "quality", "speed", or "paper-quality" and "paper-speed" for Varga and Karacs's
            procedure with nothing added. The other options override it.
        spatial_bandwidth: Pixels, or a share of the longest side such as "2%". Larger gives
            larger regions, and is faster.
        range_bandwidth: In the image's units, or a share of the value range such as "3%". It
            applies after the colour transform, which halves luma. Larger joins colours that differ
            more.
        value_range: (low, high), or one pair per band. By default 0 to 1, 255 or 65535 if the
            pixels lie in that range and reach a quarter of it, and otherwise their spread.
        color_space: "ycbcr" or "lab" for RGB and grey, or "raw" for the root mean square over the
            bands. "auto" is "ycbcr" for 1 or 3 bands and opaque RGBA, and otherwise "raw".
        channel_axis: The axis of the bands; by default the last, if there are three axes.
        mask: True where pixels count. The others, and pixels that are not finite, get label 0.
        min_size: Smaller regions join the neighbour nearest in colour. By default a quarter of
            the squared spatial bandwidth, and none under the paper's presets.
        sampling: "adaptive" starts kernels where they are needed; with "dense", which is slower,
            every pixel climbs to its own mode.
        abridging: A round ends once this share of its kernels has converged. Smaller is faster
            and splits more.
        kernels_per_round: The most kernels that start together. By default, one wherever needed.
        max_iter: The most steps that a kernel takes; 40 by default.
        kernel: "gaussian"; or "anisotropic" or an `Anisotropic`, which fits each sample's
            kernel to the shape around it.
        device: "auto", "cpu", "gpu", "opencl", or one of `devices()`.
        threads: CPU threads; by default, the cores that this process may use.
        seed: Decides which pixels are sampled.
        progress: True for a bar, or a function of (stage, done, total).

    Raises:
        ValueError, TypeError: The image or an option is not valid.
        DeviceError: The device that was named is missing or failed.
    """
    options = Options(
        preset=preset,
        spatial_bandwidth=spatial_bandwidth,
        range_bandwidth=range_bandwidth,
        value_range=value_range,
        color_space=color_space,
        channel_axis=channel_axis,
        mask=mask,
        min_size=min_size,
        sampling=sampling,
        abridging=abridging,
        kernels_per_round=kernels_per_round,
        max_iter=max_iter,
        kernel=kernel,
        device=device,
        threads=threads,
        seed=seed,
        progress=progress,
    )
    return _segment(image, options, n_regions)


def segment_volume(
    volume: ArrayLike,
    *,
    spacing: Sequence[float] | None = None,
    n_regions: int | None = None,
    **options: Unpack[Options],
) -> Segmentation:
    """Segment a volume into regions that are each one 6-connected piece.

    It takes the options of `segment`. `min_size` is in voxels, and by default a box of half the
    spatial bandwidth a side.

    Args:
        volume: (z, y, x), or with one more axis for 1 to 256 bands.
        spacing: A voxel's sides along (z, y, x). `spatial_bandwidth` is then in their units, or a
            share of the volume's longest side in them.
    """
    refuse_unknown(options, Options)
    return _segment(volume, {**options, "spacing": spacing}, n_regions, AXES)


def hierarchy(image: ArrayLike, **options: Unpack[Options]) -> Hierarchy:
    """Segment an image once, to cut it into any number of regions afterwards.

    It takes the image and options of `segment`, but for `n_regions`. The leaves are the connected
    pieces of the mean shift clusters, of at least `min_size` pixels; a smaller `spatial_bandwidth`
    gives more of them. They join by colour, texture and the contrast along their borders.
    """
    refuse_unknown(options, Options)
    return _hierarchy(image, options)


def smooth(image: ArrayLike, **options: Unpack[SeekingOptions]) -> NDArray[Any]:
    """Mean shift filtering: each pixel in its mode's colour, with the input's shape and dtype.

    It takes the image and options of `segment`, but for `n_regions` and `min_size`. Pixels share a
    few modes by default; with `sampling="dense"` each has its own, and gradients stay smooth.
    """
    refuse_unknown(options, SeekingOptions)
    job = Job.of(image, options)
    return job.form.restore(job.run(smooth_volume))


def _segment(
    image: ArrayLike, options: Mapping[str, Any], n_regions: int | None, axes: int = 2
) -> Segmentation:
    if n_regions is None:
        job = Job.of(image, options, axes)
        return job.segmentation(*job.run(label_volume))
    count = whole_number("n_regions", n_regions, 1)
    return _hierarchy(image, options, axes).cut(n_regions=count)


def _hierarchy(image: ArrayLike, options: Mapping[str, Any], axes: int = 2) -> Hierarchy:
    job = Job.of(image, options, axes, for_leaves=True)
    labels, count, joins, levels = job.run(rank_volume)
    return Hierarchy(job.segmentation(labels, count), joins, levels)
