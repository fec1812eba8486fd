// One work-item for each element of each bin: the mean of its samples, or their MAXIMUM.

typedef struct {
    int pixels[2];
    float weights[2];
} Taps;

// The two pixels around a sample. Nothing is fused, so that it lies where it does on a CPU.
INLINE Taps taps_at(float start, float step, int cell, int sample, int samples, int size) {
    const float within = exact_quotient(exact_product(sample + 0.5f, step), samples);
    const float given = start + exact_product(cell, step) + within;
    const bool counts = given >= -1 && given <= size;
    const float place = counts ? clamp(given, 0.0f, size - 1.0f) : 0;
    const int low = min((int)place, size - 1);
    return (Taps){{low, min(low + 1, size - 1)}, {counts ? 1 - (place - low) : 0, place - low}};
}

kernel void roi_align(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int channel = modulo(item, s.channels), cell = divide(item, s.channels);
    const int line = divide(cell, s.columns), region = divide(line, s.rows);
    const long image = GET(images, region);
    const float height = exact_quotient(GET(regions, 4 * region + 2), s.rows.value);
    const float width = exact_quotient(GET(regions, 4 * region + 3), s.columns.value);
    const bool fits = s.samples || (height <= s.most_samples && width <= s.most_samples);
    if (image < 0 || image >= s.images || !fits) {
        report((global long *)fault, region);
        return;
    }
    const int down = s.samples ? s.samples : (int)fmax(ceil(height), 0.0f);
    const int across = s.samples ? s.samples : (int)fmax(ceil(width), 0.0f);
    float total = MAXIMUM && down && across ? -INFINITY : 0;
    for (int i = 0; i < down; i++)
        for (int j = 0; j < across; j++) {
            const float top = GET(regions, 4 * region), left = GET(regions, 4 * region + 1);
            const Taps ys = taps_at(top, height, modulo(line, s.rows), i, down, s.height);
            const Taps xs = taps_at(left, width, modulo(cell, s.columns), j, across, s.width);
            UNROLL for (int corner = 0; corner < 4; corner++) {
                const int row = (int)image * s.height + ys.pixels[corner / 2];
                const int pixel = row * s.width + xs.pixels[corner % 2];
                const float weight = ys.weights[corner / 2] * xs.weights[corner % 2];
                const float term = GET(x, pixel * s.channels.value + channel) * weight;
                total = !MAXIMUM ? total + term : term > total || term != term ? term : total;
            }
        }
    PUT(out, item, MAXIMUM ? total : total / max(down * across, 1));
}
