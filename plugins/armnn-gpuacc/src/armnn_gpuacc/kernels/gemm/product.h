// out[row][column] = epilogue(sum over k of a[row][k] * b[column][k]), for a batch of matrices.
//
// Convolutions, fully connected layers and matrix products are all this. One rows_*.h says what a
// row of `a` is, and one columns_*.h what `b` is. `out` overlaps neither operand.

// Rows past the edge all stand for the first one that does not exist. ORDERED ones are looked up.
#ifdef ORDERED
#define ORDER_PARAMETER , INPUT(int, order)
#define FIND_ROW(row) locate_row((row) < s.rows ? order[order_offset + (row)] : s.rows, s)
#else
#define ORDER_PARAMETER
#define FIND_ROW(row) locate_row(min(row, s.rows), s)
#endif

// NORMALIZED rows: sum((a - mean) * b) is sum(a * b) - mean * sum(b). `moments` has the mean and the
// reciprocal deviation of each row of the tile.
#ifdef KEEPS_MOMENTS
#define MOMENTS_PARAMETER , OUTPUT(float, kept_moments)
#else
#define MOMENTS_PARAMETER
#endif
#ifdef NORMALIZED
#define NORM_PARAMETER , INPUT(float, column_sums) MOMENTS_PARAMETER
#define NORMALIZE(sum, row, channel)                                                                \
    (((sum) - moments[(row) - tile_row].x * LOAD(WIDTH, float, column_sums, column_sums_offset + channel)) \
     * moments[(row) - tile_row].y)
#else
#define NORM_PARAMETER
#define NORMALIZE(sum, row, channel) sum
#endif

#define PRODUCT_PARAMETERS \
    INPUT(A, a), INPUT(B, b), OUTPUT(OUT, out), const Sizes s ROW_PARAMETERS ORDER_PARAMETER \
    NORM_PARAMETER COLUMN_PARAMETERS EPILOGUE_PARAMETERS

// Find the work-group's matrix and tile. Neighbours share rows of `a`, which then come from the cache.
#define SEEK_TILE                                                                    \
    SEEK(a); SEEK(b); SEEK(out); SEEK_ROW_PARAMETERS; SEEK_COLUMN_PARAMETERS;        \
    const int band = divide(get_group_id(0), s.column_tiles);                        \
    const int matrix = divide(band, s.row_tiles);                                    \
    const int tile_row = modulo(band, s.row_tiles) * TILE_M;                         \
    const int tile_column = modulo(get_group_id(0), s.column_tiles) * TILE_N;        \
    ADVANCE(a, modulo(divide(matrix, s.a_repeats), s.a_matrices) * s.a_matrix_stride); \
    ADVANCE(b, modulo(divide(matrix, s.b_repeats), s.b_matrices) * s.b_matrix_stride)

// Where a sum belongs in the output. One that belongs nowhere still names an element that exists.
typedef struct {
    int index, channel, row;
    bool valid;
} Place;

#ifdef GAPPED
#define STORE_AT(place, x) STORE(WIDTH, OUT, out, place.index + place.row * s.row_gap, x)
#else
#define STORE_AT(place, x) STORE(WIDTH, OUT, out, place.index, x)
#endif

INLINE Place place_of(int matrix, int row, int column, const Sizes s) {
    bool valid = (row < s.rows) & (column < s.columns);
    column = min(column, s.columns - WIDTH);
#ifdef SCATTERED
    // A transposed convolution: each row is a block of output pixels, and columns run over them.
    const int line = divide(row, s.out_width), phase = divide(column, s.group_channels);
    const int y = modulo(line, s.out_height) * s.block_height + divide(phase, s.block_width) - s.crop_top;
    const int x = modulo(row, s.out_width) * s.block_width.value + modulo(phase, s.block_width) - s.crop_left;
    valid &= ((uint)y < (uint)s.image_height) & ((uint)x < (uint)s.image_width);
    row = (divide(line, s.out_height) * s.image_height + y) * s.image_width + x;
    column = modulo(column, s.group_channels);
#endif
    const int index = matrix * s.out_matrix_stride + row * s.out_row_stride + column;
    return (Place){valid ? index : 0, matrix * s.channel_matrix_stride + column, row, valid};
}

// WIDTH neighbouring sums.
typedef VECTOR(Sum) Sums;
INLINE Sums gather_sums(const Sum *x) { return SPELL(Sum, x); }

// Take the weights' zero point out of column j of the sums, which is `column` of the result.
#ifdef ASYMMETRIC
#define CENTRE_SUMS(j, column) \
    UNROLL for (int i = 0; i < ITEM_M; i++) \
        sums[i][j] -= sums[i][ITEM_N] * WEIGHT_ZERO(matrix * s.channel_matrix_stride + min(column, s.columns - 1))
#else
#define CENTRE_SUMS(j, column)
#endif

#define VECTORS_N (ITEM_N / WIDTH)
#define VECTORS (ITEM_M * VECTORS_N)
#define FINISH(sum, row, place) EPILOGUE(NORMALIZE(sum, row, place.channel), place.index, place.channel)

// Finish and store all the sums. AT_ONCE epilogues come before their stores, so that their loads
// overlap. `column_of` gives how far a column of the sums is from the first.
#define STORE_SUMS(row, row_step, column, column_of)                                          \
    UNROLL for (int first = 0; first < VECTORS; first += AT_ONCE) {                           \
        Place places[AT_ONCE];                                                                \
        Vector results[AT_ONCE];                                                              \
        UNROLL for (int n = 0; n < AT_ONCE; n++) {                                            \
            if (first + n >= VECTORS) continue;                                               \
            const int i = (first + n) % ITEM_M, j = (first + n) / ITEM_M * WIDTH;             \
            places[n] = place_of(matrix, row + row_step * i, column + column_of(j), s);       \
            results[n] = FINISH(gather_sums(&sums[i][j]), row + row_step * i, places[n]);     \
        }                                                                                     \
        UNROLL for (int n = 0; n < AT_ONCE; n++)                                              \
            if (first + n < VECTORS && places[n].valid)                                       \
                STORE_AT(places[n], results[n]);                                              \
    }
