"""The options of `segment`, as the commands take them."""

import argparse
from collections.abc import Collection
from typing import Any

from pymsocl.handles import Anisotropic
from pymsocl.settings import COLOR_SPACES, PRESETS


def bandwidth(text: str) -> float | str:
    return text if "%" in text else float(text)


OPTIONS: dict[str, tuple[Any, str | tuple[str, ...], str]] = {
    "n_regions": (int, "N", "exactly so many regions, cut from a hierarchy"),
    "preset": (str, "NAME", f"{', '.join(PRESETS)}; the other options override it"),
    "spatial_bandwidth": (bandwidth, "HS", "pixels, or a share of the longest side such as 2%%"),
    "range_bandwidth": (bandwidth, "HR", "in the image's units, or a share such as 3%%"),
    "value_range": (float, ("LOW", "HIGH"), "what a share is of; give it once, or for each band"),
    "color_space": (str, "NAME", ", ".join(COLOR_SPACES)),
    "min_size": (int, "PIXELS", "smaller regions join a neighbour"),
    "sampling": (str, "NAME", "adaptive, or dense for a kernel at every pixel"),
    "abridging": (float, "SHARE", "a round ends once this share of its kernels has converged"),
    "kernels_per_round": (int, "N", "the most kernels that start together"),
    "max_iter": (int, "N", "the most steps that a kernel takes"),
    "kernel": (str, "NAME", "gaussian or anisotropic; each of the next four implies anisotropic"),
    "kernel_scale": (float, "FACTOR", "of the kernels' axes, from 0.5 to 2; default: 1"),
    "eccentricity": (float, "POWER", "from 1 to 2, for longer kernels; default: 1.5"),
    "static_bias": (float, "SHARE", "from 0 to 0.95, for larger still regions; default: 0.75"),
    "fixed_color": (bool, "", "the range bandwidth does not grow with a kernel"),
    "threads": (int, "N", "CPU threads"),
    "seed": (int, "N", "decides which pixels are sampled"),
}
FOR_REGIONS_ONLY = ("n_regions", "min_size")
HANDLES = {"kernel_scale": "scale", "eccentricity": "eccentricity", "static_bias": "static_bias"}
PASSED_ON = ("device", "spacing", "temporal_bandwidth")
"""Options that only some commands add."""


def add_options(command: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    for name, (kind, metavar, meaning) in OPTIONS.items():
        form: dict[str, Any] = {"type": kind, "metavar": metavar}
        if kind is bool:
            form = {"action": "store_true"}
        elif name == "value_range":
            form |= {"nargs": 2, "action": "append"}
        if name not in without:
            command.add_argument("--" + name.replace("_", "-"), help=meaning, **form)


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = vars(arguments)
    options = {name: given[name] for name in (*OPTIONS, *PASSED_ON) if given.get(name) is not None}
    handles = {field: options.pop(name) for name, field in HANDLES.items() if name in options}
    if options.pop("fixed_color"):
        handles["tie_color"] = False
    if handles:
        if options.get("kernel", "anisotropic") != "anisotropic":
            raise ValueError(f"--kernel {options['kernel']} has no handles; only anisotropic does")
        options["kernel"] = Anisotropic(**handles)
    return options
