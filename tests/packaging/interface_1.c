/* Version 1 of a compiled library's interface, which every release must load: do not change it.
 * Its model takes two bytes, and adds the number of its runs so far to each. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct tensor {
    const char *name;
    int type, rank;
    size_t element_size;
    const int64_t *shape, *min_shape, *max_shape;
    size_t max_bytes;
    int scale_count, quantized_axis;
    const float *scales;
    const int64_t *zero_points;
};

static const int64_t two[] = {2}, zero_point[] = {-3};
static const float scale[] = {0.5f};
static const struct tensor x = {"x", 3, 1, 1, two, two, two, 2, 1, -1, scale, zero_point};
static const struct tensor y = {"y", 5, 1, 4, two, two, two, 8, 0, -1, NULL, NULL};

const char armnn_library_name[] = "first";

int first_interface_version(void) { return 1; }
int first_input_count(void) { return 1; }
int first_output_count(void) { return 1; }
const struct tensor *first_input(int input) { return &x; }
const struct tensor *first_output(int output) { return &y; }
int first_open(int **runs, const int *threads) { return *threads != 3 || !(*runs = calloc(1, 4)); }
int first_set_shape(int *runs, int input, const int64_t *shape) { return *shape == 2 ? 0 : 4; }
int first_output_shape(const int *runs, int output, int64_t *shape) { return !(*shape = 2); }
int first_reset_state(int *runs) { return *runs = 0; }
void first_close(int *runs) { free(runs); }
const char *first_error(int status) { return "failed"; }
const char *first_last_error(const int *runs) { return ""; }

int first_run(int *runs, const int8_t *const *inputs, int32_t *const *outputs) {
    ++*runs;
    for (int index = 0; index < 2; index++)
        outputs[0][index] = inputs[0][index] + *runs;
    return 0;
}
