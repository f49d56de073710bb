"""Keeps a run's finished steps in a folder beside the labels, so that it can be resumed."""

import errno
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import locket
import numpy as np
from imagecodecs import deflate_crc32
from numpy.typing import NDArray

from pymsocl.io.errors import FileError, naming_write_errors
from pymsocl.io.geopackage import SharedGeoPackage
from pymsocl.io.targets import replacing
from pymsocl.raster.tiling import Tile

SUFFIX = ".pymsocl-work"
DIGEST_LENGTH, MAX_NAME_BYTES = 16, 255
OURS = re.compile(f"step-[0-9a-f]{{{DIGEST_LENGTH}}}-")


class Workspace(NamedTuple):
    """The saved steps of one run. A step is some arrays for each tile."""

    folder: Path
    digest: str
    """A hash of all that the steps depend on. It is in each name, so no other run's is read."""

    def path(self, name: str) -> Path:
        """Return the path of one of this run's files."""
        return self.folder / f"step-{self.digest[:DIGEST_LENGTH]}-{name}"

    def save(self, step: str, tile: Tile, *arrays: NDArray[Any]) -> None:
        """Save a step. It is named only once whole, and has checksums in case the power fails."""
        path = self._file(step, tile)
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        arrays = tuple(map(np.ascontiguousarray, arrays))
        with writing(self.folder):
            with partial.open("wb") as stream:
                for array in (np.array([checksum(array) for array in arrays]), *arrays):
                    header = np.lib.format.header_data_from_array_1_0(array)
                    np.lib.format.write_array_header_1_0(stream, header)
                    stream.write(array.reshape(-1).view(np.uint8).data)  # np.save hides errno
            partial.replace(path)

    def load(self, step: str, tile: Tile, count: int | None = None) -> list[NDArray[Any]]:
        """Load the first `count` arrays of a step, or all."""
        path = self._file(step, tile)
        try:
            with path.open("rb") as stream:
                checksums = np.load(stream).tolist()[:count]
                arrays = [np.load(stream) for _ in checksums]
            if list(map(checksum, arrays)) != checksums:
                raise ValueError("it is damaged")
        except (OSError, ValueError, EOFError) as error:
            raise FileError(f"cannot read {path}: {error}") from error
        return arrays

    def has(self, tile: Tile, *steps: str) -> bool:
        """Say whether all the steps are saved for a tile, and undamaged."""
        try:
            for step in steps:
                self.load(step, tile)
        except FileError:
            return False
        return True

    def forget(self, step: str = "") -> None:
        """Delete a step of all tiles, or by default every step."""
        for path in self.folder.glob(self.path(f"{step}*").name):
            path.unlink(missing_ok=True)

    def check_shared(self) -> None:
        """Raise FileError on a worker that cannot see the folder."""
        if not self.folder.is_dir():
            raise FileError(
                f"a worker does not find {self.folder}; write to a folder that all of them share"
            )

    def _file(self, step: str, tile: Tile) -> Path:
        return self.path(f"{step}-{tile.row}-{tile.column}.arrays")


@contextmanager
def work_folder(target: Path) -> Iterator[Path]:
    """Make and lock the folder for a target. It is removed when no step is left in it."""
    real = Path(os.path.realpath(target))
    short = len(os.fsencode(real.name + SUFFIX)) <= MAX_NAME_BYTES
    folder = real.with_name((real.name if short else f"{zlib.crc32(bytes(real)):08x}") + SUFFIX)
    lock = locket.lock_file(str(folder / "pymsocl.lock"), timeout=0)
    unlock = ExitStack()
    try:
        with writing(folder):
            folder.mkdir(exist_ok=True)
            try:
                lock.acquire()
                unlock.callback(lock.release)
            except OSError as error:  # some clusters' file systems have no locks
                if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                    raise
    except locket.LockError:
        raise FileError(f"another run is writing {target}") from None
    try:
        yield folder
    finally:
        unlock.close()
        if not _steps(folder):
            with suppress(OSError):  # someone else has put a file there
                (folder / "pymsocl.lock").unlink()
                folder.rmdir()


@contextmanager
def working_in(folder: Path, digest: str) -> Iterator[Workspace]:
    """Clear the folder of other runs' steps. This run's are kept only if it fails."""
    workspace = Workspace(folder, digest)
    for path in _steps(folder):
        if not path.name.startswith(workspace.path("").name) or path.suffix != ".arrays":
            path.unlink(missing_ok=True)
    yield workspace
    workspace.forget()


def writing(path: Path) -> AbstractContextManager[None]:
    """Name the file in any error of writing, and say that the run can be resumed."""
    return naming_write_errors(
        path, advice="; once that is put right, the same command goes on from here"
    )


def publish(finished: Mapping[Path, Path], shared: SharedGeoPackage) -> None:
    """Move each file to its target. None is replaced until all are on their targets' disks."""
    whole = [target for target in finished if not (shared.exists and target == shared.path)]
    with replacing(whole) as partials:
        for target in whole:
            with writing(target):
                shutil.move(finished[target], partials[target])
                with partials[target].open("r+b") as stream:
                    os.fsync(stream)
        if shared.path:
            shared.restore_from(finished[shared.path])


def _steps(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if OURS.match(path.name)]


def checksum(array: NDArray[Any]) -> int:
    """Return the CRC-32 of an array's bytes."""
    content: Any = array.reshape(-1).view(np.uint8)  # imagecodecs takes any buffer
    return int(deflate_crc32(content))
