// The NVIDIA instructions (compute capability 8.0 and later) that OpenCL C has no words for.
// A chunk is 16 bytes of local memory: CHUNK is 4 floats, 8 halves or 16 bytes.

#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

// Start copying a chunk, or zeros if not `valid`, without passing through registers. `cache` is
// "ca" to keep it in the compute unit's cache, else "cg".
#define START_COPY(cache, to, from, valid)                              \
    asm volatile("{.reg .pred skip; setp.eq.u32 skip, %2, 0;"           \
                 " cp.async." cache ".shared.global [%0], [%1], 16, skip;}" \
                 :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"((int)(valid)) : "memory")

// Copies are waited for in batches: all but the `latest`.
#define END_COPY_BATCH() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(latest) asm volatile("cp.async.wait_group %0;" :: "n"(latest) : "memory")

// Each lane names a chunk, and the chunks of lanes 8 i to 8 i + 7 are the rows of matrix i.
// Word i of lane l is word l % 4 of row l / 4 of that matrix, or of its transpose.
#define FRAGMENT_LOADER(name, form)                                                           \
    INLINE uint4 name(const local void *chunk) {                                              \
        uint x, y, z, w;                                                                      \
        asm volatile("ldmatrix.sync.aligned." form ".shared.b16 {%0, %1, %2, %3}, [%4];"      \
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(LOCAL_ADDRESS(chunk)) : "memory"); \
        return (uint4)(x, y, z, w);                                                           \
    }
FRAGMENT_LOADER(load_fragments, "m8n8.x4")
FRAGMENT_LOADER(load_transposed_fragments, "m8n8.x4.trans")

// Of each pair, or NaN. No half is less than LEAST_HALVES.
#define LEAST_HALVES 0xFC00FC00u
INLINE uint larger_halves(uint a, uint b) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

INLINE uint multiply_halves(uint a, uint b) {
    asm("mul.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

// These two make one instruction for each pair. NaN gives 0.
INLINE int8 nearest_ints(float8 x) {
    const float each[8] = {x.s0, x.s1, x.s2, x.s3, x.s4, x.s5, x.s6, x.s7};
    int n[8];
    UNROLL for (int i = 0; i < 8; i++) asm("cvt.rni.s32.f32 %0, %1;" : "=r"(n[i]) : "f"(each[i]));
    return (int8)(SPELL_8(n));
}
INLINE uint saturated_bytes(int4 x) {
    uint word;
    asm("{.reg .b32 high; cvt.pack.sat.u8.s32.b32 high, %4, %3, 0; cvt.pack.sat.u8.s32.b32 %0, %2, %1, high;}"
        : "=r"(word) : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w));
    return word;
}

// Each byte of a word as the lowest of `base`.
INLINE float4 bytes_over(uint word, float base) {
    float x[4];
    UNROLL for (int i = 0; i < 4; i++) asm("prmt.b32 %0, %1, %2, %3;" : "=f"(x[i]) : "r"(word), "f"(base), "r"(0x7650 + i));
    return gather4(x);
}

// Goes on to a loop's next turn. All the lanes of a warp must agree.
#define LET_WARP_SKIP(condition) if (condition) continue

#if CHUNK == 16
#define BYTE_char "s8"
#define BYTE_uchar "u8"
#define MMA "mma.sync.aligned.m16n8k32.row.col.s32." JOIN(BYTE_, A) ".s8.s32"
#elif CHUNK == 8
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

#if CHUNK == 16
#define SUM_OPERAND "+r"
typedef int TensorSum;
#else
#define SUM_OPERAND "+f"
typedef float TensorSum;
#endif

// The warp adds (16 rows of a) x (8 rows of b), two chunks deep, to its sums. Lane l holds columns
// 2 (l % 4) and the next, of row l / 4 in `upper` and of row l / 4 + 8 in `lower`.
INLINE void multiply_fragments(TensorSum *upper, TensorSum *lower, uint4 a, uint2 b) {
    asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : SUM_OPERAND(upper[0]), SUM_OPERAND(upper[1]), SUM_OPERAND(lower[0]), SUM_OPERAND(lower[1])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}
