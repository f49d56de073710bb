"""Runs that are refused, interrupted, resumed or spread over a cluster."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from rasters import fields, read, write

import pymsocl
from pymsocl.cli import commands as cli
from pymsocl.raster import pieces

STAGES = (
    *("survey", "clusters", "pieces", "merging", "regions", "labels"),
    *("statistics", "mean_image", "table", "outlines", "polygons"),
)
IMAGE = fields(260, 600)


@pytest.fixture(scope="module")
def expected():
    return pymsocl.segment(IMAGE, spatial_bandwidth=5)


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "scene.tif", IMAGE)


def run(source="scene.tif", target="labels.tif", **options):
    return pymsocl.segment_raster(source, target, **{"tile_size": 256, "threads": 1} | options)


def interrupt(stage, after=1, **options):
    def progress(name, done, total):
        if name == stage and done >= min(after, total):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(progress=progress, **options)


def files():
    return set(os.listdir()) - {"scene.tif"}


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("stage", STAGES)
def test_an_interrupted_run_leaves_no_output_and_goes_on(stage, expected, monkeypatch):
    outputs = {"mean_image": "mean.tif", "regions": "table.csv", "polygons": "regions.gpkg"}
    clustered, split_tile = [], pieces.split_tile

    def noting(scene, tile, threads):
        clustered.append(tile)
        split_tile(scene, tile, threads)

    monkeypatch.setattr(pieces, "split_tile", noting)
    interrupt(stage, **outputs)
    assert files() <= {"labels.tif.pymsocl-work"}
    before, result = len(clustered), run(**outputs)
    assert (result.n_resumed, len(clustered)) == (before, result.n_tiles)
    assert files() == {"labels.tif", *outputs.values()}
    assert np.array_equal(read("labels.tif"), expected.labels)
    assert np.array_equal(read("mean.tif"), expected.mean_image())


@pytest.mark.skipif(os.name != "posix", reason="it needs fork or signals")
def test_a_killed_process_goes_on_from_its_tiles(expected, capsys):
    killed = python(
        "import os, pymsocl\n"
        "def progress(stage, done, total):\n"
        "    if (stage, done) == ('clusters', 4): os.kill(os.getpid(), 9)\n"
        "pymsocl.segment_raster('scene.tif', 'a.tif', tile_size=256, threads=1, progress=progress)"
    )
    assert (killed.returncode, files()) == (-signal.SIGKILL, {"a.tif.pymsocl-work"})
    assert cli.main(["raster", "scene.tif", "-o", "a.tif", "--tile-size", "256"]) == 0
    assert "in 6 tiles (4 from an earlier run)" in capsys.readouterr().out
    assert np.array_equal(read("a.tif"), expected.labels)


@pytest.mark.parametrize("change", ["pixel", "nodata", "seed", "bands", "tiles", "version"])
def test_steps_of_another_input_or_settings_are_not_used(scene, change, monkeypatch):
    interrupt("merging")
    stamp, image = scene.stat(), IMAGE.copy()
    image[259, 599, 2] += change == "pixel"
    write(scene, image, nodata=7 if change == "nodata" else None)
    os.utime(scene, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    monkeypatch.setattr(pymsocl, "__version__", pymsocl.__version__ + "1" * (change == "version"))
    options = {"seed": {"seed": 1}, "bands": {"bands": [3, 2, 1]}, "tiles": {"tile_size": 512}}
    assert run(**options.get(change, {})).n_resumed == 0
    assert files() == {"labels.tif"}


def test_damaged_steps_are_done_again_and_other_files_stay(tmp_path, expected):
    interrupt("merging")
    folder = tmp_path / "labels.tif.pymsocl-work"
    cut, flipped, empty = sorted(folder.glob("*-pieces-*"))[:3]
    cut.write_bytes(cut.read_bytes()[:-9])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x55")
    empty.write_bytes(b"")
    (folder / "notes.txt").write_text("theirs")
    assert run().n_resumed == 3
    assert np.array_equal(read("labels.tif"), expected.labels)
    assert os.listdir(folder) == ["notes.txt"]


def test_an_input_that_changes_during_the_run(scene):
    def progress(stage, done, total):
        if (stage, done) == ("clusters", 2):
            write(scene, IMAGE[::-1], compress="lzw")

    with pytest.raises(pymsocl.FileError, match="changed during the run"):
        run(progress=progress)
    assert files() <= {"labels.tif.pymsocl-work"}
    assert run(write(scene, IMAGE)).n_resumed == 0


def test_two_runs_cannot_share_a_target():
    def progress(stage, done, total):
        if stage == "regions":
            with pytest.raises(pymsocl.FileError, match="another run is writing labels"):
                run()
            refused.append(stage)

    refused = []
    run(progress=progress)
    assert refused


@pytest.fixture
def limit_files():
    """A limit on the size of files fails their writes as a full disk does. None lifts it."""
    resource = pytest.importorskip("resource")
    usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size or usual, most))

    yield limit
    limit(None)


@pytest.mark.parametrize(
    ("stage", "output"),
    [
        ("clusters", "pymsocl-work"),
        ("labels", "labels.tif"),
        ("mean_image", "mean.tif"),
        ("outlines", "regions.gpkg"),
    ],
)
def test_a_disk_that_takes_no_more(tmp_path, expected, limit_files, stage, output):
    outputs = {"mean_image": "mean.tif", "polygons": "regions.gpkg"}

    def progress(name, done, total):
        if name == stage and done == (1 if stage == "clusters" else total):
            limit_files(2000)

    (tmp_path / "labels.tif").write_text("earlier")
    with pytest.raises(pymsocl.FileError, match=f"cannot write .*{output}: .*same command"):
        run(progress=progress, **outputs)
    limit_files(None)
    assert files() == {"labels.tif", "labels.tif.pymsocl-work"}
    assert (tmp_path / "labels.tif").read_text() == "earlier"
    assert run(**outputs).n_resumed
    assert np.array_equal(read("labels.tif"), expected.labels)


def test_a_disk_that_fills_up_with_the_polygons_index(limit_files):
    options = {"polygons": "a.gpkg", "tile_size": 600}
    run(**options)
    size = os.path.getsize("a.gpkg")
    os.remove("a.gpkg")

    def progress(stage, done, total):
        if (stage, done) == ("outlines", total):
            limit_files(size - 1)

    with pytest.raises(pymsocl.FileError, match=r"cannot write a\.gpkg: .*MiB free"):
        run(progress=progress, **options)
    limit_files(None)


@pytest.mark.skipif(os.name != "posix", reason="it needs fork or signals")
def test_a_cluster_that_loses_a_worker(expected):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        alive = list(client.run(os.getpid).values())

        def progress(stage, done, total):
            if (stage, done) == ("clusters", 1):
                os.kill(alive.pop(), signal.SIGKILL)

        run(scheduler=client, progress=progress)
        assert len(alive) == 1
        assert np.array_equal(read("labels.tif"), expected.labels)

        outputs = "-o", "b.tif", "--mean-image", "mean.tif", "--polygons", "b.gpkg"
        assert (
            cli.main(["raster", "scene.tif", *outputs, "--scheduler", cluster.scheduler_address])
            == 0
        )
        assert np.array_equal(read("mean.tif"), expected.mean_image())

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pymsocl, "__version__", "0.0.1")
            with pytest.raises(ImportError, match="a worker has pymsocl"):
                run(scheduler=client)


def test_progress(capsys):
    reports = []
    result = run(progress=lambda *report: reports.append(report))
    assert list(dict.fromkeys(stage for stage, _, _ in reports)) == [*STAGES[:6], "done"]
    assert [done for stage, done, _ in reports if stage == "clusters"] == list(range(7))
    assert list(result.timings) == [*STAGES[:6], "total"]
    run(progress=True, polygons="a.gpkg")
    assert "100%" in (last := capsys.readouterr().err.split("\r")[-1])
    assert "00:00 left" in last


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"preset": "paper-speed"}, ValueError, "cannot work in tiles"),
        ({"n_regions": 5}, ValueError, "whole image's hierarchy"),
        ({"mask": IMAGE > 0}, ValueError, "nodata value"),
        ({"radius": 5}, TypeError, "not an option"),
        ({"spatial_bandwidth": 0.02}, ValueError, "2%"),
        ({"range_bandwidth": 0.03}, ValueError, "3%"),
        ({"value_range": [(0, 9)] * 2}, ValueError, "3 bands"),
        ({"bands": [1, 2], "color_space": "lab"}, ValueError, "2 bands"),
        ({"bands": [0, 1]}, ValueError, "from 1 to 3"),
        ({"bands": "123"}, TypeError, "list of band numbers"),
        ({"tile_size": 0}, ValueError, "tile_size=0"),
        ({"device": "tpu"}, ValueError, "unknown"),
        ({"scheduler": 8786}, TypeError, "address"),
        ({"progress": "yes"}, TypeError, "progress="),
        ({"target": "scene.tif"}, ValueError, "is the input"),
        ({"target": "labels.png"}, ValueError, "must end in"),
        ({"target": "no/labels.tif"}, OSError, "no folder"),
        ({"mean_image": "labels.tif"}, ValueError, "two outputs"),
        ({"polygons": "regions.shp"}, ValueError, "gpkg"),
        ({"source": "missing.tif"}, OSError, "cannot read missing.tif: No such file"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_refusals_leave_nothing(options, error, words):
    with pytest.raises(error, match=words):
        run(**options)
    assert not files()


def test_rasters_that_cannot_be_segmented(tmp_path, scene):
    with pytest.raises(TypeError, match="complex"):
        run(write(tmp_path / "radar.tif", np.ones((9, 9), np.complex64)))
    huge = '<VRTDataset rasterXSize="{0}" rasterYSize="{0}"><VRTRasterBand/></VRTDataset>'
    with pytest.raises(ValueError, match="the limit is 4194304 a side"):
        run(huge.format(5_000_000))
    with pytest.raises(ValueError, match="smaller tile_size or spatial_bandwidth"):
        run(huge.format(50_000), spatial_bandwidth="2%")
    for cut in (scene, write(tmp_path / "a.jpg", IMAGE, "JPEG")):
        cut.write_bytes(cut.read_bytes()[:-3000])
        with pytest.raises(pymsocl.FileError, match=f"cannot read .*{cut.name}"):
            run(cut)
    assert files() == {"radar.tif", "a.jpg"}


def test_the_command(capsys):
    options = "--bands", "3,1", "--min-size", "50", "--range-bandwidth", "5%"
    assert cli.main(["raster", "scene.tif", "-o", "a.tif", "--regions", "a.csv", *options]) == 0
    wanted = pymsocl.segment(
        IMAGE[..., [2, 0]], spatial_bandwidth=5, min_size=50, range_bandwidth="5%"
    )
    assert capsys.readouterr().out.startswith(f"600 x 260 pixels, {wanted.n_regions} regions")
    assert np.array_equal(read("a.tif"), wanted.labels)
    assert cli.main(["raster", "scene.tif", "-o", "b.tif", "--preset", "paper-quality"]) == 2
    assert cli.main(["raster", "a.csv", "-o", "b.tif"]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 2


def test_the_extra_is_needed_only_for_rasters():
    outcome = python(
        "import sys; sys.modules.update(rasterio=None, dask=None, pyogrio=None, locket=None)\n"
        "from pymsocl.cli import main; sys.exit(main(['raster', 'scene.tif', '-o', 'a.tif']))"
    )
    assert outcome.stderr == 'pymsocl: rasters need rasterio: install pymsocl\'s "raster" extra\n'
