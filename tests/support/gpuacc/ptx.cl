// kernels/ptx.h and the PTX of storage.h, in OpenCL C for Oclgrind, from NVIDIA's PTX manual.
// Lanes meet in global memory, so all the warps of a work-group must take the same path.

#define PTX
#define PREFETCH(pointer)
#define LET_WARP_SKIP(condition)
#define END_COPY_BATCH()
#define AWAIT_COPIES(latest)
#define START_COPY(cache, to, from, valid) *(local uint4 *)(to) = (valid) ? *(const global uint4 *)(from) : (uint4)0

// OpenCL C 1.2 has no global variables, but Oclgrind lets a kernel write to a constant.
constant uint8 board[1 << 13] = {0};

// Returns what each lane of this warp has posted.
const global uint8 *post(uint8 x) {
    global uint8 *posts = (global uint8 *)((size_t)board + get_global_offset(0));
    barrier(CLK_GLOBAL_MEM_FENCE);
    posts[get_global_id(0)] = x;
    barrier(CLK_GLOBAL_MEM_FENCE);
    return posts + get_global_id(0) / 32 * 32;
}

#define LANE (get_local_id(0) % 32)

float exchange(float x, int distance) { return as_float(post(as_uint(x))[LANE ^ distance].s0); }

uint4 load_fragments(const local void *chunk) {
    const global uint *rows = (const global uint *)(post((uint8)(*(const local uint4 *)chunk, (uint4)0)) + LANE / 4);
    return (uint4)(rows[LANE % 4], rows[64 + LANE % 4], rows[128 + LANE % 4], rows[192 + LANE % 4]);
}

uint4 load_transposed_fragments(const local void *chunk) {
    const global ushort *lanes = (const global ushort *)post((uint8)(*(const local uint4 *)chunk, (uint4)0));
    const global ushort *pair = lanes + LANE % 4 * 32 + LANE / 4;
    uint words[4];
    for (int i = 0; i < 4; i++) words[i] = pair[128 * i] | (uint)pair[128 * i + 16] << 16;
    return vload4(0, words);
}

float power1(float x) { return exp2(x); }

#define LEAST_HALVES 0xFC00FC00u
uint larger_halves(uint a, uint b) {
    const float2 x = unpack_halves(a), y = unpack_halves(b);
    return pack_halves(x > y || x != x ? x : y);
}
uint multiply_halves(uint a, uint b) { return pack_halves(unpack_halves(a) * unpack_halves(b)); }

int8 nearest_ints(float8 x) { return convert_int8(rint(fmin(fmax(x, (float8)-1e9f), (float8)1e9f))); }
uint saturated_bytes(int4 x) { return as_uint(convert_uchar4(clamp(x, (int4)0, (int4)255))); }
float4 bytes_over(uint word, float base) { return as_float4(as_uint(base) & ~255u | convert_uint4(as_uchar4(word))); }

#if CHUNK == 16
typedef int TensorSum;
int inner(uint2 a, uint2 b) {
    const float8 products = convert_float8(JOIN(JOIN(as_, A), 8)(a)) * convert_float8(as_char8(b));
    return dot(products.lo + products.hi, (float4)1);
}
#else
typedef float TensorSum;
float inner(uint2 a, uint2 b) { return dot(vload_half4(0, (half *)&a), vload_half4(0, (half *)&b)); }
#endif

void multiply_fragments(TensorSum *upper, TensorSum *lower, uint4 a, uint2 b) {
    const global uint8 *lanes = post((uint8)(a, b, b));
    for (int quarter = 0; quarter < 4; quarter++) {
        const uint4 row = lanes[LANE / 4 * 4 + quarter].lo;
        for (int j = 0; j < 2; j++) {
            const uint2 column = lanes[(LANE % 4 * 2 + j) * 4 + quarter].s45;
            upper[j] += inner(row.xz, column);
            lower[j] += inner(row.yw, column);
        }
    }
}
