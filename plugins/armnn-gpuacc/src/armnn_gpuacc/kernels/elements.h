// Tensors of any type, by name. lowering/source.py defines what these macros expand to.
// Halves are read and written as floats. A vector has WIDTH elements, and is aligned.

#define TYPE(tensor) JOIN(type_, tensor)
#define GET(tensor, index) JOIN(get_, tensor)(index)
#define PUT(tensor, index, value) JOIN(put_, tensor)(index, value)
#define GET_VECTOR(tensor, index) JOIN(get_vector_, tensor)(index)
#define PUT_VECTOR(tensor, index, value) JOIN(put_vector_, tensor)(index, value)

// Add to a long float sum without drift (Kahan). `excess` is what rounding has added so far.
#define ADD_UP(type, total, excess, value)                                     \
    {                                                                          \
        const type term = (value) - excess, before = total;                    \
        total += term;                                                         \
        excess = isfinite(total) ? (total - before) - term : (type)0;          \
    }
