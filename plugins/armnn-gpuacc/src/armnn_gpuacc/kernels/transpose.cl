// A batch of matrices that are read by rows and written by columns. A work-group turns one square
// tile in local memory, so that neighbouring work-items touch neighbouring elements both times.

#define PASSES (TILE * TILE / ITEMS)

kernel void transpose(TENSORS, const Sizes s) {
    local TYPE(out) tile[TILE][TILE + PADDING];
    SEEK_TENSORS;
    const int band = divide(get_group_id(0), s.column_tiles);
    const int first_row = modulo(band, s.row_tiles) * TILE;
    const int first_column = modulo(get_group_id(0), s.column_tiles) * TILE;
    const int rows = min(s.rows - first_row, TILE), columns = min(s.columns - first_column, TILE);
    int to = s.starts[0] + first_column * s.column_stride + first_row;
    int from = s.starts[1] + first_row * s.row_stride + first_column;
    int rest = divide(band, s.row_tiles);
    UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
        const int index = modulo(rest, s.shape[axis]);
        rest = divide(rest, s.shape[axis]);
        to += index * s.strides[axis];
        from += index * s.strides[RANK + axis];
    }

    AWAIT_EARLIER_LAUNCHES();
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
        const uint i = pass * ITEMS + get_local_id(0);
        const int row = i / TILE, column = i % TILE;
        // Past the edge it reads the last element again: with no branch, all its loads overlap.
        tile[row][column] = GET(x, from + min(row, rows - 1) * s.row_stride + min(column, columns - 1));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
        const uint i = pass * ITEMS + get_local_id(0);
        const int column = i / TILE, row = i % TILE;
        if (row < rows && column < columns) PUT(out, to + column * s.column_stride + row, tile[row][column]);
    }
}
