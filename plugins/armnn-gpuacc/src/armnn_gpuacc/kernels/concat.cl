// Rows of several parts, side by side. Part k fills the columns from s.edges[k] to the next edge.

// Neighbouring work-items may read different parts. They still share one load, with no branch.
#define CHOOSE_PART(k) \
    if (s.edges[k] <= column) part = x##k, at = row * (s.edges[k + 1] - s.edges[k]) + column - s.edges[k];

kernel void concat(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int row = divide(item, s.row_items), column = s.edges[0] + modulo(item, s.row_items) * WIDTH;
    const global TYPE(out) *part = x0;
    int at = 0;
    CHOOSE_PARTS
    PUT_VECTOR(out, row * s.columns + column, *(const global VECTOR(TYPE(out)) *)(part + at));
}
