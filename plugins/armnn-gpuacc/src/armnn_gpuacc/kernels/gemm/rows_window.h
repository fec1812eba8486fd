// The left operand of a convolution, gathered on the fly. Around an image of bytes lies
// `s.padding`, which is its zero point four times.

#define ROW_PARAMETERS
#define ROW_ARGUMENTS
#define SEEK_ROW_PARAMETERS

#ifdef COPY_A

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    const Tap tap = locate_tap(k, s);
    ADVANCE(a, tap.index);
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        const bool valid = is_inside(rows[pass], tap, s);
        if (!is_staged(pass, TILE_M)) continue;
#if CHUNK == 16
        if (!valid && k < s.depth) {
            put_chunk(tile + staged_at(pass), (Chunk)s.padding);
            continue;
        }
#endif
        COPY_A(tile + staged_at(pass), A, a + rows[pass].index, valid);
    }
}

#elif CHUNK == 16  // Bytes with any channel count and layout, a Piece at a time: a uchar or a uint.

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    uint x[PASSES_M][4] = {0};
    UNROLL for (int i = 0; i < CHUNK; i += sizeof(Piece)) {
        const Tap tap = locate_tap(k + i, s);
        const uint padding = k + i < s.depth ? s.padding : 0;
        const global A *shifted = a;
        ADVANCE(shifted, tap.index);
        UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
            const global Piece *from = (const global Piece *)(shifted + rows[pass].index);
            const Piece piece = is_inside(rows[pass], tap, s) ? *from ^ JOIN(FLIP_, A) : padding;
            x[pass][i / 4] |= (uint)piece << i % 4 * 8;
        }
    }
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M))
            put_chunk(tile + staged_at(pass), (Chunk)(x[pass][0], x[pass][1], x[pass][2], x[pass][3]));
}

#else  // Any channel count, layout and storage type, an element at a time.

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k, const Sizes s) {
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
