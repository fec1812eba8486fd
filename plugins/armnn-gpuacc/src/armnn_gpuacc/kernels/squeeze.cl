// Squeeze-and-excitation's gate: the mean of an image's pixels, then two small dense layers.
//
// A work-group takes one image. Each step is a weighted sum of a matrix's rows, which are whole
// vectors: the pixels, then each layer's weights as [inputs][outputs].

// Leave a sum for each slice of the matrix's rows in `partial`, as [slices][vectors].
#define SUM_ROWS(step, type, matrix, factor)                                              \
    {                                                                                     \
        const int slice = divide(item, s.vectors[step]), stride = 4 * s.vectors[step].value; \
        const int column = 4 * modulo(item, s.vectors[step]);                             \
        float4 sum = 0;                                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                                     \
        if (slice < s.slices[step])                                                       \
            for (int first = slice; first < s.rows[step]; first += AT_ONCE * s.slices[step]) \
                UNROLL for (int i = 0; i < AT_ONCE; i++) {                                \
                    const int row = first + i * s.slices[step];                           \
                    const bool valid = row < s.rows[step];                                \
                    sum += LOAD_OR_ZERO(4, type, matrix, row * stride + column, valid) *  \
                           (valid ? factor : 0);                                          \
                }                                                                         \
        partial[item] = sum;                                                              \
        barrier(CLK_LOCAL_MEM_FENCE);                                                     \
    }
#define AT_ONCE 8  // Loads in flight: a lone work-group has little else to hide their latency.

INLINE float total(const local float4 *partial, int step, int column, const Sizes s) {
    float sum = 0;
    for (int slice = 0; slice < s.slices[step]; slice++)
        sum += ((const local float *)partial)[4 * slice * s.vectors[step].value + column];
    return sum;
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void squeeze(INPUT(IN, in), INPUT(WEIGHT, narrowing), INPUT(WEIGHT, widening), OUTPUT(OUT, out),
             const Sizes s HIDDEN_PARAMETERS EPILOGUE_PARAMETERS) {
    local float4 partial[ITEMS];
    local float values[4 * ITEMS];
    const int item = get_local_id(0), image = get_group_id(0);
    const int pixels = s.rows[0], channels = s.rows[1], hidden_units = s.rows[2];
    ADVANCE(in, in_offset + image * pixels * channels);
    SEEK(narrowing); SEEK(widening); SEEK(out);

    SUM_ROWS(0, IN, in, 1.0f)
    for (int c = item; c < channels; c += ITEMS) values[c] = total(partial, 0, c, s) / pixels;

    SUM_ROWS(1, WEIGHT, narrowing, values[row])
    for (int c = item; c < hidden_units; c += ITEMS) values[c] = HIDDEN(total(partial, 1, c, s), c, c);

    SUM_ROWS(2, WEIGHT, widening, values[row])
    for (int c = item; c < s.outputs; c += ITEMS) {
        const int index = image * s.outputs + c;
        STORE(1, OUT, out, index, EPILOGUE(total(partial, 2, c, s), index, c));
    }
}
