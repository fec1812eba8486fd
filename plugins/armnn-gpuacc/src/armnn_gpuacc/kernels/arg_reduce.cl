// The index of each line's first value that no other BEATS. As in NumPy, NaN beats any number.

typedef struct {
    TYPE(x) value;
    int index;  // -1 for none
} Candidate;

INLINE Candidate better(Candidate a, Candidate b) {
    const bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    const bool tie = a.value == b.value || (a_is_nan && b_is_nan);
    const bool wins = tie ? a.index < b.index : a_is_nan || a.value BEATS b.value;
    return b.index < 0 || (a.index >= 0 && wins) ? a : b;
}

kernel void arg_reduce(TENSORS, const Sizes s) {
    local Candidate shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    Candidate best = {0, -1};
    FOR_SHARE(line, k, at) best = better(best, (Candidate){GET(x, at), k});
    COMBINE(line, shared, best, better);
    if (line.exists && line.split == 0) PUT(out, line.number, best.index);
}
