// fixed_point.softmax, for 8 bits. `exponentials` has one for each gap below the line's largest.

INLINE long times(long a, long b) { return min((a * b + (1 << 30)) >> 31, (long)INT_MAX); }
INLINE long doubled(long x, int count) { return clamp(x * (1 << count), (long)INT_MIN, (long)INT_MAX); }
INLINE long halved(long x, int count) { return (x + (1L << count >> 1)) >> count; }  // x >= 0

// 1 / (1 + x), by Newton's method from 48/17 - 32/17 * (1 + x) / 2, with 2 integer bits.
INLINE long inverse_of_one_plus(long x) {
    const long mean = halved(x + INT_MAX, 1);
    long inverse = 1515870810 + times(mean, -1010580540);
    for (int i = 0; i < 3; i++)
        inverse += doubled(times(inverse, (1 << 29) - times(mean, inverse)), 2);
    return doubled(inverse, 1);
}

#define SUM_BITS 12

kernel void softmax(TENSORS, const Sizes s) {
    local long shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    long largest = INT_MIN, total = 0;
    FOR_SHARE(line, k, at) largest = max(largest, (long)GET(x, at));
    COMBINE(line, shared, largest, max);
    FOR_SHARE(line, k, at) total += halved(exponentials[largest - GET(x, at)], SUM_BITS);
    COMBINE(line, shared, total, SUM);
    const uint word = clamp(total, 1L, (long)INT_MAX), spare = clz(word);
    const long inverse = inverse_of_one_plus((word << spare) - 0x80000000u);
    const int shift = 31 + SUM_BITS - spare - 8 * sizeof(TYPE(out));
    FOR_SHARE(line, k, at) {
        const long share = halved(times(inverse, exponentials[largest - GET(x, at)]), shift);
        PUT(out, at, min(share + s.low, (long)s.high));
    }
}
