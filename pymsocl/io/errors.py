"""Defines `FileError`, and words the failures of writing a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class FileError(OSError, ValueError):
    """A file could not be read or written."""


@contextmanager
def naming_write_errors(path: Path, *errors: type[Exception], advice: str = "") -> Iterator[None]:
    """Turn an OSError, or any of `errors`, into a FileError that names the file being written."""
    caught: tuple[type[Exception], ...] = OSError, *errors
    try:
        yield
    except FileError:
        raise
    except caught as error:
        cause = getattr(error, "strerror", "") or error
        raise FileError(f"cannot write {path}: {cause}{advice}") from error
