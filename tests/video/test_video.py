"""`segment_video`."""

import hashlib
import pickle
import tracemalloc
from itertools import count, cycle, islice, pairwise

import numpy as np
import pytest
from scenes import FIELDS, fields, finds, grain, made_of_integers, moving_square, patchwork
from skimage.measure import label, regionprops_table

import pymsocl

VIDEO, SQUARE = moving_square()
METHODS = pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "anisotropic"},
        {"sampling": "dense"},
        {"kernel": "anisotropic", "sampling": "dense"},
        {"temporal_bandwidth": 1},
        {"temporal_bandwidth": 7.3, "spatial_bandwidth": 9},
    ],
    ids=str,
)


def labels_of(frames, **options):
    return np.array([result.labels for result in pymsocl.segment_video(frames, **options)])


def noisy(frames, noise):
    return np.random.default_rng(1).normal(frames, noise).clip(0, 255).round().astype(np.uint8)


@METHODS
def test_a_moving_square_keeps_its_label_through_the_windows(options):
    labels = labels_of(VIDEO, min_size=20, **options)
    ground = 1 + 2 * (np.indices(VIDEO.shape[1:3])[0] >= 30)
    assert np.array_equal(labels, np.where(SQUARE, 2, ground))


@pytest.mark.parametrize("noise", [0, 1])
def test_the_border_of_a_faint_slow_object_does_not_lag(noise):
    y, x = np.indices((60, 90))
    disc = np.array([np.hypot(y - 30, x - 25 - t / 2) < 15 for t in range(30)])
    assert np.array_equal(labels_of(noisy(100 + 40 * disc, noise), min_size=9), 1 + disc)


def test_a_ground_that_is_parted_keeps_its_label():
    frames = np.full((30, 40, 60), 50, np.uint8)
    for t, frame in enumerate(frames):
        frame[: 2 * t + 5, 25:35] = 200
    assert np.array_equal(labels_of(frames), 1 + (frames == 200))


def test_a_cut_starts_new_regions_even_where_colours_stay():
    other = VIDEO[:, ::-1].copy()
    other[:, :20] = VIDEO[:, :20]
    labels = labels_of([*VIDEO[:7], *other[:18], *VIDEO[:1], *other[:20]], min_size=20)
    scenes = np.split(labels, [7, 25, 26])
    for before, after in pairwise(scenes):
        assert after.min() > before.max()
    assert all(set(np.unique(scene)) == set(np.unique(scene[0])) for scene in scenes)


@pytest.mark.parametrize(("preset", "count"), [("quality", 1), ("paper-quality", 2)])
def test_each_preset_has_its_own_merge_rule(preset, count):
    """Only the paper's keeps a region of four pixels that differs by two range bandwidths."""
    frame = np.full((40, 60), 100, np.uint8)
    frame[20:22, 30:32] = 135
    options = {"spatial_bandwidth": 8, "min_size": 1, "value_range": (0, 255)}
    assert (labels_of([frame] * 3, preset=preset, **options).max(axis=(1, 2)) == count).all()


def test_a_quick_fade_is_no_cut():
    faded = noisy(VIDEO[0] * np.linspace(1, 0.5, 8)[:, None, None, None], 1)
    labels = labels_of(faded, min_size=20)
    assert (labels == labels[0]).all()


def test_a_pan_over_fine_stripes_is_no_cut():
    image = made_of_integers()
    labels = labels_of([image[t : t + 100, 3 * t : 3 * t + 160] for t in range(20)])
    assert all(np.intersect1d(before, after).size for before, after in pairwise(labels))


def test_a_still_scene_hardly_flickers():
    frames = noisy([made_of_integers()[:120, :160]] * 30, 5)

    def flicker(results):
        return np.abs(np.diff([r.mean_image().astype(int) for r in results], axis=0)).mean(
            (1, 2, 3)
        )

    ours = flicker(pymsocl.segment_video(frames, spatial_bandwidth=8))
    single = flicker(pymsocl.segment(frame, spatial_bandwidth=8) for frame in frames)
    assert ours.mean() < 0.1 * single.mean()


def random_job(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 7, 18, 19, 31]), *rng.choice([1, 3, 17, 50], 2)
    frames = patchwork(shape, rng.choice([1, 3]), seed, noise=rng.choice([0, 3, 20]))
    if rng.random() < 0.4:
        hidden = patchwork(shape, 1, seed + 1, noise=rng.choice([0, 40])) < 130
        frames = np.ma.MaskedArray(frames, np.broadcast_to(hidden, frames.shape))
    choices = {
        "temporal_bandwidth": [1, 1.3, 6.4, 30],
        "spatial_bandwidth": [1, 7, "100%"],
        "preset": ["speed", "paper-speed"],
        "kernel": ["anisotropic"],
        "sampling": ["dense"],
        "min_size": [0, 30],
    }
    options = {k: v[rng.integers(len(v))] for k, v in choices.items() if rng.random() < 0.3}
    if options.get("preset") == "paper-speed":
        options |= {"spatial_bandwidth": 3, "temporal_bandwidth": 2}
    return frames, options


@pytest.mark.parametrize("seed", range(50))
def test_invariants(seed, opencl):
    frames, options = random_job(seed)
    results = list(pymsocl.segment_video(frames, device="cpu", **options))
    labels = np.array([result.labels for result in results])
    assert (labels.dtype, labels.shape) == (np.int32, frames.shape[:3])
    assert np.array_equal(labels == 0, np.ma.getmaskarray(frames)[..., 0])
    # Each label is one piece in (x, y, t), so none comes back either.
    assert label(labels, connectivity=1).max() == labels.max()
    assert [r.n_regions for r in results] == [len(set(each.flat) - {0}) for each in labels]
    assert np.array_equal(labels_of(iter(frames), device=opencl, **options), labels)


@pytest.mark.parametrize(
    ("value_range", "expected"), [((0, 255), "660e63b6f8a82c72"), (None, "dd1a757bf6e3a75e")]
)
def test_video_labels_are_those_of_this_release_on_every_machine(value_range, expected):
    """A change here belongs in the changelog."""
    image, digest = made_of_integers(), hashlib.sha256()
    frames = [image[t : t + 100, 3 * t : 3 * t + 160] for t in range(20)]
    for kernel in ("gaussian", "anisotropic"):
        labels = labels_of(frames, kernel=kernel, spatial_bandwidth=7, value_range=value_range)
        digest.update(labels.astype("<i4"))
    assert digest.hexdigest()[:16] == expected


def test_a_frames_result_works_with_gaps_in_its_labels():
    frames = [*VIDEO[:3, ::-1], *VIDEO[:3]]
    result = pickle.loads(pickle.dumps(list(pymsocl.segment_video(frames, min_size=20))[-1]))
    assert (result.n_regions, result.regions["label"].tolist()) == (3, [4, 5, 6])
    wanted = "area", "centroid", "bbox", "intensity_mean"
    for name, column in regionprops_table(result.labels, frames[-1], wanted).items():
        assert np.allclose(result.regions[name], column), name
    assert np.abs(result.mean_image()[SQUARE[2]] - (220, 60, 60)).max() <= 1
    assert result.adjacency().tolist() == [[4, 5], [4, 6], [5, 6]]
    result.labels[0, 0] = 3
    with pytest.raises(ValueError, match="labels were changed"):
        result.mean_image()


def test_frames_are_read_late_and_may_share_a_buffer():
    read, buffer = count(), np.empty_like(VIDEO[0])

    def camera():
        for frame in cycle(VIDEO):
            next(read)
            buffer[:] = frame
            yield buffer

    results = list(islice(pymsocl.segment_video(camera()), 12))
    assert next(read) == 19
    for result, expected in zip(results, pymsocl.segment_video(VIDEO), strict=False):
        assert np.array_equal(result.mean_image(), expected.mean_image())


def test_memory_does_not_grow():
    results, held = pymsocl.segment_video(cycle(VIDEO[:24, 20:50])), []
    tracemalloc.start()
    for _ in range(3):
        for _ in islice(results, 48):
            pass
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] - held[1] < VIDEO[0].nbytes


def test_a_fade_from_black_ends_with_the_regions_of_the_scene_in_any_unit():
    frames = np.uint8(VIDEO * np.linspace(0, 1, len(VIDEO))[:, None, None, None] ** 3)
    labels = labels_of(frames, min_size=20)
    assert finds(labels[-1], pymsocl.segment(VIDEO[-1], min_size=20).labels)
    for other in (frames / 255, frames.astype(np.uint16) * 257):
        assert np.array_equal(labels_of(other, min_size=20), labels)


@pytest.mark.parametrize("opening", ["white", "dark", "other scene", "noise"])
def test_each_scene_gets_its_own_scale(opening):
    scene = np.uint16(fields(2000, 2600) + grain(3))
    first = {
        "white": scene * 0 + 65535,
        "dark": scene // 100,
        "other scene": np.uint16(fields(0, 60000)[::-1].T),
        "noise": np.uint16(100 + grain(2)),
    }[opening]
    labels = labels_of([first] * 4 + [scene] * 4)
    assert all(finds(each, FIELDS) for each in labels[4:])


def test_labels_last_through_a_change_of_scale():
    scene = fields(200, 900) + grain(1)
    labels = labels_of([scene * gain for gain in (1, 1, 4, 4, 16)])
    assert (labels == labels[0]).mean() > 0.99


def test_progress_counts_frames():
    calls = []
    labels_of(VIDEO[:2], progress=lambda *call: calls.append(call))
    assert calls == [("frames", 1, 2), ("frames", 2, 2), ("done", 1, 1)]
    assert list(pymsocl.segment_video([])) == []


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ("clip.mp4", {}, "read_video"),
        (VIDEO, {"temporal_bandwidth": 0.2}, "from 1 to 30"),
        (VIDEO, {"n_regions": 3}, "not an option"),
        (VIDEO, {"progress": "yes"}, "must be True"),
        (VIDEO, {"preset": "best"}, "unknown"),
        ([*VIDEO, VIDEO[0, 1:]], {}, "frame 40 is 131 x 59 pixels"),
        ([VIDEO[0], VIDEO[1] / 255], {}, "frame 1 is .* of float64"),
    ],
)
def test_bad_videos_are_refused(frames, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        labels_of(frames, **options)
