// The left operand as the result of a depthwise convolution, which never reaches global memory.
// `filter` is [FILTER_HEIGHT * FILTER_WIDTH + 1][depth]: the taps, then the bias.

#define ROW_PARAMETERS , INPUT(float, filter)
#define ROW_ARGUMENTS , filter, 0
#define SEEK_ROW_PARAMETERS SEEK(filter)

INLINE void stage_rows(STAGED Words *tile, const global A *a, const Row *rows, int k,
                       const Sizes s ROW_PARAMETERS) {
    const int channel = k < s.depth ? k : 0;
    UNROLL for (int pass = 0; pass < PASSES_M; pass++) {
        if (!is_staged(pass, TILE_M)) continue;
        Chunk sum = LOAD(CHUNK, float, filter, FILTER_HEIGHT * FILTER_WIDTH * s.depth + channel);
        UNROLL for (int i = 0; i < FILTER_HEIGHT * FILTER_WIDTH; i++) {
            const Tap tap = tap_at(i / FILTER_WIDTH, i % FILTER_WIDTH, channel, s);
            const bool valid = is_inside(rows[pass], tap, s);
            const Chunk x = LOAD_OR_ZERO(CHUNK, A, a, rows[pass].index + tap.index, valid);
            sum += x * LOAD(CHUNK, float, filter, i * s.depth + channel);
        }
        sum = CLAMP(CHUNK, sum, (Chunk)s.depthwise_low, (Chunk)s.depthwise_high);
        put_chunk(tile + staged_at(pass), k < s.depth ? sum : (Chunk)0);
    }
}
