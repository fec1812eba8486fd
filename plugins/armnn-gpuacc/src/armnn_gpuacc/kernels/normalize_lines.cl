// Layer normalisation if CENTRED, and else RMS normalisation. The elements of a line are vectors.
// The variance is taken about the mean, in a second pass: sums of squares would cancel.

typedef VECTOR(float) Vector;

// A work-item reads its first HELD vectors once, and any others at each pass.
#define FOR_VECTORS(k, value, statement)                                   \
    UNROLL for (int i = 0; i < HELD; i++) {                                \
        const int k = line.split + i * s.splits;                           \
        const Vector value = held[i];                                      \
        if (k < length) statement                                          \
    }                                                                      \
    for (int k = line.split + HELD * s.splits; k < length; k += s.splits) { \
        const Vector value = GET_VECTOR(x, (line.start + k) * WIDTH);      \
        statement                                                          \
    }

INLINE float across(Vector x) {
#if WIDTH == 8
    return dot(x.lo + x.hi, (float4)1);
#else
    return dot(x, (Vector)1);
#endif
}

INLINE float line_total(float total, Line line, local float *shared, const Sizes s) {
#ifdef PTX
    if (s.splits <= 32) {
        UNROLL for (int distance = 1; distance < 32; distance *= 2)
            if (distance < s.splits) total += exchange(total, distance);
        return total;
    }
#endif
    COMBINE(line, shared, total, SUM);
    return total;
}

kernel void normalize_lines(TENSORS, const Sizes s) {
    local float shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    const int length = line.exists ? s.length : 0;
    Vector held[HELD];
    AWAIT_EARLIER_LAUNCHES();
    UNROLL for (int i = 0; i < HELD; i++) {
        const int k = line.split + i * s.splits;
        held[i] = k < length ? GET_VECTOR(x, (line.start + k) * WIDTH) : (Vector)0;
    }
    float mean = 0, squares = 0, excess = 0;
#ifdef CENTRED
    FOR_VECTORS(k, value, ADD_UP(float, mean, excess, across(value)))
    mean = exact_quotient(line_total(mean, line, shared, s), s.length * WIDTH);
    excess = 0;
#define SHIFT(k) GET_VECTOR(bias, k * WIDTH)
#else
#define SHIFT(k) -0.0f
#endif
    FOR_VECTORS(k, value, ADD_UP(float, squares, excess, across((value - mean) * (value - mean))))
    const float scale = rsqrt(line_total(squares, line, shared, s) / (s.length * WIDTH) + s.epsilon);
    FOR_VECTORS(k, value,
        PUT_VECTOR(out, (line.start + k) * WIDTH, (value - mean) * scale * GET_VECTOR(gain, k * WIDTH) + SHIFT(k));)
}
