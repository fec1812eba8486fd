kernel void softmax(TENSORS, const Sizes s) {
    local float shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    float largest = -INFINITY, total = 0, excess = 0;
    FOR_SHARE(line, k, at) largest = fmax(largest, exact_product(s.beta, GET(x, at)));
    COMBINE(line, shared, largest, fmax);
    FOR_SHARE(line, k, at)
        ADD_UP(float, total, excess, exp(exact_product(s.beta, GET(x, at)) - largest))
    COMBINE(line, shared, total, SUM);
    FOR_SHARE(line, k, at) {
        const float logit = exact_product(s.beta, GET(x, at)) - largest;
        PUT(out, at, s.logarithm ? logit - log(total) : exp(logit) / total);
    }
}
