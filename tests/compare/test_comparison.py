import json
import sys

import imageio.v3 as iio
import pytest
from scenes import patchwork

import pymsocl
from pymsocl.cli import main
from pymsocl.compare import comparison

IMAGE = patchwork((90, 120))[0]


def compare(**options):
    return pymsocl.compare_devices(IMAGE, repeats=3, threads=2, spatial_bandwidth=6, **options)


def test_rows_are_both_baselines_and_then_every_device():
    result = compare()
    others = [(str(device), 2) for device in pymsocl.devices()[1:]]
    rows = result.rows
    assert [(row["device"], row["threads"]) for row in rows] == [("cpu", 1), ("cpu", 2), *others]
    for row in rows:
        assert 0 < row["seeking"] < row["total"]
        assert row["fastest"] <= row["total"] <= row["slowest"]
        assert row["speed_up_one_thread"] == rows[0]["total"] / row["total"]
        assert row["speed_up_all_threads"] == rows[1]["total"] / row["total"]
    assert str(result).count("identical") == len(rows)
    saved = json.loads(result.to_json())
    assert (saved["rows"], saved["settings"]["spatial_bandwidth"]) == (rows, 6)


def spoil(monkeypatch, change):
    """Passes each result of the second baseline, and its run's number, through `change`."""
    runs = iter(range(99))

    def segment(image, **options):
        result = pymsocl.segment(image, **options)
        if options["threads"] == 2:
            change(result, next(runs))
        return result

    monkeypatch.setattr(comparison, "segment", segment)


def test_the_warm_up_is_kept_out_of_the_median(monkeypatch):
    spoil(monkeypatch, lambda result, run: result.timings.update(total=[9, 1, 5, 2][run]))
    row = compare(devices="cpu").rows[1]
    assert [row[key] for key in ("warm_up", "fastest", "total", "slowest")] == [9, 1, 2, 5]


def test_one_wrong_pixel_in_one_run_is_reported(monkeypatch):
    def change(result, run):
        result.labels[5, 5] += run == 2

    spoil(monkeypatch, change)
    result = compare(devices="cpu")
    assert [row["identical"] for row in result.rows] == [True, False]
    assert "DIFFERENT" in str(result)


def test_a_device_that_fails_gets_a_row_and_status_1(opencl, monkeypatch, tmp_path, capsys):
    def fail(*_, **__):
        raise pymsocl.DeviceError("out of order")

    monkeypatch.setattr("pymsocl.backends.opencl.backend.OpenCLBackend.run", fail)
    first, _, failed = compare(devices=[opencl]).rows
    assert (failed["error"], failed["total"], failed.keys()) == ("out of order", None, first.keys())
    iio.imwrite(tmp_path / "in.png", IMAGE)
    assert main(["compare", str(tmp_path / "in.png"), "--plot", str(tmp_path / "plot.png")]) == 1
    assert "FAILED" in capsys.readouterr().out


def test_a_devices_name_stays_text_in_the_plot(tmp_path):
    result = compare(devices="cpu")
    result.rows[0]["name"] = r"$\nonsense{$"
    figure = result.plot()
    figure.savefig(tmp_path / "plot.png")
    assert figure.axes[0].get_yticklabels()[0].get_text().startswith(r"$\nonsense{$")


def test_the_command_makes_its_own_picture_and_writes_json_and_a_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "compare --json out.json --plot out.png --repeats 1 --device cpu --preset speed"
    assert main(command.split()) == 0
    saved = json.loads((tmp_path / "out.json").read_text())
    assert (saved["shape"], saved["settings"]["preset"]) == ([3264, 4896, 3], "speed")
    assert iio.imread("out.png").std() > 0


def test_a_plot_without_matplotlib_is_refused_before_the_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["compare", "--plot", str(tmp_path / "out.png")]) == 1
    assert capsys.readouterr() == (
        "",
        """pymsocl: a plot needs matplotlib: install pymsocl's "plot" extra\n""",
    )


def test_bad_arguments():
    with pytest.raises(ValueError, match="repeats=0"):
        pymsocl.compare_devices(IMAGE, repeats=0)
    with pytest.raises(TypeError, match="devices="):
        pymsocl.compare_devices(IMAGE, device="cpu")
