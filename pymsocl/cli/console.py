"""Words the summaries and errors that the command line prints."""

import sys
from pathlib import Path

from pymsocl.arrays.images import describe_size, plural
from pymsocl.results.segmentation import Segmentation

FAILED, USAGE, INTERRUPTED = 1, 2, 130


def describe(result: Segmentation) -> str:
    """Sum up a result in one line."""
    return (
        f"{describe_size(result.labels.shape)}, {plural(result.n_regions, 'region')},"
        f" {result.timings['total']:.3f} s on {result.device} ({result.device.name})"
    )


def complain(problem: object, status: int, about: Path | None = None) -> int:
    """Print a problem in one line on stderr, and return the exit status."""
    if isinstance(problem, MemoryError):
        problem = "there is not enough memory for this picture"
    elif isinstance(problem, OSError) and problem.filename:
        problem = f"cannot open {problem.filename}: {problem.strerror}"
    line = str(problem) if about is None or str(about) in str(problem) else f"{about}: {problem}"
    print(f"pymsocl: {printable(line)}", file=sys.stderr)
    return status


def printable(text: object) -> str:
    """Escape the line breaks and terminal codes that a file's name may hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
