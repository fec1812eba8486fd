// Tensors as kernel arguments, and float arithmetic over float or half storage.
// `half` is only ever pointed to, so no device needs cl_khr_fp16.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

// A tensor arrives as a buffer and an offset in elements. SEEK moves its pointer there.
#define INPUT(type, name) const global type *name, const ulong name##_offset
#define OUTPUT(type, name) global type *name, const ulong name##_offset
#define SEEK(name) ADVANCE(name, name##_offset)

#ifdef PTX  // Left to see the sum, NVIDIA's compiler redoes it, in 64 bits, at every access.
#define ADVANCE(pointer, elements) asm("" : "=l"(pointer) : "0"(pointer + (elements)))
#else
#define ADVANCE(pointer, elements) pointer += (elements)
#endif

// In a megakernel, this is where a kernel waits for earlier ones. All work-items must come here.
#ifdef PTX
#define AWAIT_EARLIER_LAUNCHES() asm volatile(AWAIT_EARLIER_MARK ::: "memory")
#define PREFETCH(pointer) asm volatile("prefetch.global.L2 [%0];" :: "l"(pointer))
#else
#define AWAIT_EARLIER_LAUNCHES()
#endif

// Division of a non-negative int by a run-time value, as a multiply and a shift.
typedef struct {
    int value;
    uint multiplier, shift;
} Divisor;

INLINE int divide(int n, Divisor d) { return (mul_hi((uint)n, d.multiplier) + n) >> d.shift; }
INLINE int modulo(int n, Divisor d) { return n - divide(n, d) * d.value; }

// Tell the host of bad data. The first report stands.
INLINE void report(global long *fault, long value) {
    if (atomic_cmpxchg((volatile global int *)fault, 0, 1) == 0) fault[1] = value;
}

// An index into `count` things, or 0 with a report. If it `wraps`, a negative one is from the end.
INLINE int checked_index(long given, int count, bool wraps, global long *fault) {
    const long index = given < 0 && wraps ? given + count : given;
    if (index >= 0 && index < count) return index;
    report(fault, given);
    return 0;
}

// Vectors of `width` (1, 4 or 8) floats, stored as `type` (float or half) at element `index`, which
// is a multiple of `width`. LOAD_OR_ZERO touches no memory unless `valid`.
#define FLOATS(width) JOIN(floats, width)
#define LOAD(width, type, pointer, index) LOAD_OR_ZERO(width, type, pointer, index, true)
#define LOAD_OR_ZERO(width, type, pointer, index, valid) \
    JOIN(JOIN(load_, type), width)((pointer) + (index), valid)
#define STORE(width, type, pointer, index, x) JOIN(JOIN(store_, type), width)((pointer) + (index), x)
// From a private array of floats.
#define GATHER(width, array) JOIN(gather, width)(array)
// Unlike the built-in clamp, this lets NaN through. The bounds are vectors too.
#define CLAMP(width, x, low, high) JOIN(clip, width)(x, low, high)
#define AT_LEAST(width, x, low) JOIN(at_least, width)(x, low)

// Vectors of a kernel's WIDTH, of any type.
#if WIDTH == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, WIDTH)
#endif
// One from a private array.
#define SPELL(type, array) (VECTOR(type))(JOIN(SPELL_, WIDTH)(array))
#define SPELL_1(x) (x)[0]
#define SPELL_4(x) (x)[0], (x)[1], (x)[2], (x)[3]
#define SPELL_8(x) SPELL_4(x), SPELL_4((x) + 4)
#define CONVERT(type, x) JOIN(convert_, VECTOR(type))(x)

// The product, rounded: a compiler may not merge this with an addition.
INLINE float exact_product(float a, float b) { return fma(a, b, 0.0f); }

// The nearest float to a / b. On Mali and Adreno the operator may be off by 2.5 units in the last
// place, and 6 / 3 may fall just short of 2, which a floor or a cast turns into 1.
#define ROUGH_QUOTIENT(a, b) ((a) / (b))
INLINE float exact_quotient(float a, float b) {
#ifdef EXACT_DIVISION
    return a / b;
#else
    const float rough = ROUGH_QUOTIENT(a, b);
    const float close = rough + ROUGH_QUOTIENT(fma(-rough, b, a), b);
    const float error = fma(-close, b, a);
    const float other = nextafter(close, (error > 0) == (b > 0) ? INFINITY : -INFINITY);
    if (!isnormal(close)) return rough;
    return fabs(fma(-other, b, a)) < fabs(error) ? other : close;
#endif
}

// The floor of a / b, even if that is so little short of a whole number that it rounds up to it.
INLINE float floored_quotient(float a, float b) {
    const float whole = floor(exact_quotient(a, b));
    const float rest = whole == 0 && isfinite(b) ? a : fma(-whole, b, a);
    return isfinite(whole) && (b > 0 ? rest < 0 : rest > 0) ? whole - 1 : whole;
}
#define QUOTIENT(width, a, b) JOIN(quotient, width)(a, b)
#define quotient1 exact_quotient
INLINE float4 quotient4(float4 a, float4 b) {
    return (float4)(quotient1(a.x, b.x), quotient1(a.y, b.y), quotient1(a.z, b.z), quotient1(a.w, b.w));
}
INLINE float8 quotient8(float8 a, float8 b) { return (float8)(quotient4(a.lo, b.lo), quotient4(a.hi, b.hi)); }

#ifdef PTX  // There these are right to a few units in the last place, and three times as fast.
INLINE float power1(float x) {  // Of two. Unlike native_exp2, it spends nothing on subnormal results.
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE float4 power4(float4 x) { return (float4)(power1(x.x), power1(x.y), power1(x.z), power1(x.w)); }
INLINE float8 power8(float8 x) { return (float8)(power4(x.lo), power4(x.hi)); }
#define EXP2(x) JOIN(power, WIDTH)(x)
#define SIGMOID(x) native_recip(1.0f + EXP2(-M_LOG2E_F * (x)))
#else
#define EXP2(x) exp2(x)
#define SIGMOID(x) (1.0f / (1.0f + exp(-(x))))
#endif

// The normal distribution's share above t >= 0, in half the instructions of erf. The polynomial is
// a minimax fit that keeps the error of the share, and of t times it, under 2e-8.
#define NORMAL_TAIL(t)                                                                          \
    EXP2(-1.0f + t * (-1.15110604f + t * (-0.459198284f + t * (-0.0525336052f + t * (7.12685149e-3f \
         + t * (-1.91691461e-4f + t * (-1.6129949e-4f + t * (3.37391421e-5f + t * -2.3350711e-6f))))))))

typedef float floats1;
typedef float4 floats4;
typedef float8 floats8;

#ifdef PTX
INLINE float2 unpack_halves(uint word) {
    float low, high;
    asm("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
        : "=f"(low), "=f"(high) : "r"(word));
    return (float2)(low, high);
}
INLINE uint pack_halves(float2 x) {
    uint word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(x.y), "f"(x.x));
    return word;
}
INLINE float at_least1(float x, float low) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
    return x;
}
INLINE float clip1(float x, float low, float high) {
    x = at_least1(x, low);
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
    return x;
}

// The `x` of lane l ^ `distance`.
INLINE float exchange(float x, int distance) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(distance));
    return x;
}
#else
INLINE float2 unpack_halves(uint word) { return vload_half2(0, (const half *)&word); }
INLINE uint pack_halves(float2 x) {
    uint word;
    vstore_half2(x, 0, (half *)&word);
    return word;
}
INLINE float at_least1(float x, float low) { return x < low ? low : x; }
INLINE float clip1(float x, float low, float high) {
    x = at_least1(x, low);
    return x > high ? high : x;
}
#endif

INLINE float4 at_least4(float4 x, float4 low) {
    return (float4)(at_least1(x.x, low.x), at_least1(x.y, low.y), at_least1(x.z, low.z), at_least1(x.w, low.w));
}
INLINE float8 at_least8(float8 x, float8 low) { return (float8)(at_least4(x.lo, low.lo), at_least4(x.hi, low.hi)); }
INLINE float4 clip4(float4 x, float4 low, float4 high) {
    return (float4)(clip1(x.x, low.x, high.x), clip1(x.y, low.y, high.y),
                    clip1(x.z, low.z, high.z), clip1(x.w, low.w, high.w));
}
INLINE float8 clip8(float8 x, float8 low, float8 high) {
    return (float8)(clip4(x.lo, low.lo, high.lo), clip4(x.hi, low.hi, high.hi));
}

INLINE float gather1(const float *x) { return x[0]; }
INLINE float4 gather4(const float *x) { return (float4)(x[0], x[1], x[2], x[3]); }
INLINE float8 gather8(const float *x) { return (float8)(gather4(x), gather4(x + 4)); }

INLINE float load_float1(const global float *p, bool valid) { return valid ? *p : 0; }
INLINE float4 load_float4(const global float *p, bool valid) {
    return valid ? *(const global float4 *)p : (float4)0;
}
INLINE float8 load_float8(const global float *p, bool valid) {
    return (float8)(load_float4(p, valid), load_float4(p + 4, valid));
}

INLINE void store_float1(global float *p, float x) { *p = x; }
INLINE void store_float2(global float *p, float2 x) { *(global float2 *)p = x; }
INLINE void store_float4(global float *p, float4 x) { *(global float4 *)p = x; }
INLINE void store_float8(global float *p, float8 x) {
    store_float4(p, x.lo);
    store_float4(p + 4, x.hi);
}

// Halves move as whole words, since vload_halfn may not assume that they are aligned.
INLINE uint2 pack_halves4(float4 x) { return (uint2)(pack_halves(x.lo), pack_halves(x.hi)); }
INLINE uint4 pack_halves8(float8 x) { return (uint4)(pack_halves4(x.lo), pack_halves4(x.hi)); }
INLINE float4 unpack_halves4(uint2 w) { return (float4)(unpack_halves(w.x), unpack_halves(w.y)); }
INLINE float8 unpack_halves8(uint4 w) { return (float8)(unpack_halves4(w.lo), unpack_halves4(w.hi)); }

INLINE float load_half1(const global half *p, bool valid) {
    return unpack_halves(valid ? *(const global ushort *)p : 0).x;
}
INLINE float4 load_half4(const global half *p, bool valid) {
    return unpack_halves4(valid ? *(const global uint2 *)p : (uint2)0);
}
INLINE float8 load_half8(const global half *p, bool valid) {
    return unpack_halves8(valid ? *(const global uint4 *)p : (uint4)0);
}

INLINE void store_half1(global half *p, float x) { vstore_half(x, 0, p); }
INLINE void store_half2(global half *p, float2 x) { *(global uint *)p = pack_halves(x); }
INLINE void store_half4(global half *p, float4 x) { *(global uint2 *)p = pack_halves4(x); }
INLINE void store_half8(global half *p, float8 x) { *(global uint4 *)p = pack_halves8(x); }
