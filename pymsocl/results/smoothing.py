"""Mean shift filtering: paints each pixel in its mode's colour."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.arrays.colour import VALUES_AT_ONCE, ColourMap
from pymsocl.arrays.images import Volume
from pymsocl.method.clusters import Scope
from pymsocl.method.dense import overwrite_with_modes
from pymsocl.method.features import make_features
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.run import Run
from pymsocl.results.pictures import in_type, paint


def smooth_volume(run: Run, volume: Volume) -> NDArray[Any]:
    """Return the samples, with each pixel that counts in its mode's colour."""
    if run.settings.sampling == "dense":  # a cluster would be a whole bin of modes
        modes = overwrite_with_modes(run, make_features(run, volume))
        return _colours_of_features(modes, run.colours, volume, run.threads)
    clusters = mean_shift(run, volume, Scope(merge=False))
    table = clusters.colours + run.colours.floor
    blank = Volume.of(np.zeros((1, 1, *table.shape), volume.samples.dtype))
    palette = _colours_of_features(table.T[None], run.colours, blank, 1)[0, 0]
    return paint(clusters.labels, palette, volume, run.threads)


def _colours_of_features(
    features: NDArray[Any], colours: ColourMap, volume: Volume, threads: int
) -> NDArray[Any]:
    """Convert (row, band, x) features to samples. Where they are absent, the volume's stay."""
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
        for band, values in enumerate(colours.values(planes, precision)):
            target[rows, :, band] = in_type(values, dtype)
        target[rows, :, volume.bands :] = source[rows, :, volume.bands :]
        if planes[0].min() < 0:
            np.copyto(target[rows], source[rows], where=planes[0, ..., None] < 0)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(convert, range(0, len(features), step)))
    return picture
