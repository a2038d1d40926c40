/* A register of doubles. Its operations are functions, as MSVC's C has no operators for vectors.

   `dvec_larger(a, b)` is b where either is NaN. `dvec_where_above` keeps the lanes of `a` in which `test` is
   above the limit, and makes the others 0. `dvec_any` tells whether any lane has a bit set. */
#if DVEC_LANES == 8
typedef __m512d dvec;
#define DVEC_INTRINSIC(name) _mm512_##name##_pd

FG_INLINE dvec dvec_where_above(dvec test, double limit, dvec a) {
    return _mm512_maskz_mov_pd(_mm512_cmp_pd_mask(test, _mm512_set1_pd(limit), _CMP_GT_OQ), a);
}

FG_INLINE int dvec_any(dvec a) {
    return _mm512_test_epi64_mask(_mm512_castpd_si512(a), _mm512_castpd_si512(a)) != 0;
}
#elif DVEC_LANES == 4
typedef __m256d dvec;
#define DVEC_INTRINSIC(name) _mm256_##name##_pd

FG_INLINE dvec dvec_where_above(dvec test, double limit, dvec a) {
    return _mm256_and_pd(_mm256_cmp_pd(test, _mm256_set1_pd(limit), _CMP_GT_OQ), a);
}

FG_INLINE int dvec_any(dvec a) { return !_mm256_testz_si256(_mm256_castpd_si256(a), _mm256_castpd_si256(a)); }
#elif defined(__GNUC__)
#define DVEC_LANES 2
typedef double dvec __attribute__((vector_size(16), aligned(8), may_alias));
typedef int64_t dvec_bits __attribute__((vector_size(16)));

FG_INLINE dvec dvec_splat(double x) { return (dvec){x, x}; }
FG_INLINE int dvec_any(dvec a) { return (((dvec_bits)a)[0] | ((dvec_bits)a)[1]) != 0; }

FG_INLINE dvec dvec_where_above(dvec test, double limit, dvec a) {
    return (dvec)((dvec_bits)a & (test > limit));
}

FG_INLINE dvec dvec_larger(dvec a, dvec b) {
    const dvec_bits is_first = a > b;
    return (dvec)(((dvec_bits)a & is_first) | ((dvec_bits)b & ~is_first));
}
#else
#define DVEC_LANES 1
typedef double dvec;

FG_INLINE dvec dvec_splat(double x) { return x; }
FG_INLINE int dvec_any(dvec a) { return double_bits(a) != 0; }
FG_INLINE dvec dvec_where_above(dvec test, double limit, dvec a) { return test > limit ? a : 0; }
FG_INLINE dvec dvec_larger(dvec a, dvec b) { return a > b ? a : b; }
#endif

#ifdef DVEC_INTRINSIC
FG_INLINE dvec dvec_splat(double x) { return DVEC_INTRINSIC(set1)(x); }
FG_INLINE dvec dvec_load(const double *p) { return DVEC_INTRINSIC(loadu)(p); }
FG_INLINE void dvec_store(double *p, dvec a) { DVEC_INTRINSIC(storeu)(p, a); }
FG_INLINE dvec dvec_add(dvec a, dvec b) { return DVEC_INTRINSIC(add)(a, b); }
FG_INLINE dvec dvec_sub(dvec a, dvec b) { return DVEC_INTRINSIC(sub)(a, b); }
FG_INLINE dvec dvec_mul(dvec a, dvec b) { return DVEC_INTRINSIC(mul)(a, b); }
FG_INLINE dvec dvec_div(dvec a, dvec b) { return DVEC_INTRINSIC(div)(a, b); }
FG_INLINE dvec dvec_larger(dvec a, dvec b) { return DVEC_INTRINSIC(max)(a, b); }
#else
FG_INLINE dvec dvec_load(const double *p) { return *(const dvec *)p; }
FG_INLINE void dvec_store(double *p, dvec a) { *(dvec *)p = a; }
FG_INLINE dvec dvec_add(dvec a, dvec b) { return a + b; }
FG_INLINE dvec dvec_sub(dvec a, dvec b) { return a - b; }
FG_INLINE dvec dvec_mul(dvec a, dvec b) { return a * b; }
FG_INLINE dvec dvec_div(dvec a, dvec b) { return a / b; }
#endif
