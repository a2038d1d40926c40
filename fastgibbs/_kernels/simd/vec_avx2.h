/* Sixteen float lanes in two AVX2 registers. vec_baseline.h defines each operation. */
#include "half_x86.h"
#include "routines.h"

typedef struct {
    __m256 low, high;
} vec;

#define VEC_OF(operation) \
    return (vec) { operation(a.low, b.low), operation(a.high, b.high) }

FG_INLINE __m256i half_widen(const uint16_t *p) {
    return _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)p));
}

FG_INLINE half_vec vec_low(vec a) { return a.low; }
FG_INLINE half_vec vec_high(vec a) { return a.high; }
FG_INLINE vec vec_splat(float x) { return (vec){_mm256_set1_ps(x), _mm256_set1_ps(x)}; }
FG_INLINE vec vec_load(const float *p) { return (vec){_mm256_loadu_ps(p), _mm256_loadu_ps(p + 8)}; }
FG_INLINE vec vec_add(vec a, vec b) { VEC_OF(_mm256_add_ps); }
FG_INLINE vec vec_sub(vec a, vec b) { VEC_OF(_mm256_sub_ps); }
FG_INLINE vec vec_mul(vec a, vec b) { VEC_OF(_mm256_mul_ps); }
FG_INLINE vec vec_div(vec a, vec b) { VEC_OF(_mm256_div_ps); }
FG_INLINE vec vec_max(vec a, vec b) { VEC_OF(_mm256_max_ps); }
FG_INLINE vec vec_last(vec a) { return (vec){half_last(a.high), half_last(a.high)}; }
FG_INLINE float vec_first(vec a) { return _mm256_cvtss_f32(a.low); }

FG_INLINE vec vec_load_narrow(const uint16_t *p) {
    return (vec){_mm256_cvtepi32_ps(half_widen(p)), _mm256_cvtepi32_ps(half_widen(p + 8))};
}

FG_INLINE vec vec_load_wide(const int32_t *p) {
    const __m256i *halves = (const __m256i *)p;
    return (vec){_mm256_cvtepi32_ps(_mm256_loadu_si256(halves)),
                 _mm256_cvtepi32_ps(_mm256_loadu_si256(halves + 1))};
}

FG_INLINE __m256 half_gather(const float *p, const uint16_t *at) {
    return _mm256_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]);
}

FG_INLINE vec vec_gather(const float *p, const uint16_t *at) {
    return (vec){half_gather(p, at), half_gather(p, at + 8)};
}

FG_INLINE void vec_store(float *p, vec a) {
    _mm256_storeu_ps(p, a.low);
    _mm256_storeu_ps(p + 8, a.high);
}

FG_INLINE void vec_store_narrow(uint16_t *p, vec a) {
    const __m256i packed = _mm256_packus_epi32(_mm256_cvttps_epi32(a.low), _mm256_cvttps_epi32(a.high));
    _mm256_storeu_si256((__m256i *)p, _mm256_permute4x64_epi64(packed, 0xd8));
}

FG_INLINE vec vec_scan(vec a) {
    return (vec){half_scan(a.low), _mm256_add_ps(half_scan(a.high), half_total(a.low))};
}

FG_INLINE vec vec_scan_total(vec a) {
    const __m256 total = _mm256_add_ps(half_total(a.high), half_total(a.low));
    return (vec){total, total};
}

FG_INLINE float vec_sum(vec a) {
    const __m256 half = _mm256_add_ps(a.low, a.high);
    __m128 quad = _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    quad = _mm_add_ps(quad, _mm_movehl_ps(quad, quad));
    return _mm_cvtss_f32(_mm_add_ss(quad, _mm_movehdup_ps(quad)));
}

FG_INLINE int vec_count_at_most(vec a, vec limit) {
    const __m256i low = _mm256_castps_si256(_mm256_cmp_ps(a.low, limit.low, _CMP_LE_OQ));
    const __m256i high = _mm256_castps_si256(_mm256_cmp_ps(a.high, limit.high, _CMP_LE_OQ));
    return _mm_popcnt_u32(_mm256_movemask_epi8(_mm256_packs_epi32(low, high))) >> 1;
}

FG_INLINE __m256 half_larger(__m256 a, __m256 b) {
    return _mm256_castsi256_ps(_mm256_max_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
}
FG_INLINE __m256 half_where_positive(__m256 test, __m256 a) {
    return _mm256_and_ps(_mm256_cmp_ps(test, _mm256_setzero_ps(), _CMP_GT_OQ), a);
}

FG_INLINE vec vec_min(vec a, vec b) { VEC_OF(_mm256_min_ps); }
FG_INLINE vec vec_where_positive(vec a, vec b) { VEC_OF(half_where_positive); }
FG_INLINE vec vec_larger(vec a, vec b) { VEC_OF(half_larger); }

FG_INLINE float vec_peak(vec a) {
    __m256 half = half_larger(a.low, a.high);
    half = half_larger(half, _mm256_permute2f128_ps(half, half, 1));
    half = half_larger(half, _mm256_permute_ps(half, 0x4e));
    return _mm256_cvtss_f32(half_larger(half, _mm256_permute_ps(half, 0xb1)));
}

FG_INLINE int vec_first_at_least(vec a, vec limit) {
    return fg_lowest_bit(_mm256_movemask_ps(_mm256_cmp_ps(a.low, limit.low, _CMP_GE_OQ)) |
                         _mm256_movemask_ps(_mm256_cmp_ps(a.high, limit.high, _CMP_GE_OQ)) << 8 |
                         1 << FG_LANES);
}
