"""What every task knows about the run."""

from dataclasses import dataclass

from pymsocl.colour import ColourMap
from pymsocl.device import Device
from pymsocl.layout import Layout
from pymsocl.raster.source import Source
from pymsocl.raster.workspace import Workspace
from pymsocl.settings import Settings


@dataclass(frozen=True)
class Scene:
    source: Source
    settings: Settings
    colours: ColourMap
    layout: Layout
    device: str | Device
    workspace: Workspace
