"""Writes the labels and the mean image as GeoTIFFs.

Tasks compress their own tiles' blocks, GDAL words the georeferencing, and tifffile puts them
together: unlike GDAL, it takes finished blocks, and raises every error of the disk.
"""

import html
import io
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from imagecodecs import deflate_encode
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile

from pymsocl.raster.pieces import labels_of
from pymsocl.raster.scene import Scene
from pymsocl.raster.source import Source, allowing_no_georeference
from pymsocl.raster.statistics import band_columns, local_labels
from pymsocl.raster.tiling import UNIT, Tile
from pymsocl.results.measurements import Table
from pymsocl.results.pictures import paint, palette_of

GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844)
"""Scale, tie points, matrix, three for the keys, GDAL's metadata and nodata, and RPCs."""
MAX_CLASSIC_BYTES = 2**32 - 2**28
SIDECAR = "<PAMDataset><SRS>{}</SRS></PAMDataset>\n"
RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


class Header(NamedTuple):
    """All of a GeoTIFF but its pixels."""

    dtype: np.dtype[Any]
    channels: int
    is_rgb: bool
    tags: list[tuple[Any, ...]]
    sidecar: str | None
    """GDAL's .aux.xml file, for a CRS that the tags cannot express."""


def labels_header(dataset: Any) -> Header:
    """Make the header of the labels, with the dataset's georeferencing."""
    return _header(dataset, np.dtype(np.int32), 1, False, {"nodata": 0})


def mean_header(dataset: Any, source: Source) -> Header:
    """Make the header of the mean image, with what the dataset says of its bands too."""
    if source.palette:
        return _header(dataset, np.dtype(np.uint8), 3, True, {})
    about: dict[str, Any] = {
        name: [getattr(dataset, name)[number - 1] for number in source.numbers]
        for name in ("descriptions", "scales", "offsets", "units", "colorinterp")
    }
    is_rgb = tuple(about.pop("colorinterp")[:3]) == RGB
    about["nodata"] = source.nodata and source.nodata[0]
    return _header(dataset, source.dtype, source.channels, is_rgb, about)


def compress_labels(scene: Scene, tile: Tile, threads: int) -> None:
    """Save the blocks of the tile's "labels"."""
    (numbers,) = scene.workspace.load("numbers", tile, 1)
    scene.workspace.save("labels", tile, *_compressed(labels_of(scene, tile, numbers, threads)[0]))


def save_palettes(scene: Scene, tiles: list[Tile], table: Table) -> None:
    """Save each tile's "palette", which has the mean colours of its regions."""
    means = band_columns(table, "mean")
    for tile in tiles:
        labels = scene.workspace.load("statistics", tile, 2)[1]
        palette = np.column_stack([np.append(0, band[labels - 1]) for band in means])
        scene.workspace.save("palette", tile, palette)


def compress_means(scene: Scene, tile: Tile, threads: int) -> None:
    """Save the blocks of the tile's "means", and of their "mask"."""
    labels, volume = local_labels(scene, tile, threads)[0], scene.source.read(tile.box, threads)
    palette = palette_of(scene.workspace.load("palette", tile)[0], volume.samples.dtype)
    scene.workspace.save("mask", tile, np.array([labels.all()]), *_compressed(labels[0] > 0))
    scene.workspace.save("means", tile, *_compressed(paint(labels, palette, volume, threads)[0]))


def write_tiles(path: Path, scene: Scene, tiles: list[Tile], header: Header, step: str) -> None:
    """Put the blocks of "labels" or "means" together.

    The means get a mask of what was left out, since a scene need have no nodata value.
    """
    masked = step == "means" and not all(scene.workspace.load("mask", tile, 1)[0] for tile in tiles)

    def blocks(step: str) -> Iterator[bytes]:
        for _, row in groupby(tiles, lambda tile: tile.row):
            parts = [scene.workspace.load(step, tile)[-2:] for tile in row]
            for line in range(len(parts[0][0])):
                for spans, content in parts:
                    yield from (content[start:stop].tobytes() for start, stop in spans[line])

    size = sum(int(scene.workspace.load(step, tile, 1)[0].max()) for tile in tiles)
    shape, colours = scene.source.shape[1:], 3 if header.is_rgb else 1
    common: dict[str, Any] = {"tile": (UNIT, UNIT), "compression": "zlib", "metadata": None}
    mask_bytes = masked * shape[0] * shape[1] // 8
    with tifffile.TiffWriter(path, bigtiff=size + mask_bytes > MAX_CLASSIC_BYTES) as tiff:
        tiff.write(
            blocks(step),
            shape=(*shape, header.channels) if header.channels > 1 else shape,
            dtype=header.dtype,
            photometric="rgb" if header.is_rgb else "minisblack",
            planarconfig="contig" if header.channels > 1 else None,
            extrasamples=["unspecified"] * (header.channels - colours),
            extratags=header.tags,
            **common,
        )
        if masked:
            kind: dict[str, Any] = {"photometric": "mask", "subfiletype": tifffile.FILETYPE.MASK}
            tiff.write(blocks("mask"), shape=shape, dtype=bool, **kind, **common)


def _compressed(image: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return where each deflated block starts and stops, by row and column, and their bytes."""
    tops, lefts = (range(0, side, UNIT) for side in image.shape[:2])
    encoded = []
    for top in tops:
        for left in lefts:
            part = image[top : top + UNIT, left : left + UNIT]
            block: Any = np.zeros((UNIT, UNIT, *image.shape[2:]), image.dtype)
            block[: part.shape[0], : part.shape[1]] = part
            block = np.packbits(block) if block.dtype == bool else block
            encoded.append(deflate_encode(block, level=1))
    ends = np.cumsum([0, *map(len, encoded)])
    spans = np.column_stack([ends[:-1], ends[1:]]).reshape(len(tops), len(lefts), 2)
    return spans, np.frombuffer(b"".join(encoded), np.uint8)


def _header(
    dataset: Any, dtype: np.dtype[Any], channels: int, is_rgb: bool, about: dict[str, Any]
) -> Header:
    """Read the tags of a model that GDAL writes, with the dataset's place and `about`."""
    points, points_crs = dataset.gcps
    place = {"crs": dataset.crs, "transform": dataset.transform}
    if dataset.transform.is_identity:
        place = {"crs": points_crs, "gcps": points} if points else {"crs": dataset.crs}
    size = {"width": 1, "height": 1, "count": channels, "dtype": dtype, "photometric": "minisblack"}
    with allowing_no_georeference(), MemoryFile() as memory:
        with memory.open(driver="GTiff", rpcs=dataset.rpcs, **size, **place) as model:
            model.update_tags(AREA_OR_POINT=dataset.tags().get("AREA_OR_POINT", "Area"))
            for name, value in about.items():
                setattr(model, name, value)
        content = memory.read()
        with MemoryFile(content) as copy, copy.open() as alone:
            lost = dataset.crs and not alone.crs
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        found = [tag.astuple() for tag in tiff.pages.first.tags if tag.code in GEO_TAGS]
    # GDAL pads a text that it has shortened, and then warns of the padding in a copy.
    tags = [
        (code, kind, count, value.rstrip(b"\0") if kind == tifffile.DATATYPE.ASCII else value, once)
        for code, kind, count, value, once in found
    ]
    sidecar = SIDECAR.format(html.escape(dataset.crs.to_wkt())) if lost else None
    return Header(dtype, channels, is_rgb, tags, sidecar)
