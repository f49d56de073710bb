"""What the command line says."""

import sys
from pathlib import Path

from pymsocl.images import describe_size
from pymsocl.result import Segmentation

FAILED, USAGE, INTERRUPTED = 1, 2, 130


def describe(result: Segmentation) -> str:
    return (
        f"{describe_size(result.labels.shape)},"
        f" {result.n_regions} region{'s' * (result.n_regions != 1)},"
        f" {result.timings['total']:.3f} s on {result.device} ({result.device.name})"
    )


def complain(problem: object, status: int, about: Path | None = None) -> int:
    if isinstance(problem, MemoryError):
        problem = "there is not enough memory for this picture"
    elif isinstance(problem, OSError) and problem.filename:
        problem = f"cannot open {problem.filename}: {problem.strerror}"
    line = str(problem) if about is None or str(about) in str(problem) else f"{about}: {problem}"
    print(f"pymsocl: {printable(line)}", file=sys.stderr)
    return status


def printable(text: object) -> str:
    """A file's name may hold line breaks or terminal codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
