// Put each new token's heads in their places. The rest is copied, unless `out` is the cache itself.
// Counts are of vectors.

kernel void update_cache(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_global_id(0);
    if (item >= s.items) return;
    if (item < s.new_vectors) {
        const int row = divide(item, s.features), feature = modulo(item, s.features);
        const int batch = divide(row, s.tokens), head = batch * s.heads.value + divide(feature, s.head_size);
        const long position = (long)starts[batch] + modulo(row, s.tokens);
        const int to = (head * s.capacity.value + (int)position) * s.head_size.value + modulo(feature, s.head_size);
        if (position < 0 || position >= s.capacity.value)
            report(fault, position);
        else
            PUT_VECTOR(out, to * WIDTH, GET_VECTOR(fresh, row * s.stride + s.start + feature * WIDTH));
    }
    if (cache == out) return;
    for (int at = item; at < s.cache_vectors; at += s.items) {
        const int line = divide(at, s.head_size), batch = divide(divide(line, s.capacity), s.heads);
        const long token = modulo(line, s.capacity) - (long)starts[batch];
        if (token < 0 || token >= s.tokens.value) PUT_VECTOR(out, at * WIDTH, GET_VECTOR(cache, at * WIDTH));
    }
}
