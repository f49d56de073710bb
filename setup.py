"""Builds the Cython extensions; the rest of the packaging is in pyproject.toml."""

import os
import sysconfig
import tempfile
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

# Contraction would let the instruction set decide a label.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-Wno-psabi", "-Wno-uninitialized"]
PORTABLE = (
    "loops_baseline binning graph looks measuring outlining painting pieces processor strength"
    " tracking"
)
MODULES = {name: [] for name in PORTABLE.split()}
if sysconfig.get_platform().endswith(("x86_64", "amd64", "universal2")):
    only_x86 = ["-Xarch_x86_64"] if sysconfig.get_platform().endswith("universal2") else []
    for name, features in {
        "loops_avx2": ["avx2"],
        "loops_avx512": ["avx512bw", "avx512dq", "avx512vl"],
    }.items():
        MODULES[name] = [flag for feature in features for flag in (*only_x86, f"-m{feature}")]


class BuildWithOpenMP(build_ext):
    def build_extensions(self) -> None:
        self.parallel = os.cpu_count()
        if self.has_openmp():
            for extension in self.extensions:
                extension.extra_compile_args.append("-fopenmp")
                extension.extra_link_args.append("-fopenmp")
        else:
            self.warn("this compiler has no OpenMP, so the CPU backend will use one thread")
        super().build_extensions()

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                return False
        return True


setup(
    cmdclass={"build_ext": BuildWithOpenMP},
    ext_modules=cythonize(
        [
            Extension(
                f"pymsocl._cpu.{name}",
                [f"_cpu/{name}.pyx"],
                include_dirs=["_cpu", "cl"],
                depends=sorted(glob("cl/*.h") + glob("_cpu/*.h")),
                extra_compile_args=FLAGS + flags,
            )
            for name, flags in MODULES.items()
        ],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
)
