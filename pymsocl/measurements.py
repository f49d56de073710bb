"""Tables with a row for each region. Labels are (z, y, x), from 0 to `count`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu import measuring, neighbours
from pymsocl.backend import Ints
from pymsocl.grid import AXES
from pymsocl.images import Volume

Table = dict[str, NDArray[Any]]


@np.errstate(over="ignore")  # the largest floats are a usual nodata value
def sizes_and_means(
    labels: Ints, volume: Volume, count: int, threads: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """With a row for label 0. A label with no pixels has means of 0."""
    totals = measuring.sum_samples(*_in_rows(labels, volume), count, None, threads).sum(axis=0)
    return totals[:, :1], totals[:, 1:] / np.maximum(totals[:, :1], 1)


def shape_columns(labels: Ints, count: int, axes: int, threads: int) -> Table:
    """Along the last `axes` axes."""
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
def intensity_columns(labels: Ints, volume: Volume, count: int, threads: int) -> Table:
    """NaN for a label with no pixels."""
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
        table |= _numbered(f"intensity_{name}", np.where(sizes, values, np.nan)[1:, : volume.bands])
    return table


def adjacent_pairs(labels: Ints) -> Ints:
    ordered = np.sort(neighbours.touching_pairs(labels))
    distinct = ordered[np.diff(ordered, prepend=0) > 0]
    return np.column_stack([distinct >> 32, distinct]).astype(np.int32)


def _in_rows(labels: Ints, volume: Volume) -> tuple[Ints, NDArray[Any]]:
    rows = labels.reshape(-1, labels.shape[2])
    return rows, volume.samples.reshape(*rows.shape, -1)


def _numbered(name: str, columns: NDArray[Any]) -> Table:
    return {f"{name}-{index}": column.copy() for index, column in enumerate(columns.T)}
