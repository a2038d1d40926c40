"""Builds the kernels. Everything else about the package is in pyproject.toml."""

import os
import shlex
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("fastgibbs/_kernels")

# A fused multiply-add rounds differently, and only some instruction sets have one.
FLAGS = (
    ["/O2", "/std:c11", "/experimental:c11atomics"]
    if sys.platform == "win32"
    else ["-O3", "-g0", "-ffp-contract=off", "-Wno-unused-const-variable"]
)

# For a checked build. They come last, so that they overrule those above and Python's own.
MORE_FLAGS = shlex.split(os.environ.get("FASTGIBBS_CFLAGS", ""))

# One build serves Python 3.11 and later. A Python without the GIL has no such stable ABI.
IS_STABLE = not sysconfig.get_config_var("Py_GIL_DISABLED")
OPTIONS = {
    "extra_compile_args": FLAGS + MORE_FLAGS,
    "extra_link_args": MORE_FLAGS,
    "define_macros": [("Py_LIMITED_API", "0x030B0000")] if IS_STABLE else [],
    "py_limited_api": IS_STABLE,
}

# GCC and Clang get these from pragmas in the files. MSVC has no such pragma.
MSVC_FLAGS = {"build_avx2": ["/arch:AVX2"], "build_avx512": ["/arch:AVX512"]}

CHECK_BOUNDS = os.environ.get("FASTGIBBS_CHECK_BOUNDS") == "1"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECK_BOUNDS,
    "initializedcheck": CHECK_BOUNDS,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


def kernel(source: Path) -> Extension:
    vector_routines = sorted(KERNELS.glob("simd/*.c")) if source.stem == "dispatch" else []
    return Extension(
        ".".join(source.with_suffix("").parts),
        [path.as_posix() for path in (source, *vector_routines)],
        include_dirs=[KERNELS.as_posix()],
        depends=[path.as_posix() for path in sorted(KERNELS.rglob("*.h"))],
        **OPTIONS,
    )


class BuildSourcesAtOnce(build_ext):
    """setuptools compiles one module's sources in turn, and those of the instruction sets take longest."""

    def build_extensions(self):
        compile_some = self.compiler.compile
        own_flags = MSVC_FLAGS if self.plat_name == "win-amd64" else {}
        counter, n_files = count(1), sum(len(extension.sources) for extension in self.extensions)

        def compile_one(source, extra_postargs, **options):
            flags = extra_postargs + own_flags.get(Path(source).stem, [])
            made = compile_some([source], extra_postargs=flags, **options)
            if (n_done := next(counter)) % 5 == 0 or n_done == n_files:
                print(f"Compiled {n_done} of {n_files} files.", flush=True)
            return made

        def compile_each(sources, **options):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return [made for (made,) in pool.map(lambda one: compile_one(one, **options), sources)]

        self.compiler.compile, self.parallel = compile_each, os.cpu_count()
        self.extensions.sort(key=lambda extension: -len(extension.sources))  # the slowest starts first
        super().build_extensions()


# Cython's support for memoryviews is most of a module's code, so it is compiled once for all.
SHARED = "fastgibbs._kernels._cyutility"

setup(
    ext_modules=cythonize(
        [
            *(kernel(source) for source in sorted(KERNELS.glob("*.pyx"))),
            Extension(SHARED, [], **OPTIONS),
        ],
        shared_utility_qualified_name=SHARED,
        build_dir="build/checked" if CHECK_BOUNDS else "build/cython",
        compiler_directives=DIRECTIVES,
        nthreads=os.cpu_count() if sys.platform == "linux" else 0,  # elsewhere, a child would run this file
    ),
    cmdclass={"build_ext": BuildSourcesAtOnce},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if IS_STABLE else {},
)
