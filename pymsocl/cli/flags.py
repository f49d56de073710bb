"""Makes the command line's flags from the declared options, and reads them back."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pymsocl.backends.device import named_device
from pymsocl.backends.grid import AXES
from pymsocl.options.anisotropic import KERNELS, Anisotropic
from pymsocl.options.declaring import Declared
from pymsocl.options.keywords import OUTPUTS, Options
from pymsocl.options.settings import settings_before_reading


class Command:
    """A command's parser, which puts each argument in a group of the help."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.parser, self._groups = parser, dict[str, Any]()

    def add(self, group: str, *names: str, help: str, default_text: str = "", **form: Any) -> None:
        """Add an argument, whose help ends with its default if it has one."""
        if group not in self._groups:
            self._groups[group] = self.parser.add_argument_group(group)
        shown = default_text or form.get("default")
        text = f"{help.removesuffix('.')} (default: {shown})" if shown else help.removesuffix(".")
        self._groups[group].add_argument(*names, help=text.replace("%", "%%"), **form)

    def add_output(self, *names: str, **form: Any) -> None:
        """Add a flag that names a file to write."""
        self.add(OUTPUTS, *names, **{"type": Path, "metavar": "FILE", **form})

    def runs(
        self, run: Callable[[Any], int], usage: str, kind: type[Options], without: str = ""
    ) -> None:
        """Say what the command calls, and add a flag for each of its options that has one."""
        self.parser.set_defaults(run=run, kind=kind)
        self.parser.usage = " ".join(["%(prog)s", *usage.split(), "[options]"])
        flags = {name: _flag(name) for name in kind.declared()}
        for name, option in (kind.declared() | Anisotropic.declared()).items():
            if not (flag := option.flag) or name == without:
                continue
            form: dict[str, Any] = {"dest": name, "type": flag.parse, "metavar": flag.metavar}
            if isinstance(flag.metavar, tuple):
                form |= {"nargs": len(flag.metavar), "action": flag.action}
            meaning = re.sub(r"`([^`]+)`", lambda word: flags.get(word[1], word[1]), option.meaning)
            form |= {"help": meaning, "default_text": option.shown_default}
            if not flag.metavar:
                form = {"dest": name, "action": "store_const", "const": not option.default}
                form["help"] = meaning + " This flag says no." * option.default
            self.add(flag.group, _flag(flag.name or name), **form)
        implied = "Each flag after the first implies --kernel anisotropic."
        self._groups[KERNELS].description = implied


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords that the flags stand for, checked for what would fail with any input."""
    options, shape = _given(arguments, arguments.kind), _given(arguments, Anisotropic)
    if shape:
        if options.get("kernel", "anisotropic") != "anisotropic":
            raise ValueError(f"--kernel {options['kernel']} has no such flags; anisotropic does")
        options["kernel"] = Anisotropic(**shape)
    settings_before_reading(arguments.kind.of(options), (1,) * AXES)
    if options.get("device", "auto") != "auto" and "scheduler" not in options:
        named_device(options["device"])
    return options


def _given(arguments: argparse.Namespace, kind: type[Declared]) -> dict[str, Any]:
    found = {name: getattr(arguments, name, None) for name in kind.declared() if name != "mask"}
    return {name: value for name, value in found.items() if value is not None}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
