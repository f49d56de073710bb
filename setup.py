"""Builds the Cython extensions; the rest of the packaging is in pyproject.toml."""

import os
import shutil
import sysconfig
import tempfile
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError, PlatformError

# Contraction would let the instruction set decide a label.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-Wno-psabi", "-Wno-uninitialized"]
# Nothing reads the flags of floating-point exceptions, and keeping them would stop vectorisation.
FLAGS.append("-fno-trapping-math")
# These come last, so that "-O0" can trade speed for a quick build.
FLAGS += os.environ.get("PYMSOCL_CFLAGS", "").split()
SHARED = "pymsocl._cpu._cyutility"
PORTABLE = (
    "loops_baseline binning contours cues graph measuring neighbours outlining painting"
    " pieces processor tracking"
)
MODULES = {name: [] for name in PORTABLE.split()}
if sysconfig.get_platform().endswith(("x86_64", "amd64", "universal2")):
    only_x86 = ["-Xarch_x86_64"] if sysconfig.get_platform().endswith("universal2") else []
    for name, features in {
        "loops_avx2": ["avx2"],
        "loops_avx512": ["avx512bw", "avx512dq", "avx512vl"],
    }.items():
        MODULES[name] = [flag for feature in features for flag in (*only_x86, f"-m{feature}")]


MINGW_COMPILE = [
    # GCC spills AVX vectors to a stack that Windows does not align for them (GCC bug 54412).
    "-Wa,-muse-unaligned-vector-move",
    # Python 3.11's headers define it only for MSVC.
    "-DMS_WIN64=",
]
# Python does not look on PATH for MinGW's DLLs, so the modules must need none.
MINGW_LINK = ["-static"]
# To compile and to link. Apple's Clang takes only the second, with a libomp from elsewhere.
OPENMP = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]


class BuildWithOpenMP(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        if os.name == "nt" and not self.compiler:
            if "CC" not in os.environ and not shutil.which("gcc"):
                raise PlatformError("MSVC cannot build pymsocl; put MinGW-w64's gcc on PATH")
            self.compiler = "mingw32"

    def build_extensions(self) -> None:
        self.parallel = os.cpu_count()
        if self.compiler.compiler_type == "mingw32":
            self.add_flags(MINGW_COMPILE, MINGW_LINK)
        if openmp := next((flags for flags in OPENMP if self.has_openmp(*flags)), None):
            self.add_flags(*openmp)
        else:
            self.warn("this compiler has no OpenMP, so the CPU backend will use one thread")
        super().build_extensions()

    def add_flags(self, to_compile: list[str], to_link: list[str]) -> None:
        for extension in self.extensions:
            extension.extra_compile_args += to_compile
            extension.extra_link_args += to_link

    def has_openmp(self, to_compile: list[str], to_link: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(
                "#include <omp.h>\nint probe(void) { return _OPENMP + omp_get_max_threads(); }\n"
            )
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=to_compile)
                # As a library, for only then are LDFLAGS used.
                self.compiler.link_shared_object(objects, "probe", folder, extra_postargs=to_link)
            except (CompileError, LinkError):
                return False
        return True


setup(
    packages=[*find_packages(include=["pymsocl*"]), "pymsocl.cl", "pymsocl._cpu"],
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
        ]
        # Cython's support for arrays is compiled once, here, and not into each module.
        + [Extension(SHARED, [], extra_compile_args=FLAGS)],
        shared_utility_qualified_name=SHARED,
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
