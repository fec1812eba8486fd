// Attention in fp16 on tensor cores. A warp takes 16 queries, and each lane two of them. The sums of
// the first product lie just as the second wants its left operand, so scores stay in registers.
// ptx.h explains the layout. Where queries are few, SLICES warps share each block of their keys.

#define ITEMS (QUERIES / 16 * SLICES * 32)
#define BLOCK_KEYS (WARP_KEYS * SLICES)
#define LANE_KEYS (WARP_KEYS / 4)

// Tensor cores take 16 features at a time, so zeros may follow a head's own.
#define PADDED(size) (CEIL_DIV(size, 16) * 16)
#define LANE_VALUES (PADDED(VALUE_SIZE) / 4)

// An odd number of chunks to a row puts eight rows in different memory banks.
#define ROW_CHUNKS(size) (PADDED(size) / CHUNK)
#define AT(size, row, chunk) ((row) * (ROW_CHUNKS(size) + 1) + (chunk))

#define KEYS_SIZE AT(KEY_SIZE, BLOCK_KEYS, 0)
#define SIDE_SIZE (KEYS_SIZE + AT(VALUE_SIZE, BLOCK_KEYS, 0))
#define PARTIAL_ROW (VALUE_SIZE / 2 + 4)  // In pairs: sums, then the peak and the total.
#define PARTIAL_SIZE (SLICES > 1 ? SLICES * QUERIES * PARTIAL_ROW / 2 : 0)

#define COPY_half(to, from, valid) START_COPY("cg", to, from, valid)
#define COPY_float(to, from, valid) *(to) = as_float4(pack_halves8(load_float8(from, valid)))

// Start copying a block of rows from `first` on, or zeros from `stop` on.
#define STAGE(to, type, from, size, stride, first)                                             \
    UNROLL for (int pass = 0; pass < CEIL_DIV(BLOCK_KEYS * ROW_CHUNKS(size), ITEMS); pass++) { \
        const uint i = pass * ITEMS + get_local_id(0);                                         \
        const int row = i / ROW_CHUNKS(size), chunk = i % ROW_CHUNKS(size), at = first + row;  \
        const bool exists = at < stop && (size == PADDED(size) || chunk < size / CHUNK);       \
        if (BLOCK_KEYS * ROW_CHUNKS(size) % ITEMS == 0 || row < BLOCK_KEYS)                    \
            JOIN(COPY_, type)(to + AT(size, row, chunk), from + (at * stride + chunk * CHUNK), exists); \
    }
#define STAGE_BLOCK(side, first)                                                 \
    STAGE(memory + (side) * SIDE_SIZE, KEY, key, KEY_SIZE, s.key_stride, first)  \
    STAGE(memory + (side) * SIDE_SIZE + KEYS_SIZE, VALUE, value, VALUE_SIZE, s.value_stride, first) \
    END_COPY_BATCH()

INLINE uint pair_of_half(const global half *p) { return *(const global uint *)p; }
INLINE uint pair_of_float(const global float *p) { return pack_halves(*(const global float2 *)p); }
#define QUERY_PAIR(row, c) (c < KEY_SIZE ? JOIN(pair_of_, QUERY)(row + c) : 0)

#define MASK_SCORES(valid)                                           \
    UNROLL for (int i = 0; i < 2; i++) {                             \
        const int query_index = min(position + 8 * i, s.queries - 1); \
        UNROLL for (int j = 0; j < LANE_KEYS; j++) {                 \
            const int k = block + skipped + column_of(lane, j);      \
            const bool is_key = valid;                               \
            float score = scores[i][j] * s.scale;                    \
            MASK_SCORE(totals[i]);                                   \
            scores[i][j] = score;                                    \
        }                                                            \
    }

INLINE float exponential(float x) { return power1(M_LOG2E_F * x); }
INLINE int column_of(int lane, int j) { return j / 2 * 8 + lane % 4 * 2 + j % 2; }
INLINE uint pack_pair(const float *x) { return pack_halves((float2)(x[0], x[1])); }

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void attention(ATTENTION_PARAMETERS) {
    local float4 memory[2 * SIDE_SIZE > PARTIAL_SIZE ? 2 * SIDE_SIZE : PARTIAL_SIZE];
    SEEK_HEAD;
    const uint item = get_local_id(0), lane = item % 32;
    const int warp_row = item / 32 / SLICES * 16, slice = item / 32 % SLICES, skipped = slice * WARP_KEYS;
    const int position = first_query(s) + warp_row + lane / 4;

    STAGE_BLOCK(0, begin);
    uint4 own[PADDED(KEY_SIZE) / 16];
    const global QUERY *upper = query + min(position, s.queries - 1) * s.query_stride + lane % 4 * 2;
    const global QUERY *lower = query + min(position + 8, s.queries - 1) * s.query_stride + lane % 4 * 2;
    UNROLL for (int c = 0; c < KEY_SIZE; c += 16)
        own[c / 16] = (uint4)(QUERY_PAIR(upper, c), QUERY_PAIR(lower, c),
                              QUERY_PAIR(upper, c + 8), QUERY_PAIR(lower, c + 8));

    float sums[2][LANE_VALUES] = {0}, peaks[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {0};
    for (int block = begin, side = 0; block < stop; block += BLOCK_KEYS, side ^= 1) {
        AWAIT_COPIES(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (block + BLOCK_KEYS < stop) {
            STAGE_BLOCK(side ^ 1, block + BLOCK_KEYS);
        }
        if (first_query(s) + warp_row >= s.queries || block + skipped >= stop) continue;
        const local float4 *keys = memory + side * SIDE_SIZE + AT(KEY_SIZE, skipped, 0);
        const local float4 *values = memory + side * SIDE_SIZE + KEYS_SIZE + AT(VALUE_SIZE, skipped, 0);

        float scores[2][LANE_KEYS] = {0};
        UNROLL for (int c = 0; c < PADDED(KEY_SIZE) / 16; c++) {
            UNROLL for (int j = 0; j < LANE_KEYS; j += 4) {
                const int row = 4 * j + lane % 8 + lane / 16 * 8;
                const uint4 right = load_fragments(keys + AT(KEY_SIZE, row, 2 * c + lane / 8 % 2));
                multiply_fragments(&scores[0][j], &scores[1][j], own[c], right.lo);
                multiply_fragments(&scores[0][j + 2], &scores[1][j + 2], own[c], right.hi);
            }
        }

        if (block + skipped + WARP_KEYS <= stop) MASK_SCORES(true)
        else MASK_SCORES(k < stop)

        UNROLL for (int i = 0; i < 2; i++) {
            float peak = peaks[i];
            UNROLL for (int j = 0; j < LANE_KEYS; j++) peak = fmax(peak, scores[i][j]);
            peak = fmax(peak, exchange(peak, 1));
            peak = fmax(peak, exchange(peak, 2));
            const float shrink = exponential(peaks[i] - peak);
            peaks[i] = peak;
            totals[i] *= shrink;
            UNROLL for (int j = 0; j < VALUE_SIZE / 4; j++) sums[i][j] *= shrink;
            UNROLL for (int j = 0; j < LANE_KEYS; j++) {
                scores[i][j] = exponential(scores[i][j] - peak);
                totals[i] += scores[i][j];
            }
        }

        UNROLL for (int k = 0; k < LANE_KEYS; k += 4) {
            const uint4 weights = (uint4)(pack_pair(&scores[0][k]), pack_pair(&scores[1][k]),
                                          pack_pair(&scores[0][k + 2]), pack_pair(&scores[1][k + 2]));
            UNROLL for (int j = 0; j < LANE_VALUES; j += 4) {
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
    }
#if SLICES == 1
    UNROLL for (int i = 0; i < 2; i++) {
        const float share = SHARE(1, totals[i]);
        const int row = position + 8 * i;
        if (row >= s.queries) continue;
        UNROLL for (int j = 0; j < VALUE_SIZE / 4; j += 2)
            STORE(2, OUT, out, row * s.out_stride + column_of(lane, j), (float2)(sums[i][j], sums[i][j + 1]) * share);
    }
#else  // Bring the slices to a common peak, and add them up.
    local float2 *partial = (local float2 *)memory;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < 2; i++) {
        local float2 *row = partial + (slice * QUERIES + warp_row + lane / 4 + 8 * i) * PARTIAL_ROW;
        UNROLL for (int j = 0; j < VALUE_SIZE / 4; j += 2)
            row[column_of(lane, j) / 2] = (float2)(sums[i][j], sums[i][j + 1]);
        if (lane % 4 == 0) row[VALUE_SIZE / 2] = (float2)(peaks[i], totals[i]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = item; at < QUERIES * VALUE_SIZE / 4; at += ITEMS) {
        const int row = at / (VALUE_SIZE / 4), pair = at % (VALUE_SIZE / 4) * 2;
#define OF_SLICE(n, pair) partial[(n * QUERIES + row) * PARTIAL_ROW + pair]
        float highest = -FLT_MAX, total = 0;
        float4 sum = 0;
        UNROLL for (int n = 0; n < SLICES; n++) highest = fmax(highest, OF_SLICE(n, VALUE_SIZE / 2).x);
        UNROLL for (int n = 0; n < SLICES; n++) {
            const float shrink = exponential(OF_SLICE(n, VALUE_SIZE / 2).x - highest);
            total += shrink * OF_SLICE(n, VALUE_SIZE / 2).y;
            sum += shrink * (float4)(OF_SLICE(n, pair), OF_SLICE(n, pair + 1));
        }
        if (first_query(s) + row < s.queries)
            STORE(4, OUT, out, (first_query(s) + row) * s.out_stride + 2 * pair, sum * (SHARE(1, total)));
    }
#endif
}
