"""Chooses the instruction set of the vector routines, all of which are linked into this module."""

import os


cdef extern from "simd/routines.h" nogil:
    enum:
        FG_BASELINE
        FG_NEON
        FG_AVX2
        FG_AVX512

    const fg_routines* fg_routines_for(int instruction_set)


LANES = FG_LANES
LOOK_AHEAD = FG_LOOK_AHEAD

cdef dict SLOWEST_FIRST = {"baseline": FG_BASELINE, "neon": FG_NEON, "avx2": FG_AVX2, "avx512": FG_AVX512}

# Asking the processor is slow in a virtual machine, so it is done once.
cdef const fg_routines* TABLES[4]
for number in SLOWEST_FIRST.values():
    TABLES[<int>number] = fg_routines_for(number)


def available():
    """The instruction sets that this processor can run, the fastest last."""
    return [name for name, number in SLOWEST_FIRST.items() if TABLES[<int>number] != NULL]


def chosen():
    """The instruction set that FASTGIBBS_ISA names, or else the fastest."""
    names = available()
    if not names:
        raise ImportError("The kernels were built for another processor. Install fastgibbs again.")
    name = os.environ.get("FASTGIBBS_ISA", "").strip().lower() or names[len(names) - 1]
    if name not in names:
        raise ValueError(
            f"FASTGIBBS_ISA is {name!r}, but this machine can run only {', '.join(names)}. "
            "Set it to one of those, or unset it."
        )
    return name


cdef const fg_routines* routines(str name) except NULL:
    cdef const fg_routines* table = TABLES[<int>SLOWEST_FIRST[name]]
    if table == NULL:
        raise ValueError(f"This machine cannot run {name}.")
    return table
