// The mean and the deviation of each row of the left operand, taken from its stages of halves.

// `totals` has the sum and the sum of squares of what this work-item stages in each pass.
INLINE void add_to_moments(float2 totals[PASSES_M], const local Words *tile) {
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        if (!is_staged(pass, TILE_M)) continue;
        const uint4 words = as_uint4(tile[staged_at(pass)]);
        const float4 low = unpack_halves4(words.lo), high = unpack_halves4(words.hi);
        totals[pass] += (float2)(dot(low + high, (float4)1), dot(low, low) + dot(high, high));
    }
}

// Sums of squares cancel in float32 only where halves have lost the deviation already.
INLINE void share_moments(local float2 *moments, const float2 totals[PASSES_M], const Sizes s) {
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        float2 total = totals[pass];
        UNROLL for (int distance = 1; distance < CHUNKS; distance *= 2)
            total += (float2)(exchange(total.x, distance), exchange(total.y, distance));
        total *= native_recip((float)s.depth);
#ifndef CENTRED  // An RMS norm.
        total.x = 0;
#endif
        const float variance = at_least1(total.y - total.x * total.x, 0);
        if (is_staged(pass, TILE_M) && staged_chunk() == 0)
            moments[staged_row(pass)] = (float2)(total.x, native_rsqrt(variance + s.epsilon));
    }
}
