// A warp's share of one stage, by ordinary multiply-adds or dot products of bytes.

// Lanes are in Z order: neighbours then read the same chunk of either operand, and NVIDIA's local
// memory serves such a read in half the cycles.
INLINE int lane_row(int lane) { return (lane >> 1 & 1) | (lane >> 2 & 6); }
INLINE int lane_column(int lane) { return (lane & 1) | (lane >> 1 & 2); }

// Unrolled, the loop over a large block of sums takes so many registers that too few warps fit.
#if ITEM_M * ITEM_N >= 64
#define CHUNK_LOOP _Pragma("unroll 1")
#else
#define CHUNK_LOOP UNROLL
#endif

INLINE void multiply(Sum sums[ITEM_M][ROW_SUMS], const local Words *a, const local Words *b,
                     int first_chunk, int lane) {
    CHUNK_LOOP for (int c = 0; c < SLICE_CHUNKS; c++) {
        Words left[ITEM_M];
        UNROLL for (int i = 0; i < ITEM_M; i++)
            left[i] = a[chunk_at(lane_row(lane), first_chunk + c) + 8 * i * CHUNKS];
        UNROLL for (int j = 0; j < ITEM_N; j++) {
            const int row = 2 * lane_column(lane) + j % 2;
            multiply_chunks(sums, j, left, b[chunk_at(row, first_chunk + c) + j / 2 * 8 * CHUNKS]);
        }
        add_up_rows(sums, left);
    }
}
