// CONVERSION of each element `a`, for a tensor with one scale, four at a time.

kernel void convert(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0), zero = s.zero;
    if (item >= s.items) return;
    const float scale = s.scale;
    const VECTOR(TYPE(x)) vector = GET_VECTOR(x, item * WIDTH);
    const TYPE(x) given[WIDTH] = {vector.s0, vector.s1, vector.s2, vector.s3};
    TYPE(out) results[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++) {
        const TYPE(x) a = given[i];
        results[i] = CONVERSION;
    }
    PUT_VECTOR(out, item * WIDTH, SPELL(TYPE(out), results));
}
