// A tensor as [outer][length][inner]: outer * inner lines along the middle axis. A work-group takes
// `lanes` lines, and `splits` work-items share each of them.

typedef struct {
    int number, split, start;
    bool exists;
} Line;

INLINE Line own_line(const Sizes s) {
    const int item = get_local_id(0);
    const int number = get_group_id(0) * s.lanes + item / s.lane_stride % s.lanes;
    const int start = divide(number, s.inner) * s.length * s.inner.value + modulo(number, s.inner);
    return (Line){number, item / s.split_stride % s.splits, start, number < s.lines};
}

// The work-item's share of its line: element `k` of the line is element `at` of the tensor.
#define FOR_SHARE(line, k, at)                                                        \
    for (int k = line.exists ? line.split : s.length, at = line.start + k * s.inner.value; \
         k < s.length; k += s.splits, at += s.splits * s.inner.value)

// Merge `value` over the line's work-items, and give the result to them all. Every work-item of
// the group must come here. `shared` has ITEMS elements.
#define FAN_IN 16
#define COMBINE(line, shared, value, merge)                                      \
    {                                                                            \
        const int own = get_local_id(0), first = own - line.split * s.split_stride; \
        barrier(CLK_LOCAL_MEM_FENCE);                                            \
        shared[own] = value;                                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                            \
        if (line.split < FAN_IN) {                                               \
            for (int k = line.split + FAN_IN; k < s.splits; k += FAN_IN)         \
                value = merge(value, shared[first + k * s.split_stride]);        \
            shared[own] = value;                                                 \
        }                                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                            \
        value = shared[first];                                                   \
        for (int k = 1; k < min(s.splits, FAN_IN); k++)                          \
            value = merge(value, shared[first + k * s.split_stride]);            \
    }

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
// These two let NaN win.
#define LARGER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
