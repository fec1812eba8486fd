// The index of each line's first value that no other BEATS. NaN counts as the WORST.

typedef struct {
    TYPE(x) value;
    int index;  // -1 for none
} Candidate;

INLINE Candidate better(Candidate a, Candidate b) {
    const bool wins = a.value == b.value ? a.index < b.index : a.value BEATS b.value;
    return b.index < 0 || (a.index >= 0 && wins) ? a : b;
}

kernel void arg_reduce(TENSORS, const Sizes s) {
    local Candidate shared[ITEMS];
    SEEK_TENSORS;
    const Line line = own_line(s);
    Candidate best = {0, -1};
    FOR_SHARE(line, k, at) {
        const TYPE(x) value = GET(x, at);
        best = better(best, (Candidate){value == value ? value : WORST, k});
    }
    COMBINE(line, shared, best, better);
    if (line.exists && line.split == 0) PUT(out, line.number, best.index);
}
