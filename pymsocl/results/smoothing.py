"""Mean shift filtering: paints each pixel in its mode's colour, or a blend of the nearby modes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl._cpu.painting import mix_planes
from pymsocl.arrays.colour import VALUES_AT_ONCE, ColourMap
from pymsocl.arrays.images import Volume
from pymsocl.method.blending import Blended, blend_modes
from pymsocl.method.clusters import Scope
from pymsocl.method.dense import overwrite_with_modes
from pymsocl.method.density import anisotropic_density
from pymsocl.method.features import make_features
from pymsocl.method.guide import noise_radius
from pymsocl.method.modes import Modes
from pymsocl.method.pipeline import mean_shift, run_rounds
from pymsocl.method.run import Run
from pymsocl.method.sampling import Sampler, make_lattice
from pymsocl.results.pictures import in_type, paint

MIXED_TYPES = np.uint8, np.int16, np.uint16, np.float32
"""Those of `mix_planes`."""


def smooth_volume(run: Run, volume: Volume) -> NDArray[Any]:
    """Return the samples, with each pixel that counts in the colour of its modes."""
    if run.settings.sampling == "dense":  # a cluster would be a whole bin of modes
        modes = overwrite_with_modes(run, make_features(run, volume))
        return _colours_of_features(modes, run.colours, volume, run.threads)
    if not run.settings.procedure.paths_own_pixels:
        return _colours_of_blends(_blend(run, volume), run.colours, volume, run.threads)
    clusters = mean_shift(run, volume, Scope(merge=False))
    table = clusters.colours + run.colours.floor
    blank = Volume.of(np.zeros((1, 1, *table.shape), volume.samples.dtype))
    palette = _colours_of_features(table.T[None], run.colours, blank, 1)[0, 0]
    return paint(clusters.labels, palette, volume, run.threads)


def _blend(run: Run, volume: Volume) -> Blended:
    """Find the modes and blend them. No pixel needs a label, and details need no late kernels."""
    pixels = make_features(run, volume)
    sampler, density = Sampler(run, make_lattice(run, pixels)), anisotropic_density(run, pixels)
    modes = run_rounds(run, sampler, density, Modes.none(pixels.grid))
    del sampler, density  # the guide needs their room
    return blend_modes(run, pixels, modes, noise_radius(run, volume))


def _colours_of_blends(
    blended: Blended, colours: ColourMap, volume: Volume, threads: int
) -> NDArray[Any]:
    """Convert blends to samples: in one compiled pass if that is an affine map in floats."""
    dtype, bands = volume.samples.dtype, volume.bands
    usual = colours.spans.min() > 1e-20 and (abs(colours.lows) + colours.spans).max() < 1e20
    if colours.decibels or colours.space == "lab" or not usual or dtype not in MIXED_TYPES:
        return _colours_of_features(blended.offsets, colours, volume, threads, blended.features)
    # The map's terms follow from an offset of one in each band, and from none.
    probes = blended.features(np.eye(bands, bands + 1, dtype=np.int16))
    values = np.array(colours.values(probes, np.float64))
    weights, terms = values[:, :-1] - values[:, -1:], np.empty((bands, 4), np.float32)
    terms[:, :3] = weights if bands == 3 else weights.diagonal()[:, None]
    terms[:, 3] = values[:, -1]
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    picture, ends = np.empty_like(volume.samples), (float(limits.min), float(limits.max))
    mix_planes(blended.offsets, terms, *ends, volume.samples[0], picture[0], threads)
    return picture


def _colours_of_features(
    features: NDArray[Any],
    colours: ColourMap,
    volume: Volume,
    threads: int,
    decode: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
) -> NDArray[Any]:
    """Convert (row, band, x) features to samples. Where they are absent, the volume's stay.

    `decode` makes features of some rows, bands first, if they are stored in another form.
    """
    picture, dtype = np.empty_like(volume.samples), volume.samples.dtype
    source, target = (
        each.reshape(len(features), *each.shape[2:]) for each in (volume.samples, picture)
    )
    short = dtype.itemsize <= 2 and (abs(colours.lows) + colours.spans).max() < 2**17
    precision = np.float32 if short else np.float64
    step = max(VALUES_AT_ONCE // target[0].size, 1)

    def convert(first: int) -> None:
        rows = slice(first, first + step)
        planes = features[rows].swapaxes(0, 1)
        for band, values in enumerate(colours.values(decode(planes), precision)):
            target[rows, :, band] = in_type(values, dtype)
        target[rows, :, volume.bands :] = source[rows, :, volume.bands :]
        if planes[0].min() < 0:
            np.copyto(target[rows], source[rows], where=planes[0, ..., None] < 0)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(convert, range(0, len(features), step)))
    return picture
