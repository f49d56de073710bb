"""Puts together the OpenCL source of the loops, and the shapes in which it is built."""

from typing import NamedTuple

from pymsocl.backends.grid import TILE
from pymsocl.backends.structs import HEADERS, read_source

SOURCES = ("lanes.cl", *HEADERS, "loops.cl")
GPU_TEAM = 128
WIDE_GPU_TEAM = 512
"""For the paper's windows of some 100,000 samples, of which a round has too few to fill a GPU."""


class Shape(NamedTuple):
    """How a task is shared among vector lanes and work-items: the constants of cl/lanes.cl."""

    lanes: int
    team_x: int
    team_y: int
    seek_only: bool = False

    @property
    def team(self) -> int:
        """The number of work-items in a group."""
        return self.team_x * self.team_y

    @property
    def strips_per_tile(self) -> int:
        """The number of work-items that share a tile in cl/strips.h."""
        return TILE // self.lanes * (1 if self.lanes > 1 else 2)


CPU_SHAPE = Shape(lanes=16, team_x=1, team_y=1)


def gpu_shape(largest_group: int = GPU_TEAM, *, seek_only: bool = False) -> Shape:
    """Return a shape with rows of 32 work-items, so that neighbours load neighbouring pixels."""
    team = 1 << largest_group.bit_length() - 1
    return Shape(lanes=1, team_x=min(team, 32), team_y=max(team // 32, 1), seek_only=seek_only)


def source() -> str:
    """Return the whole program as one text."""
    return "".join(f'#line 1 "{name}"\n{read_source(name)}' for name in SOURCES)


def build_options(bands: int, shape: Shape) -> list[str]:
    """Return the compiler's options for a band count and a shape."""
    constants = {"bands": bands, **shape._asdict()}
    defines = (f"-D{name.upper()}={value:d}" for name, value in constants.items())
    return ["-cl-std=CL1.2", "-w", *defines]  # PoCL prints its warnings to stderr
