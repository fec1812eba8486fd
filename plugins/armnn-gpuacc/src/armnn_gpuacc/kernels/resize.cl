// Bilinear resizing. For each output row and then each column, `sources` has the two input rows or
// columns and `fractions` the weight of the second, out of ONE.

typedef VECTOR(Total) Totals;

#define PIXEL(row, column) \
    CONVERT(Total, GET_VECTOR(x, ((image * s.height + row) * s.width + column) * s.channels + channel))

#ifdef TRUNCATES  // uint8, where each rounding decides the result's bits.
#define WEIGH(pixel, down, across) \
    fma(fma(pixel, (Totals)(down), (Totals)0), (Totals)(across), (Totals)0)
#else
#define WEIGH(pixel, down, across) (pixel * (Total)(down) * (Total)(across))
#endif

kernel void resize(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int channel = modulo(item, s.pixel_items) * WIDTH, pixel = divide(item, s.pixel_items);
    const int line = divide(pixel, s.out_width), image = divide(line, s.out_height);
    const int row = modulo(line, s.out_height), column = s.out_height.value + modulo(pixel, s.out_width);
    const int top = sources[2 * row], bottom = sources[2 * row + 1];
    const int left = sources[2 * column], right = sources[2 * column + 1];
    const Total down = fractions[row], across = fractions[column];
    Totals total = WEIGH(PIXEL(top, left), ONE - down, ONE - across)
                 + WEIGH(PIXEL(bottom, left), down, ONE - across)
                 + WEIGH(PIXEL(top, right), ONE - down, across)
                 + WEIGH(PIXEL(bottom, right), down, across);
#if defined(TRUNCATES)
    total += 0.5f;
#elif ONE > 1  // Halves go away from zero.
    total = (total + (total < 0 ? (Totals)(-ONE * ONE / 2) : (Totals)(ONE * ONE / 2))) / (ONE * ONE);
#endif
    PUT_VECTOR(out, item * WIDTH, total);
}
