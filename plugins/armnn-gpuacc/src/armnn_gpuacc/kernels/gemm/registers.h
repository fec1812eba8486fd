// The geometry of registers.cl. A work-group is DOWN x ACROSS work-items with ITEM_M x ITEM_N sums
// each. A work-item stages a chunk of each of its own rows and columns, for itself alone.

#define TILE_M (DOWN * ITEM_M)
#define TILE_N (ACROSS * ITEM_N)
#define STAGED private
#define PASSES_M ITEM_M
#define PASSES_N ITEM_N

INLINE int staged_at(int pass) { return pass; }
INLINE bool is_staged(int pass, int rows) { return true; }
