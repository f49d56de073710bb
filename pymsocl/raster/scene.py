"""Holds what every task knows about a run on a raster."""

from typing import NamedTuple

from pymsocl.backends.device import Device
from pymsocl.io.gdal import Source
from pymsocl.method.run import Plan
from pymsocl.monitor import Monitor
from pymsocl.raster.workspace import Workspace


class Scene(NamedTuple):
    """A raster and the plan for all of it. It is sent to a cluster's workers."""

    source: Source
    plan: Plan
    device: str | Device
    workspace: Workspace
    monitor: Monitor
