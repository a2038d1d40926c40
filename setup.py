"""Builds the kernels. Everything else about the package is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("fastgibbs/_kernels")

# A fused multiply-add rounds differently, and only some instruction sets have one.
FLAGS = (
    ["/O2", "/std:c11", "/experimental:c11atomics"]
    if sys.platform == "win32"
    else ["-O3", "-g0", "-ffp-contract=off"]
)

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
        extra_compile_args=FLAGS,
    )


setup(
    ext_modules=cythonize(
        [kernel(source) for source in sorted(KERNELS.glob("*.pyx"))],
        build_dir="build/checked" if CHECK_BOUNDS else "build/cython",
        compiler_directives=DIRECTIVES,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
