#include "routines.h"

#ifdef FG_WITH_AVX2
#include <immintrin.h>

FG_TARGET_BEGIN("avx2,popcnt")
#include "vec_avx2.h"
#define DVEC_LANES 4
#define FG_TABLE fg_avx2
#include "bodies.h"
FG_TARGET_END
#endif
