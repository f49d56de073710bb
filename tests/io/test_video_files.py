"""`read_video` and `pymsocl video`."""

import csv
import sys
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from scenes import moving_square

import pymsocl
from pymsocl.cli import main
from pymsocl.cli import video as video_command

VIDEO, _ = moving_square(22, (61, 131))
NTSC = Fraction(30000, 1001)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def save(name, frames=VIDEO, times=None, rotation=0, **container):
    """Without loss."""
    with av.open(name, "w", options=container) as file:
        track = file.add_stream("libx264rgb", NTSC, {"crf": "0"})
        context = track.codec_context
        context.height, context.width, context.pix_fmt = *frames[0].shape[:2], "rgb24"
        track.set_display_rotation(rotation)
        for time, image in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image))
            frame.pts = time
            file.mux(track.encode(frame))
        file.mux(track.encode())


def starts(name):
    return np.array([float(frame.start) for frame in pymsocl.read_video(name).timed()])


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.mov", "out.gif", "out.tif"])
@pytest.mark.parametrize("frames", [VIDEO, VIDEO[:, :60, :130]], ids=["odd", "even"])
def test_the_outputs_are_those_of_segment_video(output, frames, folder):
    save("in.mp4", frames)
    others = ["--labels", "labels.tif", "--regions", "r.csv", "--overlay", "o.tif"]
    assert main(["video", "in.mp4", "-o", output, *others, "--temporal-bandwidth", "2"]) == 0
    expected = list(pymsocl.segment_video(frames, temporal_bandwidth=2))
    assert np.array_equal(tifffile.imread("labels.tif"), [r.labels for r in expected])
    assert np.array_equal(tifffile.imread("o.tif"), [r.overlay() for r in expected])
    errors = np.abs(
        np.array(list(pymsocl.read_video(output)), int) - [r.mean_image() for r in expected]
    )
    assert np.median(errors, axis=(0, 1, 2)).max() <= 2
    assert errors.mean() < 2.5
    rows = list(csv.DictReader((folder / "r.csv").read_text().splitlines()))
    assert [(int(row["frame"]), int(row["label"])) for row in rows] == [
        (index, name) for index, r in enumerate(expected) for name in r.regions["label"]
    ]
    if output != "out.tif":
        assert np.abs(starts(output) - starts("in.mp4")).max() < 0.006
    if output == "out.mp4":
        assert pymsocl.read_video(output).rate == NTSC


def test_uneven_times_are_kept_unless_a_rate_is_given():
    save("in.mp4", VIDEO[:5], times=[0, 1, 5, 6, 20])
    assert main(["video", "in.mp4", "-o", "out.mp4"]) == 0
    assert starts("out.mp4") * float(NTSC) == pytest.approx([0, 1, 5, 6, 20])
    assert main(["video", "in.mp4", "-o", "out.mp4", "--fps", "10"]) == 0
    assert starts("out.mp4") * 10 == pytest.approx(range(5))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotated_video_is_upright(turns):
    save("in.mp4", np.rot90(VIDEO[:3], -turns, (1, 2)), rotation=90 * turns)
    assert np.array_equal(list(pymsocl.read_video("in.mp4")), VIDEO[:3])


@pytest.mark.parametrize(
    ("name", "shape", "frames"),
    [
        ("rotated_h264.mp4", (1280, 720, 3), 149),
        ("chaplin.mp4", (360, 640, 3), 241),
        ("pigs_in_a_polka.gif", (273, 314, 3), 30),
        ("davis/dog/frames", (480, 854, 3), 60),
    ],
)
def test_the_shared_videos_are_read_whole(data, name, shape, frames):
    assert [frame.shape for frame in pymsocl.read_video(data / "video" / name)] == [shape] * frames


def test_real_motion_is_no_cut_and_a_real_cut_is(data):
    bike, dog = (pymsocl.read_video(data / f"video/davis/{n}/frames") for n in ("bmx-trees", "dog"))
    frames = [frame[::3, ::3] for frame in (*islice(bike, 30, 50), *islice(dog, 3))]
    labels = [result.labels for result in pymsocl.segment_video(frames)]
    assert [n for n in range(1, 23) if labels[n].min() > labels[n - 1].max()] == [20]


def test_a_folder_is_read_in_the_order_of_its_numbers(folder):
    (folder / "frames").mkdir()
    for index, frame in enumerate(VIDEO[:12]):
        iio.imwrite(f"frames/Shot {index}.{'PNG' if index % 2 else 'png'}", frame)
    for stray in ("._Shot 1.png", "Thumbs.db", "notes.txt"):
        (folder / "frames" / stray).write_text("no picture")
    assert np.array_equal(list(pymsocl.read_video("frames")), VIDEO[:12])


def test_a_deep_tiff_keeps_its_values():
    frames = VIDEO[..., 0].astype(np.uint16) * 16
    tifffile.imwrite("in.tif", frames, imagej=True, metadata={"axes": "TYX"})
    assert main(["video", "in.tif", "-o", "out.tif", "--overlay", "out.mp4"]) == 0
    expected = [result.mean_image() for result in pymsocl.segment_video(frames)]
    assert np.array_equal(tifffile.imread("out.tif"), expected)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("in.mp4", 2, "nothing to write"),
        ("in.mp4 -o in.mp4", 2, "is the input"),
        ("in.mp4 -o out.png", 2, "must end in"),
        ("in.mp4 -o out.mp4 --fps 0", 2, "fps=0"),
        ("in.mp4 -o out.mp4 --temporal-bandwidth 99", 2, "from 1 to 30"),
        ("in.mp4 -o out.mp4 --labels folder.tif", 1, "it is a folder"),
        ("missing.mp4 -o out.mp4", 1, "No such file"),
        ("empty.mp4 -o out.mp4", 1, "cannot read empty.mp4"),
        ("cut.mp4 -o out.mp4", 1, "cannot read cut.mp4"),
        ("streamed.mp4 -o out.mp4 --labels labels.tif", 1, "cannot read streamed.mp4"),
        ("list.mp4 -o out.mp4", 1, "cannot read list.mp4"),
        ("folder.tif -o out.mp4", 1, "no pictures"),
        ("frames -o frames/1.tif", 2, "is the input"),
        ("frames -o out.mp4", 1, "1.tif as a frame: it is (60, 131, 3)"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(folder, capfd, command, status, message):
    save("in.mp4", [*VIDEO] * 2)
    save("streamed.mp4", [*VIDEO] * 2, movflags="faststart")
    for name, source in (("cut.mp4", "in.mp4"), ("streamed.mp4", "streamed.mp4")):
        (folder / name).write_bytes((folder / source).read_bytes()[:-20_000])
    (folder / "list.mp4").write_text("ffconcat version 1.0\nfile in.mp4\n")
    (folder / "empty.mp4").touch()
    (folder / "out.mp4").write_text("an earlier result")
    for name in ("folder.tif", "frames"):
        (folder / name).mkdir()
    for index in range(2):
        tifffile.imwrite(f"frames/{index}.tif", VIDEO[0, index:])

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    capfd.readouterr()
    assert main(["video", *command.split()]) == status
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert contents() == before


@pytest.mark.parametrize(
    "outputs", ["-o out.mp4", "-o out.gif", "--labels a.tif", "--regions a.csv"]
)
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_a_full_disk_is_one_line(monkeypatch, capfd, folder, outputs):
    save("in.mp4")
    replacing = video_command.replacing

    def onto_a_full_disk(paths):
        with replacing(paths) as partials:
            for partial in partials.values():
                partial.unlink()
                partial.symlink_to("/dev/full")
            yield partials

    monkeypatch.setattr(video_command, "replacing", contextmanager(onto_a_full_disk))
    capfd.readouterr()
    assert main(["video", "in.mp4", *outputs.split()]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert f"cannot write {outputs.split()[1]}" in line
    assert [path.name for path in folder.iterdir()] == ["in.mp4"]


def test_without_pyav_the_extra_is_named(monkeypatch, capsys):
    save("in.mp4")
    monkeypatch.setitem(sys.modules, "av", None)
    assert main(["video", "in.mp4", "--labels", "labels.tif"]) == 1
    assert '"video" extra' in capsys.readouterr().err


@pytest.mark.parametrize(("matrix", "full_range"), [(1, False), (1, True), (6, False)])
def test_a_streams_colour_matrix_and_range_are_followed(matrix, full_range):
    """PyAV before 17 took all video for standard definition, in studio range."""
    colour, (red, blue) = (
        np.array([200, 40, 60]),
        (0.2126, 0.0722) if matrix == 1 else (0.299, 0.114),
    )
    luma = colour @ [red, 1 - red - blue, blue]
    chromas = (colour[2] - luma) / (2 - 2 * blue), (colour[0] - luma) / (2 - 2 * red)
    gains = (1, 1, 1) if full_range else (219 / 255, 224 / 255, 224 / 255)
    stored = np.multiply((luma, *chromas), gains) + np.array([0 if full_range else 16, 128, 128])
    planes = np.broadcast_to(stored.round().astype("u1")[:, None, None], (3, 32, 32)).copy()
    with av.open("in.mp4", "w") as file:
        track = file.add_stream("libx264", 25, {"crf": "0"}, width=32, height=32, pix_fmt="yuv444p")
        frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
        for tagged in (track.codec_context, frame):
            tagged.colorspace, tagged.color_range = matrix, 1 + full_range
        file.mux(track.encode(frame) + track.encode())
    assert abs(next(iter(pymsocl.read_video("in.mp4"))) - colour).max() <= 2
