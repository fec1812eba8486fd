// softmax(scale * query key^T + mask) value, without ever storing the scores.
//
// A work-group takes QUERIES queries of one head. It passes over the keys in blocks and keeps a
// running softmax: the highest score so far, and sums weighted relative to it.

#ifdef MASK
#define MASK_PARAMETER INPUT(MASK, mask),
#define SEEK_MASK(batch, head) \
    ADVANCE(mask, mask_offset + (batch) * s.mask_batch_stride + (head) * s.mask_head_stride)
#define MASK_AT(row, k) \
    LOAD_OR_ZERO(1, MASK, mask, (row) * s.mask_query_stride + (k) * s.mask_key_stride, (k) < s.keys)
#else
#define MASK_PARAMETER
#define SEEK_MASK(batch, head)
#define MASK_AT(row, k) 0
#endif

#define ATTENTION_PARAMETERS                                                 \
    INPUT(QUERY, query), INPUT(KEY, key), INPUT(VALUE, value), MASK_PARAMETER \
    OUTPUT(OUT, out), const Sizes s

// Move every pointer to the first row of this work-group's head.
#define SEEK_HEAD                                                                              \
    const int matrix = divide(get_group_id(0), s.query_blocks);                                \
    const int batch = divide(matrix, s.heads), head = modulo(matrix, s.heads);                 \
    ADVANCE(query, query_offset + batch * s.queries * s.query_stride + head * KEY_SIZE);       \
    ADVANCE(key, key_offset + batch * s.keys * s.key_stride + s.key_start + head * KEY_SIZE);  \
    ADVANCE(value, value_offset + batch * s.keys * s.value_stride + s.value_start + head * VALUE_SIZE); \
    ADVANCE(out, out_offset + batch * s.queries * s.out_stride + head * VALUE_SIZE);           \
    SEEK_MASK(batch, head)

INLINE int first_query(const Sizes s) { return modulo(get_group_id(0), s.query_blocks) * QUERIES; }
