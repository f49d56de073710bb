"""Holds what every step of the method is given: the plan for an image, and where it runs."""

from typing import NamedTuple

from pymsocl.arrays.colour import ColourMap, colour_map
from pymsocl.backends.grid import PerAxis
from pymsocl.backends.protocol import Backend
from pymsocl.method.layout import Layout, lay_out
from pymsocl.monitor import Monitor
from pymsocl.options.settings import Settings


class Plan(NamedTuple):
    """All that decides an image's labels, beside its pixels."""

    settings: Settings
    colours: ColourMap
    layout: Layout


class Run(NamedTuple):
    """A `Plan`, and the means to carry it out. These never change a label."""

    settings: Settings
    colours: ColourMap
    layout: Layout
    backend: Backend
    threads: int
    monitor: Monitor


def make_plan(shape: PerAxis, bands: int, settings: Settings, *, to_show: bool = False) -> Plan:
    """Plan for a (z, y, x) shape. With `to_show`, the features will become a picture."""
    colours = colour_map(bands, settings, to_show=to_show)
    layout = lay_out(shape, bands, settings.bandwidths, colours.range2, settings.procedure)
    return Plan(settings, colours, layout)
