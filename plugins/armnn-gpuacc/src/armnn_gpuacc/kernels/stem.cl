// A convolution of at most four channels, and if it is POOLED the maximum pool after it.
//
// A work-group makes a tile of the convolution's result, 32 pixels to a warp. It first copies the
// patch of the image that the tile sees to local memory, with each pixel padded to four channels.

#define TILE_HEIGHT ((OUT_HEIGHT - 1) * POOL_STRIDE_Y + POOL_HEIGHT)
#define TILE_WIDTH ((OUT_WIDTH - 1) * POOL_STRIDE_X + POOL_WIDTH)
#define PATCH_HEIGHT ((TILE_HEIGHT - 1) * STRIDE_Y + FILTER_HEIGHT)
#define PATCH_WIDTH ((TILE_WIDTH - 1) * STRIDE_X + FILTER_WIDTH)
#define PATCH_SIZE (PATCH_HEIGHT * PATCH_WIDTH)
#define PASSES CEIL_DIV(PATCH_SIZE, ITEMS)
#define STEP_TAPS (CHUNK / 2)
#define ROW_STEPS CEIL_DIV(FILTER_WIDTH, STEP_TAPS)
#define STEPS (FILTER_HEIGHT * ROW_STEPS)

// A lane's share of a step is two words: two pixels of bytes, or one of halves. Those of halves lie
// in two planes, since loaded as a pair they would have to be moved to other registers.
#if CHUNK == 16
#define PLANES 1
#define TO_FLOATS(x) to_floats(x)
#define FROM_FLOATS(x) to_ints(x)
#else
#define PLANES 2
#define TO_FLOATS(x) (x)
#define FROM_FLOATS(x) (x)
#endif
#define LANE_TAPS (2 / PLANES)

#if CHUNK == 8 || defined(QUANTIZES)
typedef float Element;
#define READ_ELEMENT(index, inside) LOAD_OR_ZERO(1, IN, in, index, inside)
#else
typedef int Element;
#define READ_ELEMENT(index, inside) ((inside) ? in[index] : s.padding)
#endif

#ifdef QUANTIZES  // The low byte is the result. NaN gives the least, as in rescale.h.
INLINE int as_stored(float x, const Sizes s) {
    x = fmin(fmax(x, s.least_input), s.greatest_input);
    float steps = x * s.input_reciprocal;  // Two corrections make this the nearest quotient.
    UNROLL for (int turn = 0; turn < 2; turn++) steps = fma(fma(-steps, s.input_scale, x), s.input_reciprocal, steps);
    return as_int(steps + ROUNDER) + s.input_zero;
}
#else
#define as_stored(x, s) (x)
#endif

INLINE void put_pixel(local uint *to, const Element x[4], const Sizes s) {
#if CHUNK == 16
    uint word = 0;
    UNROLL for (int c = 0; c < CHANNELS; c++) word |= (uint)(as_stored(x[c], s) & 255) << 8 * c;
    *to = word;
#else
    to[0] = pack_halves((float2)(x[0], x[1]));
    to[PATCH_SIZE] = pack_halves((float2)(x[2], x[3]));
#endif
}

// Taps past the end of a filter's row count as zeros: their weights are, but a pixel may be infinite.
INLINE uint word_of_step(const local uint *lane_window, int step, int word) {
    const int tap = step % ROW_STEPS * STEP_TAPS + word % LANE_TAPS;
    const int at = word / LANE_TAPS * PATCH_SIZE + step / ROW_STEPS * PATCH_WIDTH + tap;
    return tap + LANE_TAPS * lane_quarter() < FILTER_WIDTH ? lane_window[at] : 0;
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void stem(INPUT(IN, in), INPUT(B, weights), OUTPUT(OUT, out), const Sizes s EPILOGUE_PARAMETERS) {
    local uint patch[PLANES * PATCH_SIZE];
#ifdef POOLED
    local uint4 results[ITEMS][4];  // As halves, which hold any byte too.
#endif
    const uint item = get_local_id(0);
    const int band = divide(get_group_id(0), s.tiles_x), image = divide(band, s.tiles_y);
    const int out_top = modulo(band, s.tiles_y) * OUT_HEIGHT;
    const int out_left = modulo(get_group_id(0), s.tiles_x) * OUT_WIDTH;
    const int top = out_top * POOL_STRIDE_Y - s.pool_pad_top;
    const int left = out_left * POOL_STRIDE_X - s.pool_pad_left;
    ADVANCE(in, in_offset + image * s.a_image_stride);
    SEEK(weights); SEEK(out);

    AWAIT_EARLIER_LAUNCHES();
    Element elements[PASSES][4] = {0};
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
        const uint at = pass * ITEMS + item;
        const int y = top * STRIDE_Y - s.pad_top + (int)(at / PATCH_WIDTH);
        const int x = left * STRIDE_X - s.pad_left + (int)(at % PATCH_WIDTH);
        const bool inside = (at < PATCH_SIZE) & ((uint)y < (uint)s.height) & ((uint)x < (uint)s.width);
        UNROLL for (int c = 0; c < CHANNELS; c++)
            elements[pass][c] = READ_ELEMENT(y * s.a_y_stride + x * s.a_x_stride + c * s.a_channel_stride, inside);
    }
    UNROLL for (int pass = 0; pass < PASSES; pass++)
        if (pass * ITEMS + item < PATCH_SIZE) put_pixel(patch + pass * ITEMS + item, elements[pass], s);

    // Where this lane's first tap is for each of its pixels, and its place in the result or else -1.
    int windows[4], places[4];
    UNROLL for (int i = 0; i < 4; i++) {
        const uint at = min(item / 32 * 32 + lane_pixel(i), (uint)(TILE_HEIGHT * TILE_WIDTH - 1));
        const int row = at / TILE_WIDTH, column = at % TILE_WIDTH, y = top + row, x = left + column;
        const bool exists = ((uint)y < (uint)s.out_height.value) & ((uint)x < (uint)s.out_width.value);
        windows[i] = row * STRIDE_Y * PATCH_WIDTH + column * STRIDE_X + LANE_TAPS * lane_quarter();
        places[i] = exists ? (image * s.out_height.value + y) * s.out_width.value + x : -1;
    }

    _Pragma("unroll 1") for (int first = 0; first < s.columns; first += PANEL) {
        barrier(CLK_LOCAL_MEM_FENCE);
        TensorSum sums[4][8] = {0};
        const global uint4 *panel = (const global uint4 *)weights + first / PANEL * STEPS * STEP_CHUNKS;
        UNROLL for (int step = 0; step < STEPS; step++) {
            uint2 pixels[4];
            UNROLL for (int i = 0; i < 4; i++)
                pixels[i] = (uint2)(word_of_step(patch + windows[i], step, 0), word_of_step(patch + windows[i], step, 1));
            multiply_panel(sums, pixels, panel + step * STEP_CHUNKS);
        }

        const bool has_channels = first + 8 * lane_quarter() < s.columns;
        const int channel = has_channels ? first + 8 * lane_quarter() : 0;
        Vector finished[4];
        UNROLL for (int i = 0; i < 4; i++)
            finished[i] = EPILOGUE(SPELL(Sum, sums[i]), max(places[i], 0) * s.columns + channel, channel);
#ifndef POOLED
        UNROLL for (int i = 0; i < 4; i++)
            if (has_channels && places[i] >= 0) STORE(8, OUT, out, places[i] * s.columns + channel, finished[i]);
#else
        UNROLL for (int i = 0; i < 4; i++) {
            const uint4 halves = pack_halves8(TO_FLOATS(finished[i]));
            results[item / 32 * 32 + lane_pixel(i)][lane_quarter()] = places[i] < 0 ? (uint4)LEAST_HALVES : halves;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint at = item / 4; at < OUT_HEIGHT * OUT_WIDTH; at += ITEMS / 4) {
            const int row = at / OUT_WIDTH, column = at % OUT_WIDTH, y = out_top + row, x = out_left + column;
            const int corner = row * POOL_STRIDE_Y * TILE_WIDTH + column * POOL_STRIDE_X;
            uint4 most = results[corner][lane_quarter()];
            UNROLL for (int tap = 1; tap < POOL_HEIGHT * POOL_WIDTH; tap++) {
                const uint4 other = results[corner + tap / POOL_WIDTH * TILE_WIDTH + tap % POOL_WIDTH][lane_quarter()];
                most = (uint4)(larger_halves(most.x, other.x), larger_halves(most.y, other.y),
                               larger_halves(most.z, other.z), larger_halves(most.w, other.w));
            }
            const int index = ((image * s.pooled_height + y) * s.pooled_width + x) * s.columns + channel;
            if (has_channels && y < s.pooled_height && x < s.pooled_width)
                STORE(8, OUT, out, index, FROM_FLOATS(unpack_halves8(most)));
        }
#endif
    }
}
