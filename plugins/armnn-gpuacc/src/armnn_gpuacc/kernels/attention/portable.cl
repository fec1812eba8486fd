// Attention on any device. Each query has SLICES work-items, which share out the keys.

#define ITEM_KEYS 8
#define BLOCK_KEYS (ITEM_KEYS * SLICES)
#define KEY_VECTORS (KEY_SIZE / WIDTH)
#define VALUE_VECTORS (VALUE_SIZE / WIDTH)

typedef FLOATS(WIDTH) Vector;

// Copy `vectors` vectors from each of a block's rows, or zeros past the last key.
#define STAGE(to, type, from, vectors, stride)                                     \
    for (uint i = get_local_id(0); i < BLOCK_KEYS * vectors; i += QUERIES * SLICES) { \
        const int row = block + i / vectors;                                       \
        to[i] = LOAD_OR_ZERO(WIDTH, type, from, row * stride + i % vectors * WIDTH, row < stop); \
    }

kernel __attribute__((reqd_work_group_size(QUERIES * SLICES, 1, 1)))
void attention(ATTENTION_PARAMETERS) {
    local Vector keys[BLOCK_KEYS * KEY_VECTORS], values[BLOCK_KEYS * VALUE_VECTORS];
    local Vector merged[VALUE_VECTORS][QUERIES];
    local float peaks[SLICES][QUERIES], totals[SLICES][QUERIES];
    SEEK_HEAD;
    const int lane = get_local_id(0) % QUERIES, slice = get_local_id(0) / QUERIES;
    const int position = first_query(s) + lane, query_index = min(position, s.queries - 1);
    query += query_index * s.query_stride;
    out += query_index * s.out_stride;

    Vector own[KEY_VECTORS], sums[VALUE_VECTORS];
    UNROLL for (int v = 0; v < KEY_VECTORS; v++) own[v] = LOAD(WIDTH, QUERY, query, v * WIDTH);
    UNROLL for (int v = 0; v < VALUE_VECTORS; v++) sums[v] = 0;
    float peak = -FLT_MAX, total = 0;

    for (int block = begin; block < stop; block += BLOCK_KEYS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        STAGE(keys, KEY, key, KEY_VECTORS, s.key_stride)
        STAGE(values, VALUE, value, VALUE_VECTORS, s.value_stride)
        barrier(CLK_LOCAL_MEM_FENCE);

        float scores[ITEM_KEYS];
        const float old_peak = peak;
        UNROLL for (int i = 0; i < ITEM_KEYS; i++) {
            const int staged = slice * ITEM_KEYS + i, k = block + staged;
            Vector products = 0;
            UNROLL for (int v = 0; v < KEY_VECTORS; v++) products += own[v] * keys[staged * KEY_VECTORS + v];
            float score = dot(products, (Vector)1) * s.scale;
            const bool is_key = k < stop;
            MASK_SCORE(total);
            scores[i] = score;
            peak = fmax(peak, scores[i]);
        }
        const float shrink = exp(old_peak - peak);
        total *= shrink;
        UNROLL for (int v = 0; v < VALUE_VECTORS; v++) sums[v] *= shrink;
        UNROLL for (int i = 0; i < ITEM_KEYS; i++) {
            const float weight = exp(scores[i] - peak);
            total += weight;
            UNROLL for (int v = 0; v < VALUE_VECTORS; v++)
                sums[v] += weight * values[(slice * ITEM_KEYS + i) * VALUE_VECTORS + v];
        }
    }

    // Bring the slices to a common peak, and let them add their shares in turn.
    peaks[slice][lane] = peak;
    totals[slice][lane] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    float highest = peak, grand_total = 0;
    UNROLL for (int i = 0; i < SLICES; i++) highest = fmax(highest, peaks[i][lane]);
    UNROLL for (int i = 0; i < SLICES; i++) grand_total += totals[i][lane] * exp(peaks[i][lane] - highest);
    const float share = SHARE(exp(peak - highest), grand_total);
    for (int turn = 0; turn < SLICES; turn++) {
        if (turn == slice) {
            UNROLL for (int v = 0; v < VALUE_VECTORS; v++)
                merged[v][lane] = sums[v] * share + (turn ? merged[v][lane] : (Vector)0);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (position < s.queries)
        for (int v = slice; v < VALUE_VECTORS; v += SLICES) STORE(WIDTH, OUT, out, v * WIDTH, merged[v][lane]);
}
