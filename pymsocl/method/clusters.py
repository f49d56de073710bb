"""Defines what a caller may ask of `mean_shift`, and the record that it gets back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.grid import PerAxis
from pymsocl.backends.protocol import Ints
from pymsocl.method.modes import Modes
from pymsocl.method.run import Run


class Scope(NamedTuple):
    """Narrows or extends the work, for an image that is a part of something larger."""

    merge: bool = True
    """False leaves out the paper's step 5."""
    feature_box: PerAxis | None = None
    """Asks for the mean features of each box of so many pixels."""
    earlier: Modes | None = None
    """Modes that were found before. They may lie outside the image, and pixels may take them."""
    to_seed: NDArray[np.bool_] | None = None
    """The cells in which kernels start, if not all."""
    to_label: NDArray[np.bool_] | None = None
    """The cells whose pixels need labels, if not all."""


WHOLE_IMAGE = Scope()
NO_FEATURES = np.empty((0, 0, 0), np.int16)


class Clusters(NamedTuple):
    """The outcome of mean shift, in the host's memory. Cluster 0 has the pixels left out."""

    labels: Ints
    """Each pixel's cluster, as (z, y, x). The rows may be longer than the image's."""
    shape: PerAxis
    colours: Ints
    """The features of each cluster's mode, without the colour map's floor."""
    region_of: Ints
    """A number for each cluster, which those that have merged share."""
    masked: bool = True
    """Whether any pixel may be left out."""
    modes: Modes | None = None
    """The kernels' modes round by round, unless sampling was dense or the clusters are merged."""
    features: NDArray[np.int16] = NO_FEATURES
    """The mean features that the scope asked for, as (row, band, x)."""
    merge_within2: float = 0
    """Where merging awaits the connected pieces, they join below this squared colour distance."""

    @classmethod
    def of(cls, run: Run, labels: Ints, colours: Ints, **rest: Any) -> "Clusters":
        """Make the record of unmerged clusters, given the features of those from 1."""
        # Without the floor, means do not depend on how far the image reaches beyond its range.
        colours = np.pad(colours - run.colours.floor, ((1, 0), (0, 0)))
        alone = np.arange(len(colours), dtype=np.int32)
        return cls(labels, run.layout.pixels.shape, colours, alone, **rest)
