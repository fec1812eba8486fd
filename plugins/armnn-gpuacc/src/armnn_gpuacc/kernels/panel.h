// A warp's product of 32 pixels and a panel of 32 output channels, on tensor cores.
//
// Both operands go straight to registers, so nothing is staged. Lane l has the pixels l / 4 + 8 i
// for i up to 4, and of those the channels from 8 (l % 4) to the next 7.

#define PANEL 32
#define WARPS (ITEMS / 32)
#define STEP_CHUNKS 64  // Of weights, in the order of lowering/products/panels.py.

INLINE int lane_pixel(int i) { return (uint)get_local_id(0) % 32 / 4 + 8 * i; }
INLINE int lane_quarter(void) { return (uint)get_local_id(0) % 4; }

// One step along the depth is 32 bytes, of which `pixels` has this lane's quarter.
INLINE void multiply_panel(TensorSum sums[4][8], const uint2 pixels[4], const global uint4 *weights) {
    UNROLL for (int j = 0; j < 8; j += 4) {
        const uint4 right = weights[8 * j + (uint)get_local_id(0) % 32];
        UNROLL for (int i = 0; i < 4; i += 2) {
            const uint4 left = (uint4)(pixels[i].x, pixels[i + 1].x, pixels[i].y, pixels[i + 1].y);
            multiply_fragments(&sums[i][j], &sums[i + 1][j], left, right.lo);
            multiply_fragments(&sums[i][j + 2], &sums[i + 1][j + 2], left, right.hi);
        }
    }
}
