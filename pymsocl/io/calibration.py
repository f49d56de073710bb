"""Reads the calibration that ImageJ and OME store in a TIFF: a voxel's sides, and its values."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

METRES = {
    **dict.fromkeys(["um", "µm", "μm", "\\u00b5m", "micron", "microns", "micrometer"], 1e-6),
    **dict.fromkeys(["å", "a", "angstrom", "\\u00c5"], 1e-10),
    **dict.fromkeys(["in", "inch", "inches"], 0.0254),
    **{"pm": 1e-12, "nm": 1e-9, "nanometer": 1e-9, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "meter": 1.0},
}


def spacing_of(tiff: Any, series: Any) -> tuple[float, ...] | None:
    """Return a voxel's sides along (z, y, x) in pixel widths, if the file states them."""
    if "T" in series.axes:
        return None
    if series.kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
        stated = images[min(tiff.series.index(series), len(images) - 1)].attrib
        sides = [float(stated.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"]
        units = [stated.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"]
    elif (stated := tiff.imagej_metadata) and stated.keys() & {"spacing", "unit"}:
        across, down = tiff.pages.first.resolution
        sides = [abs(stated.get("spacing", 1)), down and 1 / down, across and 1 / across]
        units = [stated.get(f"{axis}unit", stated.get("unit")) for axis in ("z", "y", "")]
    else:
        return None
    factors = [METRES.get(str(unit).lower(), 0) for unit in units]
    if len(set(units)) > 1:
        sides = [side * factor for side, factor in zip(sides, factors, strict=True)]
    return tuple(side / sides[2] for side in sides) if all(0 < s < np.inf for s in sides) else None


def calibrated(tiff: Any, values: NDArray[Any]) -> NDArray[Any]:
    """Apply ImageJ's straight-line calibration, by which it also stores signed 16-bit values."""
    stated = tiff.imagej_metadata or {}
    if stated.get("cf") != 0 or values.dtype.kind == "f":
        return values
    offset, gain = stated.get("c0", 0), stated.get("c1", 1)
    found = values * np.float32(gain) + np.float32(offset)
    return np.asarray(found, np.int16 if (offset, gain) == (-32768, 1) else np.float32)
