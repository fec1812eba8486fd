/* Every promise of the interface, for support/compiling.py's totals_network with lengths of
 * 2..8192:2. It is built with AddressSanitizer. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "totals.h"

enum { LONGEST = 8192 };

int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));

/* Of each thread: the sanitizer allocates on a worker as it starts, whenever that is. */
static _Thread_local int mallocs;

static void note_malloc(const volatile void *memory, size_t size) {
    (void)memory, (void)size;
    mallocs++;
}

static void note_free(const volatile void *memory) {
    (void)memory;
}

struct ledger {
    size_t size, skew;
    int allocations, releases, refuses;
};

static void *allocate(void *context, size_t size, size_t alignment) {
    struct ledger *ledger = context;
    if (ledger->refuses)
        return NULL;
    ledger->size = size;
    ledger->allocations++;
    char *memory = aligned_alloc(alignment, size);
    return (char *)memset(memory, 0xff, size) + ledger->skew;
}

static void release(void *context, void *memory) {
    struct ledger *ledger = context;
    ledger->releases++;
    free((char *)memory - ledger->skew);
}

static int set_length(totals_session *session, int64_t length) {
    int64_t shape[] = {1, length, 1};
    return totals_set_shape(session, 0, shape) | totals_set_shape(session, 1, shape);
}

/* Looks up one row `length` times, in buffers with no byte to spare. Returns the status. */
static int look_up(totals_session *session, int64_t length, int64_t id, float *total) {
    int64_t *ids = malloc(length * sizeof *ids), shape[3];
    float *weights = malloc(length * sizeof *weights), *rows = malloc(length * 4 * sizeof *rows);
    for (int64_t index = 0; index < length; index++)
        ids[index] = id, weights[index] = (float)(index % 2);
    int before = mallocs;
    assert(set_length(session, length) == TOTALS_OK);
    int status = totals_run(session, (const void *[]){ids, weights}, (void *[]){rows, total});
    total[4] = (float)(mallocs - before);
    assert(totals_output_shape(session, 0, shape) == TOTALS_OK && shape[1] == length);
    for (int64_t index = 0; index < 4 * length && !status; index++)
        assert(rows[index] == (float)((4 * id + index % 4) * (index / 4 % 2)));
    free(ids), free(weights), free(rows);
    return status;
}

static void check_description(void) {
    assert(totals_interface_version() == TOTALS_INTERFACE_VERSION);
    assert(totals_input_count() == 2 && totals_output_count() == 2);
    assert(!totals_input(2) && !totals_input(-1) && !totals_output(2));
    const totals_tensor *ids = totals_input(0), *rows = totals_output(0);
    assert(!strcmp(ids->name, "ids") && ids->type == TOTALS_INT64 && ids->element_size == 8);
    assert(ids->rank == 2 && ids->shape[0] == 1 && ids->shape[1] == -1 && !ids->scale_count);
    assert(ids->min_shape[1] == 2 && ids->max_shape[1] == LONGEST);
    assert(rows->type == TOTALS_FLOAT32 && rows->max_bytes == LONGEST * 16);
    for (int status = -1; status < 9; status++)
        assert(*totals_error(status));
}

static void check_allocator(void) {
    struct ledger ledger = {0};
    totals_options options = {2, allocate, release, &ledger};
    totals_session *session;
    float total[5];
    assert(totals_open(&session, &options) == TOTALS_OK);
    for (int64_t length = 2; length <= LONGEST; length *= 4) {
        assert(totals_reset_state(session) == TOTALS_OK);
        assert(look_up(session, length, 1, total) == TOTALS_OK);
        assert(total[0] == 1 + 2 * length && total[4] == 0);
    }
    totals_close(session);
    assert(ledger.size == totals_memory_size(&options));
    assert(ledger.allocations == 1 && ledger.releases == 1);

    ledger.skew = 8;
    assert(totals_open(&session, &options) == TOTALS_ERROR_MEMORY && ledger.releases == 2);
    ledger.refuses = 1;
    assert(totals_open(&session, &options) == TOTALS_ERROR_MEMORY && !session);
    options.release = NULL;
    assert(totals_open(&session, &options) == TOTALS_ERROR_ARGUMENT);
    assert(totals_memory_size(&(totals_options){.threads = -1}) == 0);
}

static void check_errors(void) {
    totals_session *session;
    int64_t ids[4] = {0}, shape[3];
    float weights[4] = {0}, rows[16], total[5];
    const void *inputs[] = {ids, weights};
    void *outputs[] = {rows, total};
    assert(totals_open(NULL, NULL) == TOTALS_ERROR_ARGUMENT);
    assert(totals_open(&session, NULL) == TOTALS_OK && !*totals_last_error(session));
    assert(totals_run(session, inputs, outputs) == TOTALS_ERROR_SHAPE);
    assert(totals_output_shape(session, 0, shape) == TOTALS_ERROR_SHAPE);
    assert(set_length(session, 4) == TOTALS_OK);
    const int64_t bad[] = {0, 1, 3, -2, LONGEST + 2, INT64_MAX, INT64_MIN};
    for (size_t index = 0; index < sizeof bad / sizeof *bad; index++)
        assert(set_length(session, bad[index]) == TOTALS_ERROR_SHAPE);
    assert(totals_set_shape(session, 0, (int64_t[]){2, 4}) == TOTALS_ERROR_SHAPE);
    assert(totals_set_shape(session, 2, shape) == TOTALS_ERROR_ARGUMENT);
    assert(totals_set_shape(session, 0, NULL) == TOTALS_ERROR_ARGUMENT);
    assert(totals_output_shape(session, 2, shape) == TOTALS_ERROR_ARGUMENT);
    assert(totals_run(session, inputs, outputs) == TOTALS_OK); /* The length is still 4. */
    assert(totals_run(session, NULL, outputs) == TOTALS_ERROR_ARGUMENT);
    assert(totals_run(session, (const void *[]){ids, NULL}, outputs) == TOTALS_ERROR_ARGUMENT);
    assert(totals_run(session, inputs, (void *[]){NULL, total}) == TOTALS_ERROR_ARGUMENT);
    assert(totals_run(NULL, inputs, outputs) == TOTALS_ERROR_ARGUMENT);
    assert(totals_set_shape(session, 0, (int64_t[]){1, 2}) == TOTALS_OK);
    assert(totals_run(session, inputs, outputs) == TOTALS_ERROR_SHAPE);
    assert(strstr(totals_last_error(session), "'weights' is 4, but must equal"));

    assert(look_up(session, 2, 1, total) == TOTALS_OK && total[0] == 5);
    assert(look_up(session, 2, 10, total) == TOTALS_ERROR_DATA);
    assert(strstr(totals_last_error(session), "'lookup': the index or value 10 "));
    assert(look_up(session, LONGEST, INT64_MIN, total) == TOTALS_ERROR_DATA);
    assert(look_up(session, 2, 1, total) == TOTALS_OK && total[0] == 9); /* No state was lost. */
    totals_close(session);
    totals_close(NULL);
}

/* The rows are written over the ids, and the weights are misaligned. */
static void check_awkward_buffers(void) {
    static int64_t shared[2 * LONGEST];
    static char weights[1 + LONGEST * sizeof(float)];
    float total[4], one = 1, last;
    for (int index = 0; index < LONGEST; index++) {
        shared[index] = index % 10;
        memcpy(weights + 1 + index * sizeof one, &one, sizeof one);
    }
    totals_session *session;
    assert(totals_open(&session, NULL) == TOTALS_OK && set_length(session, LONGEST) == TOTALS_OK);
    assert(!totals_run(session, (const void *[]){shared, weights + 1}, (void *[]){shared, total}));
    memcpy(&last, &shared[2 * LONGEST - 2], sizeof last);
    assert(last == 4 * ((LONGEST - 1) % 10));
    totals_close(session);
}

static void *count_up(void *id) {
    totals_session *session;
    float total[5];
    assert(totals_open(&session, &(totals_options){.threads = 1000}) == TOTALS_OK);
    for (int run = 1; run <= 20; run++) {
        assert(look_up(session, LONGEST, (intptr_t)id, total) == TOTALS_OK);
        assert(total[0] == 1 + run * (LONGEST / 2) * 4 * (intptr_t)id);
    }
    totals_close(session);
    return NULL;
}

static void check_parallel_sessions(void) {
    pthread_t threads[3];
    for (intptr_t id = 0; id < 3; id++)
        assert(!pthread_create(&threads[id], NULL, count_up, (void *)(id + 1)));
    for (int id = 0; id < 3; id++)
        assert(!pthread_join(threads[id], NULL));
}

static _Atomic int collisions;

static void *run_until_collision(void *session) {
    int64_t *ids = calloc(LONGEST, sizeof *ids);
    float *weights = calloc(LONGEST, sizeof *weights), *rows = calloc(LONGEST, 16), total[4];
    while (!collisions) {
        int status = totals_run(session, (const void *[]){ids, weights}, (void *[]){rows, total});
        assert(status == TOTALS_OK || status == TOTALS_ERROR_BUSY);
        collisions += status == TOTALS_ERROR_BUSY;
    }
    free(ids), free(weights), free(rows);
    return NULL;
}

static void check_shared_session(void) {
    totals_session *session;
    pthread_t other;
    assert(totals_open(&session, NULL) == TOTALS_OK && set_length(session, LONGEST) == TOTALS_OK);
    assert(!pthread_create(&other, NULL, run_until_collision, session));
    run_until_collision(session);
    assert(!pthread_join(other, NULL));
    totals_close(session);
}

static void check_fork(void) {
    totals_session *session;
    float total[5];
    assert(totals_open(&session, &(totals_options){.threads = 2}) == TOTALS_OK);
    assert(look_up(session, LONGEST, 1, total) == TOTALS_OK);
    pid_t child = fork();
    assert(look_up(session, LONGEST, 1, total) == TOTALS_OK && total[0] == 1 + 4 * LONGEST);
    totals_close(session);
    if (!child)
        _exit(0);
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    assert(__sanitizer_install_malloc_and_free_hooks(note_malloc, note_free));
    check_description();
    check_allocator();
    assert(mallocs > 0);
    check_errors();
    check_awkward_buffers();
    check_parallel_sessions();
    check_shared_session();
    check_fork();
    return 0;
}
