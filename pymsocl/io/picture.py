"""Defines what is read from a still file: its pixels, and what its outputs take over."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844)
"""Scale, tie points, matrix, three for the keys, GDAL's metadata and nodata, and RPCs."""


class Header(NamedTuple):
    """All of a GeoTIFF but its pixels."""

    dtype: np.dtype[Any]
    channels: int
    is_rgb: bool
    tags: list[tuple[Any, ...]]
    sidecar: str | None
    """GDAL's .aux.xml file, for a CRS that the tags cannot express."""
    nodata: float | None


class Picture(NamedTuple):
    """A file's image or volume. A decoder gives it as stored, and `read_picture` as it is shown."""

    image: NDArray[Any]
    """From a decoder it has an axis for its channels, even if there is one."""
    axes: int = 2
    """The number of spatial axes. Any other is last, and has the bands."""
    hidden: NDArray[np.bool_] | None = None
    orientation: int = 1
    spacing: tuple[float, ...] | None = None
    profile: bytes | None = None
    """Its ICC profile."""
    headers: Mapping[str, Header] = {}
    """For a geographic file, those of the "labels", the "output" and the "overlay"."""
    for_viewing: bool = False
    """Whether its values are what a screen shows, as a photo's are."""
