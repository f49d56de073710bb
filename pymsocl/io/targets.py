"""Checks a run's output files before the work, and stores them whole or not at all."""

import os
import re
import secrets
import socket
import stat
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pymsocl.io.errors import FileError, naming_write_errors

SIDECARS = (".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", "-wal", "-shm", "-journal")
PARTIAL = re.compile(r"\.pymsocl-(\w{8})-(\w{8})-(\d+)-\w{4}\.partial")
"""A file being written: hashes of its target's name and of the machine's, and the process."""


def sidecars_of(path: Path) -> list[Path]:
    """List the names beside a file under which GDAL or SQLite would find more about it."""
    suffix = path.suffix
    world_files = [f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w"] if suffix else []
    return [*(Path(f"{path}{each}") for each in SIDECARS), *map(path.with_suffix, world_files)]


def check_targets(
    sources: Iterable[Path],
    targets: Iterable[tuple[Path, Collection[str]]],
    made: Collection[Path] = (),
) -> None:
    """Refuse, before any work, outputs that could not or should not be written.

    Each target comes with the suffixes that it may have. The folders in `made` will be made.
    What killed runs have left in the targets' folders is removed.
    """
    inputs, taken = {_identity(source) for source in sources}, set()
    folders: dict[Path, set[str]] = {}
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
        real = Path(os.path.realpath(path))
        folders.setdefault(real.parent, set()).add(_hash(real.name))
    for folder, names in folders.items():
        _remove_abandoned(folder, names)


def store(contents: Mapping[Path, bytes]) -> None:
    """Write each file. None is replaced until all are written."""
    with replacing(contents) as partials:
        for path, content in contents.items():
            with naming_write_errors(path):
                partials[path].write_bytes(content)


@contextmanager
def replacing(paths: Collection[Path]) -> Iterator[dict[Path, Path]]:
    """Give an empty file to write in place of each, and move all into place at the end.

    A file that is replaced passes on its permissions, and its sidecars go with it.
    """
    partials: dict[Path, Path] = {}
    try:
        for path in paths:
            real, writer = (
                Path(os.path.realpath(path)),
                f"{_hash(socket.gethostname())}-{os.getpid()}",
            )
            name = f".pymsocl-{_hash(real.name)}-{writer}-{secrets.token_hex(2)}.partial"
            with naming_write_errors(path):
                if path.is_dir():
                    raise FileError(f"cannot write {path}: it is a folder")
                partials[path] = real.with_name(name)
                partials[path].touch(0o600 if real.exists() else 0o666)
        yield partials
        for path, partial in partials.items():
            with naming_write_errors(path):
                _take_permissions(path, partial)
                os.replace(partial, os.path.realpath(path))
                for sidecar in {*sidecars_of(path), *sidecars_of(path.resolve())}.difference(paths):
                    if os.path.isfile(sidecar):
                        sidecar.unlink()
    finally:
        for partial in partials.values():
            with suppress(OSError):
                partial.unlink()


def _take_permissions(earlier: Path, new: Path) -> None:
    with suppress(FileNotFoundError):
        status = earlier.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)) * hasattr(os, "chown"):
            with suppress(OSError):  # only root may give a file away
                os.chown(new, owner, group)
        with suppress(PermissionError):  # some file systems have no modes
            new.chmod(stat.S_IMODE(status.st_mode))


def _remove_abandoned(folder: Path, targets: set[str]) -> None:
    """Only this machine's processes can be asked, so another's files go with their targets."""
    for path in folder.glob(".pymsocl-*.partial"):
        if found := PARTIAL.fullmatch(path.name):
            target, machine, process = found.groups()
            here = machine == _hash(socket.gethostname()) and os.name == "posix"
            if not _is_running(int(process)) if here else target in targets:
                with suppress(OSError):
                    path.unlink()


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _hash(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)):08x}"


def _identity(path: Path) -> object:
    """Return a key that is the same for every name of a file."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
