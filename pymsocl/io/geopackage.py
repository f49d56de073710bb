"""Changes a GeoPackage that has other layers, and that other programs may have open.

The layer is written into a copy, and SQLite then puts the copy's pages back in one transaction.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Self

from pymsocl.io.errors import FileError, naming_write_errors

LAYER = "regions"


def check_geopackage(path: Path) -> None:
    """Refuse to write a layer into a file that holds something else."""
    if path.exists() and path.stat().st_size:
        with naming_write_errors(path, sqlite3.Error), closing(sqlite3.connect(path)) as database:
            if "gpkg_contents" not in _tables(database):
                raise FileError(f"cannot write {path}: it is a database, but no GeoPackage")


class SharedGeoPackage:
    """The target of the polygons, if there is one. As a context, it watches for others' changes."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._database:
            self._database.close()

    @property
    def exists(self) -> bool:
        """Whether `copy_to` has found a file, so that `restore_from` must store the outcome."""
        return self._database is not None

    def copy_to(self, copy: Path) -> None:
        """Copy the target, if it is there, as its readers see it."""
        if self.path and self.path.exists() and self.path.stat().st_size:
            with (
                naming_write_errors(self.path, sqlite3.Error),
                closing(sqlite3.connect(copy)) as new,
            ):
                self._database = sqlite3.connect(self.path)
                self._version = self._database.execute("pragma data_version").fetchone()
                self._database.backup(new, progress=_refuse_if_busy)

    def restore_from(self, copy: Path) -> None:
        """Give the target the copy's contents, unless that would lose anything but the layer."""
        if not (self._database and self.path):
            return
        advice = "; close it or save its edits, and the same command goes on from here"
        with (
            naming_write_errors(self.path, sqlite3.Error, advice=advice),
            closing(sqlite3.connect(copy)) as new,
        ):
            lost = (name for name in _tables(self._database) - _tables(new) if LAYER not in name)
            if missing := sorted(lost):
                raise OSError(f"GDAL would not keep its table {missing[0]}")
            if self._database.execute("pragma data_version").fetchone() != self._version:
                raise OSError("another program has changed it meanwhile")
            new.backup(self._database, progress=_refuse_if_busy)


def _tables(database: sqlite3.Connection) -> set[str]:
    rows = database.execute("select lower(name) from sqlite_master where type = 'table'")
    return {name for (name,) in rows}


def _refuse_if_busy(status: int, *_: int) -> None:
    """SQLite has already waited for some seconds, and Python would go on trying for ever."""
    if status == sqlite3.SQLITE_BUSY:
        raise OSError("another program has locked it")
