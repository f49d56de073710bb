"""Checks every OpenCL loop as far as a machine without a GPU can. .ci/run installs the tools."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import loops_offline

LABELS = (sys.executable, str(Path(__file__).resolve().parents[1] / "bench" / "loop_labels.py"))
RUNTIMES = {
    "PoCL": {"OCL_ICD_VENDORS": "pocl.icd"},
    "rusticl": {"OCL_ICD_VENDORS": "rusticl.icd", "RUSTICL_ENABLE": "llvmpipe"},
}


def label_problems(runtimes: dict[str, dict[str, str]], photo: str | None) -> Iterator[str]:
    """Each runtime has a process of its own, as some cannot share one."""
    for name, variables in runtimes.items():
        for shape in ("gpu", "cpu"):
            command = [*LABELS, shape, *(["--photo", photo] if photo else [])]
            if subprocess.run(command, env=os.environ | variables).returncode:
                yield f"{name}, {shape} shape"


def oclgrind(*options: str) -> tuple[int, str]:
    """The job's exit status, and the log. Oclgrind's findings do not change that status."""
    with tempfile.NamedTemporaryFile("r") as log:
        command = ["oclgrind", "--data-races", "--uniform-writes", "--log", log.name]
        status = subprocess.run(
            [*command, *LABELS, "gpu", *options], env=os.environ | {"PYOPENCL_NO_CACHE": "1"}
        ).returncode
        return status, log.read().strip()


def race_problems() -> Iterator[str]:
    status, log = oclgrind("--small")
    if status or log:
        yield f"Oclgrind, status {status}:\n{log[:3000]}"
    if "data race" in oclgrind("--plant-race")[1]:
        print("Oclgrind finds the planted race", flush=True)
    else:
        yield "Oclgrind missed the planted race"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intel", metavar="LIBINTELOCL.SO", help="also use Intel's CPU runtime")
    parser.add_argument("--photo", help="also run this by default, at 8 px and as in the paper")
    arguments = parser.parse_args()
    runtimes = RUNTIMES | (
        {"Intel": {"OCL_ICD_VENDORS": arguments.intel}} if arguments.intel else {}
    )
    problems = [
        *loops_offline.problems(),
        *race_problems(),
        *label_problems(runtimes, arguments.photo),
    ]
    sys.exit("\n".join(f"FAILED: {problem}" for problem in problems) or 0)


if __name__ == "__main__":
    main()
