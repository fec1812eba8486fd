// Attention in fp16 on tensor cores. Each of four warps takes 16 queries, and each lane two of them.
// The sums of the first product lie just as the second wants its left operand, so scores stay in
// registers. ptx.h explains the layout.

#define ITEMS 128
#define BLOCK_KEYS (KEY_SIZE + VALUE_SIZE <= 160 ? 64 : 32)  // Two blocks of each fit in 48 KB.
#define LANE_KEYS (BLOCK_KEYS / 4)

// An odd number of chunks to a row puts eight rows in different memory banks.
#define AT(size, row, chunk) ((row) * (size / CHUNK + 1) + (chunk))

#define COPY_half(to, from, valid) START_COPY("cg", to, from, valid)
#define COPY_float(to, from, valid) *(to) = as_float4(pack_halves8(load_float8(from, valid)))

// Start copying a block of rows from `first` on, or zeros from `stop` on.
#define STAGE(to, type, from, size, stride, first)                                          \
    UNROLL for (int pass = 0; pass < CEIL_DIV(BLOCK_KEYS * size / CHUNK, ITEMS); pass++) {  \
        const uint i = pass * ITEMS + get_local_id(0);                                      \
        const int row = i / (size / CHUNK), chunk = i % (size / CHUNK), at = first + row;   \
        if (BLOCK_KEYS * size / CHUNK % ITEMS == 0 || row < BLOCK_KEYS)                     \
            JOIN(COPY_, type)(to + AT(size, row, chunk), from + (at * stride + chunk * CHUNK), at < stop); \
    }
#define STAGE_BLOCK(side, first)                                                 \
    STAGE(all_keys[side], KEY, key, KEY_SIZE, s.key_stride, first)               \
    STAGE(all_values[side], VALUE, value, VALUE_SIZE, s.value_stride, first)     \
    END_COPY_BATCH()

INLINE uint pair_of_half(const global half *p) { return *(const global uint *)p; }
INLINE uint pair_of_float(const global float *p) { return pack_halves(*(const global float2 *)p); }
#define QUERY_PAIR(p) JOIN(pair_of_, QUERY)(p)

INLINE int column_of(int lane, int j) { return j / 2 * 8 + lane % 4 * 2 + j % 2; }
INLINE uint pack_pair(const float *x) { return pack_halves((float2)(x[0], x[1])); }

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void attention(ATTENTION_PARAMETERS) {
    local float4 all_keys[2][AT(KEY_SIZE, BLOCK_KEYS, 0)], all_values[2][AT(VALUE_SIZE, BLOCK_KEYS, 0)];
    SEEK_HEAD;
    const uint lane = get_local_id(0) % 32, warp_row = get_local_id(0) / 32 * 16;
    const int position = first_query(s) + warp_row + lane / 4;

    STAGE_BLOCK(0, begin);
    uint4 own[KEY_SIZE / 16];
    const global QUERY *upper = query + min(position, s.queries - 1) * s.query_stride + lane % 4 * 2;
    const global QUERY *lower = query + min(position + 8, s.queries - 1) * s.query_stride + lane % 4 * 2;
    UNROLL for (int c = 0; c < KEY_SIZE; c += 16)
        own[c / 16] = (uint4)(QUERY_PAIR(upper + c), QUERY_PAIR(lower + c),
                              QUERY_PAIR(upper + c + 8), QUERY_PAIR(lower + c + 8));

    float sums[2][VALUE_SIZE / 4] = {0}, peaks[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {0};
    for (int block = begin, side = 0; block < stop; block += BLOCK_KEYS, side ^= 1) {
        AWAIT_COPIES(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (block + BLOCK_KEYS < stop) {
            STAGE_BLOCK(side ^ 1, block + BLOCK_KEYS);
        }
        if (first_query(s) + warp_row >= s.queries) continue;
        const local float4 *keys = all_keys[side], *values = all_values[side];

        float scores[2][LANE_KEYS] = {0};
        UNROLL for (int c = 0; c < KEY_SIZE / 16; c++) {
            UNROLL for (int j = 0; j < LANE_KEYS; j += 4) {
                const int row = 4 * j + lane % 8 + lane / 16 * 8;
                const uint4 right = load_fragments(keys + AT(KEY_SIZE, row, 2 * c + lane / 8 % 2));
                multiply_fragments(&scores[0][j], &scores[1][j], own[c], right.lo);
                multiply_fragments(&scores[0][j + 2], &scores[1][j + 2], own[c], right.hi);
            }
        }

        UNROLL for (int i = 0; i < 2; i++) {
            const int query_index = min(position + 8 * i, s.queries - 1);
            float peak = peaks[i];
            UNROLL for (int j = 0; j < LANE_KEYS; j++) {
                const int k = block + column_of(lane, j);
                float score = scores[i][j] * s.scale;
                MASK_SCORE(totals[i]);
                scores[i][j] = score;
                peak = fmax(peak, scores[i][j]);
            }
            peak = fmax(peak, exchange(peak, 1));
            peak = fmax(peak, exchange(peak, 2));
            const float shrink = native_exp(peaks[i] - peak);
            peaks[i] = peak;
            totals[i] *= shrink;
            UNROLL for (int j = 0; j < VALUE_SIZE / 4; j++) sums[i][j] *= shrink;
            UNROLL for (int j = 0; j < LANE_KEYS; j++) {
                scores[i][j] = native_exp(scores[i][j] - peak);
                totals[i] += scores[i][j];
            }
        }

        UNROLL for (int k = 0; k < LANE_KEYS; k += 4) {
            const uint4 weights = (uint4)(pack_pair(&scores[0][k]), pack_pair(&scores[1][k]),
                                          pack_pair(&scores[0][k + 2]), pack_pair(&scores[1][k + 2]));
            UNROLL for (int j = 0; j < VALUE_SIZE / 4; j += 4) {
                const int at = AT(VALUE_SIZE, 4 * k + lane % 16, j / 2 + lane / 16);
                const uint4 right = load_transposed_fragments(values + at);
                multiply_fragments(&sums[0][j], &sums[1][j], weights, right.lo);
                multiply_fragments(&sums[0][j + 2], &sums[1][j + 2], weights, right.hi);
            }
        }
    }

    UNROLL for (int i = 0; i < 2; i++) {
        totals[i] += exchange(totals[i], 1);
        totals[i] += exchange(totals[i], 2);
        const float share = SHARE(1, totals[i]);
        const int row = position + 8 * i;
        if (row >= s.queries) continue;
        UNROLL for (int j = 0; j < VALUE_SIZE / 4; j += 2)
            STORE(2, OUT, out, row * s.out_stride + column_of(lane, j), (float2)(sums[i][j], sums[i][j + 1]) * share);
    }
}
