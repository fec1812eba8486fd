// One work-item for each line, so that floats are added in NumPy's order.

kernel void cumulative_sum(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int line = get_global_id(0);
    if (line >= s.lines) return;
    const int start = divide(line, s.inner) * s.length * s.inner.value + modulo(line, s.inner);
    Total total = 0;
    for (int k = 0; k < s.length; k++) {
        const int at = start + (s.reverse ? s.length - 1 - k : k) * s.inner.value;
        const Total before = total;
        total += GET(x, at);
        PUT(out, at, (TYPE(out))(s.exclusive ? before : total));
    }
}
