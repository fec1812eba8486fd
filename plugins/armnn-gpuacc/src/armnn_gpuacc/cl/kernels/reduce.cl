// out[line] = RESULT, an expression in `total`: the line's elements, merged in the type Total.

kernel void reduce(TENSORS, const Sizes s) {
    local Total shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    Total total = NEUTRAL;
    FOR_SHARE(line, k, at) {
        const Total value = GET(x, at);
        total = MERGE(total, value);
    }
    COMBINE(line, shared, total, MERGE);
    if (line.exists && line.split == 0) PUT(out, line.number, RESULT);
}
