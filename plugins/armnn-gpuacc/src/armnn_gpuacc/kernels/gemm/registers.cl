// A product that keeps to registers, with no barrier. Caches serve what work-items share.

kernel void gemm(PRODUCT_PARAMETERS) {
    SEEK_TILE;
    const int row = tile_row + get_local_id(0) / ACROSS * ITEM_M;
    const int column = tile_column + get_local_id(0) % ACROSS * ITEM_N;
    if (row >= s.rows || column >= s.columns) return;

    Row rows[ITEM_M];
    int columns[ITEM_N];
    UNROLL for (int i = 0; i < ITEM_M; i++) rows[i] = FIND_ROW(row + i);
    UNROLL for (int j = 0; j < ITEM_N; j++) columns[j] = min(column + j, s.columns) * s.b_column_stride;

    Sum sums[ITEM_M][ROW_SUMS] = {0};
    for (int k = 0; k < s.depth; k += CHUNK) {
        Words left[ITEM_M], right[ITEM_N];
        stage_rows(left, a, rows, k, s ROW_ARGUMENTS);
        stage_columns(right, b, columns, k, s COLUMN_ARGUMENTS);
        UNROLL for (int j = 0; j < ITEM_N; j++) multiply_chunks(sums, j, left, right[j]);
        add_up_rows(sums, left);
    }
    UNROLL for (int j = 0; j < ITEM_N; j++) CENTRE_SUMS(j, column + j);
    STORE_SUMS(row, 1, column, (int))
}
