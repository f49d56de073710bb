"""Lets results that 0.3.0 pickled be loaded, by giving their classes' modules their old names."""

import sys

FORMER_NAMES = {
    "comparison_report": "compare.report",
    "device": "backends.device",
    "ellipses": "results.ellipses",
    "handles": "options.anisotropic",
    "images": "arrays.images",
    "procedure": "options.procedure",
    "result": "results.segmentation",
    "settings": "options.settings",
    "tree": "hierarchies.tree",
}


def register_former_names() -> None:
    """Make each former name lead to today's module, which must have been imported."""
    for former, name in FORMER_NAMES.items():
        sys.modules[f"pymsocl.{former}"] = sys.modules[f"pymsocl.{name}"]
