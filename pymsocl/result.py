"""What `segment` returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import painting
from pymsocl.device import Device
from pymsocl.features import LUMA
from pymsocl.settings import FULL_RANGE, Settings


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The regions of an image. It holds no device memory, and its own copy of the image."""

    labels: NDArray[np.int32] = field(repr=False)
    """From 1 to `n_regions`, in the image's shape without its channels."""
    n_regions: int
    device: Device
    settings: Settings
    timings: dict[str, float] = field(repr=False)
    """Seconds for sampling, seeking, assignment, merging and transfer, and in total."""
    _image: NDArray[np.uint8] = field(repr=False)
    _threads: int = field(repr=False)

    def mean_image(self) -> NDArray[np.uint8]:
        """Each region in its mean colour, with the shape and dtype of the input."""
        labels = self.labels.ravel()
        # The compiled loops trust their indices, and `labels` is the user's to edit.
        if labels.view(np.uint32).max() > self.n_regions:
            raise ValueError(f"labels were changed to values outside 0 to {self.n_regions}")
        pixels = self._image.reshape(len(labels), -1)
        totals = painting.sum_regions(labels, pixels, self.n_regions, self._threads)
        sizes = np.maximum(totals[:, :1], 1)
        means = ((2 * totals[:, 1:] + sizes) // (2 * sizes)).astype(np.uint8)
        return painting.paint(labels, means, self._threads).reshape(self._image.shape)

    def boundaries(self) -> NDArray[np.bool_]:
        """True at each pixel that has a 4-neighbour in another region."""
        edges = np.zeros(self.labels.shape, bool)
        for axis in range(self.labels.ndim):
            labels, marks = self.labels.swapaxes(0, axis), edges.swapaxes(0, axis)
            differs = labels[1:] != labels[:-1]
            marks[1:] |= differs
            marks[:-1] |= differs
        return edges

    def soft_boundaries(self) -> NDArray[np.float32]:
        """Varga and Karacs's boundary map, from 0 to 1: by how much the brightest 4-neighbour of
        each pixel outshines it in the mean image."""
        means = np.atleast_3d(self.mean_image())[..., :3]
        luma = (means @ LUMA if means.shape[-1] == 3 else means[..., 0]) / FULL_RANGE
        luma = luma.astype(np.float32)
        dilated = luma.copy()
        for axis in range(luma.ndim):
            lines, widened = luma.swapaxes(0, axis), dilated.swapaxes(0, axis)
            np.maximum(widened[1:], lines[:-1], out=widened[1:])
            np.maximum(widened[:-1], lines[1:], out=widened[:-1])
        return dilated - luma
