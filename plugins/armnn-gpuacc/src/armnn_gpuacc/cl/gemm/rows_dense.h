// The left operand as a plain matrix, whose rows are whole chunks.

#define ROW_PARAMETERS
#define ROW_ARGUMENTS
#define SEEK_ROW_PARAMETERS

typedef struct {
    int index;  // negative past the last row
} Row;

INLINE Row locate_row(int row, const Sizes s) { return (Row){row < s.rows ? row * s.a_x_stride : -1}; }

INLINE void stage_rows(local float4 *tile, const global A *a, const Row *rows, int k, const Sizes s) {
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        if (is_staged(pass, TILE_M))
            COPY_A(tile + staged_at(pass), A, a + (rows[pass].index + k), (rows[pass].index >= 0) & (k < s.depth));
}
