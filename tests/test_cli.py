import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest
from PIL import Image
from scenes import patchwork

import pymsocl
from pymsocl import files
from pymsocl.cli import main

IMAGE = patchwork((60, 90))[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iio.imwrite("in.png", IMAGE)
    return tmp_path


def read(name):
    return iio.imread(name, plugin="pillow")


def test_segment_writes_what_python_gives(capsys):
    command = "segment in.png -o out.png --labels labels.tif --preset speed --spatial-bandwidth 7"
    assert main([*command.split(), "--range-bandwidth", "2%", "--min-size", "3"]) == 0
    expected = pymsocl.segment(
        IMAGE, preset="speed", spatial_bandwidth=7, range_bandwidth="2%", min_size=3
    )
    assert np.array_equal(read("out.png"), expected.mean_image())
    assert np.array_equal(read("labels.tif"), expected.labels)
    assert f"90 x 60 pixels, {expected.n_regions} regions" in capsys.readouterr().out


@pytest.mark.parametrize("suffix", [*files.PICTURE_FORMATS, ".PNG"])
def test_every_picture_format(suffix):
    assert main(["segment", "in.png", "-o", f"out{suffix}"]) == 0
    error = read(f"out{suffix}") - pymsocl.segment(IMAGE).mean_image().astype(int)
    assert np.abs(error).mean() <= (5 if suffix.startswith(".jp") else 0)


def test_labels_past_16_bits_survive(folder):
    labels = np.arange(1, 90001, dtype=np.int32).reshape(300, 300)
    files.write_image(folder / "labels.tif", labels)
    assert np.array_equal(read("labels.tif"), labels)


@pytest.mark.parametrize(
    ("mode", "name", "plain"),
    [
        ("L", "x.png", "L"),
        ("LA", "x.png", "L"),
        ("1", "x.png", "L"),
        ("P", "x.png", "RGB"),
        ("RGBA", "x.png", "RGB"),
        ("CMYK", "x.tif", "RGB"),
        ("RGB", "x.tif", "RGB"),
    ],
)
def test_pictures_are_read_upright_as_grey_or_rgb(folder, mode, name, plain):
    picture, exif = Image.fromarray(IMAGE).convert(mode), Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(name, exif=exif)
    assert np.array_equal(files.read_picture(folder / name), picture.convert(plain))


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "required: command"),
        ("segment in.png", 2, "nothing to write"),
        ("segment in.png -o out.txt", 2, "must end in one of .png"),
        ("segment in.png --labels out.png", 2, "must end in one of .tif"),
        ("segment in.png -o in.png", 2, "is the input"),
        ("segment in.png -o link.png", 2, "is the input"),
        ("segment in.png -o a.tif --labels ./a.tif", 2, "give each its own file"),
        ("segment in.png -o out.png --spatial-bandwidth 0.02", 2, 'use "2%"'),
        ("segment in.png -o out.png --range-bandwidth wide", 2, "invalid bandwidth value"),
        ("segment in.png -o out.png --device opencl:99", 1, "was not found"),
        ("segment in.png -o nowhere/out.png", 1, "no folder nowhere"),
        ("segment in.png -o folder.png", 1, "cannot write folder.png"),
        ("segment missing.png -o out.png", 1, "No such file"),
        ("segment \x1b[2J.png -o out.png", 1, r"\x1b[2J.png"),
        ("segment empty.png -o out.png", 1, "not a known image format"),
        ("segment cut.png -o out.png", 1, "truncated"),
        ("segment deep.png -o out.png", 1, "8 bits"),
        ("segment clear.png -o out.png", 1, "transparent"),
        ("segment moving.gif -o out.png", 1, "several frames"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(folder, capsys, command, status, message):
    (folder / "folder.png").mkdir()
    (folder / "link.png").symlink_to("in.png")
    (folder / "empty.png").touch()
    (folder / "cut.png").write_bytes((folder / "in.png").read_bytes()[:2000])
    iio.imwrite("deep.png", IMAGE[..., 0].astype(np.uint16) * 257)
    iio.imwrite("clear.png", np.dstack([IMAGE, IMAGE[..., 0]]))
    iio.imwrite("moving.gif", [IMAGE, IMAGE[::-1]])

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    assert main(command.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents() == before


def test_deep_colour_is_refused_and_not_cut_to_8_bits(data):
    for name in ("pngsuite/valid/basn2c16.png", "misc/rgb16.tiff", "misc/rgb16_planar.tiff"):
        with pytest.raises(files.FileError, match="8 bits"):
            files.read_picture(data / "formats" / name)


def test_devices_lists_each_by_its_name(capsys):
    assert main(["devices"]) == 0
    lines = capsys.readouterr().out.splitlines()
    for line, device in zip(lines, pymsocl.devices(), strict=False):
        assert line.split()[0] == str(device)
    assert len(lines) >= len(pymsocl.devices())


def test_demo_needs_no_file():
    done = subprocess.run([sys.executable, "-m", "pymsocl", "demo"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "4896 x 3264 pixels" in done.stdout
    before, after = np.hsplit(read("pymsocl-demo.png").astype(int), 2)
    assert 0 < np.abs(before - after).mean() < 10
