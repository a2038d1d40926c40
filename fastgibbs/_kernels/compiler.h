/* What the C sources need from the compiler beyond C99. */
#ifndef FG_COMPILER_H
#define FG_COMPILER_H

#include <stdint.h>

#if defined(__GNUC__)
#define FG_INLINE static inline __attribute__((always_inline))
#define FG_OUT_OF_LINE static __attribute__((noinline))
#define FG_PREFETCH(address) __builtin_prefetch(address)
#define FG_RARELY(condition) __builtin_expect(!!(condition), 0)
#else
#include <intrin.h>
#define FG_INLINE static __forceinline
#define FG_OUT_OF_LINE static __declspec(noinline)
#if defined(_M_X64)
#define FG_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define FG_PREFETCH(address) ((void)0)
#endif
#define FG_RARELY(condition) (condition)
#endif

/* The place of the lowest bit that is set. There must be one. */
FG_INLINE int fg_lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return __builtin_ctzll(bits);
#else
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
#endif
}

/* Clears the lowest bit that is set, and returns its place. */
FG_INLINE int fg_pop_bit(uint64_t *bits) {
    const int place = fg_lowest_bit(*bits);
    *bits &= *bits - 1;
    return place;
}

/* Functions between these two may use the named processor features. MSVC has a flag for each file instead,
   which setup.py gives. */
#define FG_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define FG_TARGET_BEGIN(features) \
    FG_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define FG_TARGET_END FG_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define FG_TARGET_BEGIN(features) FG_PRAGMA(GCC target(features))
#define FG_TARGET_END
#else
#define FG_TARGET_BEGIN(features)
#define FG_TARGET_END
#endif

/* Before a short loop: FG_UNROLL so that arrays which it indexes can live in registers, and FG_KEEP_ROLLED
   so that it is vectorised, which GCC no longer tries once it has unrolled it. */
#if defined(__GNUC__)
#define FG_UNROLL FG_PRAGMA(GCC unroll 16)
#define FG_KEEP_ROLLED FG_PRAGMA(GCC unroll 1)
#else
#define FG_UNROLL
#define FG_KEEP_ROLLED
#endif

/* In integers, as the address may lie past the array, where a pointer may not point. */
#define FG_PREFETCH_AHEAD(address, bytes) FG_PREFETCH((const void *)((uintptr_t)(address) + (bytes)))

#if defined(__x86_64__) || defined(_M_X64)
#define FG_X86 1
#elif defined(__GNUC__) && defined(__aarch64__)
#define FG_ARM 1
#endif

/* Some x86 processors take a hundred times as long over a denormal. Between these two, which
   affect this thread alone, results that small become zero. */
#if defined(FG_X86)
#include <xmmintrin.h>
#define FG_FLUSH_DENORMALS_BEGIN                     \
    const unsigned int fg_float_mode = _mm_getcsr(); \
    _mm_setcsr(fg_float_mode | _MM_FLUSH_ZERO_ON);
#define FG_FLUSH_DENORMALS_END _mm_setcsr(fg_float_mode);
#else
#define FG_FLUSH_DENORMALS_BEGIN
#define FG_FLUSH_DENORMALS_END
#endif

#endif
