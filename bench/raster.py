"""Rasters from file to file: speed and colour error beside Orfeo ToolBox, and a gigapixel scene.

Needs the `raster` extra, and otbcli_LargeScaleMeanShift on the path for the comparison. The
gigapixel scene takes about 25 GB of disk in the scratch folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

import numpy as np
import tifffile
from common import Targets, print_row
from raster_scene import GAIN, write_mosaic

import pymsocl

RADIUS, MIN_SIZE = 5, 50
PEER_RANGE = 15
"""LargeScaleMeanShift's default, in levels of 8 bits."""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def run(*command: object) -> Cost:
    """The whole process, from its start. A local run of ours has no other."""
    started = perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command[0]} failed")
    return Cost(perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def ours(scene: Path, target: Path, range_bandwidth: float) -> Cost:
    sizes = "--spatial-bandwidth", RADIUS, "--min-size", MIN_SIZE
    command = sys.executable, "-m", "pymsocl", "raster", scene, "-o", target
    return run(*command, *sizes, "--range-bandwidth", range_bandwidth)


def theirs(scene: Path, target: Path, range_radius: float) -> Cost:
    sizes = "-spatialr", RADIUS, "-minsize", MIN_SIZE, "-ranger", range_radius
    output = "-mode", "raster", "-mode.raster.out", target, "uint32"
    return run("otbcli_LargeScaleMeanShift", "-in", scene, *sizes, *output)


def regions_and_error(image: np.ndarray, labels_file: Path) -> tuple[int, float]:
    """The root mean square of each pixel against its region's mean. Nodata does not count."""
    counted = ~np.ma.getmaskarray(image)[..., 0]
    labels = pymsocl.read_image(labels_file)[counted].astype(np.int64)
    sizes, squares = np.bincount(labels), []
    for band in np.ma.getdata(image)[counted].T:
        means = np.bincount(labels, band) / np.maximum(sizes, 1)
        squares.append(np.mean((band - means[labels]) ** 2))
    return np.count_nonzero(sizes), float(np.sqrt(np.mean(squares)))


def bandwidth_for(regions: int, scene: Path, target: Path, start: float) -> float:
    """The range bandwidth at which we find so many regions, to 1%."""
    low, high = start / 64, start
    options = {"spatial_bandwidth": RADIUS, "min_size": MIN_SIZE}
    for _ in range(10):
        middle = round((low * high) ** 0.5, 2)
        found = pymsocl.segment_raster(scene, target, range_bandwidth=middle, **options).n_regions
        if abs(found / regions - 1) < 0.01:
            break
        low, high = (middle, high) if found > regions else (low, middle)
    return middle


def beside_peer(name: str, scene: Path, range_radius: float, targets: Targets) -> float:
    """Returns our range bandwidth."""
    image, target = pymsocl.read_image(scene), scene.with_name("labels.tif")
    print_row(name, ("range", "regions", "colour error", "seconds"))
    peer_seconds = theirs(scene, target, range_radius).seconds
    peer_regions, peer_error = regions_and_error(image, target)
    print_row("  Orfeo", (range_radius, peer_regions, peer_error, peer_seconds))
    bandwidth = bandwidth_for(peer_regions, scene, target, range_radius)
    seconds = median(ours(scene, target, bandwidth).seconds for _ in range(3))
    regions, error = regions_and_error(image, target)
    print_row("  pymsocl", (bandwidth, regions, error, seconds))
    targets.at_least(f"{name}: speed / LargeScaleMeanShift", peer_seconds / seconds, 50)
    targets.at_most(f"{name}: colour error / LargeScaleMeanShift", error / peer_error, 1)
    return bandwidth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="a four-band 8-bit scene, for the mosaics")
    parser.add_argument("--photo", type=Path, help="of 10 MP or more, as a second scene")
    parser.add_argument("--scratch", type=Path, help="default: the temporary folder")
    parser.add_argument("--peer-range", type=float, default=PEER_RANGE, help="in 8-bit levels")
    parser.add_argument("--range-bandwidth", type=float, help="use this, and skip the peer")
    parser.add_argument("--megapixels", type=float, default=1000, help="0 skips the large scenes")
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        scene, bandwidth = Path(folder, "scene.tif"), arguments.range_bandwidth
        if arguments.photo:
            tifffile.imwrite(
                scene, pymsocl.read_image(arguments.photo), tile=(512, 512), compression="zlib"
            )
            beside_peer(arguments.photo.stem, scene, arguments.peer_range, targets)
        if bandwidth is None:
            write_mosaic(arguments.real, scene, 10.5)
            bandwidth = beside_peer("mosaic", scene, arguments.peer_range * GAIN, targets)
        if arguments.megapixels:
            print_row("megapixels", ("seconds", "gigabytes"))
            costs = []
            for megapixels in (arguments.megapixels / 10, arguments.megapixels):
                write_mosaic(arguments.real, scene, megapixels)
                costs.append(ours(scene, Path(folder, "labels.tif"), bandwidth))
                print_row(f"{megapixels:g}", costs[-1])
            targets.at_most("peak memory, GB", costs[1].gigabytes, 8)
            targets.at_most("time / a tenth's", costs[1].seconds / costs[0].seconds, 12)
    targets.exit()


if __name__ == "__main__":
    main()
