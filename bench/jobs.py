"""Every public function and command, each with its peer or its floor. They write their files to
the working folder."""

import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from common import DENSE, fast_slic
from untuned import Input, panning

import pymsocl
from pymsocl.io import writing

Call = Callable[[], object]
Peer = tuple[str, Call]


class Job(NamedTuple):
    name: str
    ours: Call
    against: str
    theirs: Call


def floor(*read: np.ndarray, written: int = 0) -> Peer:
    """One core reading these arrays once, and filling so many new bytes."""
    return "floor", lambda: ([array.max() for array in read], np.ones(written, np.uint8))


def mean_shift(given: Input, radius: int, **options: int) -> Peer:
    filtering = partial(cv2.pyrMeanShiftFiltering, given.rgb, radius, 16, **options)
    return f"OpenCV at {radius} px", filtering


def process(*words: str) -> Call:
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)


def segmenting(given: Input, device: str) -> Iterator[Job]:
    radius, options = given.options.get("spatial_bandwidth"), given.options | {"device": device}
    peer = "fast-slic", partial(fast_slic, given.rgb)
    peer = mean_shift(given, radius) if isinstance(radius, int) else peer
    for name, function in {
        "segment": pymsocl.segment,
        "hierarchy": pymsocl.hierarchy,
        "smooth": pymsocl.smooth,
        "anisotropic": partial(pymsocl.segment, kernel="anisotropic"),
    }.items():
        yield Job(name, partial(function, given.image, **options), *peer)


def other_functions(given: Input, device: str) -> Iterator[Job]:
    image, pan = given.image, panning(given.image)
    fit = partial(pymsocl.fit_kernels, image, device=device)
    yield Job("fit_kernels", fit, "fast-slic", partial(fast_slic, image))
    peer = "fast-slic on each", lambda: [fast_slic(frame) for frame in pan]
    yield Job("segment_volume", partial(pymsocl.segment_volume, pan, device=device), *peer)
    yield Job("segment_video", lambda: deque(pymsocl.segment_video(pan, device=device), 0), *peer)
    dense = partial(pymsocl.smooth, image, device=device, **DENSE)
    yield Job("dense smooth", dense, *mean_shift(given, 8, maxLevel=0))
    tifffile.imwrite("scene.tif", image, tile=(256, 256))
    raster = partial(pymsocl.segment_raster, "scene.tif", "labels.tif", device=device)
    yield Job("segment_raster", raster, *mean_shift(given, 5))


def results(given: Input) -> Iterator[Job]:
    image, result = given.image, pymsocl.segment(given.image, **given.options)
    labels, pixels = result.labels, result.labels.size
    yield Job("mean_image", result.mean_image, *floor(labels, image, written=image.nbytes))
    regions = partial(pymsocl.Segmentation.regions.func, result)  # past the cache
    yield Job("regions", regions, *floor(labels, image))
    yield Job("measure", partial(result.measure, image), *floor(labels, image))
    yield Job("boundaries", result.boundaries, *floor(labels, written=pixels))
    yield Job("soft_boundaries", result.soft_boundaries, *floor(labels, image, written=4 * pixels))
    yield Job("adjacency", result.adjacency, *floor(labels))
    yield Job("overlay", result.overlay, *floor(labels, image, written=3 * pixels))


def cuts(given: Input) -> Iterator[Job]:
    tree = pymsocl.hierarchy(given.image, **given.options)
    labels = tree.cut(level=0).labels
    yield Job("cut", partial(tree.cut, level=0.3), *floor(labels, written=labels.nbytes))
    yield Job("boundary_strength", tree.boundary_strength, *floor(labels, written=labels.nbytes))


def files(given: Input) -> Iterator[Job]:
    result = pymsocl.segment(given.image)
    means = writing.to_look_at(result.mean_image(), None, result.settings.shown_range)
    for suffix in (".png", ".jpg", ".tif"):
        cv2.imwrite(name := f"in{suffix}", given.rgb if suffix == ".jpg" else given.image)
        theirs = partial(cv2.imread, name, cv2.IMREAD_UNCHANGED)
        yield Job(f"read {suffix}", partial(pymsocl.read_image, name), "OpenCV", theirs)
        ours = partial(writing.encode_picture, suffix, means)
        yield Job(f"write {suffix}", ours, "OpenCV", partial(cv2.imencode, suffix, means))
    ours = partial(writing.encode_labels, ".tif", result.labels)
    yield Job("write labels", ours, "OpenCV", partial(cv2.imencode, ".tif", result.labels))


def clips(given: Input) -> Iterator[Job]:
    def decode() -> None:
        clip = cv2.VideoCapture("in.mp4")
        while clip.read()[0]:
            pass

    tifffile.imwrite("stack.tif", save_clip(given), photometric="rgb")
    yield Job("read_video", lambda: deque(pymsocl.read_video("in.mp4"), 0), "OpenCV", decode)
    ours = partial(pymsocl.read_volume, "stack.tif")
    yield Job("read_volume", ours, "OpenCV", partial(cv2.imreadmulti, "stack.tif"))


def save_clip(given: Input) -> np.ndarray:
    pan = panning(given.rgb)
    clip = cv2.VideoWriter("in.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 25, pan.shape[2:0:-1])
    for frame in pan:
        clip.write(frame)
    clip.release()
    return pan


def commands(given: Input, device: str) -> Iterator[Job]:
    save_clip(given)
    cv2.imwrite("in.jpg", given.rgb)
    tifffile.imwrite("scene.tif", given.image, tile=(256, 256))
    limit = "import PIL.Image; PIL.Image.MAX_IMAGE_PIXELS = None"
    peer = "decoding", process("-c", f"{limit}; import imageio.v3; imageio.v3.imread('in.jpg')")
    for line in (
        "segment in.jpg -o out.png",
        "smooth in.jpg -o out.png",
        "kernels in.jpg -o out.png",
        "compare in.jpg --repeats 1",
        "video in.mp4 -o out.mp4",
        "raster scene.tif -o out.tif",
    ):
        words = *line.split(), "--device", device
        yield Job(f"pymsocl {words[0]}", process("-m", "pymsocl", *words), *peer)


def starting(device: str) -> Iterator[Job]:
    peer = "import numpy", process("-c", "import numpy")
    first = f"import numpy, pymsocl; pymsocl.segment(numpy.eye(99), device={device!r})"
    yield Job("first call", process("-c", first), *peer)
    yield Job("pymsocl demo", process("-m", "pymsocl", "demo", "--device", device), *peer)
    if device == "cpu":
        yield Job("import", process("-c", "import pymsocl"), *peer)
        yield Job("pymsocl devices", process("-m", "pymsocl", "devices"), *peer)
