// x as int8 on a scale that spans its values and 0. `lows` and `highs` are the extremes of its
// rows, which each work-group merges for itself. `range` receives the scale and the zero point.

kernel void quantize_dynamically(TENSORS, const Sizes s) {
    local float shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    float low = 0, high = 0;
    FOR_SHARE(line, k, unused) {
        low = SMALLER(low, lows[k]);
        high = LARGER(high, highs[k]);
    }
    COMBINE(line, shared, low, SMALLER);
    COMBINE(line, shared, high, LARGER);
    const float scale = high == low ? 1 : exact_quotient(high - low, 255);
    const long zero = clamp(steps_of(-low, scale, true), 0L, 255L);
    if (get_global_id(0) == 0) range[0] = scale, range[1] = zero - 128;
    for (int at = get_global_id(0); at < s.elements; at += get_global_size(0))
        PUT(out, at, clamp(steps_of(GET(x, at), scale, true) + zero, 0L, 255L) - 128);
}
