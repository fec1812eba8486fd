// Integer arithmetic as NumPy does it. Results wrap, which C promises only of Unsigned.

typedef TYPE(out) Integer;
#define BITS (8 * sizeof(Integer))

INLINE Integer quotient(Integer a, Integer b, global long *fault) {
    if (b == 0) report(fault, 0);
    return b == 0 || (b < 0 && b == -1) ? -(Unsigned)a : a / b;
}

INLINE Integer leftover(Integer a, Integer b, global long *fault) {
    return a - (Unsigned)quotient(a, b, fault) * b;
}

INLINE bool rounds_up(Integer a, Integer b, global long *fault) {
    return leftover(a, b, fault) != 0 && (a < 0) != (b < 0);
}

// A negative power is truncated: it is 0 but for 1 and -1.
INLINE Integer power(Integer base, Integer exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    Unsigned result = 1, square = base;
    for (; exponent; exponent >>= 1, square *= square)
        if (exponent & 1) result *= square;
    return result;
}
