"""Sets a backend up for single steps, and reads its memory in the reference's terms."""

import numpy as np
import reference

from pymsocl.arrays.images import Volume
from pymsocl.backends.grid import SUBSTEPS
from pymsocl.method.clusters import Scope
from pymsocl.method.features import make_features
from pymsocl.method.pipeline import label_volume, mean_shift
from pymsocl.method.run import Run, make_plan
from pymsocl.method.seeking import PATH_LENGTH, Seeds, seek_modes
from pymsocl.method.slabs import gather_labels
from pymsocl.monitor import Monitor
from pymsocl.options.keywords import RegionOptions
from pymsocl.options.settings import resolve_settings
from pymsocl.running.trial import run_for


def outcome_on(backend, volume, threads=1, steps=label_volume, **options):
    """What `steps` makes of (z, y, x, band) samples, or of a `Volume`."""
    volume = volume if isinstance(volume, Volume) else Volume.of(volume)
    return steps(run_for(backend, volume, threads, **options), volume)


class Steps:
    """Colours are in feature units, from the backend's own features."""

    def __init__(self, make_backend, volume, part=None, kind=RegionOptions, **options):
        self.backend = make_backend(volume.shape[-1])
        settings = resolve_settings(kind(**options), volume.shape[:3])
        plan = make_plan(volume.shape[:3], volume.shape[3], settings)
        self.run = Run(*plan, self.backend, 1, Monitor())
        if part:
            volume = volume[part].copy()
            self.run = self.run._replace(layout=self.run.layout.part(part))
        self.settings, self.colour_map, self.layout, *_ = self.run
        self.volume, self.grid = Volume.of(volume), self.layout.pixels
        self.pixels = make_features(self.run, self.volume)
        self.hs, self.hr = self.settings.spatial_bandwidth, np.sqrt(self.grid.range2)
        self.all_cells = np.arange(len(self.grid.cell_sizes), dtype=np.int32)

    def features(self, samples=None):
        slab = (samples or self.pixels).slabs[0]
        grid = slab.grid
        stored = self.backend.download(slab.features)[: grid.rows * grid.bands * grid.pitch]
        planes = stored.reshape(*grid.shape[:2], grid.bands, grid.pitch)[..., : grid.shape[2]]
        return planes.swapaxes(2, 3).astype(np.int32)

    def points(self):
        return reference.joint(self.features().astype(float))

    def label_image(self):
        return gather_labels(self.run, self.pixels)

    def labels(self):
        return self.label_image().download()[..., : self.grid.shape[2]].copy()

    def set_labels(self, labels):
        stored, grid = self.backend.download(self.pixels.slabs[0].labels).copy(), self.grid
        rows = stored[: grid.rows * grid.pitch].reshape(*grid.shape[:2], -1)
        rows[..., : grid.shape[2]] = labels
        self.pixels.slabs[0] = self.pixels.slabs[0]._replace(labels=self.backend.upload(stored))

    def random_pixels(self, count, seed=0):
        """Their positions and colours, in the order of their cells."""
        positions = np.random.default_rng(seed).integers(0, self.grid.shape, (count, 3), np.int32)
        positions = positions[np.argsort(self.grid.cells_of(positions), kind="stable")]
        return positions, self.features()[tuple(positions.T)]

    def seek(self, positions, colours, groups=None):
        cells = self.grid.cells_of(positions)
        seeds = Seeds(cells, positions, positions * SUBSTEPS, colours, groups)
        return seek_modes(self.run, self.pixels, seeds)

    def paths(self, kernels):
        stored = self.backend.download(kernels.paths).astype(float)
        paths = stored.reshape(len(kernels.records), kernels.path_capacity, -1)
        paths[..., :3] /= SUBSTEPS
        return [path[:n] for path, n in zip(paths, kernels.records[:, PATH_LENGTH], strict=True)]

    def clusters(self, merge=False):
        """With their labels' rows unpadded."""
        clusters = mean_shift(self.run, self.volume, Scope(merge=merge))
        return clusters._replace(labels=clusters.labels[..., : self.grid.shape[2]])
