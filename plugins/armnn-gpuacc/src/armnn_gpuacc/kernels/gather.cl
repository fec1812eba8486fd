// out[outer][lookup][:] = x[outer][the DEPTH coordinates in indices[batch][lookup]][:]

kernel void gather(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int row = divide(item, s.row_items), lookup = modulo(row, s.index_rows);
    int source = divide(row, s.lookups);
    UNROLL for (int axis = 0; axis < DEPTH; axis++) {
        const long given = (INDEX)GET(indices, lookup * DEPTH + axis);
        source = source * s.limits[axis] + checked_index(given, s.limits[axis], s.wraps, (global long *)fault);
    }
    source = source * s.row_items.value + modulo(item, s.row_items);
    PUT_VECTOR(out, item * WIDTH, GET_VECTOR(x, source * WIDTH));
}
