"""Converts between sRGB and CIELAB under D65. L goes up to 255, and a and b lie around 128."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymsocl.backends.protocol import Ints

XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
RELATIVE_XYZ = XYZ / XYZ.sum(axis=1, keepdims=True)
KNEE = 6 / 29
NEUTRAL = 128
GAMMA_STEPS = 4081
"""As in _cpu/levels.h: sixteenths of a level."""


@functools.cache
def tables() -> Ints:
    """Return the tables of _cpu/levels.h: the matrix, the inverse gamma and the cube root."""
    matrix = np.diff(np.rint(RELATIVE_XYZ.cumsum(axis=1) * 2**14), axis=1, prepend=0)
    coded = np.linspace(0, 1, GAMMA_STEPS)
    linear = np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
    light = np.linspace(0, 1, 2**16 + 1)
    roots = np.where(light > KNEE**3, np.cbrt(light), light / (3 * KNEE**2) + 4 / 29)
    return np.rint([*matrix.ravel(), *linear * 2**16, *roots * 2**16]).astype(np.int32)


def to_srgb(planes: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Convert planes of L alone, or of L, a and b, to sRGB levels."""
    a, b = planes[1:] or np.full(2, NEUTRAL)
    middle = (planes[0] * (100 / 255) + 16) / 116
    roots = np.stack([middle + (a - NEUTRAL) / 500, middle, middle - (b - NEUTRAL) / 200])
    light = np.where(roots > KNEE, roots**3, 3 * KNEE**2 * (roots - 4 / 29))
    linear = np.tensordot(np.linalg.inv(RELATIVE_XYZ), light, 1).clip(0, 1)
    coded = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return list(255 * coded[: len(planes)])
