// The epilogue of a product whose input was quantised in this run. `range` has its scale and its
// zero point, and `weight_sums` has sum(w - zw).

#define Vector Floats
#define EPILOGUE_PARAMETERS \
    ZERO_PARAMETER, INPUT(int, weight_sums), INPUT(float, range), INPUT(float, scales), INPUT(float, bias)
#define EPILOGUE(sums, index, channel)                                                            \
    (CONVERT(float, wrapping_sum(sums, -(int)range[range_offset + 1] * READ(int, weight_sums, channel))) \
         * (range[range_offset] * READ(float, scales, channel)) + READ(float, bias, channel))
