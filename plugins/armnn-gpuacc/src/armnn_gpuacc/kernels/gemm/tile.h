// The geometry of a work-group's tile, and how operands reach local memory.
//
// A work-group is WARPS_M x WARPS_N x SLICES "warps" of 32 work-items; nothing portable relies on
// their running in step. A warp is 8 x 4 work-items with ITEM_M x ITEM_N sums each. Slices split
// the depth, which keeps a device busy on a product with few rows and columns.
//
// A stage is CHUNKS chunks of each row of the tile.

#define STAGED local
#define WARP_M (8 * ITEM_M)
#define WARP_N (4 * ITEM_N)
#define TILE_M (WARP_M * WARPS_M)
#define TILE_N (WARP_N * WARPS_N)
#define SLICE_ITEMS (32 * WARPS_M * WARPS_N)
#define ITEMS (SLICE_ITEMS * SLICES)
#define SLICE_CHUNKS (CHUNKS / SLICES)
#define STAGE_DEPTH (CHUNKS * CHUNK)
#define STAGE_SIZE ((TILE_M + TILE_N) * CHUNKS)

// A work-item stages the same chunk of every ROW_STEP-th row.
#define ROW_STEP (ITEMS / CHUNKS)
#define PASSES_M CEIL_DIV(TILE_M, ROW_STEP)
#define PASSES_N CEIL_DIV(TILE_N, ROW_STEP)

// Chunks are shuffled within a row so that eight rows in a row fall in different memory banks.
INLINE int chunk_at(int row, int chunk) {
    const int shuffle = CHUNKS >= 8 ? row % 8u : row % 8u / (8 / CHUNKS);
    return row * CHUNKS + (chunk ^ shuffle);
}

// Where this work-item stages its chunk in a pass, and whether `rows` rows reach that far.
INLINE int staged_row(int pass) { return (uint)get_local_id(0) / CHUNKS + pass * ROW_STEP; }
INLINE int staged_chunk(void) { return (uint)get_local_id(0) % CHUNKS; }
INLINE int staged_at(int pass) {
    // The shuffle repeats every eight rows, so most passes are a constant away from the first.
    const int skipped = pass * ROW_STEP / 8 * 8;
    return chunk_at(staged_row(0) + pass * ROW_STEP % 8, staged_chunk()) + skipped * CHUNKS;
}
INLINE bool is_staged(int pass, int rows) {
    return (pass + 1) * ROW_STEP <= rows || staged_row(pass) < rows;
}
