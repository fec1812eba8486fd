/* The AMX instructions that CpuAcc uses, in plain C. It aborts where the CPU would fault. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { TILES = 8, ROWS = 16, ROW_BYTES = 64, HEIGHTS_AT = 48 };

static __thread uint8_t tiles[TILES][ROWS][ROW_BYTES];
static __thread uint8_t heights[TILES];
_Atomic long products; /* How many `tdpbusd` has made. */

static int height(long tile) {
    if (heights[tile] == 0 || heights[tile] > ROWS) abort();
    return heights[tile];
}

void ldtilecfg(const uint8_t *settings) { memcpy(heights, settings + HEIGHTS_AT, TILES); }

void tilerelease(void) { memset(heights, 0, TILES); }

void tileloadd64(long tile, const char *from, long stride) {
    for (int row = 0; row < height(tile); row++)
        memcpy(tiles[tile][row], from + row * stride, ROW_BYTES);
}

void tilestored64(long tile, char *to, long stride) {
    for (int row = 0; row < height(tile); row++)
        memcpy(to + row * stride, tiles[tile][row], ROW_BYTES);
}

/* Unsigned bytes times signed ones, in groups of four, added to words. */
void tdpbusd(long sums, long left, long right) {
    if (height(sums) != height(left) || height(right) != ROWS) abort();
    for (int row = 0; row < height(sums); row++) {
        int32_t words[ROWS];
        memcpy(words, tiles[sums][row], ROW_BYTES);
        for (int k = 0; k < ROW_BYTES; k++)
            for (int column = 0; column < ROWS; column++)
                words[column] += tiles[left][row][k] * (int8_t)tiles[right][k / 4][4 * column + k % 4];
        memcpy(tiles[sums][row], words, ROW_BYTES);
    }
    products++;
}
