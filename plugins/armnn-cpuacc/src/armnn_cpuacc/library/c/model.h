/* A model that `armnn compile` has made into a library. It needs libc and threads (-pthread).
 *
 * SUMMARY
 *
 * Tensors are dense and row-major. A function that returns a status gives 0 for success.
 * One thread at a time may use a session. Any number of sessions may run at once.
 */
#ifndef MODEL_ARMNN_H
#define MODEL_ARMNN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MODEL_INTERFACE_VERSION 1

typedef enum model_status {
    MODEL_OK = 0,
    MODEL_ERROR_ARGUMENT = 1, /* A null pointer, or an index or option that is out of range. */
    MODEL_ERROR_CPU = 2,      /* This CPU lacks a feature that the code needs. */
    MODEL_ERROR_MEMORY = 3,   /* The allocator returned NULL, or a misaligned address. */
    MODEL_ERROR_SHAPE = 4,    /* A shape is out of bounds, unset, or at odds with another. */
    MODEL_ERROR_DATA = 5,     /* An input holds a value that the model cannot use, as an index. */
    MODEL_ERROR_BUSY = 6      /* Another thread is using the session. */
} model_status;

typedef enum model_type {
    MODEL_FLOAT32 = 0,
    MODEL_FLOAT16 = 1,
    MODEL_FLOAT64 = 2,
    MODEL_INT8 = 3,
    MODEL_INT16 = 4,
    MODEL_INT32 = 5,
    MODEL_INT64 = 6,
    MODEL_UINT8 = 7,
    MODEL_UINT16 = 8,
    MODEL_UINT32 = 9,
    MODEL_UINT64 = 10,
    MODEL_BOOL = 11 /* One byte, 0 or 1. */
} model_type;

/* An input or an output. It lives as long as the library is loaded. */
typedef struct model_tensor {
    const char *name; /* In UTF-8. */
    model_type type;
    int rank;
    size_t element_size;
    const int64_t *shape; /* -1 for a size that is open, from min_shape to max_shape. */
    const int64_t *min_shape;
    const int64_t *max_shape;
    size_t max_bytes; /* A buffer of this size holds it in every run. */
    /* real = scale * (integer - zero point). The count is 0 if it is not quantised, 1 for the
     * whole tensor, or else the size of quantized_axis. */
    int scale_count;
    int quantized_axis;
    const float *scales;
    const int64_t *zero_points;
} model_tensor;

/* Zero all of it, and then set what you need. */
typedef struct model_options {
    /* It counts the caller's thread. 0 means 1, and a count past the limit above means that. */
    int threads;
    /* Set both or neither. A session calls each once: allocate as it opens, for model_memory_size
     * bytes at an alignment of 64, and release as it closes. The memory need not be zeroed. */
    void *(*allocate)(void *context, size_t size, size_t alignment);
    void (*release)(void *context, void *memory);
    void *context;
} model_options;

typedef struct model_session model_session;

/* These need no session, and work on any CPU of the target's architecture. */
int model_interface_version(void);
const char *model_target(void);
int model_input_count(void);
int model_output_count(void);
/* NULL if there is no such tensor. */
const model_tensor *model_input(int input);
const model_tensor *model_output(int output);
/* All that a session with these options allocates, its threads' stacks aside. 0 if they are bad. */
size_t model_memory_size(const model_options *options);

/* Check the CPU, allocate the memory and start the threads. options may be NULL, for the defaults.
 * After a failure, *session is NULL. */
int model_open(model_session **session, const model_options *options);

/* Say what shape an input has from now on. Each input with an open size needs this before the
 * first run. After a failure, the input keeps the shape that it had. */
int model_set_shape(model_session *session, int input, const int64_t *shape);

/* Write the shape that an output has, given the inputs' present shapes. */
int model_output_shape(const model_session *session, int output, int64_t *shape);

/* Read a buffer for each input, and fill one for each output. It allocates nothing. An output may
 * overlap an input, but no other output. After a failure, the outputs hold nothing of use. */
int model_run(model_session *session, const void *const *inputs, void *const *outputs);

/* Put a stateful model back as it was when opened. */
int model_reset_state(model_session *session);

/* End the threads and release the memory. NULL is harmless. */
void model_close(model_session *session);

/* What a status means. It is never NULL. */
const char *model_error(int status);

/* More about the session's last failure, such as the node or the input at fault, or else "". */
const char *model_last_error(const model_session *session);

#ifdef __cplusplus
}
#endif

#endif
