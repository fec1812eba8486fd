// The epilogue of a quantised layer: its requantisation, and then perhaps the addition of a
// RESIDUAL. `offsets` has bias - zx * sum(w - zw). Values in between are less their zero points.

#define Vector Ints

// Adding this rounds a small float to a whole number, and leaves that in the low bits. It is
// several times as fast as converting.
#define ROUNDER 12582912.0f
INLINE Ints to_ints(Floats x) { return AS(int, x + ROUNDER) - as_int(ROUNDER); }
INLINE Floats to_floats(Ints x) { return AS(float, x + as_int(ROUNDER)) - ROUNDER; }
INLINE Ints nearest(Floats x, int low, int high) { return to_ints(fmin(fmax(x, (Floats)low), (Floats)high)); }

// LAST_STEP makes the result from a float, and STORE calls the function. After a rectifier, the zero
// point is usually the least byte, and then one of NVIDIA's instructions rounds, clamps and packs.
#if defined(RECTIFIED) && WIDTH == 8
#define LAST_STEP(x, low, high) nearest_ints(x)
INLINE void JOIN(JOIN(store_, OUT), 8)(global OUT *p, int8 x) {
    const uint least = (OUT)-1 < 0 ? 0x80808080u : 0;
    *(global uint2 *)p = (uint2)(saturated_bytes(x.lo), saturated_bytes(x.hi)) ^ least;
}
#else
#define LAST_STEP(x, low, high) (nearest(x, low, high) + s.zero_point)
INLINE void JOIN(JOIN(store_, OUT), WIDTH)(global OUT *p, Ints x) { *(global VECTOR(OUT) *)p = CONVERT(OUT, x); }
#endif

// `formula`, in terms of `i`, for each element of a vector.
typedef union {
    Ints all;
    int each[WIDTH];
} Elements;
#define RETURN_EACH(formula)                                 \
    Elements result;                                         \
    UNROLL for (int i = 0; i < WIDTH; i++) result.each[i] = formula; \
    return result.all

#define LAYER_PARAMETERS ZERO_PARAMETER, INPUT(int, offsets), INPUT(Factor, factors)
#define TOTALS(sums, channel) wrapping_sum(sums, READ(int, offsets, channel))

#ifdef RESCALE
#define Factor long
INLINE Ints requantize(Ints totals, const global long *factors, int channel, const Sizes s) {
    const Elements x = {totals};
    const global long4 *rescales = (const global long4 *)factors + channel;
    RETURN_EACH(clamp(RESCALE(x.each[i], rescales[i]), (long)s.low, (long)s.high));
}
#define LAYER(sums, channel) requantize(TOTALS(sums, channel), factors + factors_offset, channel, s)
#define LAST_LAYER(sums, channel) (LAYER(sums, channel) + s.zero_point)
#else  // Rounding.FLOAT
#define Factor float
#define SCALED(sums, channel) (CONVERT(float, TOTALS(sums, channel)) * READ(float, factors, channel))
#define LAYER(sums, channel) nearest(SCALED(sums, channel), s.low, s.high)
#define LAST_LAYER(sums, channel) LAST_STEP(SCALED(sums, channel), s.low, s.high)
#endif

#ifndef RESIDUAL

#define EPILOGUE_PARAMETERS LAYER_PARAMETERS
#define EPILOGUE(sums, index, channel) LAST_LAYER(sums, channel)

#else

#ifdef ADDS_INTEGERS  // fixed_point.Addition, with the layer's factor first.
#define ADDITION_PARAMETER , INPUT(long, addition)
#define ADDITION_ARGUMENT , (const global long4 *)(addition + addition_offset)
INLINE Ints add(Ints own, const global RESIDUAL *residual, const Sizes s, const global long4 *rescales) {
    const Ints other = CONVERT(int, *(const global VECTOR(RESIDUAL) *)residual) - s.residual_zero;
    const Elements a = {own * s.widening}, b = {other * s.widening};
    RETURN_EACH(s.zero_point + clamp(
        rescale_fixed(rescale_fixed(a.each[i], rescales[0]) + rescale_fixed(b.each[i], rescales[1]), rescales[2]),
        (long)s.sum_low, (long)s.sum_high));
}
#else
#define ADDITION_PARAMETER
#define ADDITION_ARGUMENT

INLINE Floats read_steps(const global RESIDUAL *residual, int zero) {
#if defined(PTX) && WIDTH == 8
    const int excess = (RESIDUAL)-1 < 0 ? 128 : 0;
    const uint2 words = *(const global uint2 *)residual ^ 0x01010101u * excess;
    return (float8)(bytes_over(words.x, ROUNDER), bytes_over(words.y, ROUNDER)) - (ROUNDER + (zero + excess));
#else
    return to_floats(CONVERT(int, *(const global VECTOR(RESIDUAL) *)residual) - zero);
#endif
}

INLINE Ints add(Ints own, const global RESIDUAL *residual, const Sizes s) {
    const Floats real = fma(to_floats(own), (Floats)s.own_scale, (Floats)0)
                      + fma(read_steps(residual, s.residual_zero), (Floats)s.residual_scale, (Floats)0);
    // One correction of a product by the nearest reciprocal gives the nearest quotient.
    const Floats rough = real * s.reciprocal;
    const Floats steps = fma(fma(-rough, (Floats)s.sum_scale, real), (Floats)s.reciprocal, rough);
    return LAST_STEP(steps, s.sum_low, s.sum_high);
}
#endif

#define EPILOGUE_PREFETCH(index) PREFETCH(residual + residual_offset + (index));
#define EPILOGUE_PARAMETERS LAYER_PARAMETERS, INPUT(RESIDUAL, residual) ADDITION_PARAMETER
#define EPILOGUE(sums, index, channel) \
    add(LAYER(sums, channel), residual + residual_offset + (index), s ADDITION_ARGUMENT)

#endif
