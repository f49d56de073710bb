"""Packs the C structs that the loops take, by field name. The headers in cl/ alone declare them."""

import functools
import re
import struct
from importlib import resources
from typing import Any

HEADERS = (
    *("grid.h", "colour.h", "sampling.h", "density.h", "ellipsoids.h", "seeking.h", "strips.h"),
    *("covering.h", "closest.h", "contacts.h", "shrinking.h", "dense.h", "blending.h"),
)
FORMATS = {"int": "i", "unsigned": "I", "float": "f"}


@functools.cache
def read_source(name: str) -> str:
    """Return the text of a file in cl/."""
    return (resources.files("pymsocl.cl") / name).read_text("utf-8")


@functools.cache
def fields_of(name: str) -> dict[str, str]:
    """Return a struct's fields in order, each with its format for the `struct` module.

    A field is an int, unsigned or float, or an array of one for each axis, so none is padded.
    """
    text = "".join(map(read_source, HEADERS))
    body = text[: text.index(f"\n}} {name};")].rpartition("typedef struct {")[2]
    fields = {}
    for kind, names in re.findall(r"^ +(\w+) ([^;\n]+);", body, re.MULTILINE):
        for field in names.split(", "):
            fields[field.removesuffix("[AXES]")] = FORMATS[kind] * (3 if "[" in field else 1)
    return fields


def pack(name: str, /, **values: Any) -> bytes:
    """Return the bytes of the struct of that name, given a value for each of its fields."""
    fields = fields_of(name)
    if values.keys() != fields.keys():
        raise TypeError(f"{name} has the fields {', '.join(fields)}, not {', '.join(values)}")
    items: list[Any] = []
    for field, form in fields.items():
        items += values[field] if len(form) > 1 else [values[field]]
    return struct.pack("=" + "".join(fields.values()), *items)
