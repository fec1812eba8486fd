// Convolutions and matrix products of bytes, four at a time. A work-item makes 4 output channels of
// PIXELS pixels from registers, and a layer with few of those is SPLIT along its sums (lines.h).
//
// All bytes count as signed: s.flip turns uint8 into int8. With zero points zx and zw,
//     sum((x - zx) * (w - zw)) = sum(x * w) - zw * sum(x) - zx * sum(w - zw).
// `weights` is [tap][word of 4 channels][output channel]; `terms` has zw, and then sum(w - zw).

#define PIXELS 4

INLINE int add_products(int a, int b, int sum) {
#ifdef PTX
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#else
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
#endif
}

// WORDS words from `channel` on. In the padding they are the zero point; past the last channel, 0.
INLINE void load_words(int *words, const global TYPE(x) *x, int at, int channel, bool inside,
                       int zero, const Sizes s) {
    const int padding = as_int((char4)((char)zero));
#if WORDS == 4
    const int4 loaded = inside ? *(const global int4 *)(x + at + channel) ^ s.flip : (int4)padding;
    words[0] = loaded.x, words[1] = loaded.y, words[2] = loaded.z, words[3] = loaded.w;
#elif defined(WHOLE_WORDS)
    words[0] = inside ? *(const global int *)(x + at + channel) ^ s.flip : padding;
#else
    words[0] = 0;
    UNROLL for (int i = 0; i < 4; i++)
        if (channel + i < s.channels)
            words[0] |= (uint)(uchar)(inside ? x[at + channel + i] ^ s.flip : zero) << 8 * i;
#endif
}

#ifdef DYNAMIC  // `range` is the input's scale and zero point, found at this run.
#define INPUT_ZERO ((int)range[1])
#define FINISH(total, channel) ((float)(total) * (range[0] * scales[channel]) + GET(bias, channel))
#else
#define INPUT_ZERO s.input_zero
#define FINISH(total, channel) (TYPE(out)) REQUANTIZE((total) + GET(bias, channel), channel)
#endif

kernel void dot_products(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const Line line = own_line(s);
    const int quad = modulo(line.number, s.inner), first = divide(line.number, s.inner) * PIXELS;
    const int zero = INPUT_ZERO, quads = s.inner.value;
    int top[PIXELS], left[PIXELS], image[PIXELS], x_sums[PIXELS];
    int4 sums[PIXELS];
    UNROLL for (int p = 0; p < PIXELS; p++) {
        const Place place = place_of(min(first + p, s.pixels - 1), s);
        top[p] = SOURCE(1, place.position.s1, 0);
        left[p] = SOURCE(2, place.position.s2, 0);
        image[p] = place.image * s.in_size[1];
        sums[p] = x_sums[p] = 0;
    }
    FOR_SHARE(line, k, unused) {
        const int tap = divide(k, s.tap_steps), channel = modulo(k, s.tap_steps) * 4 * WORDS;
        const int down = divide(tap, s.window_width) * s.dilations[1];
        const int across = modulo(tap, s.window_width) * s.dilations[2];
        int words[PIXELS][WORDS];
        UNROLL for (int p = 0; p < PIXELS; p++) {
            const uint row = top[p] + down, column = left[p] + across;
            const bool inside = (row < (uint)s.in_size[1]) & (column < (uint)s.in_size[2]);
            const int at = ((image[p] + row) * s.in_size[2] + column) * s.channels;
            load_words(words[p], x, inside ? at : 0, channel, inside, zero, s);
        }
        UNROLL for (int i = 0; i < WORDS; i++) {
            const int4 w = ((const global int4 *)weights)[(k * WORDS + i) * quads + quad];
            UNROLL for (int p = 0; p < PIXELS; p++) {
                const int a = words[p][i];
                sums[p] = (int4)(add_products(a, w.x, sums[p].x), add_products(a, w.y, sums[p].y),
                                 add_products(a, w.z, sums[p].z), add_products(a, w.w, sums[p].w));
#ifdef ASYMMETRIC
                x_sums[p] = add_products(a, 0x01010101, x_sums[p]);
#endif
            }
        }
    }
    const int4 weight_zeros = vload4(quad, terms), weight_sums = vload4(quads + quad, terms);
    UNROLL for (int p = 0; p < PIXELS; p++) sums[p] -= weight_zeros * x_sums[p];
    int16 totals = (int16)(sums[0], sums[1], sums[2], sums[3]);
#ifdef SPLIT
    local int16 shared[ITEMS];
    COMBINE(line, shared, totals, SUM);
#endif
    // The work-items of a line share out its pixels.
    for (int p = line.split; p < PIXELS && line.exists && first + p < s.pixels; p += s.splits) {
        const int4 own = p < 2 ? (p == 0 ? totals.lo.lo : totals.lo.hi) : (p == 2 ? totals.hi.lo : totals.hi.hi);
        const long4 total = convert_long4(own) - zero * convert_long4(weight_sums);
        const int c = 4 * quad, at = (first + p) * s.outputs + c;
#if WIDTH == 4
        PUT_VECTOR(out, at, ((VECTOR(TYPE(out)))(FINISH(total.x, c), FINISH(total.y, c + 1),
                                                 FINISH(total.z, c + 2), FINISH(total.w, c + 3))));
#else
        const long each[4] = {total.x, total.y, total.z, total.w};
        for (int i = 0; i < min(4, s.outputs - c); i++) PUT(out, at + i, FINISH(each[i], c + i));
#endif
    }
}
