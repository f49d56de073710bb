"""Step 1: each pixel gets its features in the backend's memory."""

import numpy as np

from pymsocl import lab
from pymsocl.backend import Backend, pack
from pymsocl.backend_cpu import CpuBackend
from pymsocl.colour import ColourMap
from pymsocl.images import Volume
from pymsocl.layout import Layout
from pymsocl.settings import FULL_RANGE
from pymsocl.storage import Samples, Slab, plan_cuts

CODES_PER_LEVEL = 256
"""As in _cpu/levels.h."""


def make_features(
    backend: Backend, volume: Volume, colours: ColourMap, layout: Layout, threads: int = 1
) -> Samples:
    """Every pixel starts open, unless it is masked or not finite."""
    grid, cuts = layout.pixels, plan_cuts(layout, backend.max_buffer_bytes)
    if not _bytes_are_levels(volume, colours):
        host = CpuBackend(threads)
        pixels, absent = Samples.allocate(host, grid, cuts), 0
        for index, slab in enumerate(pixels.slabs):
            absent += _read_on_host(host, volume, colours, slab)
            features, labels = backend.upload(slab.features), backend.upload(slab.labels)
            pixels.slabs[index] = slab._replace(features=features, labels=labels)
        return pixels._replace(masked=absent > 0)

    pixels = Samples.allocate(backend, grid, cuts)
    rows, transform = volume.samples.reshape(grid.rows, -1), backend.upload(colours.transform)
    for slab in pixels.slabs:
        held = slab.grid.held_rows
        image = backend.upload(rows[held.start : held.stop])
        buffers = image, transform, slab.features, slab.labels
        backend.run("make_features", len(held), slab.grid.packed, *buffers, work=rows.shape[1])
    return pixels


def _bytes_are_levels(volume: Volume, colours: ColourMap) -> bool:
    plain = volume.mask is None and volume.samples.shape[-1] == volume.bands
    nominal = not colours.lows.any() and bool((colours.spans == FULL_RANGE).all())
    return plain and nominal and volume.samples.dtype == np.uint8 and colours.space != "lab"


def _read_on_host(host: CpuBackend, volume: Volume, colours: ColourMap, slab: Slab) -> int:
    """Returns how many pixels are left out."""
    grid, channels = slab.grid, volume.samples.shape[-1]
    held = slice(grid.held_rows.start, grid.held_rows.stop)
    scales = np.zeros((2, channels))
    scales[:, : volume.bands] = colours.lows, FULL_RANGE * CODES_PER_LEVEL / colours.spans
    limits = (-colours.below, int(FULL_RANGE) + colours.above)
    absent = np.empty(len(grid.held_rows), np.int32)
    host.run(
        "read_features",
        len(absent),
        *(
            grid.packed,
            pack((channels, *(level * CODES_PER_LEVEL for level in limits), colours.clips)),
        ),
        volume.samples.reshape(grid.rows, -1)[held].ravel(),
        None
        if volume.mask is None
        else volume.mask.reshape(grid.rows, -1)[held].view("u1").ravel(),
        *(scales, lab.tables() if colours.space == "lab" else None, colours.transform.ravel()),
        *(slab.features, slab.labels, absent),
        work=grid.pitch * channels,
    )
    return int(absent.sum(dtype=np.int64))
