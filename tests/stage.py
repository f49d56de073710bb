"""Sets a backend up for one stage, and reads its memory in the reference's terms."""

import numpy as np
import reference

from pymsocl.clustering import find_clusters
from pymsocl.features import make_features
from pymsocl.grid import SUBSTEPS
from pymsocl.images import Volume
from pymsocl.merging import Clusters
from pymsocl.pipeline import plan
from pymsocl.seeking import PATH_LENGTH, seek_modes
from pymsocl.settings import resolve_settings
from pymsocl.storage import download_labels
from pymsocl.timing import Stopwatch


class Stage:
    """Colours are in feature units, from the backend's own features."""

    def __init__(self, make_backend, volume, part=None, **options):
        self.backend = make_backend(volume.shape[-1])
        self.settings = resolve_settings(volume.shape[:3], **options)
        self.colour_map, self.layout = plan(volume.shape[:3], volume.shape[3], self.settings)
        if part:
            volume, self.layout = volume[part].copy(), self.layout.part(part)
        self.grid = self.layout.pixels
        self.pixels = make_features(self.backend, Volume.of(volume), self.colour_map, self.layout)
        self.hs, self.hr = self.settings.spatial_bandwidth, np.sqrt(self.grid.range2)
        self.all_cells = np.arange(len(self.grid.cell_sizes), dtype=np.int32)

    def features(self, samples=None):
        grid, _, _, features, _ = (samples or self.pixels).slabs[0]
        stored = self.backend.download(features)[: grid.rows * grid.bands * grid.pitch]
        planes = stored.reshape(*grid.shape[:2], grid.bands, grid.pitch)[..., : grid.shape[2]]
        return planes.swapaxes(2, 3).astype(np.int32)

    def points(self):
        return reference.joint(self.features().astype(float))

    def labels(self):
        rows = self.grid.label_rows(download_labels(self.backend, self.grid, self.pixels.slabs))
        return rows[..., : self.grid.shape[2]].copy()

    def set_labels(self, labels):
        stored = download_labels(self.backend, self.grid, self.pixels.slabs).copy()
        self.grid.label_rows(stored)[..., : self.grid.shape[2]] = labels
        self.pixels.slabs[0] = self.pixels.slabs[0]._replace(labels=self.backend.upload(stored))

    def random_pixels(self, count, seed=0):
        """Their positions and colours, in the order of their cells."""
        positions = np.random.default_rng(seed).integers(0, self.grid.shape, (count, 3), np.int32)
        positions = positions[np.argsort(self.grid.cells_of(positions), kind="stable")]
        return positions, self.features()[tuple(positions.T)]

    def seek(self, positions, colours, groups=None):
        starts = positions * SUBSTEPS
        return seek_modes(self.backend, self.pixels, starts, colours, self.settings, groups)

    def paths(self, kernels):
        stored = self.backend.download(kernels.paths).astype(float)
        paths = stored.reshape(len(kernels.records), kernels.path_capacity, -1)
        paths[..., :3] /= SUBSTEPS
        return [path[:n] for path, n in zip(paths, kernels.records[:, PATH_LENGTH], strict=True)]

    def clusters(self):
        modes = find_clusters(self.backend, self.pixels, self.layout, self.settings, Stopwatch())
        return Clusters(self.grid, self.pixels.slabs[0].labels, modes)
