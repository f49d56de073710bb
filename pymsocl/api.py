"""The public functions that take an array: `segment`, `segment_volume`, `hierarchy`, `smooth` and
`fit_kernels`."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray

from pymsocl.backends.grid import AXES
from pymsocl.hierarchies.leaves import rank_volume
from pymsocl.hierarchies.tree import Hierarchy
from pymsocl.method.pipeline import label_volume
from pymsocl.options.anisotropic import KERNELS, Anisotropic, resolve_kernel
from pymsocl.options.declaring import Flag, option, takes
from pymsocl.options.keywords import HierarchyOptions, Options, SegmentOptions, VolumeOptions
from pymsocl.results.ellipses import Ellipses, fit_ellipses
from pymsocl.results.segmentation import Segmentation
from pymsocl.results.smoothing import smooth_volume
from pymsocl.running.job import Job


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    """The options of `fit_kernels`.

    Args:
        kernel: `anisotropic`, with the parameters of the kernels to fit.
    """

    kernel: str | Anisotropic = option("anisotropic", resolve_kernel, Flag(KERNELS, "NAME"))


@takes(SegmentOptions)
def segment(image: ArrayLike, options: SegmentOptions) -> Segmentation:
    """Segment an image by mean shift. The labels are the same on every device.

    Args:
        image: (height, width), or with 1 to 256 bands; of bools, integers or floats; an array, a
            masked array or a PIL image. It is not changed.

    Raises:
        ValueError, TypeError: The image or an option is not valid.
        DeviceError: The device that was named is missing or failed.
    """
    return _segment(image, options)


@takes(VolumeOptions)
def segment_volume(volume: ArrayLike, options: VolumeOptions) -> Segmentation:
    """Segment a volume into regions that are each one 6-connected piece.

    Args:
        volume: (z, y, x), or with one more axis for 1 to 256 bands.
    """
    return _segment(volume, options, AXES)


@takes(HierarchyOptions)
def hierarchy(image: ArrayLike, options: HierarchyOptions) -> Hierarchy:
    """Segment an image once, to cut it into any number of regions afterwards.

    The leaves are the connected pieces of the mean shift clusters, of at least `min_size` pixels;
    a smaller `spatial_bandwidth` gives more of them. They join by colour, texture and the contrast
    along their borders.
    """
    return _hierarchy(image, options)


@takes(Options)
def smooth(image: ArrayLike, options: Options) -> NDArray[Any]:
    """Filter an image by mean shift: each pixel gets its modes' colour, in the input's dtype.

    By default a pixel takes a weighted mean of the modes near it in position and colour, so edges
    stay sharp and gradients stay smooth; a detail that is far from all of them keeps its value.
    With `sampling="dense"` each pixel climbs to its own mode, which flattens more and is much
    slower. Under the paper's presets a pixel takes the mode of its cluster.
    """
    job = Job.of(image, options)
    return job.form.restore(job.run(smooth_volume, to_show=True)[0])


@takes(FitOptions)
def fit_kernels(image: ArrayLike, options: FitOptions) -> Ellipses:
    """Return the kernels that `segment` uses under `kernel="anisotropic"`, to inspect or plot."""
    if options.kernel == "gaussian":
        raise ValueError("kernel='gaussian' is the same everywhere; use 'anisotropic'")
    return Job.of(image, options).run(fit_ellipses)[0]


def _segment(image: ArrayLike, options: SegmentOptions, axes: int = 2) -> Segmentation:
    if options.n_regions is not None:
        return _hierarchy(image, options, axes).cut(n_regions=options.n_regions)
    job = Job.of(image, options, axes)
    (labels, count), device = job.run(label_volume)
    return job.segmentation(labels, count, device)


def _hierarchy(image: ArrayLike, options: HierarchyOptions, axes: int = 2) -> Hierarchy:
    job = Job.of(image, options, axes, for_leaves=True)
    (labels, count, joins, levels), device = job.run(rank_volume)
    return Hierarchy(job.segmentation(labels, count, device), joins, levels)
