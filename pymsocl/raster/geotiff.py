"""Writes the labels and the mean image as GeoTIFFs.

Tasks compress their own tiles' blocks, GDAL words the georeferencing, and tifffile puts them
together: unlike GDAL, it takes finished blocks, and raises every error of the disk.
"""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from imagecodecs import deflate_encode
from numpy.typing import NDArray

from pymsocl.arrays.nodata import moved_off
from pymsocl.io.picture import Header
from pymsocl.raster.pieces import labels_of
from pymsocl.raster.scene import Scene
from pymsocl.raster.statistics import band_columns, local_labels
from pymsocl.raster.tiling import UNIT, Tile
from pymsocl.results.measurements import Table
from pymsocl.results.pictures import paint, palette_of

MAX_CLASSIC_BYTES = 2**32 - 2**28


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
    if scene.source.common_nodata is not None and not scene.source.palette:
        palette = moved_off(palette, scene.source.common_nodata)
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
