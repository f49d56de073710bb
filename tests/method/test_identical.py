"""The same labels, bit for bit, from every build of the loops and from any part of the image."""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from scenes import checkerboard, made_of_integers, noise, patchwork
from steps import Steps, outcome_on

import pymsocl
from pymsocl.backends.cpu import CpuBackend
from pymsocl.method.halo import with_halo
from pymsocl.options.procedure import PRESETS

VOLUMES = {
    "one pixel": patchwork((1, 1)),
    "a row": patchwork((1, 301)),
    "a column": patchwork((301, 1), bands=1),
    "colour": patchwork((201, 307), noise=6),
    "grey": patchwork((160, 256), bands=1, noise=6),
    "six bands": patchwork((70, 91), bands=6),
    "a volume": patchwork((19, 40, 70), bands=1),
    "noise": noise(50, 70)[None],
    "ties": checkerboard(70, 300)[None],
}
OPTIONS = [
    *({"preset": preset} for preset in PRESETS),
    {"spatial_bandwidth": 24, "seed": 5},
    {"spatial_bandwidth": 1e9, "range_bandwidth": 0.5, "min_size": 3},
    {"preset": "paper-speed", "spatial_bandwidth": 14, "kernels_per_round": 10},
]


def labels_from(backend, volume, threads, options):
    return outcome_on(backend, volume, threads, **options)[0]


@pytest.mark.parametrize("name", VOLUMES)
def test_every_build_gives_the_labels_of_one_plain_thread(make_backend, name):
    volume = VOLUMES[name]
    for options in OPTIONS:
        expected = labels_from(CpuBackend(1, "baseline"), volume, 1, options)
        found = labels_from(make_backend(volume.shape[-1]), volume, 3, options)
        assert np.array_equal(found, expected), options


def test_256_bands_at_the_ends_of_their_range():
    volume = np.zeros((1, 20, 40, 256), np.uint8)
    volume[:, :, 23:] = 255
    labels = labels_from(CpuBackend(2), volume, 2, {"range_bandwidth": 0.5, "spatial_bandwidth": 4})
    assert np.array_equal(labels, 1 + (volume[..., 0] > 0))


@pytest.mark.parametrize(
    ("value_range", "expected"), [((0, 255), "25b20e7effc5aeb6"), (None, "9474c7b803079604")]
)
def test_labels_are_those_of_this_release_on_every_machine(value_range, expected):
    """A change here belongs in the changelog."""
    image = made_of_integers()
    digest = hashlib.sha256()
    for options in OPTIONS:
        labels = pymsocl.segment(image, device="cpu", value_range=value_range, **options).labels
        digest.update(labels.astype("<i4"))
    assert digest.hexdigest()[:16] == expected


@pytest.fixture
def for_slow_options(photo, request):
    """The photo's name, and every third row and column of it. One photo stays whole."""
    name = request.node.callspec.params["photo"]
    return name, photo if name == "lake" else photo[::3, ::3]


@pytest.mark.parametrize("options", [*OPTIONS[:2], {"spatial_bandwidth": 8}], ids=str)
def test_photos_on_one_thread_two_threads_and_opencl(photo, for_slow_options, opencl, options):
    image = photo if options in OPTIONS[:2] else for_slow_options[1]
    expected = pymsocl.segment(image, device="cpu", threads=1, **options).labels
    for device, threads in (("cpu", 2), (opencl, None)):
        found = pymsocl.segment(image, device=device, threads=threads, **options)
        assert np.array_equal(found.labels, expected), device


@pytest.mark.parametrize("preset", ["paper-quality", "paper-speed"])
def test_photos_under_the_papers_presets(for_slow_options, opencl, preset):
    """These never change, so what one thread of 0.3.0 gave is stored."""
    stored = json.loads((Path(__file__).parents[1] / "stored/paper-labels.json").read_text())
    name, image = for_slow_options
    for device, threads in (("cpu", 2), (opencl, None)):
        labels = pymsocl.segment(image, device=device, threads=threads, preset=preset).labels
        assert f"{zlib.crc32(labels):08x}" == stored[f"{name} {preset}"], device


def on_cpu(_):
    return CpuBackend(2)


def assert_part_has_the_clusters_of_the_whole(volume, corner, make_backend=on_cpu, **options):
    box = (slice(0, 1), *(slice(start, start + 333) for start in corner))
    whole = Steps(make_backend, volume, **options)
    part = with_halo(box, whole.layout, whole.settings)
    assert volume[part].size < volume.size / 2
    tile = Steps(make_backend, volume, part, **options)
    inner = tuple(
        slice(b.start - p.start, b.stop - p.start) for b, p in zip(box, part, strict=True)
    )
    whole, tile = whole.clusters(), tile.clusters()
    labels, tile_labels = whole.labels[box], tile.labels[inner]
    assert np.array_equal(whole.colours[labels], tile.colours[tile_labels])
    # Numbers differ, as the part has fewer kernels, but not their order.
    ranks = (np.unique(each, return_inverse=True)[1] for each in (labels, tile_labels))
    assert np.array_equal(*ranks)


def test_a_part_of_a_photo_with_its_halo(photo):
    assert_part_has_the_clusters_of_the_whole(photo[None], (1203, 1610), spatial_bandwidth=8)


@pytest.mark.parametrize(
    ("width", "corner", "options"),
    [
        (5000, (0, 2170), {"spatial_bandwidth": 8}),
        (5000, (7, 4600), {"spatial_bandwidth": 8, "preset": "speed", "kernels_per_round": 200}),
        (4000, (3, 1111), {"spatial_bandwidth": 2.5}),
        (12000, (5, 6000), {"spatial_bandwidth": 16, "preset": "speed"}),
    ],
)
def test_a_part_of_a_panorama_with_its_halo(width, corner, options):
    volume = np.tile(patchwork((340, 250), patches=40, noise=9), (1, 1, width // 250, 1))
    assert_part_has_the_clusters_of_the_whole(volume, corner, **options)


def test_a_part_with_its_halo_on_every_build(make_backend):
    volume = np.tile(patchwork((32, 250), noise=9), (1, 1, 16, 1))
    assert_part_has_the_clusters_of_the_whole(volume, (0, 2100), make_backend, spatial_bandwidth=5)
