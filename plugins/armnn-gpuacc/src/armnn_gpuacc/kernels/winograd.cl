// The transforms of Winograd's F(4x4, 3x3), at the points 0, 1, -1, 2, -2 and infinity.
//
// A work-item takes one channel of one tile. A spectrum is [36][tiles][channels].

typedef struct {
    int image, y, x, channel;
} Corner;

INLINE Corner locate_tile(int item, const Sizes s) {
    const int tile = divide(item, s.channels), band = divide(tile, s.tiles_x);
    const int y = 4 * modulo(band, s.tiles_y) - s.pad_top, x = 4 * modulo(tile, s.tiles_x) - s.pad_left;
    return (Corner){divide(band, s.tiles_y), y, x, modulo(item, s.channels)};
}

INLINE bool is_inside(Corner c, int i, int j, const Sizes s) {
    return ((uint)(c.y + i) < (uint)s.height) & ((uint)(c.x + j) < (uint)s.width);
}

INLINE int index_of(Corner c, int i, int j, const Sizes s) {
    return ((c.image * s.height + c.y + i) * s.width + c.x + j) * s.channels.value + c.channel;
}

// Both transforms work in place, on six numbers that lie `step` apart.
#define X(i) x[i * step]

#ifdef IN

INLINE void transform(float *x, int step) {
    const float even1 = X(4) - 4 * X(2), odd1 = X(3) - 4 * X(1);
    const float even2 = X(4) - X(2), odd2 = X(3) - X(1);
    X(0) = 4 * (X(0) - X(2)) + even2;
    X(5) = X(5) - X(3) - 4 * odd2;
    X(1) = even1 + odd1;
    X(2) = even1 - odd1;
    X(3) = even2 + 2 * odd2;
    X(4) = even2 - 2 * odd2;
}

kernel void to_spectrum(INPUT(IN, image), OUTPUT(float, spectrum), const Sizes s) {
    SEEK(image); SEEK(spectrum);
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const Corner corner = locate_tile(item, s);
    float x[36];
    UNROLL for (int i = 0; i < 36; i++)
        x[i] = LOAD_OR_ZERO(1, IN, image, index_of(corner, i / 6, i % 6, s), is_inside(corner, i / 6, i % 6, s));
    UNROLL for (int i = 0; i < 6; i++) transform(x + i, 6);
    UNROLL for (int i = 0; i < 6; i++) transform(x + 6 * i, 1);
    UNROLL for (int i = 0; i < 36; i++) spectrum[i * s.items + item] = x[i];
}

#else

INLINE void transform(float *x, int step) {
    const float even1 = X(1) + X(2), odd1 = X(1) - X(2), even2 = X(3) + X(4), odd2 = X(3) - X(4);
    X(0) += even1 + even2;
    X(1) = odd1 + 2 * odd2;
    X(2) = even1 + 4 * even2;
    X(3) = odd1 + 8 * odd2 + X(5);
}

kernel void from_spectrum(INPUT(float, spectrum), OUTPUT(OUT, image), const Sizes s EPILOGUE_PARAMETERS) {
    SEEK(image); SEEK(spectrum);
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const Corner corner = locate_tile(item, s);
    float x[36];
    UNROLL for (int i = 0; i < 36; i++) x[i] = spectrum[i * s.items + item];
    UNROLL for (int i = 0; i < 6; i++) transform(x + i, 6);
    UNROLL for (int i = 0; i < 4; i++) {
        transform(x + 6 * i, 1);
        UNROLL for (int j = 0; j < 4; j++) {
            const int index = is_inside(corner, i, j, s) ? index_of(corner, i, j, s) : 0;
            x[6 * i + j] = EPILOGUE(x[6 * i + j], index, corner.channel);
        }
    }
    UNROLL for (int i = 0; i < 4; i++)
        UNROLL for (int j = 0; j < 4; j++)
            if (is_inside(corner, i, j, s)) STORE(1, OUT, image, index_of(corner, i, j, s), x[6 * i + j]);
}

#endif
