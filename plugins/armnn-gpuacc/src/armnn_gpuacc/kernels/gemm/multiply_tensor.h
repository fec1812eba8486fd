// A warp's share of one stage, on tensor cores.

INLINE int lane_row(int lane) { return lane >> 2; }
INLINE int lane_column(int lane) { return lane & 3; }

// TF32 ignores a float's low 13 bits, which would shrink every layer's result. This factor adds half
// their range on average, keeps NaN, and costs half the instructions of exact rounding.
INLINE uint4 rounded(uint4 x) { return CHUNK > 4 ? x : as_uint4(as_float4(x) * (1 + 0x1.7p-12f)); }

INLINE void multiply(Sum sums[ITEM_M][ROW_SUMS], const local Words *a, const local Words *b,
                     int first_chunk, int lane) {
    UNROLL for (int c = 0; c < SLICE_CHUNKS; c += 2) {
        const int a_at = chunk_at(lane & 15, first_chunk + c + (lane >> 4));
        const int b_at = chunk_at((lane & 7) | (lane >> 1 & 8), first_chunk + c + (lane >> 3 & 1));
        uint4 left[ITEM_M / 2];
        UNROLL for (int i = 0; i < ITEM_M; i += 2)
            left[i / 2] = rounded(load_fragments(a + a_at + 8 * i * CHUNKS));
        UNROLL for (int j = 0; j < ITEM_N; j += 4) {
            const uint4 right = rounded(load_fragments(b + b_at + 4 * j * CHUNKS));
            UNROLL for (int i = 0; i < ITEM_M; i += 2) {
                multiply_fragments(&sums[i][j], &sums[i + 1][j], left[i / 2], right.lo);
                multiply_fragments(&sums[i][j + 2], &sums[i + 1][j + 2], left[i / 2], right.hi);
            }
        }
#ifdef ASYMMETRIC
        UNROLL for (int i = 0; i < ITEM_M; i += 2)
            multiply_fragments(&sums[i][ITEM_N], &sums[i + 1][ITEM_N], left[i / 2], (uint2)ONES);
#endif
    }
}
