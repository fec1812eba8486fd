// The left operand as a plain matrix, whose rows are whole chunks.

#define ROW_PARAMETERS
#define ROW_ARGUMENTS
#define SEEK_ROW_PARAMETERS

typedef int Row;  // The index of its first element.

INLINE Row locate_row(int row, const Sizes s) { return row * s.a_x_stride; }

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    const int end = k < s.depth ? s.rows * s.a_x_stride : 0;
    ADVANCE(a, k);
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M)) COPY_A(tile + staged_at(pass), A, a + rows[pass], rows[pass] < end);
}
