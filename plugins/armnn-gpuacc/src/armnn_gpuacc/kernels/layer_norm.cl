// The variance is taken about the mean, in a second pass: sums of squares would cancel.
// The elements of a line are vectors.

kernel void layer_norm(TENSORS, const Sizes s) {
    local float shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    float total = 0, squares = 0, excess = 0;
    FOR_SHARE(line, k, at)
        ADD_UP(float, total, excess, dot(GET_VECTOR(x, at * WIDTH), (VECTOR(float))1))
    COMBINE(line, shared, total, SUM);
    const float mean = total / (s.length * WIDTH);
    excess = 0;
    FOR_SHARE(line, k, at) {
        const VECTOR(float) centred = GET_VECTOR(x, at * WIDTH) - mean;
        ADD_UP(float, squares, excess, dot(centred, centred))
    }
    COMBINE(line, shared, squares, SUM);
    const float scale = rsqrt(squares / (s.length * WIDTH) + s.epsilon);
    FOR_SHARE(line, k, at) {
        const VECTOR(float) normal = (GET_VECTOR(x, at * WIDTH) - mean) * scale;
        PUT_VECTOR(out, at * WIDTH, normal * GET_VECTOR(gain, k * WIDTH) + GET_VECTOR(bias, k * WIDTH));
    }
}
