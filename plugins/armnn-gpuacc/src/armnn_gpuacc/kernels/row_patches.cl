// One work-item for each vector of operators.py's RowPatches. Padding counts as `s.zero`.

kernel void row_patches(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    const int patch = divide(item, s.vectors), line = divide(patch, s.out_width);
    const int start = divide(line, s.height) * s.image_stride + modulo(line, s.height) * s.y_stride;
    const int left = modulo(patch, s.out_width) * s.stride - s.padding_before;
    TYPE(out) each[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++) {
        const uint k = modulo(item, s.vectors) * WIDTH + i;
        const int tap = k / CHANNELS, channel = k % CHANNELS, column = left + tap * s.dilation;
        const bool valid = (tap < s.taps) & ((uint)column < (uint)s.width);
        const TYPE(x) value = GET(x, valid ? start + column * s.x_stride + channel * s.channel_stride : 0);
        each[i] = valid ? value : s.zero;
    }
    PUT_VECTOR(out, item * WIDTH, SPELL(TYPE(out), each));
}
