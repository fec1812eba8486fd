// Maximum or AVERAGE pooling, in the type Total: float, or int for stored integers.

typedef VECTOR(Total) Totals;

#if !AVERAGE
#define TAKE(value) total = value > total || value != value ? value : total;
#elif defined(FLOATING) && !defined(FILTER_WIDTH)
#define TAKE(value) ADD_UP(Totals, total, excess, value)
#else
#define TAKE(value) total += value;
#endif

kernel void pool(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const Place place = place_of(item, s);
    Totals total = NEUTRAL, excess = 0;
    int count = 0;
#ifdef FILTER_WIDTH  // A small flat window. With no branch, all its loads overlap.
    UNROLL for (int tap = 0; tap < FILTER_HEIGHT * FILTER_WIDTH; tap++) {
        const int y = SOURCE(1, place.position.s1, tap / FILTER_WIDTH);
        const int x_ = SOURCE(2, place.position.s2, tap % FILTER_WIDTH);
        const bool inside = ((uint)y < (uint)s.in_size[1]) & ((uint)x_ < (uint)s.in_size[2]);
        const int pixel = inside ? (place.image * s.in_size[1] + y) * s.in_size[2] + x_ : 0;
        const Totals loaded = CONVERT(Total, GET_VECTOR(x, pixel * s.channels + place.channel));
        const Totals value = inside ? loaded : (Totals)NEUTRAL;
        TAKE(value)
        count += inside;
    }
#else
    FOR_TAPS(place, tap, pixel, {
        const Totals value = CONVERT(Total, GET_VECTOR(x, pixel * s.channels + place.channel));
        TAKE(value)
        count++;
    })
#endif
    count = AVERAGE ? max(s.counts_padding ? s.window[0] * s.window[1] * s.window[2] : count, 1) : 1;
#ifdef FLOATING
    total = CLAMP(WIDTH, QUOTIENT(WIDTH, total, (Totals)count), (Totals)s.low, (Totals)s.high);
#else  // Halves go away from zero.
    total = (total + (total < 0 ? (Totals)(-(count / 2)) : (Totals)(count / 2))) / count;
    total = clamp(total, (Totals)s.low, (Totals)s.high);  // Oclgrind misreads scalar bounds.
#endif
    PUT_VECTOR(out, item * WIDTH, total);
}
