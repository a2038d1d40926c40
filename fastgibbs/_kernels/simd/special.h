/* Special functions of doubles. They have no branch, so the compiler turns a loop over them into vector
   code, and unlike libm's they give the same bits everywhere. */

FG_INLINE double bits_double(int64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Doubles that are not negative are ordered as their bits are. */
FG_INLINE int64_t double_bits(double x) {
    int64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Of a positive normal number: x = 2^e m with m in [1/sqrt 2, sqrt 2), and log m = 2 atanh((m-1) / (m+1)). */
FG_INLINE double log_series(double x) {
    const uint64_t half_root = 0x3fe6a09e667f3bcd, shifted = double_bits(x) + (double_bits(1) - half_root);
    const double e = bits_double(shifted >> 52 | double_bits(0x1p52)) - (0x1p52 + 1023);
    const double m = bits_double((shifted & 0xfffffffffffff) + half_root);
    const double s = (m - 1) / (m + 1), z = s * s, z2 = z * z;
    const double low = (2 + z * (2. / 3)) + z2 * (2. / 5 + z * (2. / 7));
    const double high = (2. / 9 + z * (2. / 11)) + z2 * ((2. / 13 + z * (2. / 15)) + z2 * (2. / 17));
    return e * 0.6931471805599453 + s * (low + z2 * z2 * high);
}

/* Both use Stirling's series at x + 8, and x (x + 1) ... (x + 7) = t (t + 6) (t + 10) (t + 12) for
   t = x (x + 7). They hold from 1e-300 to 1e38. */
FG_INLINE double gammaln_series(double x) {
    const double t = x * (x + 7), y = x + 8, r = 1 / y, z = r * r;
    const double tail = 1. / 1260 - z * (1. / 1680 - z * (1. / 1188 - z * (691. / 360360)));
    const double stirling = (y - 0.5) * log_series(y) - y + r * (1. / 12 - z * (1. / 360 - z * tail));
    return stirling + 0.9189385332046728 - log_series((t * (t + 6)) * ((t + 10) * (t + 12)));
}

FG_INLINE double digamma_series(double x) {
    const double t = x * (x + 7), y = x + 8, r = 1 / y, z = r * r;
    const double first = t * (t + 6), second = (t + 10) * (t + 12);
    const double slope = (2 * x + 7) * ((2 * t + 6) * second + first * (2 * t + 22));
    const double tail = 1. / 252 - z * (1. / 240 - z * (1. / 132 - z * (691. / 32760)));
    return log_series(y) - 0.5 * r - z * (1. / 12 - z * (1. / 120 - z * tail)) - slope / (first * second);
}

/* In a fixed order, which vector code can keep. */
FG_INLINE double sum_doubles(const double *terms, int64_t n) {
    double lanes[8] = {0};
    int64_t i = 0;
    for (; i + 8 <= n; i += 8)
        for (int lane = 0; lane < 8; lane++) lanes[lane] += terms[i + lane];
    double total =
        ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
    for (; i < n; i++) total += terms[i];
    return total;
}

static void digammas(const double *x, int64_t n, double *out) {
    for (int64_t i = 0; i < n; i++) out[i] = digamma_series(x[i]);
}

static void gammalns(const double *x, int64_t n, double *out) {
    for (int64_t i = 0; i < n; i++) out[i] = gammaln_series(x[i]);
}
