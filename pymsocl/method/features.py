"""Step 1: gives each pixel its features, in the backend's memory."""

import math

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays import lab
from pymsocl.arrays.colour import ColourMap, to_decibels
from pymsocl.arrays.images import Volume
from pymsocl.backends.cpu import CpuBackend
from pymsocl.backends.grid import PerAxis
from pymsocl.backends.structs import pack
from pymsocl.method.closest import with_mask_counted
from pymsocl.method.clusters import NO_FEATURES
from pymsocl.method.layout import in_samples
from pymsocl.method.run import Run
from pymsocl.method.slabs import Samples, Slab, download_features, plan_slabs, rows_of_boxes
from pymsocl.options.settings import FULL_RANGE

CODES_PER_LEVEL = 256
"""As in _cpu/levels.h."""


def make_features(run: Run, volume: Volume) -> Samples:
    """Map the image's values to features. Every pixel starts open, unless it is left out."""
    backend, colours, grid = run.backend, run.colours, run.layout.pixels
    with run.monitor.stage("sampling"):
        bounds = plan_slabs(run.layout, backend.max_buffer_bytes)
        plain = volume.mask is None and volume.samples.shape[-1] == volume.bands
        if (
            not (plain and volume.samples.dtype == np.uint8)
            or (of_bytes := colours.of_bytes()) is None
        ):
            host = CpuBackend(run.threads)
            pixels, absent = Samples.allocate(host, grid, bounds), 0
            for index, slab in enumerate(pixels.slabs):
                absent += _read_on_host(host, volume, colours, slab)
                features, labels = map(
                    backend.upload, map(host.download, (slab.features, slab.labels))
                )
                pixels.slabs[index] = slab._replace(features=features, labels=labels)
            return with_mask_counted(run, pixels) if absent else pixels

        pixels = Samples.allocate(backend, grid, bounds)
        rows, transform = volume.samples.reshape(grid.rows, -1), backend.upload(of_bytes)
        for slab in pixels.slabs:
            held = slab.grid.held_rows
            image = backend.upload(rows[held.start : held.stop])
            buffers = image, transform, slab.features, slab.labels
            backend.run("make_features", len(held), slab.grid.packed, *buffers, work=rows.shape[1])
        return pixels


def mean_features(
    run: Run, pixels: Samples, box: PerAxis | None, row_step: int = 1
) -> NDArray[np.int16]:
    """Return the mean features of each box of pixels as (row, band, x), if a box is given.

    Only every `row_step`th row of a box counts. For boxes of one pixel, the means may share the
    backend's memory.
    """
    backend, grid, parts = run.backend, pixels.grid, []
    if box is None or max(box) == 1:
        return NO_FEATURES if box is None else download_features(backend, pixels)
    shape, work = in_samples(grid.shape, box), grid.bands * grid.pitch * math.prod(box[:2])
    with run.monitor.stage("sampling"):
        for slab, rows in rows_of_boxes(pixels, box):
            means = backend.empty(len(rows) * grid.bands * shape[2], np.int16)
            boxes = pack("Boxes", stride=box, shape=shape, first_row=rows.start, row_step=row_step)
            backend.run(
                "shrink", len(rows), slab.grid.packed, boxes, slab.features, means, work=work
            )
            parts.append(backend.download(means).reshape(-1, grid.bands, shape[2]))
    return np.concatenate(parts)


def _read_on_host(host: CpuBackend, volume: Volume, colours: ColourMap, slab: Slab) -> int:
    """Fill a slab in the host's memory. Returns how many pixels are left out."""
    grid, channels = slab.grid, volume.samples.shape[-1]
    held = slice(grid.held_rows.start, grid.held_rows.stop)
    scales = np.zeros((2, channels))
    scales[:, : volume.bands] = colours.lows, FULL_RANGE * CODES_PER_LEVEL / colours.spans
    reading = {"channels": channels, "clips": colours.clips, "tail": colours.tail * CODES_PER_LEVEL}
    reading["lowest"] = -colours.below * CODES_PER_LEVEL
    reading["highest"] = (int(FULL_RANGE) + colours.above) * CODES_PER_LEVEL
    values = volume.samples.reshape(grid.rows, -1)[held].ravel()
    absent = np.empty(len(grid.held_rows), np.int32)
    host.run(
        "read_features",
        len(absent),
        *(grid.packed, reading, to_decibels(values) if colours.decibels else values),
        None
        if volume.mask is None
        else volume.mask.reshape(grid.rows, -1)[held].view("u1").ravel(),
        *(scales, lab.tables() if colours.space == "lab" else None, colours.transform.ravel()),
        *(slab.features, slab.labels, absent),
        work=grid.pitch * channels,
    )
    return int(absent.sum(dtype=np.int64))
