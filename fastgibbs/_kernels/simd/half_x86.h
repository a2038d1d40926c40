/* What both x86 sets do in one AVX register. vec_baseline.h defines each operation. */
typedef __m256 half_vec;

FG_INLINE half_vec half_add(half_vec a, half_vec b) { return _mm256_add_ps(a, b); }
FG_INLINE void half_store(float *p, half_vec a) { _mm256_storeu_ps(p, a); }
FG_INLINE half_vec half_last(half_vec a) { return _mm256_permutevar8x32_ps(a, _mm256_set1_epi32(7)); }

/* Running sums within each four lanes. */
FG_INLINE half_vec quads_scan(half_vec a) {
    a = _mm256_add_ps(a, _mm256_castsi256_ps(_mm256_slli_epi64(_mm256_castps_si256(a), 32)));
    return _mm256_add_ps(a, _mm256_shuffle_ps(_mm256_setzero_ps(), a, 0x50));
}

FG_INLINE half_vec own_quad_total(half_vec a) { return _mm256_permute_ps(quads_scan(a), 0xff); }

FG_INLINE half_vec other_quad_total(half_vec a) {
    return _mm256_permute2f128_ps(own_quad_total(a), own_quad_total(a), 1);
}

FG_INLINE half_vec half_scan(half_vec a) {
    return _mm256_add_ps(quads_scan(a), _mm256_blend_ps(other_quad_total(a), _mm256_setzero_ps(), 15));
}

/* half_last(half_scan(a)), without waiting for the scan and then for a slow permutation. */
FG_INLINE half_vec half_total(half_vec a) { return _mm256_add_ps(own_quad_total(a), other_quad_total(a)); }

FG_INLINE int half_draw(const float *weights, float fraction) {
    const half_vec a = _mm256_loadu_ps(weights),
                   target = _mm256_mul_ps(half_total(a), _mm256_set1_ps(fraction));
    return _mm_popcnt_u32(_mm256_movemask_ps(_mm256_cmp_ps(half_scan(a), target, _CMP_LE_OQ))) & 7;
}

/* Each lane keeps the first half line in which it matches. */
FG_INLINE int64_t find_in_lines(const uint16_t *cells, int64_t n_lines, uint16_t value) {
    const __m256i wanted = _mm256_set1_epi16((short)value), step = _mm256_set1_epi16(2);
    __m256i halves = _mm256_setr_epi16(0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1);
    __m256i first = _mm256_set1_epi16(-1);
    for (const uint16_t *end = cells + n_lines * 2 * FG_LINE_ENTRIES; cells < end;
         cells += 2 * FG_LINE_ENTRIES) {
        const __m256i same = _mm256_cmpeq_epi16(_mm256_loadu_si256((const __m256i *)cells), wanted);
        first = _mm256_min_epu16(first, _mm256_blendv_epi8(first, halves, same));
        halves = _mm256_add_epi16(halves, step);
    }
    const __m128i both = _mm_min_epu16(_mm256_castsi256_si128(first), _mm256_extracti128_si256(first, 1));
    const uint32_t least = _mm_cvtsi128_si32(_mm_minpos_epu16(both));
    return (least & 0xffff) * 8 + (least >> 16);
}
