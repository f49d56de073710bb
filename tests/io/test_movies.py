"""Movies are read as a player shows them, and their outputs keep time, colour and sound."""

import os
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence
from scenes import fields

import pymsocl
from pymsocl.cli import main

PICTURE = np.uint8(fields(30, 220, 3))[:64:, :96]
pytestmark = pytest.mark.usefixtures("in_a_folder")


def pan(count):
    return [np.roll(PICTURE, n, axis=1) for n in range(count)]


def movie(
    name, frames, codec="libx264", stored="yuv420p", given="rgb24", rate=25, sound=None, **tags
):
    """With `sound`, a codec's tone starts after half a second."""
    with av.open(name, "w") as file:
        height, width = frames[0].shape[:2]
        track = file.add_stream(codec, rate, height=height, width=width, pix_fmt=stored)
        for tag, value in tags.items():
            setattr(track.codec_context, tag, value)
        if sound:
            heard, times = file.add_stream(sound, 48000, layout="mono"), np.arange(48000) / 48000
            tone = np.int16([np.sin(times * 3000) * 20000 * (times > 0.5)])
            frame = av.AudioFrame.from_ndarray(tone, "s16", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux(heard.encode(frame) + heard.encode())
        for image in frames:
            file.mux(track.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), given)))
        file.mux(track.encode())
    return name


def starts(name):
    times = np.array([float(frame.start) for frame in pymsocl.read_video(name).timed()])
    return times - times[0]


def joined(name, *parts):
    part = "part" + Path(name).suffix
    Path(name).write_bytes(b"".join(Path(movie(part, each)).read_bytes() for each in parts))
    return name


@pytest.mark.parametrize(
    "make", [lambda: movie("in.avi", pan(16)), lambda: joined("in.ts", pan(8), pan(8))]
)
def test_reordered_and_restarting_times_come_out_even(make):
    assert main(["video", make(), "-o", "out.mp4"]) == 0
    assert starts("out.mp4") == pytest.approx(np.arange(16) / 25, abs=1e-3)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda image: np.rot90(image, 2).swapaxes(0, 1)),
    ],
)
def test_a_mirrored_video(matrix, shown):
    data = bytearray(Path(movie("in.mp4", pan(2))).read_bytes())
    (a, b, c, d), at = (value << 16 for value in matrix), data.index(b"tkhd") + 44
    data[at : at + 36] = struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)
    Path("in.mp4").write_bytes(data)
    assert abs(next(iter(pymsocl.read_video("in.mp4"))) - shown(PICTURE).astype(int)).mean() < 5


@pytest.mark.parametrize(("stored", "given"), [("gray16le", "gray16le"), ("gbrp16le", "rgb48le")])
def test_deep_video_keeps_its_values(stored, given):
    image = np.uint16(fields(8000, 8300, 3 if "rgb" in given else None))
    (found,) = pymsocl.read_video(movie("in.mkv", [image], "ffv1", stored, given))
    assert np.array_equal(found, image)
    assert main(["video", "in.mkv", "-o", "out.mp4"]) == 0


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_keeps_its_tags_and_depth_and_a_gif_is_converted(transfer):
    movie("in.mov", pan(2), stored="yuv420p10le", color_trc=transfer, color_primaries=9)
    assert (
        main(["video", "in.mov", "-o", "out.mp4"]) == main(["video", "in.mov", "-o", "a.gif"]) == 0
    )
    source, written, gif = map(pymsocl.read_video, ("in.mov", "out.mp4", "a.gif"))
    assert written.color_tags == (9, transfer)
    source, written, gif = (next(iter(each)).astype(int) for each in (source, written, gif))
    assert np.median(abs(written - source)) < 600
    assert np.median(abs(gif - source // 257)) > 8


def test_a_video_that_changes_size_keeps_its_first():
    name = joined("in.h264", pan(3), [frame[::2, ::2] for frame in pan(3)])
    frames = np.array(list(pymsocl.read_video(name)), int)
    assert abs(frames[3:] - frames[:3]).mean() < 9


@pytest.mark.parametrize("kept", [0.5, 0.85])
@pytest.mark.parametrize(
    ("name", "codec", "stored"),
    [
        ("in.mkv", "ffv1", "yuv420p"),
        ("in.avi", "mjpeg", "yuvj420p"),
        ("in.webm", "libvpx", "yuv420p"),
        ("in.gif", "gif", "rgb8"),
    ],
)
def test_a_truncated_video_is_refused(name, codec, stored, kept, capsys):
    frames = np.random.default_rng(0).integers(0, 99, (40, 32, 48, 3), np.uint8)
    assert len(list(pymsocl.read_video(movie(name, frames, codec, stored)))) == 40
    os.truncate(name, int(os.path.getsize(name) * kept))
    assert main(["video", name, "--labels", "labels.tif"]) == 1
    assert "truncated" in capsys.readouterr().err
    assert os.listdir() == [name]


@pytest.mark.parametrize(
    ("name", "sound", "output"),
    [
        ("in.mp4", "aac", "out.mp4"),
        ("in.mkv", "flac", "out.mov"),
        ("in.avi", "pcm_s16le", "out.mkv"),
    ],
)
def test_sound_is_carried_over_in_step(name, sound, output):
    """It is longer than the frames, which must not pass for a truncated file."""
    assert main(["video", movie(name, pan(15), "mpeg4", sound=sound), "-o", output]) == 0
    with av.open(output) as file:
        frames = list(file.decode(audio=0))
    loud = np.flatnonzero(abs(np.hstack([frame.to_ndarray()[0] for frame in frames])) > 0.2)
    assert frames[0].time + loud[[0, -1]] / 48000 == pytest.approx([0.5, 1], abs=0.05)


def test_a_fast_video_keeps_its_speed_as_a_gif():
    assert main(["video", movie("in.mp4", pan(24), rate=120), "-o", "out.gif"]) == 0
    with Image.open("out.gif") as gif:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert min(delays) >= 20
    assert sum(delays) == pytest.approx(200, abs=25)
