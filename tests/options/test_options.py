"""One declaration gives an option's keyword, docstring, flag and row in the manual."""

import inspect

import numpy as np
import pytest
import tables

import pymsocl
from pymsocl.api import FitOptions
from pymsocl.cli.commands import COMMANDS, make_parser
from pymsocl.cli.flags import given_options
from pymsocl.options.keywords import HierarchyOptions, Options, SegmentOptions, VolumeOptions
from pymsocl.raster.options import RasterOptions
from pymsocl.video.segmentation import VideoOptions

FUNCTIONS = {
    pymsocl.segment: SegmentOptions,
    pymsocl.segment_volume: VolumeOptions,
    pymsocl.hierarchy: HierarchyOptions,
    pymsocl.smooth: Options,
    pymsocl.fit_kernels: FitOptions,
    pymsocl.segment_video: VideoOptions,
    pymsocl.segment_raster: RasterOptions,
}
IMAGE = np.arange(120, dtype=np.uint8).reshape(10, 12)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_signatures_and_docstrings_have_every_option(function):
    declared, parameters = FUNCTIONS[function].declared(), inspect.signature(function).parameters
    keywords = {
        name: each.default for name, each in parameters.items() if each.kind == each.KEYWORD_ONLY
    }
    assert keywords == {name: option.default for name, option in declared.items()}
    for name, option in declared.items():
        assert option.meaning.endswith(".")
        assert f"{name}: {option.meaning}" in " ".join(function.__doc__.split())


def test_the_image_may_be_named_but_options_must_be():
    assert pymsocl.segment(image=IMAGE, seed=1).settings.seed == 1
    with pytest.raises(TypeError, match="by name"):
        pymsocl.segment(IMAGE, 30)


def test_a_video_refuses_a_bad_option_before_its_first_frame():
    with pytest.raises(ValueError, match="max_iter=0"):
        pymsocl.segment_video([IMAGE], max_iter=0)


@pytest.mark.parametrize("page", tables.TABLES)
def test_the_manual_has_the_declared_options(page):
    """tests/options/tables.py brings it up to date."""
    assert (tables.DOCS / page).read_text("utf-8") == tables.updated(page)


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"devices"}))
def test_the_help_has_groups_and_defaults(command, capsys):
    with pytest.raises(SystemExit):
        make_parser().parse_args([command, "--help"])
    text = capsys.readouterr().out
    assert {"outputs:", "size of the regions:", "mean shift:"} < {*text.splitlines()}
    steps = "3, or 40 with dense sampling or a paper preset"
    for default in ("quality", "3%, or 4% under a speed preset", steps, "1.5"):
        assert f"(default: {default})" in " ".join(text.split())
    assert "`" not in text


def test_flags_become_keywords():
    words = "segment a.png --value-range 0 9 --value-range 1 5 --kernel-scale 2 --fixed-color"
    assert given_options(make_parser().parse_args([*words.split(), "--min-size", "0"])) == {
        "value_range": [[0, 9], [1, 5]],
        "min_size": 0,
        "kernel": pymsocl.Anisotropic(scale=2, tie_color=False),
    }
