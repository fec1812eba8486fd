// One work-item for each line.

kernel void cumulative_sum(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int line = get_global_id(0);
    if (line >= s.lines) return;
    const int start = divide(line, s.inner) * s.length * s.inner.value + modulo(line, s.inner);
    Total total = 0, excess = 0;
    for (int k = 0; k < s.length; k++) {
        const int at = start + (s.reverse ? s.length - 1 - k : k) * s.inner.value;
        const Total so_far = total;
#if DRIFTS
        ADD_UP(Total, total, excess, GET(x, at))
#else
        total += GET(x, at);
#endif
        PUT(out, at, (TYPE(out))(s.exclusive ? so_far : total));
    }
}
