// One work-item for each element of a box. Each of the OPERANDS has its own start and strides,
// which broadcast, transpose, slice or place it. BODY finds operand k's index in at[k].

kernel void map(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    int rest = get_global_id(0), at[OPERANDS];
    if (rest >= s.elements) return;
    UNROLL for (int k = 0; k < OPERANDS; k++) at[k] = s.starts[k];
    UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
        const int index = modulo(rest, s.shape[axis]);
        rest = divide(rest, s.shape[axis]);
        UNROLL for (int k = 0; k < OPERANDS; k++) at[k] += index * s.strides[k * RANK + axis];
    }
    BODY
}
