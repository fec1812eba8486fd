// The roundings of armnn.fixed_point, to the bit. quantized/constants.py makes their `long4`s.

// r = (multiplier, shift, nudge, negative nudge)
INLINE long rescale_fixed(long x, long4 r) {
    const long product = (ulong)x * (ulong)r.x;
    return (product + (product < 0 ? r.w : r.z)) >> r.y;
}

// r.x is the bits of a float.
INLINE long rescale_float(long x, long4 r) {
    return (long)clamp(rint((float)x * as_float((int)r.x)), -0x1p62f, 0x1p62f);
}

// What a multiplication in float64 by r.x * 2**(r.y - 64) and `round` give, on devices without it.
INLINE long rescale_double(long x, long4 r) {
    const int spare = clz(abs(x)), shift = spare - r.y - 1;
    ulong product = mul_hi(abs(x) << spare, (ulong)r.x) >> 1;
    if (product == 0 || shift > 64) return 0;
    product += 1UL << (10 - clz(product));  // Half of the last of 53 bits.
    const long size = shift < 1 ? 1L << 62 : ((product >> (shift - 1)) + 1) >> 1;
    return x < 0 ? -size : size;
}

#define RESCALES(index) (((const global long4 *)rescales)[index])
#define TO_OUTPUT(steps) clamp((steps) + s.zero_point, (long)s.low, (long)s.high)
#define REQUANTIZE(x, channel) TO_OUTPUT(RESCALE(x, RESCALES(s.per_channel ? channel : 0)))

// Real numbers to steps of `scale`, before the zero point. NaN gives the least.
INLINE long steps_of(float real, float scale, bool to_even) {
    const float exact = exact_quotient(real, scale);
    return (long)fmin(fmax(to_even ? rint(exact) : round(exact), -0x1p62f), 0x1p62f);
}
