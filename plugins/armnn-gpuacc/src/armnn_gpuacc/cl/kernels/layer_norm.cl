// The variance is taken about the mean, in a second pass: sums of squares would cancel.

kernel void layer_norm(TENSORS, const Sizes s) {
    local float shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    float total = 0, squares = 0;
    FOR_SHARE(line, k, at) total += GET(x, at);
    COMBINE(line, shared, total, SUM);
    const float mean = total / s.length;
    FOR_SHARE(line, k, at) {
        const float centred = GET(x, at) - mean;
        squares += centred * centred;
    }
    COMBINE(line, shared, squares, SUM);
    const float scale = rsqrt(squares / s.length + s.epsilon);
    FOR_SHARE(line, k, at) PUT(out, at, (GET(x, at) - mean) * scale * GET(gain, k) + GET(bias, k));
}
