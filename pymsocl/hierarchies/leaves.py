"""Finds and ranks a hierarchy's leaves, which are the connected pieces of unmerged clusters."""

import numpy as np

from pymsocl.arrays.images import Volume
from pymsocl.backends.protocol import Floats, Ints
from pymsocl.hierarchies.balanced import rank_by_balance
from pymsocl.hierarchies.cues import Leaves, box_shape, describe_leaves
from pymsocl.hierarchies.ranking import rank
from pymsocl.hierarchies.subdividing import with_enough_leaves
from pymsocl.method.clusters import Scope
from pymsocl.method.pipeline import mean_shift
from pymsocl.method.regions import connected_regions
from pymsocl.method.run import Run


def find_leaves(run: Run, volume: Volume) -> tuple[Ints, Leaves | None]:
    """Return the leaves as (z, y, x) labels, and their cues unless all pixels are left out."""
    clusters = mean_shift(run, volume, Scope(merge=False, feature_box=box_shape(run.layout.pixels)))
    run.monitor.report("merging", 0, 1)
    with run.monitor.stage("merging"):
        found = connected_regions(clusters, run.settings.min_size, run.threads)
        small = clusters.features
        del clusters  # the cues need the room
        return found.labels, describe_leaves(run, found, small) if found.total else None


def rank_volume(run: Run, volume: Volume) -> tuple[Ints, int, Ints, Floats]:
    """Return the labels of the leaves, their count, and the joins and levels of their hierarchy."""
    if run.settings.merging == "balanced":
        clusters = mean_shift(run, volume, Scope(merge=False))
        run.monitor.report("merging", 0, 1)
        with run.monitor.stage("merging"):
            return rank_by_balance(run, clusters)
    labels, leaves = find_leaves(run, volume)
    with run.monitor.stage("merging"):
        sizes = leaves.sizes if leaves else np.empty(0, np.int64)
        return with_enough_leaves(run, labels, sizes, *rank(leaves, run.threads))
