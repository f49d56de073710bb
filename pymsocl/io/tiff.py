"""Decodes the TIFFs of microscopes, scanners and cameras as their makers' tools show them."""

import io
import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

from pymsocl.arrays.images import MAX_PLAIN_BANDS, check_size
from pymsocl.arrays.nodata import Summary
from pymsocl.io.calibration import calibrated, spacing_of
from pymsocl.io.decoding import check_frame, decode_picture
from pymsocl.io.picture import GEO_TAGS, Picture

SLIDES = ("svs", "ndpi", "scn", "bif", "qpi", "philips")
COMPANIONS = re.compile(r"(thumbnail|label|macro|overview)( image)?", re.IGNORECASE)
RAW = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)


def is_geographic(tiff: Any, has_sidecar: bool) -> bool:
    """Say whether a TIFF uses GDAL's conventions. A viewer may give any file a sidecar."""
    if any(code in tiff.pages.first.tags for code in GEO_TAGS):
        return True
    plain = all(len(series.pages) == 1 and series.ndim <= 3 for series in tiff.series)
    return plain and (has_sidecar or any(series.keyframe.is_mask for series in tiff.series))


def decode_tiff(tiff: Any, frame: int | None, *, stacks: bool = False) -> Picture:
    """Decode one frame of a TIFF; or with `stacks` and no frame chosen, all as a volume."""
    images = _images(tiff)
    frames = [(each, index) for each in images for index in np.ndindex(_frames_and_layers(each)[0])]
    if whole := stacks and frame is None and len(frames) > 1:
        _check_stack(frames)
    else:
        check_frame(frame, len(frames))
    series, index = frames[frame or 0]
    page, kind = series.keyframe, series.keyframe.photometric
    if page.compression not in TIFF.DECOMPRESSORS:
        raise ValueError(f"it has a compression that pymsocl does not read, {page.compression!r}")
    if kind in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE) and (tiff.is_imagej or tiff.is_ome):
        kind = PHOTOMETRIC.MINISBLACK  # their tables only display the values that were measured
    values = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
    values |= kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if not (kind == PHOTOMETRIC.PALETTE or (values and np.min(page.bitspersample) >= 8)):
        tiff.filehandle.seek(0)
        content = tiff.filehandle.read()  # Pillow closes what it reads
        pages = [each.index for series in images for each in series.pages]
        if not whole:
            return decode_picture(io.BytesIO(content), pages[frame or 0])
        slices = [decode_picture(io.BytesIO(content), number).image for number in pages]
        return Picture(np.stack(slices), axes=3, for_viewing=True)

    layers, hidden = _read_stack(images) if whole else _read_frame(series, index), None
    if {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA} & {*page.extrasamples[-1:]}:
        transparent = layers[..., -1] == 0
        if Summary.of(layers[..., -1], transparent).is_mask():
            layers, hidden = layers[..., :-1], transparent
    if kind == PHOTOMETRIC.MINISWHITE:
        layers[..., 0] = -layers[..., 0] if layers.dtype.kind == "f" else ~layers[..., 0]
    if kind == PHOTOMETRIC.PALETTE:
        palette = np.asarray(page.colormap).T  # some writers store 8 bits in its 16
        layers = (palette >> 8 * (palette.max() > 255)).astype(np.uint8).take(layers[..., 0], 0)
    return Picture(
        calibrated(tiff, layers),
        layers.ndim - 1,
        hidden,
        page.tags.valueof("Orientation", 1),
        spacing_of(tiff, series) if whole else None,
        page.tags.valueof("InterColorProfile"),
    )


def check_whole(tiff: Any) -> None:
    """Refuse a truncated file, for which tifffile would only log, and give less or zeros."""
    file, form, pages = tiff.filehandle, tiff.tiff, len(tiff.pages)
    file.seek(tiff.pages.next_page_offset)
    # ScanImage and NDPI have offsets of their own, which tifffile does not follow one by one.
    (beyond,) = struct.unpack(form.offsetformat, file.read(form.offsetsize))
    lacking = beyond >= file.size and not (tiff.is_scanimage or tiff.is_ndpi)
    if stated := (tiff.imagej_metadata or {}).get("images"):
        lacking |= tiff.series[0].kind != "imagej" and pages < stated
    for series in tiff.series:
        if (last := series.pages[-1]) is None or (series.kind == "ome" and None in series.pages):
            raise ValueError("it lacks some of the planes that its OME metadata lists")
        ends = map(sum, zip(last.dataoffsets, last.databytecounts, strict=False))
        lacking |= max(ends, default=0) > last.parent.filehandle.size
    if lacking:
        raise ValueError("it is damaged or truncated: it ends before its last page does")


def _images(tiff: Any) -> list[Any]:
    """List the series that are images in their own right, and no thumbnails, labels or masks."""
    pages = [tiff.pages.first, *(tiff.pages.first.pages or ())]
    tiff.filehandle.seek(8)
    if tiff.filehandle.read(2) == b"CR" or any(page.photometric in RAW for page in pages):
        raise ValueError(
            "it is a camera's raw photo, which pymsocl does not read; develop it first"
        )
    found = [
        each for each in tiff.series if not (each.keyframe.is_reduced or each.keyframe.is_mask)
    ]
    if found and found[0].kind in SLIDES:
        return [max(found, key=lambda series: series.size)]
    return [each for each in found if not COMPANIONS.fullmatch(each.name or "")] or found


def _check_stack(frames: list[tuple[Any, tuple[int, ...]]]) -> None:
    kinds = {
        (_frame_shape(series), series.dtype, series.keyframe.photometric) for series, _ in frames
    }
    series, index = frames[0]
    if len(kinds) > 1 or len(index) > 1:
        why = "differ in size or type" if len(kinds) > 1 else f"lie along the axes {series.axes}"
        raise ValueError(
            f"it has {len(frames)} frames that {why}, so they are no one volume or video;"
            " `pymsocl segment --frame N` takes one of them"
        )
    height, width, bands = _frame_shape(series)
    check_size((len(frames), height, width), bands)


def _read_stack(all_series: list[Any]) -> NDArray[Any]:
    parts = [
        series.asarray()
        .reshape(series.shape)
        .transpose(_frames_and_layers(series)[1])
        .reshape(-1, *_frame_shape(series))
        for series in all_series
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _frame_shape(series: Any) -> tuple[int, int, int]:
    frames, order = _frames_and_layers(series)
    height, width, *bands = (series.shape[axis] for axis in order[len(frames) :])
    return height, width, math.prod(bands)


def _read_frame(series: Any, index: tuple[int, ...]) -> NDArray[Any]:
    order = _frames_and_layers(series)[1]
    height, width, bands = _frame_shape(series)
    check_size((height, width), bands)
    whole = series.asarray(out="memmap" if index else None).reshape(series.shape)
    frame = whole.transpose(order)[index].reshape(height, width, -1)
    return np.array(frame, copy=bool(index) or None)


def _frames_and_layers(series: Any) -> tuple[tuple[int, ...], list[int]]:
    """The shape of a TIFF series's frames, and its axes in the order frames, y, x, bands."""
    axes, shape = series.axes, series.shape
    # tifffile stores a (height, width, bands) array of unusual bands as a page for each row.
    if axes == "QYX" and shape[2] <= MAX_PLAIN_BANDS < shape[1]:
        axes = "YXS"
    frames = [place for place, name in enumerate(axes) if name not in "YXSC"]
    bands = [place for place, name in enumerate(axes) if name in "SC"]
    return tuple(shape[at] for at in frames), [*frames, axes.index("Y"), axes.index("X"), *bands]
