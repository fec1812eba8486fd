// out[row][column] = epilogue(sum over k of a[row][k] * b[column][k]), for a batch of matrices.
//
// Convolutions, fully connected layers and matrix products are all this kernel. One rows_*.h says
// what a row of `a` is, and one multiply_*.h how a warp multiplies. `out` overlaps neither operand.

// `multiply` gives a work-item pairs of b's staged rows, 8 apart. Staging them in this order turns
// those into runs of RUN adjacent columns, which are stored as vectors.
#define RUN (WIDTH == 8 ? 8 : 4)

INLINE int staged_column(uint row) {
    return row / (4 * RUN) * (4 * RUN) + row % 8 / 2 * RUN + row % (4 * RUN) / 8 * 2 + row % 2;
}

INLINE int column_of_sum(uint j) { return j / RUN * (4 * RUN) + j % RUN; }

INLINE void stage_columns(local float4 *tile, const global B *b, const int *columns, int k,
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

// Where a sum belongs in the output. One that belongs nowhere still names an element that exists.
typedef struct {
    int index, channel;
    bool valid;
} Place;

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
    return (Place){valid ? index : 0, matrix * s.channel_matrix_stride + column, valid};
}

#define PIPELINE_SIZE (STAGES * STAGE_SIZE)
#define PARTIAL_SUMS_SIZE (SLICES > 1 ? SLICES * TILE_M * TILE_N / 4 : 0)
#define VECTORS_N (ITEM_N / WIDTH)
#define VECTORS (ITEM_M * VECTORS_N)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void gemm(INPUT(A, a), INPUT(B, b), OUTPUT(OUT, out), const Sizes s ROW_PARAMETERS EPILOGUE_PARAMETERS) {
    local float4 memory[PIPELINE_SIZE > PARTIAL_SUMS_SIZE ? PIPELINE_SIZE : PARTIAL_SUMS_SIZE]
        __attribute__((aligned(128)));
    SEEK(a); SEEK(b); SEEK(out); SEEK_ROW_PARAMETERS;

    // Neighbouring work-groups share rows of `a`, which then come from the cache.
    const int band = divide(get_group_id(0), s.column_tiles);
    const int matrix = divide(band, s.row_tiles);
    const int tile_row = modulo(band, s.row_tiles) * TILE_M;
    const int tile_column = modulo(get_group_id(0), s.column_tiles) * TILE_N;
    ADVANCE(a, modulo(divide(matrix, s.a_repeats), s.a_matrices) * s.a_matrix_stride);
    ADVANCE(b, modulo(divide(matrix, s.b_repeats), s.b_matrices) * s.b_matrix_stride);

    // Rows and columns past the edges all stand for the first one that does not exist.
    Row rows[PASSES_M];
    int columns[PASSES_N];
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        rows[pass] = locate_row(min(tile_row + staged_row(pass), s.rows), s);
    UNROLL for (int pass = 0; pass < PASSES_N; pass++)
        columns[pass] = min(tile_column + staged_column(staged_row(pass)), s.columns) * s.b_column_stride;

    const uint item = get_local_id(0), lane = item % 32, slice = item / SLICE_ITEMS;
    const int warp_row = item / 32 / WARPS_N % WARPS_M * WARP_M;
    const int warp_column = item / 32 % WARPS_N * WARP_N;

    float sums[ITEM_M][ITEM_N];
    UNROLL for (int i = 0; i < ITEM_M; i++)
        UNROLL for (int j = 0; j < ITEM_N; j++) sums[i][j] = 0;

    // A ring of stages: each turn fills the one that was multiplied in the turn before.
    int filled = 0;
    _Pragma("unroll 1") for (int k = 0; k < s.depth + (STAGES - 1) * STAGE_DEPTH; k += STAGE_DEPTH) {
        const bool primed = k >= (STAGES - 1) * STAGE_DEPTH;
        if (primed) AWAIT_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k < s.depth) {
            const int own_k = k + staged_chunk() * CHUNK;
            stage_columns(memory + filled + TILE_M * CHUNKS, b, columns, own_k, s);
            stage_rows(memory + filled, a, rows, own_k, s ROW_ARGUMENTS);
        }
        END_COPY_BATCH();
        filled = filled == PIPELINE_SIZE - STAGE_SIZE ? 0 : filled + STAGE_SIZE;
        if (primed)
            multiply(sums, memory + filled + warp_row * CHUNKS,
                     memory + filled + (TILE_M + warp_column) * CHUNKS, slice * SLICE_CHUNKS, lane);
    }

    const int row = tile_row + warp_row + lane_row(lane);
    const int column = tile_column + warp_column + lane_column(lane) * RUN;
#if SLICES == 1
    UNROLL for (int j = 0; j < ITEM_N; j += WIDTH) {
        // A column's epilogues come before its stores, so that their loads can overlap.
        Place places[ITEM_M];
        Vector results[ITEM_M];
        UNROLL for (int i = 0; i < ITEM_M; i++) {
            places[i] = place_of(matrix, row + 8 * i, column + column_of_sum(j), s);
            results[i] = EPILOGUE(GATHER(WIDTH, &sums[i][j]), places[i].index, places[i].channel);
        }
        UNROLL for (int i = 0; i < ITEM_M; i++)
            if (places[i].valid) STORE(WIDTH, OUT, out, places[i].index, results[i]);
    }
#else
    // The slices meet in local memory, and share out the adding up.
    local Vector *partial = (local Vector *)memory + item % SLICE_ITEMS;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int v = 0; v < VECTORS; v++)
        partial[(v * SLICES + slice) * SLICE_ITEMS] = GATHER(WIDTH, &sums[v / VECTORS_N][v % VECTORS_N * WIDTH]);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int first = 0; first < VECTORS; first += SLICES) {
        const uint v = first + slice;
        if (v >= VECTORS) break;
        Vector sum = 0;
        UNROLL for (int other = 0; other < SLICES; other++) sum += partial[(v * SLICES + other) * SLICE_ITEMS];
        const Place place = place_of(matrix, row + v / VECTORS_N * 8, column + column_of_sum(v % VECTORS_N * WIDTH), s);
        sum = EPILOGUE(sum, place.index, place.channel);
        if (place.valid) STORE(WIDTH, OUT, out, place.index, sum);
    }
#endif
}
