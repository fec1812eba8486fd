// Any integer convolution, with one work-item for each output and sums of 64 bits.

#ifdef TRANSPOSED  // A tap reaches this output from an input only if the stride divides their gap.
#undef FOR_AXIS
#define FOR_AXIS(axis, position, k, source)                                             \
    for (int k = 0, gap = (position) + s.pads[axis], source; k < s.window[axis];        \
         k++, gap -= s.dilations[axis])                                                 \
        if (gap >= 0 && gap % s.strides[axis] == 0 && (source = gap / s.strides[axis]) < s.in_size[axis])
#endif

kernel void direct(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const Place place = place_of(item, s);
    const int first = divide(place.channel, s.group_outputs) * s.group_channels;
    const int taps = s.window[0] * s.window[1] * s.window[2], zero = weight_zeros[place.channel];
    long sum = GET(bias, place.channel);
    FOR_TAPS(place, tap, pixel, {
        for (int k = 0; k < s.group_channels; k++)
            sum += (long)(GET(x, pixel * s.channels + first + k) - s.input_zero)
                   * (GET(weights, (place.channel * taps + tap) * s.group_channels + k) - zero);
    })
    PUT(out, item, REQUANTIZE(sum, place.channel));
}
