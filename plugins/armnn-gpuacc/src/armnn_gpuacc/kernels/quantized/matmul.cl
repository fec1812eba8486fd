// Products of two integer activations. `matrices` says which of a's and b's each result is from.

kernel void matmul(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int column = modulo(item, s.columns), line = divide(item, s.columns), matrix = divide(line, s.rows);
    const int row = (matrices[2 * matrix] * s.rows.value + modulo(line, s.rows)) * s.depth;
    const int first = matrices[2 * matrix + 1] * s.depth * s.columns.value + column;
    long sum = 0;
    for (int k = 0; k < s.depth; k++)
        sum += (long)(GET(a, row + k) - s.input_zero) * (GET(b, first + k * s.columns.value) - weight_zeros[column]);
    PUT(out, item, REQUANTIZE(sum, column));
}
