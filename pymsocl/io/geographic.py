"""Reads a whole geographic file, or its pages, as a `Picture`."""

import os

import numpy as np

from pymsocl.arrays.images import check_size
from pymsocl.io import geotags
from pymsocl.io.decoding import check_frame
from pymsocl.io.gdal import describe_source, gdal_name, opened
from pymsocl.io.picture import Picture


def decode_geographic(
    path: str | os.PathLike[str], frame: int | None, nodata: float | None, *, stacks: bool
) -> Picture:
    """Decode one page; or with `stacks` and no frame chosen, all as a volume."""
    with opened(name := gdal_name(path)) as dataset:
        pages = (dataset.driver == "GTiff" and dataset.subdatasets) or [name]
    if not stacks or frame is not None or len(pages) == 1:
        check_frame(frame, len(pages))
        return _decode_page(pages[frame or 0], nodata)
    slices = [_decode_page(page, nodata) for page in pages]
    if len({(each.image.shape, each.image.dtype) for each in slices}) > 1:
        raise ValueError("it has pages that differ in size or type; --frame N takes one of them")
    image = np.stack([each.image for each in slices])
    shown = np.zeros(image.shape[1:3], bool)
    hidden = np.stack([shown if each.hidden is None else each.hidden for each in slices])
    return slices[0]._replace(image=image, axes=3, hidden=hidden)


def _decode_page(name: str, nodata: float | None) -> Picture:
    # GDAL gets one thread, as its pool of them would be missing in a forked child.
    with opened(name) as dataset:
        source = describe_source(name, dataset, None, nodata)
        check_size(source.shape[1:])
        source = source.inspected(lambda function, boxes: [function(box, 1) for box in boxes])
        headers = {"labels": geotags.labels_header(dataset), "overlay": geotags.rgb_header(dataset)}
        headers["output"] = geotags.mean_header(dataset, source)
    samples, _, mask = source.read(tuple(slice(0, side) for side in source.shape))
    return Picture(samples[0], hidden=None if mask is None else ~mask[0], headers=headers)
