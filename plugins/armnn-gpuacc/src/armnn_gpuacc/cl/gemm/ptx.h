// The NVIDIA instructions (compute capability 8.0 and later) that OpenCL C has no words for.

#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

// Start copying 16 bytes to local memory, or zeros if not `valid`, without passing through registers.
INLINE void copy_async(local float4 *to, const global void *from, bool valid) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(valid ? 16 : 0) : "memory");
}

// Copies are waited for in batches: all but the latest STAGES - 2.
INLINE void end_copy_batch(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
INLINE void await_copies(void) {
    asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
}

// Each lane names a chunk. Word i of lane l is word l % 4 of the chunk named by lane 8 i + l / 4.
INLINE uint4 load_fragments(const local float4 *chunk) {
    uint x, y, z, w;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(LOCAL_ADDRESS(chunk)) : "memory");
    return (uint4)(x, y, z, w);
}

#if CHUNK == 8
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

// The warp adds (16 rows of a) x (8 rows of b), two chunks deep, to its sums. Lane l holds columns
// 2 (l % 4) and the next, of row l / 4 in `upper` and of row l / 4 + 8 in `lower`.
INLINE void multiply_fragments(float *upper, float *lower, uint4 a, uint2 b) {
    asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}
