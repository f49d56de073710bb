"""The `pymsocl` command line."""

from pymsocl.cli.commands import main

__all__ = ["main"]
