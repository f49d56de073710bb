import itertools
import os
import subprocess
import sys
import threading
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import rasterio
import tifffile
from scenes import checkerboard, patchwork

import pymsocl
from pymsocl.cli import batch, main
from pymsocl.io import writing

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


@pytest.mark.parametrize("suffix", [*writing.PICTURE_FORMATS, ".PNG"])
def test_every_picture_format(suffix):
    assert main(["segment", "in.png", "-o", f"out{suffix}"]) == 0
    error = read(f"out{suffix}") - pymsocl.segment(IMAGE).mean_image().astype(int)
    assert np.abs(error).mean() <= (5 if suffix in (".jpg", ".jpeg", ".avif") else 0)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "required: command"),
        ("segment in.png", 2, "nothing to write"),
        ("segment in.png -o out.txt", 2, "must end in one of .png"),
        ("segment in.png --labels out.jpg", 2, "must end in one of .tif"),
        ("segment in.png cut.png -o out.png", 2, "cannot all go to out.png"),
        ("segment in.png cut.png -o ./", 2, "is the input"),
        ("segment in.png in.jpg -o out/", 2, "give each its own file"),
        ("segment in.png --mask cut.png -o cut.png", 2, "is the input"),
        ("segment in.png cut.png -o out/ --abridging 6", 2, "such as 0.6"),
        ("segment in.png -o out.png --n-regions 100000", 2, "ask for fewer"),
        ("segment in.png -o out.png --value-range 9 3", 2, "each low below its high"),
        ("segment in.png -o out.png --frame 1", 1, "no frame 1"),
        ("smooth in.png -o out.png --min-size 3", 2, "unrecognized"),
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
        ("segment empty.png -o out.png", 1, "empty, damaged, or no PNG"),
        ("segment cut.png -o out.png", 1, "damaged or truncated"),
        ("segment moving.gif -o out.png", 1, "pymsocl segment --frame N"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(folder, capsys, command, status, message):
    (folder / "folder.png").mkdir()
    (folder / "link.png").symlink_to("in.png")
    (folder / "empty.png").touch()
    (folder / "cut.png").write_bytes((folder / "in.png").read_bytes()[:2000])
    iio.imwrite("moving.gif", [IMAGE, IMAGE[::-1]])

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    assert main(command.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents() == before


def test_every_output_of_a_transparent_picture(folder):
    alpha = np.where(np.arange(90) < 20, 0, 255).astype(np.uint8) * np.ones((60, 1), np.uint8)
    iio.imwrite("clear.png", np.dstack([IMAGE, alpha]))
    outputs = "-o out.png --labels labels.png --regions table.csv --overlay lines.webp"
    assert main(["segment", "clear.png", "--n-regions", "5", *outputs.split()]) == 0
    expected = pymsocl.segment(IMAGE, mask=alpha > 0, n_regions=5)
    assert np.array_equal(read("labels.png"), expected.labels)
    assert np.array_equal(read("out.png"), np.dstack([expected.mean_image(), alpha]))
    assert np.array_equal(read("lines.webp"), np.dstack([expected.overlay(), alpha]))
    table = np.genfromtxt("table.csv", delimiter=",", names=True, deletechars="")
    assert table.dtype.names == tuple(expected.regions)
    assert all(np.array_equal(table[name], column) for name, column in expected.regions.items())


@pytest.mark.parametrize("suffix", writing.PICTURE_FORMATS)
@pytest.mark.parametrize(
    ("dtype", "bands"), [("u1", 1), ("u2", 3), ("f4", 1), ("i2", 6), ("u1", 2)]
)
def test_a_tiff_keeps_values_and_nodata_and_any_format_shows_them(suffix, dtype, bands):
    image = patchwork((40, 50), bands)[0].squeeze().astype(dtype) + 1
    image[:9] = 0
    layout = {"photometric": "minisblack", "planarconfig": "contig" if bands > 1 else None}
    tifffile.imwrite("scene.tif", image, extratags=[(42113, "s", 0, "0")], **layout)
    assert main(["segment", "scene.tif", "-o", f"out{suffix}"]) == 0
    expected, found = (
        pymsocl.segment(image, mask=image.reshape(40, 50, -1)[..., 0] > 0),
        pymsocl.read_image(f"out{suffix}"),
    )
    assert found.shape[:2] == (40, 50)
    assert np.ma.getmaskarray(found)[:9].all() == (suffix not in writing.WITHOUT_ALPHA)
    if suffix in writing.TIFF:
        assert found.dtype == image.dtype
        assert np.array_equal(found.data, expected.mean_image())


def test_smooth_writes_what_python_gives():
    mask = np.indices((60, 90))[0] > 9
    iio.imwrite("mask.png", mask.astype(np.uint8))
    options = "--sampling dense --mask mask.png --value-range 0 200 --color-space lab"
    assert main(["smooth", "in.png", "-o", "out.png", *options.split()]) == 0
    expected = pymsocl.smooth(
        IMAGE, sampling="dense", mask=mask, value_range=(0, 200), color_space="lab"
    )
    assert np.array_equal(read("out.png"), np.dstack([expected, 255 * mask]))


def test_a_batch_carries_on_past_bad_files(folder, capsys):
    iio.imwrite("other.tif", IMAGE[::-1])
    iio.imwrite("tiny.png", IMAGE[:1, :1])
    (folder / "empty.jpg").touch()
    inputs = "empty.jpg in.png missing.png tiny.png other.tif in.png"
    assert main(f"segment {inputs} -o out/deep --labels out/ --n-regions 4".split()) == 1
    said = capsys.readouterr()
    assert said.out.splitlines()[-1] == "2 of 5 files done, 3 failed"
    for line, name in zip(
        said.err.splitlines(), ("empty.jpg", "missing.png", "tiny.png"), strict=True
    ):
        assert name in line
    written = {path.name for path in (folder / "out").rglob("*.*")}
    assert written == {"in.png", "other.tif", "in-labels.tif", "other-labels.tif"}
    expected = pymsocl.segment(IMAGE[::-1], n_regions=4)
    assert np.array_equal(read("out/other-labels.tif"), expected.labels)


def test_a_batch_reads_the_next_file_during_the_work(monkeypatch):
    iio.imwrite("next.png", IMAGE)
    next_is_read, read_file, segment = threading.Event(), batch.read_picture, pymsocl.segment

    def read_and_tell(path, *arguments, **options):
        if path.name == "next.png":
            next_is_read.set()
        return read_file(path, *arguments, **options)

    monkeypatch.setattr(batch, "read_picture", read_and_tell)
    monkeypatch.setattr(
        pymsocl, "segment", lambda *a, **k: next_is_read.wait(30) and segment(*a, **k)
    )
    assert main(["segment", "in.png", "next.png", "-o", "out/"]) == 0


@pytest.mark.parametrize("terminal", [True, False])
def test_a_batch_shows_progress_only_on_a_terminal(monkeypatch, capsys, terminal):
    iio.imwrite("next.png", IMAGE)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert main(["smooth", "in.png", "next.png", "-o", "out/"]) == 0
    assert ("/2" in capsys.readouterr().err) == terminal


def test_labels_past_16_bits_fit_a_tiff_and_are_refused_for_a_png(folder, capsys):
    iio.imwrite("board.png", checkerboard(260, 260))
    command = ["segment", "board.png", "--min-size", "0", "-o", "out.png", "--labels"]
    assert main([*command, "labels.png"]) == 1
    assert "cannot hold 67600 labels" in capsys.readouterr().err
    assert not {"labels.png", "out.png"} & {path.name for path in folder.iterdir()}
    assert main([*command, "labels.tif"]) == 0
    assert np.array_equal(read("labels.tif").ravel(), np.arange(1, 67601))


def test_a_full_disk_leaves_the_old_outputs(folder, capsys, monkeypatch):
    (folder / "out.png").write_text("old")
    write, calls = Path.write_bytes, itertools.count()

    def fill_up(path, content):
        write(path, content[:9])
        if next(calls):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert main(["segment", "in.png", "-o", "out.png", "--labels", "l.tif"]) == 1
    assert "cannot write l.tif: No space left" in capsys.readouterr().err
    assert {path.name for path in folder.iterdir()} == {"in.png", "out.png"}
    assert (folder / "out.png").read_text() == "old"


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pymsocl", "segment", "in.png", "-o", "out.png"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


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


@pytest.mark.parametrize("command", ["segment", "smooth"])
@pytest.mark.parametrize("shear", [0, 3])
def test_a_geotiff_keeps_its_place_and_nodata(command, shear):
    place = {
        "crs": rasterio.CRS.from_wkt(
            rasterio.CRS.from_proj4("+proj=laea +lat_0=47 +lon_0=8")
            .to_wkt()
            .replace("unknown", "Zürich")
        ),
        "transform": rasterio.Affine(10, shear, 5e5, shear, -10, 4e6),
    }
    bands = np.moveaxis(IMAGE, -1, 0).astype(np.int16)
    bands[:, :9] = -99
    with rasterio.open(
        "in.tif", "w", "GTiff", 90, 60, 3, dtype="int16", nodata=-99, **place
    ) as file:
        file.write(bands)
    more = ["--labels", "labels.tif", "--overlay", "overlay.tif"] * (command == "segment")
    assert main([command, "in.tif", "-o", "out.tif", *more]) == 0
    for name, nodata in zip(["out.tif", *more[1::2]], (-99, 0, None), strict=False):
        with rasterio.open(name) as file:
            assert (file.crs, file.transform, file.nodata) == (*place.values(), nodata)
            assert np.array_equal(file.dataset_mask() > 0, bands[0] != -99)
