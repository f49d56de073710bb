"""Writes the regions as polygons in a GeoPackage.

Each tile traces the regions that it has whole, and hands in the corners of the others.
"""

import shutil
import warnings
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pymsocl._cpu.outlining import find_corners, trace_polygons
from pymsocl.backends.protocol import Ints
from pymsocl.io.geopackage import LAYER
from pymsocl.io.paths import plain_name
from pymsocl.raster.pieces import labels_of
from pymsocl.raster.scene import Scene
from pymsocl.raster.statistics import band_columns
from pymsocl.raster.tiling import Tile
from pymsocl.results.measurements import Table

URL_MARKS = "!;?#"
"""pyogrio reads a path as a URL, and drops parts of it at these."""


class Georeference(NamedTuple):
    """The affine map from pixels to coordinates, and their CRS as WKT."""

    transform: tuple[float, ...]
    crs: str | None

    @classmethod
    def of(cls, dataset: Any) -> "Georeference":
        """Take it from a rasterio dataset, which must lie on a grid."""
        if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
            raise ValueError(
                f"{dataset.name} is placed by control points or RPCs, not on a grid; for polygons,"
                " warp it first"
            )
        return cls(tuple(dataset.transform)[:6], dataset.crs.to_wkt() if dataset.crs else None)


def outline_tile(place: Georeference, scene: Scene, tile: Tile, threads: int) -> None:
    """Save the tile's "outlines": the corners of the regions that go on beyond it; and the other
    regions' labels, the ends of their polygons, and these."""
    numbers, above, left = scene.workspace.load("numbers", tile)
    # The vertices above and left of its pixels are a tile's, and those on the scene's edge.
    _, height, width = tile.shape
    _, at_bottom, at_right = np.equal([side.stop for side in tile.box], scene.source.shape)
    labels = np.zeros((1 + height + at_bottom, 1 + width + at_right), np.int32)
    labels[0, : 1 + width], labels[: 1 + height, 0] = above, left
    labels[1 : 1 + height, 1 : 1 + width] = labels_of(scene, tile, numbers, threads)[0]
    corners = find_corners(labels, *tile.origin[1:])
    rim = np.concatenate([above, left, labels[-1], labels[:, -1]])
    goes_on = np.isin(corners[:, 0], rim[rim > 0])
    whole, polygons = trace_polygons(corners.compress(~goes_on, axis=0), place.transform)
    ends, content = np.cumsum([0, *map(len, polygons)]), np.frombuffer(b"".join(polygons), np.uint8)
    scene.workspace.save("outlines", tile, corners.compress(goes_on, axis=0), whole, ends, content)


def write_polygons(
    path: Path, scene: Scene, place: Georeference, tiles: list[Tile], table: Table
) -> None:
    """Write the layer, tile by tile, and last the regions that cross tiles."""
    import pyogrio.errors
    import pyogrio.raw

    a, b, _, d, e, _ = place.transform
    fields = {"label": table["label"], "pixels": table["area"]}
    fields["area"] = table["area"] * abs(a * e - b * d)
    source = scene.source
    names = ("red", "green", "blue") if source.palette else source.numbers
    for statistic in ("mean", "std"):
        columns = zip(names, band_columns(table, statistic), strict=False)
        fields |= {f"{statistic}_{name}": column for name, column in columns}
    layer: dict[str, Any] = {
        "layer": LAYER,
        "driver": "GPKG",
        "geometry_type": "Polygon",
        "crs": place.crs,
    }
    if not path.exists():
        layer["VERSION"] = "1.2"  # GDAL before 3.7 warns of later ones
    for done, (labels, polygons) in enumerate(_polygons(scene, place, tiles)):
        values = [column[labels - 1] for column in fields.values()]
        try:
            with warnings.catch_warnings(), plain_name(path, special=URL_MARKS) as name:
                warnings.filterwarnings("ignore", "'crs' was not provided")
                pyogrio.raw.write(
                    name, np.array(polygons, object), values, list(fields), append=done > 0, **layer
                )
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise _failure(error, path) from error
        scene.monitor.report("polygons", done + 1, len(tiles) + 1)
    # GDAL builds the index as it closes the file, where no error is raised.
    with plain_name(path, special=URL_MARKS) as name:
        indexed = pyogrio.read_info(name, layer=LAYER)["capabilities"]["fast_spatial_filter"]
    if not indexed:
        raise _failure("its spatial index was not stored", path)


def _failure(problem: object, path: Path) -> OSError:
    """SQLite's errors do not name a full disk."""
    return OSError(f"{problem} (the disk has {shutil.disk_usage(path.parent).free >> 20} MiB free)")


def _polygons(
    scene: Scene, place: Georeference, tiles: list[Tile]
) -> Iterator[tuple[Ints, list[bytes]]]:
    handed_in = []
    for tile in tiles:
        corners, labels, ends, content = scene.workspace.load("outlines", tile)
        handed_in.append(corners)
        yield labels, [content[start:stop].tobytes() for start, stop in pairwise(ends.tolist())]
    corners = np.concatenate(handed_in)
    # The tiles are in raster order, and so are the corners of each.
    yield trace_polygons(corners[np.argsort(corners[:, 1], kind="stable")], place.transform)
