// What the epilogues of products of bytes share. With zero points zx and zw,
//     sum((x - zx) * (w - zw)) = sum(x * w) - zw * sum(x) - zx * sum(w - zw).
// The product gives the first two terms. Sums may wrap on the way to a total that fits an int.

#define AS(type, x) JOIN(as_, VECTOR(type))(x)
#define READ(type, name, index) (*(const global VECTOR(type) *)(name + name##_offset + (index)))

typedef VECTOR(int) Ints;
typedef VECTOR(float) Floats;

INLINE Ints wrapping_sum(Ints a, Ints b) { return AS(int, AS(uint, a) + AS(uint, b)); }

#ifdef ASYMMETRIC
#define ZERO_PARAMETER , INPUT(int, weight_zeros)
#define WEIGHT_ZERO(channel) weight_zeros[weight_zeros_offset + (channel)]
#else
#define ZERO_PARAMETER
#endif
