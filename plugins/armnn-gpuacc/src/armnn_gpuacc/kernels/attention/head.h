// softmax(masked(scale * query key^T)) value, without ever storing the scores.
//
// A work-group takes QUERIES queries of one head. It passes over the keys in blocks and keeps a
// running softmax: the highest score so far, and sums weighted relative to it.
//
// MASKS(X) is X(number, type, query stride, key stride) for each mask. Those two are numbers where
// they can be, which spares most of the loads and their arithmetic. `s` has all four strides.

#define MASK_PARAMETER(i, type, by_query, by_key) INPUT(type, mask##i),
#define SEEK_MASK(i, type, by_query, by_key) \
    ADVANCE(mask##i, mask##i##_offset + batch * s.mask##i[0] + head * s.mask##i[1]);
#define APPLY_MASK(i, type, by_query, by_key) \
    score = mask_by_##type(score, mask##i + query_index * by_query + k * by_key, is_key, s.fill##i);

INLINE float mask_by_float(float score, const global float *p, bool valid, float fill) {
    return score + load_float1(p, valid);
}
INLINE float mask_by_half(float score, const global half *p, bool valid, float fill) {
    return score + load_half1(p, valid);
}
INLINE float mask_by_uchar(float score, const global uchar *p, bool valid, float fill) {
    return valid && *p ? score : fill;
}

#ifdef STARTS
#define STARTS_PARAMETER INPUT(int, starts),
#define FIRST_POSITION clamp(starts[starts_offset + batch], 0, s.keys - s.queries)
#else
#define STARTS_PARAMETER
#define FIRST_POSITION (s.keys - s.queries)
#endif

// The work-group's queries see no key before `begin`, and none from `stop` on.
#ifdef CAUSAL
#define FIND_KEYS                                                  \
    const int start = FIRST_POSITION;                              \
    const int begin = max(start + first_query(s) + 1 - s.window, 0); \
    const int stop = start + min(first_query(s) + QUERIES, s.queries)
#define IS_SEEN(query_index, k) ((uint)(start + (query_index) - (k)) < (uint)s.window)
#else
#define FIND_KEYS const int begin = 0, stop = s.keys
#define IS_SEEN(query_index, k) is_key
#endif

// With ZERO_NANS, a score that would make the row's weights NaN spoils only their total, and such a
// row's share is 0.
#ifdef ZERO_NANS
#define SCREEN(total) if (!(score < INFINITY)) total = NAN, score = -INFINITY
#define SHARE(part, total) ((total) > 0 ? (part) / (total) : 0)
#else
#define SCREEN(total)
#define SHARE(part, total) ((part) / (total))
#endif

// Mask the variable `score`, which is that of the variables `query_index` and `k`. The variable
// `is_key` says whether `k` is before `stop`.
#define MASK_SCORE(total)                                    \
    MASKS(APPLY_MASK)                                        \
    score = IS_SEEN(query_index, k) ? score : -INFINITY;     \
    SCREEN(total)

#define ATTENTION_PARAMETERS                                    \
    INPUT(QUERY, query), INPUT(KEY, key), INPUT(VALUE, value),  \
    MASKS(MASK_PARAMETER) STARTS_PARAMETER OUTPUT(OUT, out), const Sizes s

// Move every pointer to the first row of this work-group's head.
#define SEEK_HEAD                                                                              \
    const int matrix = divide(get_group_id(0), s.query_blocks);                                \
    const int batch = divide(matrix, s.heads), head = modulo(matrix, s.heads);                 \
    const int group = divide(head, s.group_heads);                                             \
    ADVANCE(query, query_offset + s.query_start + batch * s.queries * s.query_stride + head * KEY_SIZE);       \
    ADVANCE(key, key_offset + s.key_start + batch * s.key_batch + group * s.key_head);         \
    ADVANCE(value, value_offset + s.value_start + batch * s.value_batch + group * s.value_head); \
    ADVANCE(out, out_offset + batch * s.queries * s.out_stride + head * VALUE_SIZE);           \
    MASKS(SEEK_MASK)                                                                           \
    AWAIT_EARLIER_LAUNCHES();                                                                  \
    FIND_KEYS

INLINE int first_query(const Sizes s) { return modulo(get_group_id(0), s.query_blocks) * QUERIES; }
