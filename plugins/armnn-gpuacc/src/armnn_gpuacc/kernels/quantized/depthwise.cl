// `weights` is [tap][channel], less its zero points.

kernel void depthwise(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const Place place = place_of(item, s);
    VECTOR(int) sum = 0;
    FOR_TAPS(place, tap, pixel, {
        sum += (CONVERT(int, GET_VECTOR(x, pixel * s.channels + place.channel)) - s.input_zero)
               * CONVERT(int, GET_VECTOR(weights, tap * s.channels + place.channel));
    })
#define FINISH(sum, i) REQUANTIZE((long)(sum) + GET(bias, place.channel + i), place.channel + i)
#if WIDTH == 4
    PUT_VECTOR(out, item * 4, ((long4)(FINISH(sum.x, 0), FINISH(sum.y, 1), FINISH(sum.z, 2), FINISH(sum.w, 3))));
#else
    PUT(out, item, FINISH(sum, 0));
#endif
}
