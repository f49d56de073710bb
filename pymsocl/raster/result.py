"""Defines `RasterSegmentation`, the summary that `segment_raster` returns."""

from dataclasses import dataclass, field

from pymsocl.options.settings import Settings


@dataclass(frozen=True)
class RasterSegmentation:
    """What a run on a raster did. The regions themselves are in the files."""

    shape: tuple[int, ...]
    """Height and width."""
    n_regions: int
    n_tiles: int
    n_resumed: int
    """The tiles whose mean shift an interrupted run had finished."""
    settings: Settings
    timings: dict[str, float] = field(repr=False)
    """Seconds for each stage, and in total."""
