"""Checks a run's output files before the work, and stores them whole or not at all."""

import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pymsocl.io.errors import FileError, naming_write_errors


def check_targets(
    sources: Iterable[Path],
    targets: Iterable[tuple[Path, Collection[str]]],
    made: Collection[Path] = (),
) -> None:
    """Refuse, before any work, outputs that could not or should not be written.

    Each target comes with the suffixes that it may have. The folders in `made` will be made.
    """
    inputs, taken = {_identity(source) for source in sources}, set()
    for path, suffixes in targets:
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"{path} must end in one of {', '.join(suffixes)}")
        if _identity(path) in inputs:
            raise ValueError(f"{path} is the input; name another file for the output")
        # Some file systems ignore case.
        if (name := os.path.realpath(path).casefold()) in taken:
            raise ValueError(f"two outputs are both {path}; give each its own file")
        if not path.parent.is_dir() and path.parent not in made:
            raise FileError(f"cannot write {path}: there is no folder {path.parent}")
        taken.add(name)


def store(contents: Mapping[Path, bytes]) -> None:
    """Write each file. None is replaced until all are written."""
    with replacing(contents) as partials:
        for path, content in contents.items():
            with naming_write_errors(path):
                partials[path].write_bytes(content)


@contextmanager
def replacing(paths: Collection[Path]) -> Iterator[dict[Path, Path]]:
    """Give a temporary name to write each file under, and move all into place at the end."""
    partials = {
        path: Path(os.path.realpath(path)).with_name(f".pymsocl-{secrets.token_hex(4)}.partial")
        for path in paths
    }
    try:
        for path in filter(Path.is_dir, paths):
            raise FileError(f"cannot write {path}: it is a folder")
        yield partials
        for path, partial in partials.items():
            with naming_write_errors(path):
                os.replace(partial, os.path.realpath(path))
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def _identity(path: Path) -> object:
    """Return a key that is the same for every name of a file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
