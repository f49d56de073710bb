"""Checks of single arguments. Each error has the name, the value given and what it must be."""

import math
import numbers
from collections.abc import Collection

MAX_INT = 2**31 - 1


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown; use one of {', '.join(choices)}")
    return value


def whole_number(name: str, value: object, lowest: int, highest: int = MAX_INT) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name}={value!r} must be an integer")
    _refuse_outside(name, int(value), lowest, highest)
    return int(value)


def number_within(name: str, value: object, lowest: float, highest: float) -> float:
    number = _number(name, value)
    _refuse_outside(name, number, lowest, highest)
    return number


def positive_number(name: str, value: object) -> float:
    if not 0 < (number := _number(name, value)) < math.inf:
        raise ValueError(f"{name}={value} must be positive and finite")
    return number


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name}={value!r} must be a number")
    return float(value)


def _refuse_outside(name: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise ValueError(f"{name}={value} must be from {lowest} to {highest}")
