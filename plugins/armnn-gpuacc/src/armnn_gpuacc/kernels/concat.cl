// Rows of several parts, side by side. Part k fills the columns from s.edges[k] to the next edge.

#define COPY_PART(k)                                                          \
    if (s.edges[k] <= column && column < s.edges[k + 1])                      \
        value = GET_VECTOR(x##k, row * (s.edges[k + 1] - s.edges[k]) + column - s.edges[k]);

kernel void concat(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int row = divide(item, s.row_items), column = s.edges[0] + modulo(item, s.row_items) * WIDTH;
    VECTOR(TYPE(out)) value = 0;
    COPY_PARTS
    PUT_VECTOR(out, row * s.columns + column, value);
}
