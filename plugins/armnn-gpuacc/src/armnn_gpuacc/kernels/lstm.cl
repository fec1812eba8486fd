// One work-group takes a sequence of the batch through all its steps, and so needs no launch for
// each. `gates` [T][B][4H] comes with the input's share and the bias; `recurrent` is [H][4H].

INLINE float sigmoid(float x) { return 1 / (1 + exp(-x)); }

kernel void lstm(TENSORS, const Sizes s) {
    SEEK_TENSORS;
    const int item = get_local_id(0), state = get_group_id(0) * s.units, rows = 4 * s.units;
    for (int unit = item; unit < s.units; unit += ITEMS) {
        last_hidden[state + unit] = GET(hidden, state + unit);
        last_cell[state + unit] = GET(cell, state + unit);
    }
    for (int step = 0; step < s.steps; step++) {
        const int now = step * s.batch * s.units + state;
        global float *sums = gates + 4 * now;
        barrier(CLK_GLOBAL_MEM_FENCE);
        for (int row = item; row < rows; row += ITEMS) {
            float sum = sums[row];
            for (int k = 0; k < s.units; k++)
                sum += last_hidden[state + k] * GET(recurrent, k * rows + row);
            sums[row] = sum;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        for (int unit = item; unit < s.units; unit += ITEMS) {
            const float news = sigmoid(sums[unit]) * tanh(sums[2 * s.units + unit]);
            const float kept = sigmoid(sums[s.units + unit]) * last_cell[state + unit];
            const float memory = CLAMP(1, kept + news, -s.cell_clip, s.cell_clip);
            const float shown = sigmoid(sums[3 * s.units + unit]) * tanh(memory);
            last_cell[state + unit] = memory;
            last_hidden[state + unit] = sequence[now + unit] = shown;
        }
    }
}
