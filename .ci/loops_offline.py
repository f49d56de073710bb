"""Compiles every loop for AMD, NVIDIA and Intel GPUs, and fails if one spills registers."""

import glob
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pymsocl.backends.opencl.program import WIDE_GPU_TEAM, build_options, gpu_shape, source

BUILDS = [
    (bands, shape)
    for bands in (1, 3)
    for shape in (gpu_shape(), gpu_shape(WIDE_GPU_TEAM, seek_only=True))
]
Usage = dict[str, tuple[str, int]]
"""For each loop: its registers, and how much it spills."""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stdout}")
    return done.stdout


def amd(file: Path, options: list[str], chip: str) -> Usage:
    (bitcode,) = glob.glob("/usr/lib/*/amdgcn/bitcode")
    log = run(
        *("clang-15", "-x", "cl", *options, "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-O3"),
        *(file, "-o", file.with_suffix(".hsaco"), f"--rocm-device-lib-path={bitcode}"),
        "-Rpass-analysis=kernel-resource-usage",
    )
    found = re.findall(r"Name: (\w+).*? VGPRs: (\d+).*?ScratchSize \S+ (\d+)", log, re.DOTALL)
    return {name: (registers, int(scratch)) for name, registers, scratch in found}


def nvidia(file: Path, options: list[str], chip: str) -> Usage:
    ptx = file.with_suffix(".ptx")
    run(
        *("clang-15", "-x", "cl", *options, "-target", "nvptx64--nvidiacl", "-march=sm_75", "-O3"),
        *("-S", file, "-o", ptx, "-Xclang", "-mlink-builtin-bitcode"),
        *("-Xclang", "/usr/lib/clc/nvptx64--nvidiacl.bc"),
    )
    if loose := re.findall(r"\b(?:fma\.rn|mad\S*|add|sub|mul)\.f32", ptx.read_text()):
        raise SystemExit(f"float operations that are, or may be, fused: {set(loose)}")
    from_wheel = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvcc/bin")
    ptxas = shutil.which("ptxas", path=from_wheel) or "ptxas"
    log = run(ptxas, "-v", f"-arch={chip}", ptx, "-o", file.with_suffix(".cubin"))
    pattern = r"properties for (\w+).*?(\d+) bytes spill stores.*?Used (\d+) registers"
    found = re.findall(pattern, log, re.DOTALL)
    return {name: (registers, int(spilt)) for name, spilt, registers in found}


def intel(file: Path, options: list[str], chip: str) -> Usage:
    """ocloc speaks only of spills, and only as warnings."""
    loud = " ".join(option for option in options if option != "-w")
    out = file.with_suffix("")
    log = run("ocloc", "compile", "-file", file, "-device", chip, "-options", loud, "-out_dir", out)
    spills = dict(re.findall(r"kernel (\w+) .* spilled around (\d+)", log))
    return {name: ("?", int(spills.get(name, 0))) for name in loop_names(file, options)}


def loop_names(file: Path, options: list[str]) -> list[str]:
    text = run(
        "clang-15", "-x", "cl", *options, "-S", "-emit-llvm", "-target", "spir64", file, "-o-"
    )
    return re.findall(r"define .*spir_kernel void @(\w+)", text)


TARGETS: dict[str, Callable[[Path, list[str], str], Usage]] = {
    **dict.fromkeys(["gfx1030", "gfx90a"], amd),
    **dict.fromkeys(["sm_75", "sm_90"], nvidia),
    **dict.fromkeys(["tgllp", "dg2", "pvc"], intel),
}


def problems() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "loops.cl")
        file.write_text(source())
        for bands, shape in BUILDS:
            options = build_options(bands, shape)
            names = loop_names(file, options)
            for chip, compile_for in TARGETS.items():
                usage, build = compile_for(file, options, chip), f"{chip}, {bands} x {shape.team}"
                registers = (
                    f"{name} {count}" for name, (count, _) in usage.items() if count != "?"
                )
                print(f"{build:18}compiled", ", ".join(registers), flush=True)
                if not names or set(usage) != set(names):
                    yield f"{build}: the compiler reported on {sorted(usage)}, not {names}"
                yield from (f"{build}: {name} spills {n}" for name, (_, n) in usage.items() if n)
