// Both operands are staged as rows of 16-byte chunks along the depth. CHUNK is 4 floats, 8 halves
// (for tensor cores only) or 16 bytes. A chunk is four words.

#if CHUNK == 16

#define Sum int
typedef uint4 Words, Chunk;

// Flipping its top bit makes an unsigned byte signed, and 128 less. Tensor cores take either kind.
#define FLIP_char 0u
#ifdef PTX
#define FLIP_uchar 0u
#else
#define FLIP_uchar 0x80808080u
#endif
#define LOAD_CHUNK(type, from, valid) ((valid) ? *(const global uint4 *)(from) ^ JOIN(FLIP_, type) : (uint4)0)

#if defined(KHRONOS_DOT)
INLINE int add_product(uint a, uint b, int sum) { return sum + dot_4x8packed_ss_int(a, b); }
#elif defined(ARM_DOT)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
INLINE int add_product(uint a, uint b, int sum) { return sum + arm_dot(as_char4(a), as_char4(b)); }
#else
INLINE int add_product(uint a, uint b, int sum) {
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
}
#endif

#else

#define Sum float
typedef float4 Words;
typedef FLOATS(CHUNK) Chunk;
#define LOAD_CHUNK(type, from, valid) LOAD_OR_ZERO(CHUNK, type, from, 0, valid)

INLINE float add_product(float a, float b, float sum) { return sum + a * b; }

#endif

INLINE void put_chunk(STAGED Words *to, Chunk x) {
#if CHUNK == 8
    *to = as_float4(pack_halves8(x));
#else
    *to = x;
#endif
}

// Ways to stage a chunk that is contiguous in global memory, or zeros if not `valid`. COPY_A and
// COPY_B each name one.
#define COPY_CONVERTING(to, type, from, valid) put_chunk(to, LOAD_CHUNK(type, from, valid))
#ifdef PTX
#define COPY_ASYNC(to, type, from, valid) START_COPY("cg", to, from, valid)
#define COPY_CACHED(to, type, from, valid) START_COPY("ca", to, from, valid)
#else
#define END_COPY_BATCH()
#define AWAIT_COPIES(latest)
#endif

// ASYMMETRIC weights have a zero point, which needs the sum of each row: its product with ones.
#ifdef ASYMMETRIC
#define ROW_SUMS (ITEM_N + 2)
#define ONES 0x01010101u
#else
#define ROW_SUMS ITEM_N
#endif

INLINE void multiply_chunks(Sum sums[ITEM_M][ROW_SUMS], int j, const Words *left, Words right) {
    UNROLL for (int i = 0; i < ITEM_M; i++) sums[i][j] = add_product(left[i].x, right.x, sums[i][j]);
    UNROLL for (int i = 0; i < ITEM_M; i++) sums[i][j] = add_product(left[i].y, right.y, sums[i][j]);
    UNROLL for (int i = 0; i < ITEM_M; i++) sums[i][j] = add_product(left[i].z, right.z, sums[i][j]);
    UNROLL for (int i = 0; i < ITEM_M; i++) sums[i][j] = add_product(left[i].w, right.w, sums[i][j]);
}

INLINE void add_up_rows(Sum sums[ITEM_M][ROW_SUMS], const Words *left) {
#ifdef ASYMMETRIC
    multiply_chunks(sums, ITEM_N, left, (Words)ONES);
#endif
}
