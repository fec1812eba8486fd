// The epilogue of a quantised layer: its requantisation, and then perhaps the addition of a
// RESIDUAL. `offsets` has bias - zx * sum(w - zw). Values in between are less their zero points.

#define Vector Ints

// What STORE calls.
INLINE void JOIN(JOIN(store_, OUT), WIDTH)(global OUT *p, Ints x) { *(global VECTOR(OUT) *)p = CONVERT(OUT, x); }

// Adding this rounds a small float to a whole number, and leaves that in the low bits. It is
// several times as fast as converting.
#define ROUNDER 12582912.0f
INLINE Ints to_ints(Floats x) { return AS(int, x + ROUNDER) - as_int(ROUNDER); }
INLINE Floats to_floats(Ints x) { return AS(float, x + as_int(ROUNDER)) - ROUNDER; }
INLINE Ints nearest(Floats x, int low, int high) { return to_ints(fmin(fmax(x, (Floats)low), (Floats)high)); }

// `formula`, in terms of `i`, for each element of a vector.
typedef union {
    Ints all;
    int each[WIDTH];
} Elements;
#define RETURN_EACH(formula)                                 \
    Elements result;                                         \
    UNROLL for (int i = 0; i < WIDTH; i++) result.each[i] = formula; \
    return result.all

#ifdef RESCALE
#define Factor long
INLINE Ints requantize(Ints totals, const global long *factors, int channel, const Sizes s) {
    const Elements x = {totals};
    const global long4 *rescales = (const global long4 *)factors + channel;
    RETURN_EACH(clamp(RESCALE(x.each[i], rescales[i]), (long)s.low, (long)s.high));
}
#else  // Rounding.FLOAT
#define Factor float
INLINE Ints requantize(Ints totals, const global float *factors, int channel, const Sizes s) {
    const Floats factor = *(const global Floats *)(factors + channel);
    return nearest(CONVERT(float, totals) * factor, s.low, s.high);
}
#endif

#define LAYER_PARAMETERS ZERO_PARAMETER, INPUT(int, offsets), INPUT(Factor, factors)
#define LAYER(sums, channel) \
    requantize(wrapping_sum(sums, READ(int, offsets, channel)), factors + factors_offset, channel, s)

#ifndef RESIDUAL

#define EPILOGUE_PARAMETERS LAYER_PARAMETERS
#define EPILOGUE(sums, index, channel) (LAYER(sums, channel) + s.zero_point)

#else

#ifdef ADDS_INTEGERS  // fixed_point.Addition, with the layer's factor first.
#define ADDITION_PARAMETER , INPUT(long, addition)
#define ADDITION_ARGUMENT , (const global long4 *)(addition + addition_offset)
INLINE Ints add(Ints own, Ints other, const Sizes s, const global long4 *rescales) {
    const Elements a = {own * s.widening}, b = {other * s.widening};
    RETURN_EACH(clamp(rescale_fixed(rescale_fixed(a.each[i], rescales[0]) + rescale_fixed(b.each[i], rescales[1]),
                                    rescales[2]), (long)s.sum_low, (long)s.sum_high));
}
#else
#define ADDITION_PARAMETER
#define ADDITION_ARGUMENT
INLINE Ints add(Ints own, Ints other, const Sizes s) {
    const Floats real = fma(to_floats(own), (Floats)s.own_scale, (Floats)0)
                      + fma(to_floats(other), (Floats)s.residual_scale, (Floats)0);
    // One correction of a product by the nearest reciprocal gives the nearest quotient.
    const Floats rough = real * s.reciprocal;
    const Floats steps = fma(fma(-rough, (Floats)s.sum_scale, real), (Floats)s.reciprocal, rough);
    return nearest(steps, s.sum_low, s.sum_high);
}
#endif

#define EPILOGUE_PREFETCH(index) PREFETCH(residual + residual_offset + (index));
#define EPILOGUE_PARAMETERS LAYER_PARAMETERS, INPUT(RESIDUAL, residual) ADDITION_PARAMETER
#define EPILOGUE(sums, index, channel)                                                          \
    (add(LAYER(sums, channel), CONVERT(int, READ(RESIDUAL, residual, index)) - s.residual_zero, \
         s ADDITION_ARGUMENT) + s.zero_point)

#endif
