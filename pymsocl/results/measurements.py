"""Measures regions, into tables with a row for each. Labels are (z, y, x), from 0 to `count`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import measuring, neighbours
from pymsocl.arrays.images import Volume
from pymsocl.backends.grid import AXES
from pymsocl.backends.protocol import Ints

Table = dict[str, NDArray[Any]]


@np.errstate(over="ignore")  # the largest floats are a usual nodata value
def sizes_and_means(
    labels: Ints, volume: Volume, count: int, threads: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each label's size and mean, from label 0. One with no pixels has means of 0."""
    totals = measuring.sum_samples(*_in_rows(labels, volume), count, None, threads).sum(axis=0)
    return totals[:, :1], totals[:, 1:] / np.maximum(totals[:, :1], 1)


def shape_columns(labels: Ints, count: int, axes: int, threads: int) -> Table:
    """Measure each region's area, centroid and bounding box along the last `axes` axes."""
    rows = labels.reshape(-1, labels.shape[2])
    parts = measuring.sum_places(rows, labels.shape[1], count, threads)[:, 1:]
    sums, area = parts[:, :, AXES - axes : AXES, 0].sum(axis=0), parts[:, :, AXES, 0].sum(axis=0)
    bounds = parts[:, :, AXES - axes : AXES]
    box = np.hstack([bounds[..., 1].min(axis=0), bounds[..., 2].max(axis=0) + 1])
    return {
        "label": np.arange(1, count + 1),
        "area": area,
        **_numbered("centroid", sums / np.maximum(area, 1)[:, None]),
        **_numbered("bbox", box),
    }


@np.errstate(over="ignore")
def intensity_columns(
    labels: Ints, volume: Volume, count: int, threads: int, numbers: Sequence[int] | None = None
) -> Table:
    """Measure each band's mean, deviation and extremes in each region; NaN if it has no pixels."""
    sizes, means = sizes_and_means(labels, volume, count, threads)
    parts = measuring.sum_samples(*_in_rows(labels, volume), count, means, threads)
    columns = {
        "mean": means,
        "std": np.sqrt(parts[..., 0::3].sum(axis=0) / np.maximum(sizes, 1)),
        "min": parts[..., 1::3].min(axis=0),
        "max": parts[..., 2::3].max(axis=0),
    }
    table: Table = {}
    for name, values in columns.items():
        table |= _numbered(
            f"intensity_{name}", np.where(sizes, values, np.nan)[1:, : volume.bands], numbers
        )
    return table


def without_band_numbers(table: Table) -> Table:
    """Name the intensities as for an image that has no axis for its bands."""
    return {re.sub("^(intensity.*)-0", r"\1", name): column for name, column in table.items()}


def adjacent_pairs(labels: Ints) -> Ints:
    """List the labels that share a border, as sorted rows of (lower, higher)."""
    ordered = np.sort(neighbours.touching_pairs(labels))
    distinct = ordered[np.diff(ordered, prepend=0) > 0]
    return np.column_stack([distinct >> 32, distinct]).astype(np.int32)


def _in_rows(labels: Ints, volume: Volume) -> tuple[Ints, NDArray[Any]]:
    rows = labels.reshape(-1, labels.shape[2])
    return rows, volume.samples.reshape(*rows.shape, -1)


def _numbered(name: str, columns: NDArray[Any], numbers: Sequence[int] | None = None) -> Table:
    pairs = zip(numbers or range(columns.shape[1]), columns.T, strict=False)
    return {f"{name}-{number}": column.copy() for number, column in pairs}
