// A row of the left operand as the window of an image that one output pixel sees.

typedef struct {
    int y, x;   // of the window's first tap, which may lie in the padding
    int index;  // of that tap's first channel
} Row;

INLINE Row locate_row(int row, const Sizes s) {
    const int line = divide(row, s.out_width);
    const int y = modulo(line, s.out_height) * s.stride_y - s.pad_top;
    const int x = modulo(row, s.out_width) * s.stride_x - s.pad_left;
    const int image = divide(line, s.out_height);
    const int index = image * s.a_image_stride + y * s.a_y_stride + x * s.a_x_stride;
    return (Row){row < s.rows ? y : s.height, x, index};  // Past the last row, every tap is outside.
}

// A place in the window, relative to its first tap.
typedef Row Tap;

INLINE Tap tap_at(int filter_y, int filter_x, int channel, const Sizes s) {
    const int y = filter_y * s.dilation_y, x = filter_x * s.dilation_x;
    return (Tap){y, x, y * s.a_y_stride + x * s.a_x_stride + channel * s.a_channel_stride};
}

// For a depth that runs over taps, then channels.
INLINE Tap locate_tap(int k, const Sizes s) {
    const int tap = divide(k, s.channels);
    Tap place = tap_at(divide(tap, s.filter_width), modulo(tap, s.filter_width), modulo(k, s.channels), s);
    if (k >= s.depth) place.y = s.height + max(s.pad_top, 0);  // Below the image, for every row.
    return place;
}

INLINE bool is_inside(Row row, Tap tap, const Sizes s) {
    return ((uint)(row.y + tap.y) < (uint)s.height) & ((uint)(row.x + tap.x) < (uint)s.width);
}
