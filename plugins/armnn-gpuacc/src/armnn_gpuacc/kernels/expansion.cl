// A pointwise convolution and the depthwise one after it. What lies between stays in local memory.
//
// A work-group takes a tile of one image's result, and a few panels of its channels. First its warps
// make the patch that the tile sees, on tensor cores. Then teams of 16 work-items, each with two
// channels of a panel, slide the filter along strips of STRIP pixels.
//
// `filter` is [TAPS + 2][s.padded_channels]: the taps, their bias, and the pointwise layer's bias.

#define TAPS (FILTER_HEIGHT * FILTER_WIDTH)
#define SPAN ((STRIP - 1) * STRIDE_X + FILTER_WIDTH)
#define TEAM_ITEMS (PANEL / 2)

#ifdef AVERAGED  // The mean over the tiles of `means`, [images][tiles][channels], is the image's.
#define MEANS_PARAMETER , OUTPUT(MEANS, means)
#else
#define MEANS_PARAMETER
#endif

INLINE uint4 chunk_of_half(const global half *p, bool valid) { return valid ? *(const global uint4 *)p : (uint4)0; }
INLINE uint4 chunk_of_float(const global float *p, bool valid) { return pack_halves8(load_float8(p, valid)); }

// The part of a patch that is inside the image.
typedef struct {
    int top, left, width, pixels;
} Area;

INLINE Area area_inside(int top, int left, const Sizes s) {
    const int height = max(min(top + s.patch_height, s.height) - max(top, 0), 0);
    const int width = max(min(left + s.patch_width, s.width) - max(left, 0), 0);
    return (Area){max(top, 0), max(left, 0), width, height * width};
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void expansion(INPUT(IN, in), INPUT(half, weights), INPUT(float, filter), OUTPUT(OUT, out), const Sizes s
               MEANS_PARAMETER HIDDEN_PARAMETERS EPILOGUE_PARAMETERS) {
    local uint4 patch[PATCH_PIXELS * 4];  // [panels][s.patch_pixels][PANEL] halves
    const uint item = get_local_id(0);
    const int tile = divide(get_group_id(0), s.parts), band = divide(tile, s.tiles_x);
    const int image = divide(band, s.tiles_y), first_panel = modulo(get_group_id(0), s.parts) * s.panels.value;
    const int panels = min(s.panels.value, s.padded_channels / PANEL - first_panel);
    const int out_top = modulo(band, s.tiles_y) * s.tile_height;
    const int out_left = modulo(tile, s.tiles_x) * s.strips_across.value * STRIP;
    const int top = out_top * STRIDE_Y - s.pad_top, left = out_left * STRIDE_X - s.pad_left;
    const Area area = area_inside(top, left, s);
    ADVANCE(in, in_offset + image * s.height * s.width * s.depth + 8 * lane_quarter());
    ADVANCE(filter, filter_offset + first_panel * PANEL);
    SEEK(weights); SEEK(out);

    if (area.pixels < s.patch_height * s.patch_width)
        for (int at = item; at < panels * s.patch_pixels * 4; at += ITEMS) patch[at] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    AWAIT_EARLIER_LAUNCHES();

    const int tasks = CEIL_DIV(area.pixels, 32) * s.panels.value;
    const float per_width = native_recip((float)area.width);
    _Pragma("unroll 1") for (int turn = 0; turn < tasks; turn += WARPS) {
        const int task = turn + item / 32, panel = min(modulo(task, s.panels), panels - 1);
        const bool is_idle = task >= tasks || modulo(task, s.panels) >= panels;
        LET_WARP_SKIP(is_idle);
        int sources[4], places[4];  // In the image, and in the patch or else -1.
        UNROLL for (int i = 0; i < 4; i++) {
            const int at = divide(task, s.panels) * 32 + lane_pixel(i);
            const int row = (at + 0.5f) * per_width;  // Exact, as both are small.
            const int y = area.top + row, x = area.left + at - row * area.width;
            const bool exists = !is_idle && at < area.pixels;
            sources[i] = exists ? (y * s.width + x) * s.depth : 0;
            places[i] = exists ? panel * s.patch_pixels + (y - top) * s.patch_width + x - left : -1;
        }
        const global uint4 *steps = (const global uint4 *)weights + (first_panel + panel) * STEPS * STEP_CHUNKS;
        const float8 bias = LOAD(8, float, filter, (TAPS + 1) * s.padded_channels + panel * PANEL + 8 * lane_quarter());
#define BIASES {bias.s0, bias.s1, bias.s2, bias.s3, bias.s4, bias.s5, bias.s6, bias.s7}
        float sums[4][8] = {BIASES, BIASES, BIASES, BIASES};
        UNROLL for (int step = 0; step < STEPS; step += 2) {
            const bool valid = step + 2 < STEPS || 16 * step + 8 * lane_quarter() < s.depth;
            uint2 low[4], high[4];
            UNROLL for (int i = 0; i < 4; i++) {
                const uint4 chunk = JOIN(chunk_of_, IN)(in + sources[i] + 16 * step, valid);
                low[i] = chunk.lo;
                high[i] = chunk.hi;
            }
            multiply_panel(sums, low, steps + step * STEP_CHUNKS);
            multiply_panel(sums, high, steps + (step + 1) * STEP_CHUNKS);
        }
        UNROLL for (int i = 0; i < 4; i++) {
            UNROLL for (int j = 0; j < 8; j++) sums[i][j] = HIDDEN(sums[i][j], 0, 0);
            if (places[i] >= 0) patch[places[i] * 4 + lane_quarter()] = pack_halves8(gather8(sums[i]));
        }
    }

    const int team = item / TEAM_ITEMS, pair = item % TEAM_ITEMS, first_strip = divide(team, s.panels);
    const int panel = min(modulo(team, s.panels), panels - 1), channel = (first_panel + panel) * PANEL + 2 * pair;
    const bool works = first_strip < s.teams && modulo(team, s.panels) < panels && channel < s.channels;
    float2 taps[TAPS + 1], total = 0;
    UNROLL for (int tap = 0; tap <= TAPS; tap++)
        taps[tap] = *(const global float2 *)(filter + (tap * s.padded_channels + panel * PANEL + 2 * pair));
    barrier(CLK_LOCAL_MEM_FENCE);

    const int strips = works ? min(s.tile_height, s.out_height - out_top) * s.strips_across.value : 0;
    _Pragma("unroll 1") for (int strip = first_strip; strip < strips; strip += s.teams) {
        const int row = divide(strip, s.strips_across), column = modulo(strip, s.strips_across) * STRIP;
        const int corner = panel * s.patch_pixels + row * STRIDE_Y * s.patch_width + column * STRIDE_X;
        float2 sums[STRIP];
        UNROLL for (int j = 0; j < STRIP; j++) sums[j] = taps[TAPS];
        UNROLL for (int dy = 0; dy < FILTER_HEIGHT; dy++) {
            const local uint *line = (const local uint *)patch + (corner + dy * s.patch_width) * TEAM_ITEMS + pair;
            UNROLL for (int dx = 0; dx < SPAN; dx++) {
                const float2 pixel = unpack_halves(line[dx * TEAM_ITEMS]);
                UNROLL for (int j = 0; j < STRIP; j++) {
                    const uint tap_x = dx - j * STRIDE_X;
                    if (tap_x < FILTER_WIDTH) sums[j] += pixel * taps[dy * FILTER_WIDTH + tap_x];
                }
            }
        }
        const int x = out_left + column;
        global OUT *to = out;
        ADVANCE(to, ((image * s.out_height + out_top + row) * s.out_width + x) * s.channels + channel);
        UNROLL for (int j = 0; j < STRIP; j++) {
            const float2 result = (float2)(EPILOGUE(sums[j].x, 0, 0), EPILOGUE(sums[j].y, 0, 0));
            if (x + j >= s.out_width) continue;
            STORE(2, OUT, to, j * s.channels, result);
            total += result;
        }
    }

#ifdef AVERAGED
    local float2 *totals = (local float2 *)patch;
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (works && first_strip == 0) {
        for (int other = 1; other < s.teams; other++) total += totals[item + other * s.panels.value * TEAM_ITEMS];
        STORE(2, MEANS, means, means_offset + tile * s.channels + channel, total * s.tiles_per_pixel);
    }
#endif
}
