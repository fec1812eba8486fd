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

#ifdef GATED_IN_PLACE  // A work-item scales the chunks that it has copied, when they have arrived.

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k,
                       const Sizes s ROW_PARAMETERS) {
    const int end = k < s.depth ? s.rows * s.depth : 0;
    ADVANCE(a, k);
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M)) COPY_A(tile + staged_at(pass), A, a + rows[pass].pixel, rows[pass].pixel < end);
}

INLINE void fetch_gates(uint4 gates[PASSES_M], const global half *gate, const Row *rows, int stage_k, const Sizes s) {
    const int k = stage_k + staged_chunk() * CHUNK, end = k < s.depth ? s.rows * s.depth : 0;
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        gates[pass] = rows[pass].pixel < end ? *(const global uint4 *)(gate + (rows[pass].gate + k)) : (uint4)0;
}

INLINE void apply_gates(local Words *tile, const uint4 gates[PASSES_M]) {
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        if (!is_staged(pass, TILE_M)) continue;
        const uint4 x = as_uint4(tile[staged_at(pass)]), g = gates[pass];
        tile[staged_at(pass)] = as_float4((uint4)(multiply_halves(x.x, g.x), multiply_halves(x.y, g.y),
                                                  multiply_halves(x.z, g.z), multiply_halves(x.w, g.w)));
    }
}

#else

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

#endif
