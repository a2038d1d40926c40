/* Which tables of routines this processor can run. */
#include "routines.h"

extern const fg_routines fg_baseline, fg_neon, fg_avx2, fg_avx512;

#if defined(FG_X86) && defined(__GNUC__)
/* These checks cover the operating system's support for the registers too. */
FG_INLINE int has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt"); }
FG_INLINE int has_avx512(void) { return has_avx2() && __builtin_cpu_supports("avx512f"); }
#elif defined(FG_X86)
#define BIT(n) (1u << (n))

FG_INLINE int has_features(int leaf, int place, unsigned int bits) {
    int registers[4];
    __cpuidex(registers, 0, 0);
    if (registers[0] < leaf) return 0;
    __cpuidex(registers, leaf, 0);
    return ((unsigned int)registers[place] & bits) == bits;
}

/* MSVC's /arch flags allow more than they name. XGETBV tells which registers the operating system saves. */
FG_INLINE int has_avx2(void) {
    return has_features(1, 2, BIT(12) | BIT(23) | BIT(27) | BIT(28)) && /* FMA, POPCNT, XGETBV, AVX */
           has_features(7, 1, BIT(3) | BIT(5) | BIT(8)) &&              /* BMI1, AVX2, BMI2 */
           (_xgetbv(0) & 0x06) == 0x06;
}

FG_INLINE int has_avx512(void) {
    return has_avx2() &&
           has_features(7, 1, BIT(16) | BIT(17) | BIT(28) | BIT(30) | BIT(31)) && /* F, DQ, CD, BW, VL */
           (_xgetbv(0) & 0xe6) == 0xe6;
}
#endif

const fg_routines *fg_routines_for(int instruction_set) {
#ifdef FG_WITH_AVX512
    if (instruction_set == FG_AVX512 && has_avx512()) return &fg_avx512;
#endif
#ifdef FG_WITH_AVX2
    if (instruction_set == FG_AVX2 && has_avx2()) return &fg_avx2;
#endif
#ifdef FG_ARM
    if (instruction_set == FG_NEON) return &fg_neon; /* part of every AArch64 processor */
#endif
#ifdef FG_WITH_BASELINE
    if (instruction_set == FG_BASELINE) return &fg_baseline;
#endif
    return NULL;
}
