// Each output element is one of the input's, or the fill. Along each axis a table gives the
// distance into the input for each output index, or a negative number for the fill.

kernel void remap(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    int rest = item, source = 0;
    bool inside = true;
    UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
        const int distance = tables[s.table_starts[axis] + modulo(rest, s.shape[axis])];
        rest = divide(rest, s.shape[axis]);
        source += distance;
        inside &= distance >= 0;
    }
    if (inside)
        PUT_VECTOR(out, item * WIDTH, GET_VECTOR(x, source));
    else
        PUT_VECTOR(out, item * WIDTH, (VECTOR(TYPE(out)))(GET(fill, 0)));
}
