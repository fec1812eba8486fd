// The left operand of a convolution, gathered on the fly: depth runs over taps, then channels.

#define ROW_PARAMETERS
#define ROW_ARGUMENTS
#define SEEK_ROW_PARAMETERS

INLINE Tap locate_tap(int k, const Sizes s) {
    const int tap = divide(k, s.channels);
    return tap_at(divide(tap, s.filter_width), modulo(tap, s.filter_width), modulo(k, s.channels), s);
}

#ifdef COPY_A

INLINE void stage_rows(local float4 *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    const Tap tap = locate_tap(k, s);
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        const bool valid = (k < s.depth) & is_inside(rows[pass], tap, s);
        if (is_staged(pass, TILE_M))
            COPY_A(tile + staged_at(pass), A, a + (rows[pass].index + tap.index), valid);
    }
}

#else  // Any channel count, layout and storage type, an element at a time.

INLINE void stage_rows(local float4 *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    float x[PASSES_M][CHUNK];
    UNROLL for (int i = 0; i < CHUNK; i++) {
        const Tap tap = locate_tap(k + i, s);
        UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
            const bool valid = (k + i < s.depth) & is_inside(rows[pass], tap, s);
            x[pass][i] = LOAD_OR_ZERO(1, A, a, rows[pass].index + tap.index, valid);
        }
    }
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M)) put_chunk(tile + staged_at(pass), GATHER(CHUNK, x[pass]));
}

#endif
