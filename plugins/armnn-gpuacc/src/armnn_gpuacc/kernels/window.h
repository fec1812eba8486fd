// A window over a channels-last image of three spatial axes. A flat image has a depth of 1.

typedef struct {
    int channel, image;
    int3 position;  // in the output
} Place;

// The place of a work-item that makes WIDTH channels of one pixel.
INLINE Place place_of(int item, const Sizes s) {
    const int pixel = divide(item, s.pixel_items), row = divide(pixel, s.out_size[2]);
    const int plane = divide(row, s.out_size[1]);
    const int3 position = (int3)(
        modulo(plane, s.out_size[0]), modulo(row, s.out_size[1]), modulo(pixel, s.out_size[2]));
    return (Place){modulo(item, s.pixel_items) * WIDTH, divide(plane, s.out_size[0]), position};
}

#define SOURCE(axis, position, tap) ((position) * s.strides[axis] - s.pads[axis] + (tap) * s.dilations[axis])

// Each tap that lies inside the image: `tap` is its number in the window, and `pixel` in the input.
#define FOR_AXIS(axis, position, k, source)                                   \
    for (int k = 0, source = SOURCE(axis, position, 0); k < s.window[axis];   \
         k++, source += s.dilations[axis])                                    \
        if ((uint)source < (uint)s.in_size[axis])
#define FOR_TAPS(place, tap, pixel, statement)                                                 \
    FOR_AXIS(0, place.position.s0, kd, d)                                                      \
    FOR_AXIS(1, place.position.s1, ky, y)                                                      \
    FOR_AXIS(2, place.position.s2, kx, x_) {                                                   \
        const int tap = (kd * s.window[1] + ky) * s.window[2] + kx;                            \
        const int pixel = ((place.image * s.in_size[0] + d) * s.in_size[1] + y) * s.in_size[2] + x_; \
        statement                                                                              \
    }
