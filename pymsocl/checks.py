"""Checks single arguments. Each error has the name, the value given and what it must be."""

import math
import numbers
import warnings
from collections.abc import Collection
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack

MAX_INT = 2**31 - 1


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return the value if it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown; use one of {', '.join(choices)}")
    return value


def whole_number(name: str, value: object, lowest: int, highest: int = MAX_INT) -> int:
    """Return the value if it is an integer within the limits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name}={value!r} must be an integer")
    _refuse_outside(name, int(value), lowest, highest)
    return int(value)


def number_within(name: str, value: object, lowest: float, highest: float) -> float:
    """Return the value as a float, if it is a number within the limits."""
    number = real_number(name, value)
    _refuse_outside(name, number, lowest, highest)
    return number


def positive_number(name: str, value: object) -> float:
    """Return the value as a float, if it is a finite number above 0."""
    if not 0 < (number := real_number(name, value)) < math.inf:
        raise ValueError(f"{name}={value} must be positive and finite")
    return number


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the line which called this package."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    own_frames = len(list(takewhile(lambda module: module.startswith("pymsocl."), callers)))
    warnings.warn(message, category, stacklevel=own_frames + 1)


def truth(name: str, value: object) -> bool:
    """Return the value if it is True or False."""
    if not isinstance(value, bool):
        raise TypeError(f"{name}={value!r} must be True or False")
    return value


def real_number(name: str, value: object) -> float:
    """Return the value as a float, if it is a number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name}={value!r} must be a number")
    return float(value)


def _refuse_outside(name: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise ValueError(f"{name}={value} must be from {lowest} to {highest}")
