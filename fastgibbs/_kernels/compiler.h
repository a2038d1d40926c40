/* What the C sources need from the compiler beyond C99. */
#ifndef FG_COMPILER_H
#define FG_COMPILER_H

#include <stdint.h>

#if defined(__GNUC__)
#define FG_INLINE static inline __attribute__((always_inline))
#define FG_PREFETCH(address) __builtin_prefetch(address)
#define FG_RARELY(condition) __builtin_expect(!!(condition), 0)
#else
#define FG_INLINE static __forceinline
#define FG_PREFETCH(address) ((void)0)
#define FG_RARELY(condition) (condition)
#endif

/* Functions between these two may use the named processor features. */
#define FG_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define FG_TARGET_BEGIN(features) \
    FG_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define FG_TARGET_END FG_PRAGMA(clang attribute pop)
#else
#define FG_TARGET_BEGIN(features) FG_PRAGMA(GCC target(features))
#define FG_TARGET_END
#endif

/* In integers, as the address may lie past the array, where a pointer may not point. */
#define FG_PREFETCH_AHEAD(address, bytes) FG_PREFETCH((const void *)((uintptr_t)(address) + (bytes)))

#if defined(__GNUC__) && defined(__x86_64__)
#define FG_X86 1
#elif defined(__GNUC__) && defined(__aarch64__)
#define FG_ARM 1
#endif

#endif
