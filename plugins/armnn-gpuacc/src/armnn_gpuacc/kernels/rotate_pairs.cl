// Rotary embedding: one work-item for each feature. Its partner is `s.distance` away, either side.

kernel void rotate_pairs(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int row = divide(item, s.features), feature = modulo(item, s.head_size);
    const int at = row * s.stride + s.start + modulo(item, s.features);
    float value = GET(x, at);
    if (feature < s.turned) {
        const int angle = modulo(row, s.angle_rows) * s.turned + feature;
        const bool is_first = divide(feature, s.distance) % 2 == 0;
        const float partner = GET(x, is_first ? at + s.distance.value : at - s.distance.value);
        value = value * GET(cosines, angle) + (is_first ? -partner : partner) * GET(sines, angle);
    }
    PUT(out, item, value);
}
