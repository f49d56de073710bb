"""Defines `Segmentation`, which holds an image's regions, and measures and draws them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymsocl._cpu import neighbours, tracking
from pymsocl.arrays.colour import LUMA
from pymsocl.arrays.images import Form, Volume, plural, take_image
from pymsocl.backends.device import Device
from pymsocl.checks import whole_number
from pymsocl.options.settings import Settings
from pymsocl.results import measurements, pictures
from pymsocl.results.figures import PLOT_SIDE, show_picture
from pymsocl.results.measurements import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

YELLOW = (255, 255, 0)
PREVIEW_SIDE = 900


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The regions of an image. It holds no device memory, and its own copy of the image."""

    labels: NDArray[np.int32] = field(repr=False)
    """From 1 to `n_regions`, and 0 where masked; in the image's shape without its channels.
    A video frame's labels have gaps."""
    n_regions: int
    device: Device
    settings: Settings
    timings: dict[str, float] = field(repr=False)
    """Seconds for sampling, seeking, assignment, merging and transfer, and in total."""
    _volume: Volume = field(repr=False)
    _form: Form = field(repr=False)
    _threads: int = field(repr=False)
    _names: NDArray[np.int32] | None = field(default=None, repr=False)
    """In a video frame, its labels in ascending order, from 0."""

    def mean_image(self) -> NDArray[Any]:
        """Paint each region in its mean colour, with the shape and dtype of the input.

        Masked pixels and an alpha band keep their values.
        """
        labels = self._checked_labels()
        painted = pictures.paint(labels, self._palette(labels), self._volume, self._threads)
        return self._form.restore(painted)

    def boundaries(self) -> NDArray[np.bool_]:
        """Mark each pixel of a region that has a 4-neighbour, or in a volume a 6-neighbour, in
        another region."""
        return neighbours.boundaries(self._in_slices(), self._threads).reshape(self.labels.shape)

    def soft_boundaries(self) -> NDArray[np.float32]:
        """Make Varga and Karacs's boundary map, from 0 to 1: by how much the brightest
        4-neighbour of each pixel outshines it in the mean image."""
        labels = self._checked_labels()
        palette = Volume.of(self._palette(labels)[None, None])
        luma = pictures.for_display(palette, self.settings.shown_range)[0, 0] @ LUMA / 255
        luma[0] = 0
        rises = neighbours.greatest_rises(labels, luma.astype(np.float32), self._threads)
        return rises.reshape(self.labels.shape)

    @cached_property
    def regions(self) -> Table:
        """A row for each region, in the columns of scikit-image's `regionprops_table`: label, area,
        centroid, bbox, and the mean, std, min and max of each band's intensity."""
        return self._table(self._volume, self._form)

    def measure(self, image: ArrayLike, *, channel_axis: int | None = None) -> Table:
        """Make the table of `regions` with the intensities of another image of the same size.

        Its masked and NaN pixels are skipped, and a region that has no others gets NaN.
        """
        volume, form = take_image(image, None, channel_axis, self._form.axes)
        if volume.shape != self._volume.shape:
            raise ValueError(
                f"the image has shape {np.shape(image)}; it must have the labels' height and width,"
                f" {self.labels.shape}"
            )
        if volume.mask is None and volume.samples.dtype.kind != "f":
            return self._table(volume, form)
        return self._table(volume, form, volume.counted().reshape(volume.shape))

    def adjacency(self) -> NDArray[np.int32]:
        """List the regions that share a border, as sorted rows of (lower, higher) label."""
        return np.asarray(measurements.adjacent_pairs(self._in_slices()), np.int32)

    def overlay(self, *, color: tuple[int, int, int] = YELLOW) -> NDArray[np.uint8]:
        """Draw the boundaries in `color` over the image, as 8-bit RGB.

        It shows the first three bands, stretched unless they are a picture's, and masked pixels
        black.
        """
        return self._form.without_depth(self._overlay(slice(None), 1, color))

    def plot(self, ax: "Axes | None" = None, *, z: int | None = None) -> "Axes":
        """Draw the overlay in pixel coordinates, on `ax` or on a new pyplot figure. Of a volume it
        draws the slice `z`, by default the middle one."""
        ax = show_picture(ax, *self._preview(PLOT_SIDE, z))
        _, down, across = self.settings.spacing or (1, 1, 1)
        ax.set_aspect(down / across)
        ax.set_title(plural(self.n_regions, "region"))
        return ax

    def _repr_png_(self) -> bytes:
        import imageio.v3 as iio

        picture, _ = self._preview(PREVIEW_SIDE)
        return iio.imwrite("<bytes>", picture, extension=".png", compress_level=1)

    def _preview(self, side: int, z: int | None = None) -> tuple[NDArray[np.uint8], int]:
        """Return one slice's overlay, no longer than `side`, and its step in pixels."""
        depth, *sides = self._volume.shape
        z = depth // 2 if z is None else whole_number("z", z, 0, depth - 1)
        step = math.ceil(max(sides) / side)
        return self._overlay(slice(z, z + 1), step, YELLOW)[0], step

    def _overlay(self, slices: slice, step: int, color: tuple[int, int, int]) -> NDArray[np.uint8]:
        """Draw every `step`th pixel, so that lines stay one pixel wide. Each slice has its own."""
        rgb = np.asarray(color)
        if rgb.shape != (3,) or rgb.dtype.kind not in "iu" or rgb.min() < 0 or rgb.max() > 255:
            raise ValueError(f"color={color!r} must be three integers from 0 to 255")
        labels, samples = (
            np.ascontiguousarray(each[slices, ::step, ::step])
            for each in (self._in_slices(), self._volume.samples)
        )
        volume, threads = Volume(samples, self._volume.bands), self._threads
        picture = pictures.for_display(volume, self.settings.shown_range, threads)
        rows = picture.reshape(-1, 3 * labels.shape[2])
        neighbours.draw_boundaries(labels, rgb.astype(np.uint8), rows, threads)
        return picture

    def _in_slices(self) -> NDArray[np.int32]:
        """The labels as (z, y, x)."""
        return np.ascontiguousarray(self.labels.reshape(self._volume.shape), np.int32)

    def _checked_labels(self) -> NDArray[np.int32]:
        """Return the labels as (z, y, x), from 0 to `n_regions`."""
        labels = self._in_slices()
        # The compiled loops trust their indices, and `labels` is the user's to edit.
        if self._names is not None:
            numbers = np.empty_like(labels)
            if tracking.find_labels(labels.ravel(), self._names, numbers.ravel()):
                return numbers
            raise ValueError("labels were changed to values that this frame did not have")
        if labels.view(np.uint32).max() > self.n_regions:
            raise ValueError(f"labels were changed to values outside 0 to {self.n_regions}")
        return labels

    def _palette(self, labels: NDArray[np.int32]) -> NDArray[Any]:
        """Each label's mean colour, in the samples' type."""
        volume = self._volume
        means = measurements.sizes_and_means(labels, volume, self.n_regions, self._threads)[1]
        return pictures.palette_of(means[:, : volume.bands], volume.samples.dtype)

    def _table(self, volume: Volume, form: Form, counted: NDArray[np.bool_] | None = None) -> Table:
        count, threads, labels = self.n_regions, self._threads, self._checked_labels()
        measured = labels if counted is None else labels * counted
        intensities = measurements.intensity_columns(measured, volume, count, threads, form.order)
        table = measurements.shape_columns(labels, count, self.labels.ndim, threads) | intensities
        if self._names is not None:
            table["label"] = self._names[1:].astype(table["label"].dtype)
        return measurements.without_band_numbers(table) if form.channel_axis is None else table
