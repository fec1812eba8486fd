// The right operand as a matrix with a row for each column of the result.

#define COLUMN_PARAMETERS
#define COLUMN_ARGUMENTS
#define SEEK_COLUMN_PARAMETERS

INLINE void stage_columns(STAGED Words *tile, const global B *b, const int *columns, int k,
                          const Sizes s) {
    const int end = k < s.depth ? s.columns * s.b_column_stride : 0;
#ifdef COPY_B
    ADVANCE(b, k);
#endif
    UNROLL for (int pass = 0; pass < PASSES_N; pass++) {
        if (!is_staged(pass, TILE_N)) continue;
#ifdef COPY_B
        COPY_B(tile + staged_at(pass), B, b + columns[pass], columns[pass] < end);
#else
        float x[CHUNK];
        UNROLL for (int i = 0; i < CHUNK; i++)
            x[i] = LOAD_OR_ZERO(1, B, b, columns[pass] + (k + i) * s.b_depth_stride,
                                (columns[pass] < end) & (k + i < s.depth));
        put_chunk(tile + staged_at(pass), GATHER(CHUNK, x));
#endif
    }
}
