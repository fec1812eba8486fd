// The left operand as an image whose channels are each scaled, as in squeeze-and-excitation.
// `gate` is [images][depth].

#define ROW_PARAMETERS , INPUT(GATE, gate)
#define ROW_ARGUMENTS , gate, 0
#define SEEK_ROW_PARAMETERS SEEK(gate)

typedef struct {
    int pixel, gate;  // The indices of their first channels.
} Row;

INLINE Row locate_row(int row, const Sizes s) {
    return (Row){row * s.depth, divide(divide(row, s.out_width), s.out_height) * s.depth};
}

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k,
                       const Sizes s ROW_PARAMETERS) {
    const int end = k < s.depth ? s.rows * s.depth : 0;
    Chunk x[PASSES_M];
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        const bool valid = rows[pass].pixel < end;
        x[pass] = LOAD_OR_ZERO(CHUNK, A, a, rows[pass].pixel + k, valid) *
                  LOAD_OR_ZERO(CHUNK, GATE, gate, rows[pass].gate + k, valid);
    }
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M)) put_chunk(tile + staged_at(pass), x[pass]);
}
