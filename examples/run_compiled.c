/* Runs a compiled model as a filter: raw inputs on standard input, raw outputs on standard output,
 * again and again until the input ends. An open size is taken at its largest.
 *
 *     armnn compile model.tflite --output libmodel.so
 *     cc run_compiled.c -I. -L. -lmodel -Wl,-rpath,'$ORIGIN' -o run_compiled
 *     ./run_compiled [THREADS] < inputs.raw > outputs.raw
 */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

static void require(int condition, const char *problem, const char *details) {
    if (!condition) {
        fprintf(stderr, "%s%s%s\n", problem, *details ? ": " : "", details);
        exit(1);
    }
}

static void check(int status, const model_session *session) {
    require(status == MODEL_OK, model_error(status), model_last_error(session));
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes + 1);
    require(memory != NULL, "out of memory", "");
    return memory;
}

static size_t output_bytes(const model_session *session, int index) {
    const model_tensor *tensor = model_output(index);
    int64_t shape[tensor->rank + 1];
    check(model_output_shape(session, index, shape), session);
    size_t bytes = tensor->element_size;
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= (size_t)shape[axis];
    return bytes;
}

static int has_more(FILE *file) {
    return ungetc(getc(file), file) != EOF;
}

int main(int argc, char **argv) {
    model_options options = {.threads = argc > 1 ? atoi(argv[1]) : 1};
    model_session *session;
    check(model_open(&session, &options), NULL);

    int input_count = model_input_count(), output_count = model_output_count();
    void *inputs[input_count + 1], *outputs[output_count];
    for (int index = 0; index < input_count; index++) {
        check(model_set_shape(session, index, model_input(index)->max_shape), session);
        inputs[index] = allocate(model_input(index)->max_bytes);
    }
    for (int index = 0; index < output_count; index++)
        outputs[index] = allocate(model_output(index)->max_bytes);

    while (has_more(stdin)) {
        size_t total = 0;
        for (int index = 0; index < input_count; index++) {
            const model_tensor *tensor = model_input(index);
            size_t bytes = fread(inputs[index], 1, tensor->max_bytes, stdin);
            require(bytes == tensor->max_bytes, "the data ends inside an input", tensor->name);
            total += bytes;
        }
        require(total > 0, "this model reads no data", "");
        check(model_run(session, (const void *const *)inputs, outputs), session);
        for (int index = 0; index < output_count; index++)
            fwrite(outputs[index], 1, output_bytes(session, index), stdout);
        require(fflush(stdout) == 0 && !ferror(stdout), "the outputs cannot be written", "");
    }

    model_close(session);
    for (int index = 0; index < input_count; index++)
        free(inputs[index]);
    for (int index = 0; index < output_count; index++)
        free(outputs[index]);
    return 0;
}
