"""No output loses what was there, and each looks as it should."""

import errno
import os
import signal
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pyogrio
import pytest
import tifffile
from PIL import Image, ImageCms
from rasters import write
from scenes import fields

import pymsocl
from pymsocl.cli import main

PHOTO = np.uint8(fields(30, 220, 3))
POLYGONS = ["raster", "in.tif", "-o", "a.tif", "--polygons", "map.gpkg"]
posix = pytest.mark.skipif(os.name != "posix", reason="it needs modes or signals")
pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.fixture
def survey(in_a_folder):
    """An editor's connection to a GeoPackage with another layer."""
    write("in.tif", PHOTO)
    point = np.array([struct.pack("<BIdd", 1, 1, 5, 6)], object)
    pyogrio.raw.write(
        "map.gpkg", point, [], [], layer="survey", geometry_type="Point", crs="EPSG:4326"
    )
    with closing(sqlite3.connect("map.gpkg", isolation_level=None)) as editor:
        editor.execute("create table notes(text)")
        yield editor


def counts(database, *tables):
    assert database.execute("pragma integrity_check").fetchone() == ("ok",)
    return [database.execute(f"select count(*) from {each}").fetchone()[0] for each in tables]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_geopackage_keeps_its_other_layers_while_open(survey, journal):
    survey.executescript(f"pragma journal_mode={journal}; insert into notes values ('mine')")
    assert main(POLYGONS) == 0
    assert counts(survey, "survey", "notes", "regions") == [1, 1, 16]
    assert main([*POLYGONS, "--min-size", "99999"]) == 0
    assert counts(survey, "survey", "notes", "regions") == [1, 1, 1]
    assert pyogrio.read_info("map.gpkg", layer="regions")["features"] == 1


def test_an_edit_during_the_run_is_not_lost(survey):
    def progress(stage, done, total):
        if stage == "polygons":
            survey.execute("insert into notes values ('new')")

    with pytest.raises(pymsocl.FileError, match="changed it meanwhile"):
        pymsocl.segment_raster("in.tif", "a.tif", polygons="map.gpkg", progress=progress)
    assert not os.path.exists("a.tif")
    assert main(POLYGONS) == 0
    assert counts(survey, "notes", "regions") == [2, 16]


def test_an_open_transaction_is_waited_for_and_then_named(survey, capsys):
    survey.executescript("begin immediate; insert into notes values ('unsaved')")
    assert main(POLYGONS) == 1
    assert "locked" in capsys.readouterr().err
    survey.execute("commit")
    assert counts(survey, "survey", "notes") == [1, 1]


def test_a_file_that_is_no_geopackage_stays():
    write("in.tif", PHOTO)
    Path("map.gpkg").write_text("my notes, misnamed" * 20)
    assert main(POLYGONS) == 1
    assert Path("map.gpkg").read_text().startswith("my notes")


def test_a_batch_replaces_files_among_its_inputs_only_if_told(capsys):
    for name in ("a.jpg", "b.jpg", "b.png"):
        iio.imwrite(name, PHOTO[:40])
    before, command = Path("b.png").read_bytes(), ["segment", "a.jpg", "b.jpg", "-o"]
    assert main([*command, "./"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (Path("b.png").read_bytes(), len(os.listdir())) == (before, 3)
    assert main([*command, "out/"]) == main([*command, "out/"]) == 0
    assert main([*command, "./", "--overwrite"]) == 0
    assert Path("b.png").read_bytes() != before


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize(
    "command", ["segment in.tif --labels", "raster in.tif -o", "video in.tif --labels"]
)
def test_a_replaced_file_keeps_its_mode_and_loses_its_sidecars(command, mode):
    write("in.tif", PHOTO)
    for name in ("a.tif", "a.tif.ovr", "a.tif.aux.xml", "a.tif.msk", "a.tfw", "a.txt"):
        Path(name).write_text("earlier")
    os.chmod("a.tif", mode)
    assert main([*command.split(), "a.tif"]) == 0
    assert os.stat("a.tif").st_mode & 0o777 == mode
    assert sorted(os.listdir()) == ["a.tif", "a.txt", "in.tif"]


@posix
@pytest.mark.parametrize(("ending", "left"), [("SIGTERM", 1), ("SIGKILL", 2)])
def test_a_killed_run_leaves_nothing_after_the_next(ending, left):
    tifffile.imwrite("in.tif", PHOTO)
    code = f"""import os, signal; from pymsocl.cli import main
os.replace = lambda *_: os.kill(os.getpid(), signal.{ending})
main("segment in.tif -o a.png".split())"""
    status = subprocess.run([sys.executable, "-c", code], capture_output=True).returncode
    assert (status == -signal.SIGKILL, len(os.listdir())) == (ending == "SIGKILL", left)
    assert main(["segment", "in.tif", "-o", "b.png"]) == 0
    assert sorted(os.listdir()) == ["b.png", "in.tif"]


@posix
def test_a_file_system_without_locks(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr("fcntl.flock", refuse)
    assert pymsocl.segment_raster(write("in.tif", PHOTO), "a.tif").n_regions == 16


@pytest.mark.parametrize("source", ["in.png", "in.jpg", "in.tif", "in.webp"])
def test_a_colour_profile_is_carried_over(source):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(PHOTO[:48, :48]).save(source, icc_profile=profile)
    for output in ("a.png", "a.jpg", "a.tif", "a.webp", "a.avif"):
        assert main(["segment", source, "-o", output, "--overlay", "over" + output]) == 0
        for name in (output, "over" + output):
            with Image.open(name) as picture:
                assert picture.info["icc_profile"] == profile


@pytest.mark.parametrize("command", ["segment", "smooth"])
@pytest.mark.parametrize(
    "image",
    [
        np.uint16(fields(300, 2000, 3)),
        np.uint16(fields(0, 4000)),
        np.uint8(fields(0, 15)),
        fields(0, 1e-3),
    ],
)
def test_a_format_for_looking_at_is_stretched(image, command):
    tifffile.imwrite("in.tif", image)
    assert main([command, "in.tif", "-o", "a.png"]) == 0
    assert np.ptp(pymsocl.read_image("a.png")) == 255


@pytest.mark.parametrize("image", [PHOTO // 9, PHOTO[..., 0] * np.uint16(257)])
def test_a_picture_keeps_its_values(image):
    iio.imwrite("in.png", image)
    assert main(["segment", "in.png", "-o", "a.png"]) == 0
    assert np.array_equal(pymsocl.read_image("a.png"), image)
