"""The public `segment` and `hierarchy`."""

from typing import Unpack

from numpy.typing import ArrayLike

from pymsocl.device import Device
from pymsocl.job import Job, Options
from pymsocl.pipeline import label_volume, rank_volume
from pymsocl.result import Segmentation
from pymsocl.settings import whole_number
from pymsocl.tree import Hierarchy


def segment(
    image: ArrayLike,
    *,
    n_regions: int | None = None,
    preset: str = "quality",
    spatial_bandwidth: float | str | None = None,
    range_bandwidth: float | str | None = None,
    min_size: int | None = None,
    abridging: float | None = None,
    kernels_per_round: int | None = None,
    max_iter: int | None = None,
    device: str | Device = "auto",
    threads: int | None = None,
    seed: int = 0,
) -> Segmentation:
    """Segment an image by mean shift. The labels are the same on every device.

    Args:
        image: uint8, as (height, width) grey or (height, width, 3) RGB. It is not changed.
        n_regions: Exactly so many regions, as a cut of the image's `hierarchy`.
        preset: "quality", "speed", or "paper-quality" and "paper-speed" for Varga and Karacs's
            procedure with nothing added. The other options override it.
        spatial_bandwidth: Pixels, or a share of the longest side such as "2%". Larger gives
            larger regions, and is faster.
        range_bandwidth: Levels of (Y/2, Cb, Cr), or a share of 255 such as "3%". Larger joins
            colours that differ more.
        min_size: Smaller regions join the neighbour nearest in colour. By default a quarter of
            the squared spatial bandwidth, and none under the paper's presets.
        abridging: A round ends once this share of its kernels has converged. Smaller is faster
            and splits more.
        kernels_per_round: The most kernels that start together. By default, one wherever needed.
        max_iter: The most steps that a kernel takes; 40 by default.
        device: "auto", "cpu", "gpu", "opencl", or one of `devices()`.
        threads: CPU threads; by default, the cores that this process may use.
        seed: Decides which pixels are sampled.

    Raises:
        ValueError, TypeError: The image or an option is not valid.
        DeviceError: The device that was named is missing or failed.
    """
    options = Options(
        preset=preset,
        spatial_bandwidth=spatial_bandwidth,
        range_bandwidth=range_bandwidth,
        min_size=min_size,
        abridging=abridging,
        kernels_per_round=kernels_per_round,
        max_iter=max_iter,
        device=device,
        threads=threads,
        seed=seed,
    )
    if n_regions is None:
        job = Job(image, options)
        return job.segmentation(*job.run(label_volume))
    count = whole_number("n_regions", n_regions, 1)
    return _hierarchy(image, options).cut(n_regions=count)


def hierarchy(image: ArrayLike, **options: Unpack[Options]) -> Hierarchy:
    """Segment an image once, to cut it into any number of regions afterwards.

    It takes the image and options of `segment`, but for `n_regions`. The leaves are the connected
    pieces of the mean shift clusters, of at least `min_size` pixels; a smaller `spatial_bandwidth`
    gives more of them. They join by colour, texture and the contrast along their borders.
    """
    return _hierarchy(image, options)


def _hierarchy(image: ArrayLike, options: Options) -> Hierarchy:
    job = Job(image, options, for_leaves=True)
    labels, count, joins, levels = job.run(rank_volume)
    return Hierarchy(job.segmentation(labels, count), joins, levels)
