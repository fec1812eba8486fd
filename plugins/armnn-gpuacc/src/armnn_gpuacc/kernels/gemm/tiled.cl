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
#define ENDING_SIZE (PARTIAL_SUMS_SIZE + TILE_M / 2)  // With the rows' moments.
#define LINE (128 / (int)sizeof(OUT))
#define TILE_LINES (TILE_M * CEIL_DIV(TILE_N, LINE))

#define STAGE_ROWS(at, k) stage_rows(memory + (at), a, rows, (k) + staged_chunk() * CHUNK, s ROW_ARGUMENTS)
#define STAGE_COLUMNS(at, k) \
    stage_columns(memory + (at) + TILE_M * CHUNKS, b, columns, (k) + staged_chunk() * CHUNK, s COLUMN_ARGUMENTS)
#define FOR_FIRST_STAGES(at, k) \
    _Pragma("unroll 1") for (int at = 0, k = 0; at < PIPELINE_SIZE - STAGE_SIZE; at += STAGE_SIZE, k += STAGE_DEPTH)
#define MULTIPLY(at)                                                                          \
    multiply(sums, memory + (at) + warp_row * CHUNKS, memory + (at) + (TILE_M + warp_column) * CHUNKS, \
             slice * SLICE_CHUNKS, lane)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void gemm(PRODUCT_PARAMETERS) {
    local Words memory[PIPELINE_SIZE > ENDING_SIZE ? PIPELINE_SIZE : ENDING_SIZE]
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

#ifdef EARLY_COLUMNS  // Weights need not wait.
    FOR_FIRST_STAGES(at, k) if (k < s.depth) STAGE_COLUMNS(at, k);
#endif
    AWAIT_EARLIER_LAUNCHES();
    FOR_FIRST_STAGES(at, k) {
        if (k < s.depth) {
#ifndef EARLY_COLUMNS
            STAGE_COLUMNS(at, k);
#endif
            STAGE_ROWS(at, k);
        }
        END_COPY_BATCH();
    }
#if defined(PTX) && defined(EPILOGUE_PREFETCH)
    UNROLL for (int first = 0; first < TILE_LINES; first += ITEMS) {
        const uint line = first + item;
        if (line >= TILE_LINES) break;
        EPILOGUE_PREFETCH(place_of(matrix, tile_row + line % TILE_M, tile_column + line / TILE_M * LINE, s).index)
    }
#endif

    // A ring of stages: each turn fills the one that was multiplied in the turn before.
    Sum sums[ITEM_M][ROW_SUMS] = {0};
#ifdef NORMALIZED
    float2 totals[PASSES_M] = {0};
#endif
#ifdef GATED_IN_PLACE
    uint4 gates[PASSES_M];
    fetch_gates(gates, gate, rows, 0, s);
#endif
    int full = 0, empty = PIPELINE_SIZE - STAGE_SIZE;
    _Pragma("unroll 1") for (int k = 0; k < s.depth; k += STAGE_DEPTH) {
        const int ahead = k + (STAGES - 1) * STAGE_DEPTH;
        AWAIT_COPIES(STAGES - 2);
#ifdef GATED_IN_PLACE
        apply_gates(memory + full, gates);
        fetch_gates(gates, gate, rows, k + STAGE_DEPTH, s);
#endif
        PUBLISH_STAGE();
        barrier(CLK_LOCAL_MEM_FENCE);
#ifdef WARPGROUPS
        MULTIPLY(full);
#endif
        if (ahead < s.depth) {
            STAGE_COLUMNS(empty, ahead);
            STAGE_ROWS(empty, ahead);
        }
        END_COPY_BATCH();
#ifdef NORMALIZED
        add_to_moments(totals, memory + full);
#endif
#ifdef WARPGROUPS
        await_product(sums);
#else
        MULTIPLY(full);
#endif
        empty = full;
        full = full == PIPELINE_SIZE - STAGE_SIZE ? 0 : full + STAGE_SIZE;
    }

    const int row = tile_row + warp_row + lane_row(lane);
    const int column = tile_column + warp_column + lane_column(lane) * RUN;
    UNROLL for (int j = 0; j < ITEM_N; j++) CENTRE_SUMS(j, column + column_of_sum(j));

    // Slices and moments meet in local memory.
#if SLICES > 1 || defined(NORMALIZED)
    barrier(CLK_LOCAL_MEM_FENCE);
#ifdef NORMALIZED
    local float2 *moments = (local float2 *)(memory + PARTIAL_SUMS_SIZE);
    share_moments(moments, totals, s);
#endif
#if SLICES > 1
    local Sums *partial = (local Sums *)memory + item % SLICE_ITEMS;
    UNROLL for (int v = 0; v < VECTORS; v++)
        partial[(v * SLICES + slice) * SLICE_ITEMS] = gather_sums(&sums[v / VECTORS_N][v % VECTORS_N * WIDTH]);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
#ifdef KEEPS_MOMENTS
    if (tile_column == 0)
        for (int at = item; at < min(TILE_M, s.rows - tile_row); at += ITEMS)
            STORE(2, float, kept_moments, kept_moments_offset + 2 * (tile_row + at), moments[at]);
#endif

#if SLICES == 1
    STORE_SUMS(row, 8, column, column_of_sum)
#else  // The slices share out the adding up.
    UNROLL for (int first = 0; first < VECTORS; first += SLICES) {
        const uint v = first + slice;
        if (v >= VECTORS) break;
        Sums sum = 0;
        UNROLL for (int other = 0; other < SLICES; other++) sum += partial[(v * SLICES + other) * SLICE_ITEMS];
        const int own_row = row + v / VECTORS_N * 8;
        const Place place = place_of(matrix, own_row, column + column_of_sum(v % VECTORS_N * WIDTH), s);
        const Vector result = FINISH(sum, own_row, place);
        if (place.valid) STORE_AT(place, result);
    }
#endif
}
