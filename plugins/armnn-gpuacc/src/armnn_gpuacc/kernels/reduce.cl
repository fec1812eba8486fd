// out[line] = RESULT, an expression in `total`: the line's elements, merged in the type Total.
// A line's elements are vectors, each from WIDTH neighbouring lines of the tensor.

kernel void reduce(TENSORS, const Sizes s) {
    local VECTOR(Total) shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    VECTOR(Total) total = NEUTRAL, excess = 0;
#ifdef PTX
    _Pragma("unroll 8")
#endif
    FOR_SHARE(line, k, at) {
        const VECTOR(Total) value = GET_VECTOR(x, at * WIDTH);
#if DRIFTS
        ADD_UP(VECTOR(Total), total, excess, value)
#else
        total = MERGE(total, value);
#endif
    }
    COMBINE(line, shared, total, MERGE);
    if (line.exists && line.split == 0) PUT_VECTOR(out, line.number * WIDTH, RESULT);
}
