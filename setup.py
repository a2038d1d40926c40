"""Builds the kernels. Everything else about the package is in pyproject.toml."""

import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("fastgibbs/_kernels")

# A fused multiply-add rounds differently, and only some instruction sets have one.
FLAGS = (
    ["/O2", "/std:c11", "/experimental:c11atomics"]
    if sys.platform == "win32"
    else ["-O3", "-g0", "-ffp-contract=off"]
)

# For a checked build. They come last, so that they overrule those above and Python's own.
MORE_FLAGS = shlex.split(os.environ.get("FASTGIBBS_CFLAGS", ""))
OPTIONS = {"extra_compile_args": FLAGS + MORE_FLAGS, "extra_link_args": MORE_FLAGS}

CHECK_BOUNDS = os.environ.get("FASTGIBBS_CHECK_BOUNDS") == "1"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECK_BOUNDS,
    "initializedcheck": CHECK_BOUNDS,
    "wraparound": False,
    "cdivision": True,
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
    """setuptools compiles one module's sources in turn, and those of the instruction sets take minutes."""

    def build_extensions(self):
        compile_some = self.compiler.compile

        def compile_each(sources, **options):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return [made for (made,) in pool.map(lambda one: compile_some([one], **options), sources)]

        self.compiler.compile = compile_each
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
    options={"build_ext": {"parallel": os.cpu_count()}},
)
