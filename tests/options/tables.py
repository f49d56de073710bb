"""Writes the manual's tables of options from their declarations: python tests/options/tables.py"""

import re
from pathlib import Path

from pymsocl import Anisotropic
from pymsocl.options.keywords import MergeOptions, SegmentOptions, VolumeOptions
from pymsocl.raster.options import RasterOptions
from pymsocl.video.segmentation import VideoOptions

DOCS = Path(__file__).resolve().parents[2] / "docs"
TABLES = {
    "reference.md": (SegmentOptions, None),
    "volumes.md": (VolumeOptions, SegmentOptions),
    "video.md": (VideoOptions, MergeOptions),
    "rasters.md": (RasterOptions, MergeOptions),
    "anisotropic.md": (Anisotropic, None),
}
"""Each page has the options in which the first class differs from the second."""
TABLE = re.compile(r"^\| Option \| Default \| Meaning \|\n(?:\|.*\n)+", re.MULTILINE)


def updated(page):
    kind, base = TABLES[page]
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name, option in kind.declared().items():
        if not base or base.declared().get(name) != option:
            default = option.usual or ("" if option.default is None else f"`{option.default!r}`")
            rows.append(f"| `{name}` | {default.replace(chr(39), chr(34))} | {option.meaning} |")
    text, count = TABLE.subn(lambda _: "\n".join(rows) + "\n", (DOCS / page).read_text("utf-8"))
    assert count == 1, f"{page} has {count} tables of options"
    return text


if __name__ == "__main__":
    for page in TABLES:
        (DOCS / page).write_text(updated(page), "utf-8")
