#include "routines.h"

#ifdef FG_WITH_AVX512
#include <immintrin.h>

FG_TARGET_BEGIN("avx512f,avx2,popcnt")
#include "vec_avx512.h"
#define DVEC_LANES 8
#define FG_TABLE fg_avx512
#include "bodies.h"
FG_TARGET_END
#endif
