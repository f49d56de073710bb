"""Reads the two small neural networks that judge borders, which bench/fit.py writes.

A network takes the logarithm of each term, after limiting it to a ceiling and adding a floor. Two
layers of rectified units then lead to one number, the log odds that a person draws the border.
Its file has a line of the terms' names, one of floors and one of ceilings. Each layer then has a
line of biases, and a line of weights for each input. _cpu/network.pxi evaluates it.
"""

import functools
import itertools
from pathlib import Path

import numpy as np

from pymsocl._cpu import cues, graph
from pymsocl.backends.protocol import Floats

TERMS = {"fragments": cues.TERMS, "borders": graph.TERMS}
"""One network judges a short fragment by its surroundings, and one a whole border."""


def path_of(name: str) -> Path:
    """Return the file of a network's constants."""
    return Path(__file__).with_name(f"{name}.txt")


def layers_of(name: str) -> list[tuple[int, int]]:
    """Return the number of inputs and of outputs of each layer."""
    return list(itertools.pairwise((len(TERMS[name]), *graph.UNITS)))


def size_of(name: str) -> int:
    """Count a network's constants."""
    return 2 * len(TERMS[name]) + sum((1 + inputs) * units for inputs, units in layers_of(name))


@functools.cache
def load(name: str) -> Floats:
    """Return a network's constants, in the order of its file."""
    heading, _, numbers = path_of(name).read_text(encoding="ascii").partition("\n")
    constants = np.array(numbers.split(), np.float64).astype(np.float32)
    if tuple(heading.split()) != TERMS[name] or len(constants) != size_of(name):
        raise RuntimeError(f"{path_of(name)} is not for this build; install pymsocl again")
    return constants
