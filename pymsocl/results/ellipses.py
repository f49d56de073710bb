"""Defines `Ellipses`, which holds an image's anisotropic kernels and plots them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.images import Volume
from pymsocl.checks import positive_number
from pymsocl.method.density import download_kernels, sample_density
from pymsocl.method.features import make_features
from pymsocl.method.run import Run
from pymsocl.options.settings import Settings
from pymsocl.results.figures import PLOT_SIDE, show_picture
from pymsocl.results.pictures import for_display

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Doubles = NDArray[np.float64]
BANDWIDTHS_APART = 2.5
MOST_ALONG_A_SIDE = 60


@dataclass(frozen=True, eq=False)
class Ellipses:
    """The anisotropic kernels of an image. Each array starts with the (row, column) of a sample,
    lengths are in pixels, and vectors are (y, x). A sample that is left out has NaN."""

    centers: Doubles = field(repr=False)
    matrices: Doubles = field(repr=False)
    """H: a kernel holds the offsets d with d' H^-1 d < 1. It is volume * D diag(shape) D'."""
    range_bandwidths: Doubles = field(repr=False)
    """How far each kernel reaches in colour, in the image's units."""
    settings: Settings
    _picture: NDArray[np.uint8] = field(repr=False)
    _step: int = field(repr=False)

    @property
    def volume(self) -> Doubles:
        """Lambda: the product of the two semi-axes."""
        return np.asarray(np.sqrt(self._eigen[0].prod(axis=-1)))

    @property
    def shape(self) -> Doubles:
        """The diagonal of A, larger first; their product is 1."""
        return self._eigen[0] / self.volume[..., None]

    @property
    def orientation(self) -> Doubles:
        """D, whose columns are the directions of the long axis and the short."""
        return self._eigen[1]

    def plot(self, ax: "Axes | None" = None, *, every: float | None = None) -> "Axes":
        """Draw the image with a kernel about `every` so many pixels, on `ax` or a new figure."""
        side = max(self._picture.shape[:2]) * self._step
        usual = max(BANDWIDTHS_APART * self.settings.spatial_bandwidth, side / MOST_ALONG_A_SIDE)
        apart = usual if every is None else positive_number("every", every)
        skip = max(round(apart * max(self.centers.shape[:2]) / side), 1)
        chosen = np.zeros(self.centers.shape[:2], bool)
        top, left = np.minimum(skip, self.centers.shape[:2]) // 2
        chosen[top::skip, left::skip] = True
        chosen &= np.isfinite(self.range_bandwidths)
        long, short = 2 * np.sqrt(self._eigen[0][chosen]).T
        angles = np.degrees(np.arctan2(*self.orientation[chosen][:, :, 0].T))

        ax = show_picture(ax, self._picture, self._step)
        from matplotlib.collections import EllipseCollection

        for colour, width in (("black", 1.6), ("yellow", 0.7)):
            outlines = EllipseCollection(
                *(long, short, angles),
                units="xy",
                offsets=self.centers[chosen][:, ::-1],
                offset_transform=ax.transData,
                facecolors="none",
                edgecolors=colour,
                linewidths=width,
            )
            ax.add_collection(outlines, autolim=False)
        return ax

    @cached_property
    def _eigen(self) -> tuple[Doubles, Doubles]:
        absent = np.isnan(self.range_bandwidths)
        values, vectors = np.linalg.eigh(np.nan_to_num(self.matrices))
        values[absent], vectors[absent] = np.nan, np.nan
        return values[..., ::-1], vectors[..., ::-1]


def fit_ellipses(run: Run, volume: Volume) -> Ellipses:
    """Fit the kernels that seeking would use, and express them in pixels and the image's units."""
    kernels = download_kernels(run.backend, sample_density(run, make_features(run, volume)))
    steps, absent = np.array(run.layout.stride[1:]), kernels.colours[0, ..., 0] < 0
    centers = np.moveaxis(np.indices(absent.shape), 0, -1) * steps + (steps - 1) / 2
    matrices = np.linalg.inv(kernels.inverses[0]) * np.outer(steps, steps)
    bandwidths = np.sqrt(kernels.range2[0] / np.float64(run.colours.range2))
    bandwidths *= run.settings.range_bandwidth
    matrices[absent], bandwidths[absent] = np.nan, np.nan

    samples, bands, mask = volume
    step = math.ceil(max(volume.shape) / PLOT_SIDE)
    few = np.s_[:, ::step, ::step]
    small = Volume(samples[few].copy(), bands, None if mask is None else mask[few].copy())
    picture = for_display(small, run.settings.shown_range)[0]
    return Ellipses(centers, matrices, bandwidths, run.settings, picture, step)
