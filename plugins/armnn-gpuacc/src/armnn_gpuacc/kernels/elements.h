// Tensors of any type, by name. lowering/source.py defines what these macros expand to.
// Halves are read and written as floats. A vector has WIDTH elements, and is aligned.

#define TYPE(tensor) JOIN(type_, tensor)
#define GET(tensor, index) JOIN(get_, tensor)(index)
#define PUT(tensor, index, value) JOIN(put_, tensor)(index, value)
#define GET_VECTOR(tensor, index) JOIN(get_vector_, tensor)(index)
#define PUT_VECTOR(tensor, index, value) JOIN(put_vector_, tensor)(index, value)

#if WIDTH == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, WIDTH)
#endif
#define CONVERT(type, x) JOIN(convert_, VECTOR(type))(x)

// Tell the host of bad data. The first report stands.
INLINE void report(global long *fault, long value) {
    if (atomic_cmpxchg((volatile global int *)fault, 0, 1) == 0) fault[1] = value;
}

// The product, rounded: a compiler may not merge this with an addition.
INLINE float exact_product(float a, float b) { return fma(a, b, 0.0f); }

// The nearest float to a / b. The operator may be off by 2.5 units in the last place.
INLINE float exact_quotient(float a, float b) {
    const float rough = a / b;
    const float close = rough + fma(-rough, b, a) / b;
    const float error = fma(-close, b, a);
    const float other = nextafter(close, (error > 0) == (b > 0) ? INFINITY : -INFINITY);
    if (!isnormal(close)) return rough;
    return fabs(fma(-other, b, a)) < fabs(error) ? other : close;
}
