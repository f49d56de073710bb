"""The samples that dense sampling and anisotropic kernels climb, as cl/density.h sees them."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backend import Backend, Buffer, Floats, pack
from pymsocl.grid import TILE, WINDOW, Grid, PerAxis
from pymsocl.handles import LONGEST_AXIS, Anisotropic
from pymsocl.layout import in_samples
from pymsocl.settings import Settings, signed
from pymsocl.storage import Samples, rows_of_boxes

MAX_WINDOW = 2**14
"""Samples. A pixel's whole climb is one task, which nothing can interrupt."""
FIT_RUN = 128
TERMS = np.array([[7, 6, 5], [6, 4, 3], [5, 3, 2]])
"""As in cl/ellipsoids.h: the plane of each entry of a kernel's matrix."""
RANGE_WIDTH = math.sqrt(2) * WINDOW
"""In range bandwidths. A flat kernel reaches as far in colour as the Gaussian does to its cut."""
SHORTEST_ON_LATTICE = 1 / 3
"""Of an axis, in bandwidths. Thinner kernels would miss a line's pixels between its samples."""
MOST_GROWTH = 6
"""Of a squared range bandwidth, as a power of 2. It keeps absent samples out of range."""
LEAST_BANDWIDTH = 1 / 64
"""In samples. It keeps the floats of a fit far from overflow, and changes no neighbourhood."""


class Density(NamedTuple):
    grid: Grid
    """Of the samples; its cells mean nothing."""
    stride: PerAxis
    seed: int
    fitted: bool
    """Whether each sample has a kernel of its own."""
    samples: Buffer = None

    @property
    def planes(self) -> int:
        return self.grid.bands + self.fitted * (8 if self.grid.shape[0] > 1 else 5)

    @property
    def margin(self) -> int:
        return self.fitted * self.grid.lengths(LONGEST_AXIS)[2]

    @property
    def pitch(self) -> int:
        return self.grid.pitch + self.fitted * (2 * self.margin + TILE)

    def packed(self, first_row: int = 0) -> bytes:
        storage = self.planes, self.pitch, self.margin
        return pack((*self.stride, *self.grid.shape, *storage, signed(self.seed), first_row))


def sample_density(
    backend: Backend, pixels: Samples, stride: PerAxis, settings: Settings
) -> Density:
    """One sample for each box of `stride` pixels, and its kernel if they are anisotropic."""
    grid, kernel = pixels.grid, settings.kernel
    bandwidth = tuple(length / step for length, step in zip(grid.bandwidth, stride, strict=True))
    lattice = replace(grid, shape=in_samples(grid.shape, stride), bandwidth=bandwidth)
    if (window := lattice.window_samples(WINDOW)) > MAX_WINDOW:
        option = "sampling='dense'" if kernel == "gaussian" else "kernel='anisotropic'"
        raise ValueError(
            f"{option} under preset={settings.preset!r} would visit {window} pixels in every step,"
            f" and the limit is {MAX_WINDOW}; use preset='quality' or a smaller spatial_bandwidth"
        )
    density = Density(lattice, stride, settings.seed, fitted=kernel != "gaussian")
    samples = backend.empty(lattice.rows * density.planes * density.pitch, np.float32)
    density = density._replace(samples=samples)
    for slab, rows in rows_of_boxes(pixels, stride):
        arguments = slab.grid.packed, density.packed(rows.start), slab.features, samples
        work = grid.pitch * grid.bands * math.prod(stride[:2])
        backend.run("sample_density", len(rows), *arguments, work=work)
    if isinstance(kernel, Anisotropic):
        _fit_kernels(backend, density, kernel, in_time=settings.temporal_bandwidth is not None)
    return density


class FittedKernels(NamedTuple):
    """For each sample, as (z, y, x, ...)."""

    colours: Floats
    range2: Floats
    inverses: NDArray[np.float64]
    """Of the bandwidth matrices, for offsets in samples along (z, y, x), or (y, x) in an image."""


def download_kernels(backend: Backend, density: Density) -> FittedKernels:
    (depth, height, width), bands = density.grid.shape, density.grid.bands
    stored = backend.download(density.samples).reshape(depth, height, density.planes, -1)
    planes = stored[..., density.margin :][..., :width].swapaxes(2, 3)
    places = TERMS if depth > 1 else TERMS[1:, 1:]
    halves = (1 + np.eye(len(places))) / 2
    return FittedKernels(
        planes[..., :bands], planes[..., bands], planes[..., bands + places] * halves
    )


def _fit_kernels(backend: Backend, density: Density, kernel: Anisotropic, *, in_time: bool) -> None:
    grid = density.grid
    lengths = [min(max(length, LEAST_BANDWIDTH), MAX_WINDOW) for length in grid.bandwidth]
    shortest = 1 / max(*lengths[1:], 1) if max(density.stride) == 1 else SHORTEST_ON_LATTICE
    clamps = shortest**2, LONGEST_AXIS**2
    colour = grid.range2 * RANGE_WIDTH**2
    handles = kernel.scale**2, kernel.eccentricity, 1 - kernel.static_bias * in_time
    scales = (1 / length for length in lengths)
    fitting = pack(
        [grid.bands], (*scales, *lengths, colour, *clamps, *handles, MOST_GROWTH, kernel.tie_color)
    )
    runs = grid.rows * -(-grid.shape[2] // FIT_RUN)
    work = FIT_RUN * (grid.window_samples(1) + grid.window_samples(LONGEST_AXIS))
    backend.run("fit_kernels", runs, density.packed(), fitting, density.samples, work=work)
