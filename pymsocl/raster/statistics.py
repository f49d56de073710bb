"""Measures the regions in each tile as in an array, and pools the tables over the tiles."""

from pathlib import Path

import numpy as np

from pymsocl.backends.protocol import Ints
from pymsocl.io.writing import encode_table
from pymsocl.raster.pieces import labels_of
from pymsocl.raster.scene import Scene
from pymsocl.raster.tiling import Tile
from pymsocl.results import measurements
from pymsocl.results.measurements import Table

ROWS_AT_ONCE = 2**15


def local_labels(scene: Scene, tile: Tile, threads: int) -> tuple[Ints, Ints]:
    """Return the tile's pixels with their regions numbered from 1, and those regions' labels."""
    (numbers,) = scene.workspace.load("numbers", tile, 1)
    present, ranks = np.unique(np.pad(numbers, (0, 1)), return_inverse=True)
    return labels_of(scene, tile, ranks.astype(np.int32), threads), present[1:]


def measure_tile(scene: Scene, tile: Tile, threads: int) -> None:
    """Save the "statistics" of what lies in the tile: the columns' names, and the columns."""
    labels, present = local_labels(scene, tile, threads)
    volume = scene.source.read(tile.box, threads)
    table = measurements.shape_columns(labels, len(present), 2, threads)
    table |= measurements.intensity_columns(labels, volume, len(present), threads)
    table["label"] = present
    scene.workspace.save("statistics", tile, np.array(list(table)), *table.values())


def pool_statistics(scene: Scene, tiles: list[Tile], count: int) -> Table:
    """Join the tiles' tables into one, with a row for each of the scene's regions."""
    whole_values = scene.source.dtype.kind != "f"
    pooled: Table = {}
    for tile in tiles:
        names, *columns = scene.workspace.load("statistics", tile)
        part = dict(zip(names.tolist(), columns, strict=True))
        pooled = pooled or {name: np.zeros(count, each.dtype) for name, each in part.items()}
        for axis, start in enumerate(tile.origin[1:]):
            area = part["area"]
            part[f"centroid-{axis}"] = (
                np.rint(part[f"centroid-{axis}"] * area) + start * area
            ) / area
            part[f"bbox-{axis}"] += start
            part[f"bbox-{axis + 2}"] += start
        rows = part["label"] - 1
        met = pooled["area"][rows] > 0
        earlier = {name: column[rows[met]] for name, column in pooled.items()}
        joined = _joined(earlier, {name: each[met] for name, each in part.items()}, whole_values)
        for name, column in part.items():
            column[met] = joined[name]
            pooled[name][rows] = column
    return pooled


def band_columns(table: Table, statistic: str) -> list[np.ndarray]:
    """Return each band's column of a statistic, such as "mean"."""
    return [column for name, column in table.items() if name.startswith(f"intensity_{statistic}")]


def write_table(path: Path, scene: Scene, table: Table) -> None:
    """Write the table as CSV, some rows at a time."""
    table = measurements.without_band_numbers(table) if scene.source.channels == 1 else table
    starts = range(0, max(len(table["label"]), 1), ROWS_AT_ONCE)
    with path.open("wb") as stream:
        for done, start in enumerate(starts, 1):
            rows = {name: each[start:][:ROWS_AT_ONCE] for name, each in table.items()}
            stream.write(encode_table(rows, header=not start))
            scene.monitor.report("table", done, len(starts))


@np.errstate(over="ignore", invalid="ignore")  # the largest floats are a usual nodata value
def _joined(first: Table, second: Table, whole_values: bool) -> Table:
    """Pool the rows of regions of which each table has a part."""
    area = first["area"] + second["area"]
    joined = {"label": first["label"], "area": area}
    for name in first.keys() - joined.keys():
        if name.startswith(("centroid", "intensity_mean")):
            sums = np.array([part[name] * part["area"] for part in (first, second)])
            exact = whole_values or name.startswith("centroid")
            joined[name] = (np.rint(sums) if exact else sums).sum(axis=0) / area
        elif name.startswith("intensity_std"):
            mean = name.replace("std", "mean")
            between = (first[mean] - second[mean]) ** 2 * first["area"] * (second["area"] / area)
            inside = sum(part[name] ** 2 * part["area"] for part in (first, second))
            joined[name] = np.sqrt((inside + between) / area)
        else:
            least = name.startswith(("bbox-0", "bbox-1", "intensity_min"))
            joined[name] = (np.minimum if least else np.maximum)(first[name], second[name])
    return joined
