/* Which tables of routines this processor can run. */
#include "routines.h"

extern const fg_routines fg_baseline, fg_neon, fg_avx2, fg_avx512;

const fg_routines *fg_routines_for(int instruction_set) {
#if defined(FG_X86)
    /* These checks cover the operating system's support for the registers too. */
    int has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt");
    if (instruction_set == FG_AVX2 && has_avx2) return &fg_avx2;
    if (instruction_set == FG_AVX512 && has_avx2 && __builtin_cpu_supports("avx512f")) return &fg_avx512;
#elif defined(FG_ARM)
    if (instruction_set == FG_NEON) return &fg_neon; /* part of every AArch64 processor */
#endif
    return instruction_set == FG_BASELINE ? &fg_baseline : NULL;
}
