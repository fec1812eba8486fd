// The right operand as codes of BITS bits, which become weights as they are staged. Codes is the
// integer that holds a chunk of them, and strides count codes.

#ifdef LEVELS
#define COLUMN_PARAMETERS , INPUT(SCALE, scales), INPUT(SCALE, zeros), INPUT(float, levels)
#define COLUMN_ARGUMENTS , scales, 0, zeros, 0, levels, levels_offset
#define LEVEL(code) levels[levels_offset + (code)]
#else
#define COLUMN_PARAMETERS , INPUT(SCALE, scales), INPUT(SCALE, zeros)
#define COLUMN_ARGUMENTS , scales, 0, zeros, 0
#define LEVEL(code) (float)(code)
#endif
#define SEEK_COLUMN_PARAMETERS SEEK(scales); SEEK(zeros)

INLINE void stage_columns(STAGED Words *tile, const global B *b, const int *columns, int k,
                          const Sizes s COLUMN_PARAMETERS) {
    const int end = k < s.depth ? s.columns * s.b_column_stride : 0;
    UNROLL for (int pass = 0; pass < PASSES_N; pass++) {
        if (!is_staged(pass, TILE_N)) continue;
        const bool valid = columns[pass] < end;
        const uint at = valid ? columns[pass] + k : 0, block = divide(at, s.block_size);
        const Codes codes = ((const global Codes *)b)[at / CHUNK];
        const float scale = LOAD_OR_ZERO(1, SCALE, scales, block, valid);
        const float zero = LOAD_OR_ZERO(1, SCALE, zeros, block * s.zero_stride, valid);
        float x[CHUNK];
        UNROLL for (int i = 0; i < CHUNK; i++)
            x[i] = (LEVEL((uint)(codes >> i * BITS) % (1 << BITS)) - zero) * scale;
        put_chunk(tile + staged_at(pass), GATHER(CHUNK, x));
    }
}
