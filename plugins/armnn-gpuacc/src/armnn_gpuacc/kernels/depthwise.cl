// Depthwise convolution, NHWC. `filter` is [FILTER_HEIGHT][FILTER_WIDTH][channels].
//
// A work-item computes WIDTH channels of BLOCK_Y x BLOCK_X output pixels, and loads each input
// pixel that they share once. A dilated filter shares none, so its block is one pixel.

#define SPAN_Y ((BLOCK_Y - 1) * STRIDE_Y + FILTER_HEIGHT)
#define SPAN_X ((BLOCK_X - 1) * STRIDE_X + FILTER_WIDTH)

kernel void depthwise(INPUT(IN, in), INPUT(float, filter), OUTPUT(OUT, out),
                      const Sizes s EPILOGUE_PARAMETERS) {
    SEEK(in); SEEK(filter); SEEK(out);
    const int item = get_global_id(0);
    if (item >= s.items) return;

    const int block = divide(item, s.vectors), band = divide(block, s.blocks_x);
    const int image = divide(band, s.blocks_y);
    const int channel = modulo(item, s.vectors) * WIDTH;
    const int out_y = modulo(band, s.blocks_y) * BLOCK_Y, out_x = modulo(block, s.blocks_x) * BLOCK_X;
    ADVANCE(in, image * s.height * s.width * s.in_channels + divide(channel, s.multiplier));
    ADVANCE(filter, channel);

    Vector sums[BLOCK_Y][BLOCK_X];
    UNROLL for (int i = 0; i < BLOCK_Y; i++)
        UNROLL for (int j = 0; j < BLOCK_X; j++) sums[i][j] = 0;

    UNROLL_SPAN for (int dy = 0; dy < SPAN_Y; dy++) {
        UNROLL_SPAN for (int dx = 0; dx < SPAN_X; dx++) {
            const int y = out_y * STRIDE_Y - s.pad_top + dy * s.dilation_y;
            const int x = out_x * STRIDE_X - s.pad_left + dx * s.dilation_x;
            const bool inside = ((uint)y < (uint)s.height) & ((uint)x < (uint)s.width);
            const Vector pixel = LOAD_OR_ZERO(WIDTH, IN, in, (y * s.width + x) * s.in_channels, inside);
            UNROLL for (int i = 0; i < BLOCK_Y; i++) {
                UNROLL for (int j = 0; j < BLOCK_X; j++) {
                    const uint tap_y = dy - i * STRIDE_Y, tap_x = dx - j * STRIDE_X;
                    if (tap_y >= FILTER_HEIGHT || tap_x >= FILTER_WIDTH) continue;
                    const int tap = tap_y * FILTER_WIDTH + tap_x;
                    sums[i][j] += pixel * LOAD(WIDTH, float, filter, tap * s.channels);
                }
            }
        }
    }

    // All epilogues come before the stores, so that their loads can overlap.
    const int first = ((image * s.out_height + out_y) * s.out_width + out_x) * s.channels + channel;
#define EXISTS(i, j) ((out_y + i < s.out_height) & (out_x + j < s.out_width))
#define INDEX(i, j) (first + (i * s.out_width + j) * s.channels)
    UNROLL for (int i = 0; i < BLOCK_Y; i++)
        UNROLL for (int j = 0; j < BLOCK_X; j++)
            sums[i][j] = EPILOGUE(sums[i][j], EXISTS(i, j) ? INDEX(i, j) : first, channel);
    UNROLL for (int i = 0; i < BLOCK_Y; i++)
        UNROLL for (int j = 0; j < BLOCK_X; j++)
            if (EXISTS(i, j)) STORE(WIDTH, OUT, out, INDEX(i, j), sums[i][j]);
}
