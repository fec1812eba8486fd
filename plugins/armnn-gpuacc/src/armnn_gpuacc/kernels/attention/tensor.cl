// Attention in fp16 on tensor cores. Each of four warps takes 16 queries, and each lane two of them.
// The sums of the first product lie just as the second wants its left operand, so scores stay in
// registers. ptx.h explains the layout.

#define ITEMS 128
#define BLOCK_KEYS QUERIES
#define LANE_KEYS (BLOCK_KEYS / 4)

// An odd number of chunks to a row puts eight rows in different memory banks.
#define AT(size, row, chunk) ((row) * (size / CHUNK + 1) + (chunk))

// Copy a block of rows from `first` on, or zeros past the last of `rows`.
#define STAGE(to, type, from, size, stride, first, rows)                                     \
    UNROLL for (int pass = 0; pass < BLOCK_KEYS * size / CHUNK / ITEMS; pass++) {            \
        const uint i = pass * ITEMS + get_local_id(0);                                       \
        const int row = i / (size / CHUNK), chunk = i % (size / CHUNK), at = first + row;    \
        const float8 x = LOAD_OR_ZERO(8, type, from, at * stride + chunk * CHUNK, at < rows); \
        to[AT(size, row, chunk)] = as_float4(pack_halves8(x));                               \
    }

INLINE int column_of(int lane, int j) { return j / 2 * 8 + lane % 4 * 2 + j % 2; }
INLINE uint pack_pair(const float *x) { return pack_halves((float2)(x[0], x[1])); }

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void attention(ATTENTION_PARAMETERS) {
    local float4 keys[AT(KEY_SIZE, BLOCK_KEYS, 0)], values[AT(VALUE_SIZE, BLOCK_KEYS, 0)];
    SEEK_HEAD;
    const uint lane = get_local_id(0) % 32, warp_row = get_local_id(0) / 32 * 16;
    const int position = first_query(s) + warp_row + lane / 4;

    uint4 own[KEY_SIZE / 16];
    STAGE(keys, QUERY, query, KEY_SIZE, s.query_stride, first_query(s), s.queries)
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int c = 0; c < KEY_SIZE / 16; c++)
        own[c] = load_fragments(keys + AT(KEY_SIZE, warp_row + lane % 16, 2 * c + lane / 16));

    float sums[2][VALUE_SIZE / 4] = {0}, peaks[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {0};
    for (int block = begin; block < stop; block += BLOCK_KEYS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        STAGE(keys, KEY, key, KEY_SIZE, s.key_stride, block, stop)
        STAGE(values, VALUE, value, VALUE_SIZE, s.value_stride, block, stop)
        barrier(CLK_LOCAL_MEM_FENCE);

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
