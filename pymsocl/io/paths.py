"""Gives GDAL and OGR a name for a file whose own name they would misread."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def plain_name(name: str | os.PathLike[str], *, special: str = "") -> Iterator[str]:
    """Yield the name; or one through links, if it is not Unicode or has a `special` character."""

    def plain(text: str) -> str:
        return "".join("_" if c in special or "\ud800" <= c <= "\udfff" else c for c in text)

    if plain(name := os.fspath(name)) == name:
        yield name
        return
    folder, file = Path(name).absolute().parent, Path(name).name
    with tempfile.TemporaryDirectory(prefix="pymsocl-") as links:
        if plain(file) == file:
            Path(links, "folder").symlink_to(folder)
            yield os.path.join(links, "folder", file)
            return
        for each in folder.iterdir():  # its sidecars must be found too
            if each.name.startswith(Path(file).stem):
                Path(links, plain(each.name)).symlink_to(each)
        yield os.path.join(links, plain(file))
