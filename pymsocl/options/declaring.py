"""Turns one declaration of an option into its keyword, its check, its help and its flag.

An option is a field of a `Declared` dataclass, made by `option`, and is explained under "Args:" in
that class's docstring. The public functions, the command line and the manual all read it there.
"""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from typing import Any, ClassVar, Concatenate, NamedTuple, ParamSpec, Self, TypeVar, cast

P = ParamSpec("P")
Input = TypeVar("Input")
Kind = TypeVar("Kind", bound="Declared")
Result = TypeVar("Result")


class Flag(NamedTuple):
    """How the command line takes an option."""

    group: str
    metavar: str | tuple[str, ...] = ""
    """Without one it is a switch, which stands for the opposite of the default."""
    parse: Callable[[str], object] = str
    name: str = ""
    """The flag's name, if it is not the option's."""
    action: str = "store"


class Option(NamedTuple):
    """All that is declared about an option."""

    default: Any
    check: Callable[[str, Any], object] | None
    flag: Flag | None
    usual: str
    """What a default of None comes to, in words."""
    meaning: str = ""

    @property
    def shown_default(self) -> str:
        """The default as the help gives it, or nothing if there is none."""
        return self.usual or ("" if self.default is None else str(self.default))


def option(
    default: Any,
    check: Callable[[str, Any], object] | None = None,
    flag: Flag | None = None,
    usual: str = "",
) -> Any:
    """Declare a field. `check` takes its name and value, and returns the value to keep."""
    return field(default=default, metadata={"option": Option(default, check, flag, usual)})


class Declared:
    """The base of the frozen dataclasses that hold options. Making one checks every value."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    REFUSED: ClassVar[Mapping[str, str]] = {}
    """The options that users may expect here and that do not apply, each with the reason."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            value = getattr(self, name)
            if declared.check and value is not declared.default:
                object.__setattr__(self, name, declared.check(name, value))

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Option]:
        """Return each option by name, with its meaning from the nearest class that explains it."""
        text = "\n".join(inspect.cleandoc(base.__doc__ or "") for base in reversed(cls.__mro__))
        meanings = dict(re.findall(r"^    (\w+): (.+(?:\n        .+)*)", text, re.MULTILINE))
        return {
            name: each.metadata["option"]._replace(meaning=" ".join(meanings.get(name, "").split()))
            for each in fields(cls)
            if (name := each.name) not in cls.REFUSED
        }

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check the keywords that a user has given."""
        for name in sorted(given.keys() - cls.declared().keys()):
            if name in cls.REFUSED:
                raise ValueError(f"{name} is not an option {cls.REFUSED[name]}")
            raise TypeError(f"{name}= is not an option here; use {', '.join(cls.declared())}")
        return cls(**given)


def takes(
    kind: Callable[P, Kind],
) -> Callable[[Callable[[Input, Kind], Result]], Callable[Concatenate[Input, P], Result]]:
    """Make a function of (image, options) public, with a keyword for each option of a class."""
    return lambda function: _with_keywords(function, kind)


def takes_after_two(
    kind: Callable[P, Kind],
) -> Callable[
    [Callable[[Input, Input, Kind], Result]], Callable[Concatenate[Input, Input, P], Result]
]:
    """Do as `takes` does for a function of (source, target, options)."""
    return lambda function: _with_keywords(function, kind)


def _with_keywords(function: Callable[..., Result], kind: Any) -> Callable[..., Result]:
    """Replace a function's last parameter with the options, in its signature and docstring too."""
    signature, declared = inspect.signature(function), kind.declared()
    *inputs, _ = signature.parameters.values()

    @functools.wraps(function)
    def public(*arguments: object, **given: object) -> Result:
        if len(arguments) > len(inputs):
            raise TypeError(f"{function.__name__} takes its options by name, such as seed=1")
        named = {each.name: given.pop(each.name) for each in inputs if each.name in given}
        return function(*arguments, **named, options=kind.of(given))

    keywords = (
        each for each in inspect.signature(kind).parameters.values() if each.name in declared
    )
    cast(Any, public).__signature__ = signature.replace(parameters=[*inputs, *keywords])
    public.__doc__ = inspect.cleandoc(function.__doc__ or "") + "\n\nKeyword Args:"
    for name, each in declared.items():
        line = f"    {name}: {each.meaning}" + f" Default: {each.usual}." * bool(each.usual)
        public.__doc__ += "\n" + textwrap.fill(line, 96, subsequent_indent=" " * 8)
    return public
