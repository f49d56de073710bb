"""Python packs each struct as the compilers lay it out, and shares the headers' constants."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pymsocl.backends import grid
from pymsocl.backends.structs import HEADERS, fields_of, pack, read_source
from pymsocl.method import dense, density, features, guide, merging, seeking

ROOT = Path(__file__).resolve().parents[2]
PASSED = sorted({*re.findall(r"const ([A-Z]\w+) \w+[,)]", read_source("loops.cl"))})
CONSTANTS = {
    grid: "AXES SUBSTEPS TILE",
    seeking: "STEPS RESTING PATH_LENGTH",
    merging: "BOX_HEIGHT BOX_WIDTH",
    dense: "PATCH_HEIGHT PATCH_WIDTH",
    density: "FIT_RUN",
    guide: "GUIDE_BOX FULL_TRUST TRUST_PLANE",
}


def numbered(name):
    """A value for each field, with all items distinct; and each item as (C's name, value)."""
    values, items = {}, []
    for field, form in sorted(fields_of(name).items()):
        own = [len(items) + 1 + axis for axis in range(len(form))]
        values[field] = own if len(own) > 1 else own[0]
        items += [(field + f"[{axis}]" * (len(own) > 1), n) for axis, n in enumerate(own)]
    return values, items


def test_every_struct_that_a_loop_takes_is_checked():
    assert len(PASSED) == 12
    assert {"Grid", "Climb", "Fitting"} < {*PASSED}


@pytest.mark.parametrize("name", PASSED)
def test_an_opencl_device_finds_each_field_where_python_put_it(opencl, name):
    import pyopencl as cl

    from pymsocl.backends.opencl.backend import context_of, find_devices

    values, items = numbered(name)
    text = "".join(map(read_source, HEADERS))
    typedef = text[: text.index(f"\n}} {name};")].rpartition("typedef struct {")[2]
    reads = "".join(f"out[{n}] = given.{item};" for n, (item, _) in enumerate(items))
    context = context_of(find_devices()[opencl.index])
    source = f"""#define AXES 3
        typedef struct {{ {typedef} }} Given;
        kernel void fields(Given given, global float *out) {{ {reads} }}"""
    found, queue = np.empty(len(items), np.float32), cl.CommandQueue(context)
    out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, found.nbytes)
    entry = cl.Program(context, source).build(["-w"]).fields
    entry(queue, (1,), None, pack(name, **values), out)
    cl.enqueue_copy(queue, found, out)
    assert found.tolist() == [value for _, value in items]


def compiles(claims):
    includes = "".join(f'#include "{name}"\n' for name in ("lanes.h", *HEADERS, "levels.h"))
    asserts = "".join(f'_Static_assert({claim}, "");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", "-w", f"-I{ROOT / 'cl'}", f"-I{ROOT / '_cpu'}", "-xc", "-"]
    source = f"#include <stddef.h>\n{includes}{asserts}"
    return subprocess.run(command, input=source, text=True).returncode == 0


@pytest.mark.skipif(not (shutil.which("cc") and (ROOT / "cl").is_dir()), reason="it needs cc")
def test_the_c_compiler_agrees_on_offsets_types_sizes_and_constants():
    claims = []
    for name in PASSED:
        offset = 0
        for field, form in fields_of(name).items():
            kind = {"i": "int", "I": "unsigned", "f": "float"}[form[0]]
            item = f"(({name} *)0)->{field}" + "[0]" * (len(form) > 1)
            claims += [f"offsetof({name}, {field}) == {offset}"]
            claims += [f"_Generic({item}, {kind}: 1, default: 0)"]
            offset += 4 * len(form)
        claims.append(f"sizeof({name}) == {offset}")
    for module, names in CONSTANTS.items():
        claims += [f"{name} == {getattr(module, name)}" for name in names.split()]
    claims += [f"SEED == {seeking.SEED.start}", f"TRAVEL == {seeking.TRAVEL.start}"]
    claims += [
        f"POINT == {seeking.POSITION.start}",
        f"1 << CODE_BITS == {features.CODES_PER_LEVEL}",
    ]
    assert compiles(claims)
    assert not compiles(["offsetof(Grid, pitch) == 0"])


def test_a_missing_or_misspelt_field_is_refused():
    with pytest.raises(TypeError, match="SeedDraw has the fields seed, round, not seed, turn"):
        pack("SeedDraw", seed=1, turn=2)


def test_the_order_of_the_keywords_does_not_matter():
    assert pack("SeedDraw", round=2, seed=2**32 - 1) == np.array([2**32 - 1, 2], "u4").tobytes()
