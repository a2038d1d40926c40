/* Drawing from weights laid out as vectors, with no branch that depends on the outcome.

   The caller stores running sums down the lanes, one vector after another. One scan across the
   last vector chooses a lane; a search down that lane chooses the vector. Each choice has its
   own random number, so nothing is subtracted and a weight of zero is never drawn. */

FG_INLINE int32_t float_bits(float x) {
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

FG_INLINE float bits_float(int32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

FG_INLINE int draw_lane(vec lane_totals, float fraction) {
    vec sums = vec_scan(lane_totals);
    return vec_count_at_most(sums, vec_mul(vec_last(sums), vec_splat(fraction))) & (FG_LANES - 1);
}

/* `lane` points at the first of its `n` running sums. Floats that are not negative are ordered
   as their bits are, which moves the comparisons to the idle integer units. */
FG_INLINE int draw_down_lane(const float *lane, int n, float fraction) {
    int32_t target = float_bits(lane[(n - 1) * FG_LANES] * fraction);
    int found = 0;
    for (int half = n / 2; n > 8; n -= half, half = n / 2)
        found += half & -(float_bits(lane[(found + half - 1) * FG_LANES]) <= target);
    lane += found * FG_LANES;
    for (int i = 0; i < n - 1; i++) found += (uint32_t)float_bits(lane[i * FG_LANES]) <= (uint32_t)target;
    return found;
}

/* Replaces each weight w by (w / largest)^exponent, or by 0 where that is under 2^-100.
   The series are good to a float's precision and, unlike libm, are the same everywhere. */
static void temper(float *weights, int n, float exponent) {
    vec peaks = vec_splat(0);
    for (int k = 0; k < n; k += FG_LANES) peaks = vec_max(peaks, vec_load(weights + k));
    float peak[FG_LANES], largest = 0;
    vec_store(peak, peaks);
    for (int i = 0; i < FG_LANES; i++) largest = peak[i] > largest ? peak[i] : largest;

    for (int k = 0; k < n; k++) {
        /* ratio = 2^e m with m in [1/sqrt 2, sqrt 2), and log m = 2 atanh((m - 1) / (m + 1)). */
        int32_t ratio = float_bits(weights[k] / largest);
        int32_t e = (ratio - 0x3f3504f3) >> 23;
        float m = bits_float(ratio - e * (1 << 23));
        float s = (m - 1) / (m + 1), s2 = s * s;
        float log2_m = s * (2.88539008f + s2 * (0.961796694f + s2 * (0.577078016f + s2 * 0.412198583f)));
        float power = ((float)e + log2_m) * exponent;

        int32_t kept = -((ratio >= 0x00800000) & ((float_bits(power) & 0x7fffffff) < float_bits(100)));
        power = bits_float(float_bits(power) & kept);
        int32_t whole = (int32_t)(power - 0.5f);
        float x = (power - (float)whole) * 0.693147181f;
        float exp_x =
            1 + x * (1 + x * (0.5f + x * (1.f / 6 + x * (1.f / 24 + x * (1.f / 120 + x * (1.f / 720))))));
        weights[k] = bits_float((float_bits(exp_x) + whole * (1 << 23)) & kept);
    }
}
