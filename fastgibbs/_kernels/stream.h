/* Random streams: SplitMix64 (Steele, Lea and Flood 2014).

   A stream is one 64-bit word made from a key and an index, so any piece of
   work can start its own wherever it runs, and no generator state is saved. */
#ifndef FG_STREAM_H
#define FG_STREAM_H

#include <stdint.h>

#include "compiler.h"

FG_INLINE uint64_t fg_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

FG_INLINE uint64_t fg_next(uint64_t *stream) { return fg_mix(*stream += 0x9e3779b97f4a7c15u); }

FG_INLINE uint64_t fg_stream(uint64_t key, uint64_t index) { return fg_mix(key ^ fg_next(&index)); }

/* In (0, 1), so its logarithm is finite. */
FG_INLINE double fg_uniform(uint64_t *stream) {
    return ((double)(int64_t)(fg_next(stream) >> 12) + 0.5) * 0x1p-52;
}

/* In [0, 1), from the low 24 bits. Times a normal float, it rounds to strictly
   less than that float, so a search for the product cannot pass the last sum. */
FG_INLINE float fg_fraction(uint64_t bits) { return (float)(int32_t)(bits & 0xffffff) * 0x1p-24f; }

#define FG_MAX_SOURCES 8

/* Where SplitMix's 64-bit products would be much of the work: streams of xoshiro128+ (Blackman and Vigna
   2021) side by side, which a compiler steps as one vector. */
typedef struct {
    uint32_t words[4][FG_MAX_SOURCES];
} fg_sources;

/* The next fraction of each of the first `n` sources. */
FG_INLINE void fg_fractions(fg_sources *sources, int n, float *restrict fractions) {
    uint32_t(*s)[FG_MAX_SOURCES] = sources->words;
    FG_KEEP_ROLLED
    for (int i = 0; i < n; i++) {
        const uint32_t shifted = s[1][i] << 9;
        fractions[i] = fg_fraction((s[0][i] + s[3][i]) >> 8);
        s[2][i] ^= s[0][i], s[3][i] ^= s[1][i], s[1][i] ^= s[2][i], s[0][i] ^= s[3][i];
        s[2][i] ^= shifted, s[3][i] = s[3][i] << 11 | s[3][i] >> 21;
    }
}

#endif
