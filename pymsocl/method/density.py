"""Samples the density that dense sampling and anisotropic kernels climb, and fits the kernels."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.grid import TILE, WINDOW, Grid, PerAxis
from pymsocl.backends.protocol import Backend, Buffer, Floats
from pymsocl.backends.structs import pack
from pymsocl.method.run import Run
from pymsocl.method.slabs import Samples, rows_of_boxes
from pymsocl.options.anisotropic import LONGEST_AXIS, Anisotropic

MAX_WINDOW = 2**14
"""Samples. A pixel's whole climb is one task, which nothing can interrupt."""
FIT_RUN = 128
TERMS = np.array([[7, 6, 5], [6, 4, 3], [5, 3, 2]])
"""As in cl/ellipsoids.h: the plane of each entry of a kernel's matrix."""
RANGE_WIDTH = math.sqrt(2) * WINDOW
"""A flat kernel reaches so many range bandwidths in colour, as the truncated Gaussian does."""
SHORTEST_ON_LATTICE = 1 / 3
"""The least semi-axis, in bandwidths. Thinner kernels would miss a line between its samples."""
MOST_GROWTH = 6
"""A squared range bandwidth grows by at most this power of 2, so absent samples stay out of it."""
LEAST_BANDWIDTH = 1 / 64
"""In samples. It keeps the floats of a fit far from overflow, and changes no neighbourhood."""


class Density(NamedTuple):
    """One sample for each box of `stride` pixels, in a backend's memory."""

    grid: Grid
    stride: PerAxis
    seed: int
    planes: int
    pitch: int
    margin: int
    samples: Buffer

    def packed(self, first_row: int = 0) -> bytes:
        """Return the struct that the loops take, for a launch that starts at a given row."""
        own = {key: getattr(self, key) for key in ("stride", "seed", "planes", "pitch", "margin")}
        return pack("Density", shape=self.grid.shape, first_row=first_row, **own)


def anisotropic_density(run: Run, pixels: Samples) -> Density | None:
    """Return the density with its fitted kernels, or None for the Gaussian, which needs neither."""
    return None if run.settings.kernel == "gaussian" else sample_density(run, pixels)


def sample_density(run: Run, pixels: Samples) -> Density:
    """Take a sample from each box of the layout's stride, and fit its kernel if anisotropic."""
    backend, settings, kernel = run.backend, run.settings, run.settings.kernel
    grid, stride = run.layout.lattice, run.layout.stride
    if (window := grid.window_samples(WINDOW)) > MAX_WINDOW:
        option = "sampling='dense'" if kernel == "gaussian" else "kernel='anisotropic'"
        raise ValueError(
            f"{option} under preset={settings.preset!r} would visit {window} pixels in every step,"
            f" and the limit is {MAX_WINDOW}; use preset='quality' or a smaller spatial_bandwidth"
        )
    planes, pitch, margin = grid.bands, grid.pitch, 0
    if isinstance(kernel, Anisotropic):
        planes, margin = planes + (8 if grid.shape[0] > 1 else 5), grid.lengths(LONGEST_AXIS)[2]
        pitch += 2 * margin + TILE
    with run.monitor.stage("sampling"):
        samples = backend.empty(grid.rows * planes * pitch, np.float32)
        density = Density(grid, stride, settings.seed, planes, pitch, margin, samples)
        for slab, rows in rows_of_boxes(pixels, stride):
            arguments = slab.grid.packed, density.packed(rows.start), slab.features, samples
            work = slab.grid.pitch * grid.bands * math.prod(stride[:2])
            backend.run("sample_density", len(rows), *arguments, work=work)
        if isinstance(kernel, Anisotropic):
            _fit_kernels(backend, density, kernel, in_time=settings.temporal_bandwidth is not None)
    return density


class FittedKernels(NamedTuple):
    """The anisotropic kernel of each sample, in arrays that start with (z, y, x)."""

    colours: Floats
    range2: Floats
    inverses: NDArray[np.float64]
    """The inverse bandwidth matrices, for offsets in samples along (z, y, x), or (y, x)."""


def download_kernels(backend: Backend, density: Density) -> FittedKernels:
    """Read the fitted kernels back from the backend."""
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
    fitting = pack(
        "Fitting",
        bands=grid.bands,
        scale=[1 / length for length in lengths],
        length=lengths,
        range2=grid.range2 * RANGE_WIDTH**2,
        shortest2=shortest**2,
        longest2=LONGEST_AXIS**2,
        size2=kernel.scale**2,
        eccentricity=kernel.eccentricity,
        static_share=1 - kernel.static_bias * in_time,
        most_growth=MOST_GROWTH,
        tie=kernel.tie_color,
    )
    runs = grid.rows * -(-grid.shape[2] // FIT_RUN)
    work = FIT_RUN * (grid.window_samples(1) + grid.window_samples(LONGEST_AXIS))
    backend.run("fit_kernels", runs, density.packed(), fitting, density.samples, work=work)
