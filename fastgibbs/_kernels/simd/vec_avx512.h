/* Sixteen float lanes in one AVX-512 register. vec_baseline.h defines each operation. */
#include "half_x86.h"
#include "routines.h"

typedef __m512 vec;

/* GCC would load a vector again for each use. */
#if defined(__GNUC__)
#define VEC_KEEP_IN_REGISTER(a) __asm__("" : "+v"(a))
#endif

FG_INLINE vec vec_splat(float x) { return _mm512_set1_ps(x); }
FG_INLINE vec vec_load(const float *p) { return _mm512_loadu_ps(p); }
FG_INLINE vec vec_load_wide(const int32_t *p) { return _mm512_cvtepi32_ps(_mm512_loadu_si512(p)); }
FG_INLINE vec vec_add(vec a, vec b) { return _mm512_add_ps(a, b); }
FG_INLINE vec vec_sub(vec a, vec b) { return _mm512_sub_ps(a, b); }
FG_INLINE vec vec_mul(vec a, vec b) { return _mm512_mul_ps(a, b); }
FG_INLINE vec vec_div(vec a, vec b) { return _mm512_div_ps(a, b); }
FG_INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
FG_INLINE void vec_store(float *p, vec a) { _mm512_storeu_ps(p, a); }
FG_INLINE vec vec_last(vec a) { return _mm512_permutexvar_ps(_mm512_set1_epi32(15), a); }
FG_INLINE float vec_first(vec a) { return _mm512_cvtss_f32(a); }

FG_INLINE half_vec vec_low(vec a) { return _mm512_castps512_ps256(a); }
FG_INLINE half_vec vec_high(vec a) {
    return _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(a), 1));
}

FG_INLINE vec vec_load_narrow(const uint16_t *p) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)p)));
}

FG_INLINE void vec_store_narrow(uint16_t *p, vec a) {
    _mm256_storeu_si256((__m256i *)p, _mm512_cvtepi32_epi16(_mm512_cvttps_epi32(a)));
}

/* Plain loads: the gather instruction is no faster on AMD, and far slower on patched Intel. */
FG_INLINE __m128 quad_gather(const float *p, const uint16_t *at) {
    return _mm_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]]);
}

FG_INLINE vec vec_gather(const float *p, const uint16_t *at) {
    vec a = _mm512_castps128_ps512(quad_gather(p, at));
    a = _mm512_insertf32x4(a, quad_gather(p, at + 4), 1);
    a = _mm512_insertf32x4(a, quad_gather(p, at + 8), 2);
    return _mm512_insertf32x4(a, quad_gather(p, at + 12), 3);
}

FG_INLINE vec vec_scan(vec a) {
    const __m512i fourth = _mm512_set_epi32(11, 11, 11, 11, 0, 0, 0, 0, 3, 3, 3, 3, 0, 0, 0, 0);
    a = _mm512_mask_add_ps(a, 0xaaaa, a, _mm512_moveldup_ps(a));
    a = _mm512_mask_add_ps(a, 0xcccc, a, _mm512_permute_ps(a, 0x55));
    a = _mm512_mask_add_ps(a, 0xf0f0, a, _mm512_permutexvar_ps(fourth, a));
    return _mm512_mask_add_ps(a, 0xff00, a, _mm512_permutexvar_ps(_mm512_set1_epi32(7), a));
}

FG_INLINE vec vec_scan_total(vec a) { return vec_last(vec_scan(a)); }

FG_INLINE float vec_sum(vec a) {
    const __m256 half = half_add(vec_low(a), vec_high(a));
    __m128 quad = _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    quad = _mm_add_ps(quad, _mm_movehl_ps(quad, quad));
    return _mm_cvtss_f32(_mm_add_ss(quad, _mm_movehdup_ps(quad)));
}

FG_INLINE int vec_count_at_most(vec a, vec limit) {
    return _mm_popcnt_u32(_mm512_cmp_ps_mask(a, limit, _CMP_LE_OQ));
}

FG_INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }
FG_INLINE vec vec_where_positive(vec test, vec a) {
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(test, _mm512_setzero_ps(), _CMP_GT_OQ), a);
}

FG_INLINE vec vec_larger(vec a, vec b) {
    return _mm512_castsi512_ps(_mm512_max_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
}

FG_INLINE float vec_peak(vec a) {
    a = vec_larger(a, _mm512_shuffle_f32x4(a, a, 0x4e));
    a = vec_larger(a, _mm512_shuffle_f32x4(a, a, 0xb1));
    a = vec_larger(a, _mm512_permute_ps(a, 0x4e));
    return vec_first(vec_larger(a, _mm512_permute_ps(a, 0xb1)));
}

FG_INLINE int vec_first_at_least(vec a, vec limit) {
    return fg_lowest_bit(_mm512_cmp_ps_mask(a, limit, _CMP_GE_OQ) | 1 << FG_LANES);
}
