"""The method of Varga and Karacs from end to end. An image is a volume one slice deep."""

from pymsocl.arrays.images import Volume
from pymsocl.backends.protocol import Ints
from pymsocl.method.assignment import assign_to_closest_modes, assign_to_paths
from pymsocl.method.clusters import WHOLE_IMAGE, Clusters, Scope
from pymsocl.method.contours import follow_contours, measure_boxes
from pymsocl.method.dense import cluster_densely
from pymsocl.method.density import Density, anisotropic_density
from pymsocl.method.features import make_features, mean_features
from pymsocl.method.merging import merge_clusters
from pymsocl.method.modes import Modes
from pymsocl.method.regions import label_regions
from pymsocl.method.run import Run
from pymsocl.method.sampling import Sampler, make_lattice
from pymsocl.method.seeking import seek_modes
from pymsocl.method.slabs import gather_labels


def mean_shift(run: Run, volume: Volume, scope: Scope = WHOLE_IMAGE) -> Clusters:
    """Give every pixel a cluster, by the paper's five steps."""
    if run.settings.sampling == "dense":
        return cluster_densely(run, volume, scope)

    # 1. Features: each pixel becomes a point in the joint space of position and colour.
    pixels = make_features(run, volume)
    del volume
    features = mean_features(run, pixels, scope.feature_box)
    box_means = measure_boxes(run, pixels) if run.settings.procedure.balanced else None
    lattice, density = make_lattice(run, pixels), anisotropic_density(run, pixels)
    sampler = Sampler(run, lattice, scope.to_seed)

    # 2 to 4. Rounds of kernels cover nearly all samples. The rest take the closest mode.
    modes = run_rounds(run, sampler, density, scope.earlier or Modes.none(pixels.grid))
    modes = assign_to_closest_modes(run, pixels, sampler, density, modes, scope.to_label)
    labels = gather_labels(run, pixels)
    found = {"masked": pixels.masked, "modes": modes, "features": features}
    del pixels, lattice, density, sampler  # merging needs the room that the features take

    # 5. Merging: as published, clusters that touch and are alike in colour join. Our own rule
    # starts with bands between contours, and goes on with the pieces that `label_regions` finds.
    clusters = Clusters.of(run, labels.download(), modes.colours, **found)
    if box_means is not None:
        with run.monitor.stage("merging"):
            return follow_contours(run, clusters, modes.positions, box_means)
    return merge_clusters(run, clusters, labels) if scope.merge else clusters


def run_rounds(run: Run, sampler: Sampler, density: Density | None, modes: Modes) -> Modes:
    """Start kernels until the sampler has had enough. Returns `modes` with theirs added."""
    # 2. Sampling: a kernel starts in each cell that is not yet covered.
    while seeds := sampler.next_seeds():
        # 3. Mode seeking: the kernels climb the density.
        kernels = seek_modes(run, sampler.samples, seeds, density)
        # 4. Assignment: their paths cover the samples near them.
        modes = assign_to_paths(run, sampler, kernels, modes)
    return modes


def label_volume(run: Run, volume: Volume) -> tuple[Ints, int]:
    """Segment an image or a volume: mean shift, and then the (z, y, x) labels and their count."""
    return label_regions(run, mean_shift(run, volume))
