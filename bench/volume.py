"""A noisy volume of known solids, 256 voxels a side, beside scikit-image's slic."""

from functools import partial

import numpy as np
from common import Targets, print_row, scenes, time_in_turns
from skimage.segmentation import slic

import pymsocl

NOISES = (4, 12)


def wrong_share(labels: np.ndarray, truth: np.ndarray) -> float:
    """Of the voxels, outside the one region that has most of their solid."""
    mains = np.array([np.bincount(labels[truth == n]).argmax() for n in range(truth.max() + 1)])
    return float((labels != mains[truth]).mean()) if len(set(mains)) == len(mains) else 1.0


def main() -> None:
    targets = Targets()
    for noise in NOISES:
        volume, truth = scenes.known_solids(256, noise)
        segment = partial(pymsocl.segment_volume, volume, device="cpu")
        jobs = {
            "gaussian": segment,
            "anisotropic": partial(segment, kernel="anisotropic"),
            "slic": partial(slic, volume, compactness=0.1, channel_axis=None),
        }
        seconds = time_in_turns(jobs, 2)
        print_row(f"noise {noise}", ["seconds", "regions", "wrong voxels"])
        for kernel in ("gaussian", "anisotropic"):
            result = jobs[kernel]()
            wrong = wrong_share(result.labels, truth)
            print_row(kernel, [seconds[kernel], result.n_regions, round(wrong * truth.size)])
            targets.at_most("  wrong voxels, in percent", 100 * wrong, 0.1)
        targets.at_least(
            f"slic's {seconds['slic']:.1f} s / ours", seconds["slic"] / seconds["gaussian"], 1
        )
    targets.exit()


if __name__ == "__main__":
    main()
