// The left operand of a convolution, gathered on the fly: depth runs over taps, then channels.

#define ROW_PARAMETERS
#define ROW_ARGUMENTS
#define SEEK_ROW_PARAMETERS

INLINE Tap locate_tap(int k, const Sizes s) {
    const int tap = divide(k, s.channels);
    Tap place = tap_at(divide(tap, s.filter_width), modulo(tap, s.filter_width), modulo(k, s.channels), s);
    if (k >= s.depth) place.y = s.height + max(s.pad_top, 0);  // Below the image, for every row.
    return place;
}

#ifdef COPY_A

INLINE void stage_rows(local float4 *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    const Tap tap = locate_tap(k, s);
    ADVANCE(a, tap.index);
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        const bool valid = is_inside(rows[pass], tap, s);
        if (is_staged(pass, TILE_M))
            COPY_A(tile + staged_at(pass), A, a + rows[pass].index, valid);
    }
}

#else  // Any channel count, layout and storage type, an element at a time.

INLINE void stage_rows(local float4 *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    float x[PASSES_M][CHUNK];
    UNROLL for (int i = 0; i < CHUNK; i++) {
        const Tap tap = locate_tap(k + i, s);
        const global A *shifted = a;
        ADVANCE(shifted, tap.index);
        UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
            const bool valid = is_inside(rows[pass], tap, s);
            x[pass][i] = LOAD_OR_ZERO(1, A, shifted, rows[pass].index, valid);
        }
    }
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M)) put_chunk(tile + staged_at(pass), GATHER(CHUNK, x[pass]));
}

#endif
