/* Eight float lanes in one AVX register, for both x86 sets. vec_baseline.h defines each operation. */
typedef __m256 half_vec;

FG_INLINE half_vec half_add(half_vec a, half_vec b) { return _mm256_add_ps(a, b); }
FG_INLINE void half_store(float *p, half_vec a) { _mm256_storeu_ps(p, a); }
FG_INLINE half_vec half_last(half_vec a) { return _mm256_permutevar8x32_ps(a, _mm256_set1_epi32(7)); }

FG_INLINE half_vec half_scan(half_vec a) {
    a = _mm256_add_ps(a, _mm256_castsi256_ps(_mm256_slli_epi64(_mm256_castps_si256(a), 32)));
    a = _mm256_add_ps(a, _mm256_shuffle_ps(_mm256_setzero_ps(), a, 0x50));
    half_vec fourth = _mm256_permute_ps(a, 0xff);
    return _mm256_add_ps(a, _mm256_permute2f128_ps(fourth, fourth, 0x08));
}

FG_INLINE int half_draw(const float *weights, float fraction) {
    const half_vec sums = half_scan(_mm256_loadu_ps(weights));
    const half_vec target = _mm256_mul_ps(half_last(sums), _mm256_set1_ps(fraction));
    return __builtin_popcount(_mm256_movemask_ps(_mm256_cmp_ps(sums, target, _CMP_LE_OQ))) & 7;
}
