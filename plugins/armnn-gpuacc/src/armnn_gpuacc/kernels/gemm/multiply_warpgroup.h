// Four warps' share of one stage, with Hopper's instruction that reads local memory itself.
//
// Its sums lie as those of multiply_tensor.h with an ITEM_M of 2, and chunk_at's shuffle is its own.
// WARPGROUP_PRODUCT is that instruction for this tile: lowering/products/tile.py spells it.

#define WARPGROUPS
#define TILE_ALIGNMENT 1024
#define PUBLISH_STAGE() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")

INLINE int lane_row(int lane) { return lane >> 2; }
INLINE int lane_column(int lane) { return lane & 3; }

// Where the rows start, the distance from one eight to the next, and the kind of shuffle.
INLINE ulong describe(const local Words *rows) {
    return LOCAL_ADDRESS(rows) / 16 | 1UL << 16 | 8UL * CHUNKS << 32 | 8UL / CHUNKS << 62;
}

// Keeps the compiler from touching the sums on the wrong side of this place.
INLINE void pin(Sum sums[ITEM_M][ROW_SUMS]) {
    UNROLL for (int i = 0; i < ITEM_M; i++)
        UNROLL for (int j = 0; j < ITEM_N; j++) asm volatile("" : SUM_OPERAND(sums[i][j]) :: "memory");
}

// It runs on until `await_product`.
INLINE void multiply(Sum sums[ITEM_M][ROW_SUMS], const local Words *a, const local Words *b,
                     int first_chunk, int lane) {
    const ulong left = describe(a - get_local_id(0) / 32 % 4 * WARP_M * CHUNKS), right = describe(b);
    pin(sums);
    asm volatile(HOPPER_ONLY "wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL for (int c = 0; c < CHUNKS; c += 2) WARPGROUP_PRODUCT(left + c, right + c);
    asm volatile(HOPPER_ONLY "wgmma.commit_group.sync.aligned;" ::: "memory");
}

INLINE void await_product(Sum sums[ITEM_M][ROW_SUMS]) {
    asm volatile(HOPPER_ONLY "wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
}
