// A product whose operands pass through local memory. One multiply_*.h says how a warp multiplies.

// `multiply` gives a work-item pairs of b's staged rows, 8 apart. Staging them in this order turns
// those into runs of RUN adjacent columns, which are stored as vectors.
#define RUN (WIDTH == 8 ? 8 : 4)

INLINE int staged_column(uint row) {
    return row / (4 * RUN) * (4 * RUN) + row % 8 / 2 * RUN + row % (4 * RUN) / 8 * 2 + row % 2;
}

INLINE int column_of_sum(uint j) { return j / RUN * (4 * RUN) + j % RUN; }

#ifndef WARPGROUPS
#define TILE_ALIGNMENT 128
#define PUBLISH_STAGE()
#endif

#define PIPELINE_SIZE (STAGES * STAGE_SIZE)
#define PARTIAL_SUMS_SIZE (SLICES > 1 ? SLICES * TILE_M * TILE_N / 4 : 0)
#define VECTORS_N (ITEM_N / WIDTH)
#define VECTORS (ITEM_M * VECTORS_N)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void gemm(PRODUCT_PARAMETERS) {
    local Words memory[PIPELINE_SIZE > PARTIAL_SUMS_SIZE ? PIPELINE_SIZE : PARTIAL_SUMS_SIZE]
        __attribute__((aligned(TILE_ALIGNMENT)));
    SEEK_TILE;

    Row rows[PASSES_M];
    int columns[PASSES_N];
    UNROLL for (int pass = 0; pass < PASSES_M; pass++)
        rows[pass] = FIND_ROW(tile_row + staged_row(pass));
    UNROLL for (int pass = 0; pass < PASSES_N; pass++)
        columns[pass] = min(tile_column + staged_column(staged_row(pass)), s.columns) * s.b_column_stride;

    const uint item = get_local_id(0), lane = item % 32, slice = item / SLICE_ITEMS;
    const int warp_row = item / 32 / WARPS_N % WARPS_M * WARP_M;
    const int warp_column = item / 32 % WARPS_N * WARP_N;

    Sum sums[ITEM_M][ROW_SUMS] = {0};

    // A ring of stages: each turn fills the one that was multiplied in the turn before.
    int filled = 0;
    _Pragma("unroll 1") for (int k = 0; k < s.depth + (STAGES - 1) * STAGE_DEPTH; k += STAGE_DEPTH) {
        const bool primed = k >= (STAGES - 1) * STAGE_DEPTH;
        if (primed) AWAIT_COPIES(STAGES - 2);
        PUBLISH_STAGE();
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k < s.depth) {
            const int own_k = k + staged_chunk() * CHUNK;
            stage_columns(memory + filled + TILE_M * CHUNKS, b, columns, own_k, s COLUMN_ARGUMENTS);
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
    UNROLL for (int j = 0; j < ITEM_N; j++) CENTRE_SUMS(j, column + column_of_sum(j));
#if SLICES == 1
    UNROLL for (int j = 0; j < ITEM_N; j += WIDTH) STORE_SUMS(j, row, 8, column + column_of_sum(j))
#else
    // The slices meet in local memory, and share out the adding up.
    local Sums *partial = (local Sums *)memory + item % SLICE_ITEMS;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int v = 0; v < VECTORS; v++)
        partial[(v * SLICES + slice) * SLICE_ITEMS] = gather_sums(&sums[v / VECTORS_N][v % VECTORS_N * WIDTH]);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int first = 0; first < VECTORS; first += SLICES) {
        const uint v = first + slice;
        if (v >= VECTORS) break;
        Sums sum = 0;
        UNROLL for (int other = 0; other < SLICES; other++) sum += partial[(v * SLICES + other) * SLICE_ITEMS];
        const Place place = place_of(matrix, row + v / VECTORS_N * 8, column + column_of_sum(v % VECTORS_N * WIDTH), s);
        const Vector result = EPILOGUE(sum, place.index, place.channel);
        if (place.valid) STORE(WIDTH, OUT, out, place.index, result);
    }
#endif
}
