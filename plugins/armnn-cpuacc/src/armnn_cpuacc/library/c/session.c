/* The interface: choosing a plan for the inputs' shapes, binding its table, and running it. */

/* Bytes. A smaller buffer is sooner copied than pointed to. */
#define LEAST_BORROWED (64 << 10)

struct model_session {
    model_options options;
    const struct schedule *schedule;
    const struct plan *chosen; /* For the present shapes, or NULL if they are not yet right. */
    const struct plan *bound;  /* The one that the tables hold. */
    bool has_new_sizes, needs_steps, is_busy;
    int64_t dimensions[DIMENSIONS + 1]; /* -1 until it is set. */
    int64_t *sizes, *tables;
    char *counters, *state, *arena;
    struct pool pool;
    char message[512];
};

/* Where each part of a session lies in its one block of memory. */
struct layout {
    size_t workers, locks, pool_state, sizes, tables, counters, state, arena, end;
};

static size_t reserve(struct layout *layout, size_t bytes) {
    size_t start = layout->end;
    layout->end += (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return start;
}

static struct layout lay_out(const struct schedule *schedule, size_t threads) {
    struct layout layout = {0};
    reserve(&layout, sizeof(model_session));
    layout.workers = reserve(&layout, threads * sizeof(struct worker));
    layout.locks = reserve(&layout, threads * sizeof(int64_t));
    layout.pool_state = reserve(&layout, bytes_of_pool_state((int)threads));
    layout.sizes = reserve(&layout, schedule->most_sizes * sizeof(int64_t));
    layout.tables = reserve(&layout, threads * schedule->most_words * sizeof(int64_t));
    layout.counters = reserve(&layout, schedule->most_calls * (threads + 1) * CACHE_LINE);
    layout.state = reserve(&layout, description.state_bytes);
    layout.arena = reserve(&layout, schedule->arena_bytes);
    return layout;
}

static void *allocate_from_libc(void *context, size_t size, size_t alignment) {
    (void)context;
    return aligned_alloc(alignment, size);
}

static void release_to_libc(void *context, void *memory) {
    (void)context;
    free(memory);
}

/* Fill in the defaults. Returns the schedule for these options, or NULL if they are bad. */
static const struct schedule *resolve_options(const model_options *given, model_options *options) {
    *options = given ? *given : (model_options){0};
    if (options->threads < 0 || !options->allocate != !options->release)
        return NULL;
    if (!options->allocate) {
        options->allocate = allocate_from_libc;
        options->release = release_to_libc;
    }
    const struct schedule *schedule = description.schedules;
    const struct schedule *last = schedule + description.schedule_count - 1;
    if (options->threads == 0)
        options->threads = 1;
    if (options->threads > last->threads)
        options->threads = last->threads;
    while (schedule->threads < options->threads)
        schedule++;
    return schedule;
}

__attribute__((format(printf, 3, 4)))
static int fail(model_session *session, int status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(session->message, sizeof session->message, format, values);
    va_end(values);
    return status;
}

static bool enter(model_session *session) {
    return !__atomic_test_and_set(&session->is_busy, __ATOMIC_ACQUIRE);
}

static int leave(model_session *session, int status) {
    __atomic_clear(&session->is_busy, __ATOMIC_RELEASE);
    return status;
}

static void take_steps(int64_t *tables, int word_count, const int64_t *steps, int threads) {
    int64_t parameters[] = {WORD(tables), word_count * (int64_t)sizeof *tables, WORD(steps)};
    UPDATE_TABLES(WORD(parameters), 0, threads);
}

/* Shapes */

static int first_dimension_of(int input) {
    int position = 0;
    for (int earlier = 0; earlier < input; earlier++)
        position += description.inputs[earlier].rank;
    return position;
}

/* It leaves the plan's sizes in the session. */
static bool serves(model_session *session, const struct plan *plan) {
    int64_t *sizes = session->sizes;
    memcpy(sizes, plan->sizes, plan->size_count * sizeof *sizes);
    for (int symbol = 0; symbol < plan->symbol_count; symbol++)
        sizes[symbol] = session->dimensions[plan->sources[symbol]];
    take_steps(sizes, plan->size_count, plan->size_steps, 1);
    const int64_t *given = session->dimensions;
    for (int input = 0; input < INPUTS; input++)
        for (int axis = 0; axis < description.inputs[input].rank; axis++)
            if (sizes[plan->ports[input].shape[axis]] != *given++)
                return false;
    for (int index = 0; index < plan->exclusion_count; index++) {
        const struct exclusion *exclusion = &plan->exclusions[index];
        if (exclusion->low <= sizes[exclusion->size] && sizes[exclusion->size] <= exclusion->high)
            return false;
    }
    return true;
}

static bool is_set_and_tied(const model_session *session, int position) {
    const int64_t *sizes = session->dimensions;
    return sizes[position] >= 0 && sizes[position] == sizes[description.dimensions[position].tie];
}

static void choose_plan(model_session *session) {
    session->chosen = NULL;
    session->has_new_sizes = true;
    for (int position = 0; position < DIMENSIONS; position++)
        if (!is_set_and_tied(session, position))
            return;
    for (int index = 0; index < session->schedule->plan_count && !session->chosen; index++)
        if (serves(session, &session->schedule->plans[index]))
            session->chosen = &session->schedule->plans[index];
}

static int explain_shapes(model_session *session) {
    for (int input = 0, position = 0; input < INPUTS; input++) {
        const char *name = description.inputs[input].name;
        for (int axis = 0; axis < description.inputs[input].rank; axis++, position++) {
            long long size = session->dimensions[position];
            long long tied = session->dimensions[description.dimensions[position].tie];
            if (size < 0)
                return fail(session, MODEL_ERROR_SHAPE,
                            "input '%.200s' has open sizes; set its shape first", name);
            if (size != tied)
                return fail(session, MODEL_ERROR_SHAPE,
                            "axis %d of input '%.200s' is %lld, but must equal an earlier size, "
                            "which is %lld", axis, name, size, tied);
        }
    }
    return fail(session, MODEL_ERROR_SHAPE, "no plan serves these shapes");
}

static int change_shape(model_session *session, int input, const int64_t *shape) {
    const model_tensor *tensor = model_input(input);
    if (!tensor)
        return fail(session, MODEL_ERROR_ARGUMENT, "there is no input %d", input);
    if (!shape && tensor->rank)
        return fail(session, MODEL_ERROR_ARGUMENT, "the shape is NULL");
    int first = first_dimension_of(input);
    bool differs = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        long long size = shape[axis], step = description.dimensions[first + axis].step;
        long long least = tensor->min_shape[axis], most = tensor->max_shape[axis];
        if (least == most && size != least)
            return fail(session, MODEL_ERROR_SHAPE, "axis %d of input '%.200s' must be %lld, not %lld",
                        axis, tensor->name, least, size);
        if (size < least || size > most || (size - least) % step)
            return fail(session, MODEL_ERROR_SHAPE,
                        "axis %d of input '%.200s' is %lld, but the library was compiled for "
                        "%lld to %lld in steps of %lld", axis, tensor->name, size, least, most, step);
        differs |= size != session->dimensions[first + axis];
    }
    if (differs) {
        memcpy(&session->dimensions[first], shape, tensor->rank * sizeof *shape);
        choose_plan(session);
    }
    return MODEL_OK;
}

/* Tables */

static int64_t *table_of(const model_session *session, int thread) {
    return session->tables + (size_t)thread * session->bound->word_count;
}

static void relocate(model_session *session, int thread) {
    const struct plan *plan = session->bound;
    int64_t *table = table_of(session, thread);
    int64_t starts[] = {WORD(table), WORD(armnn_constants), WORD(session->arena)};
    memcpy(table, plan->words, plan->word_count * sizeof *table);
    table[plan->thread_word] = thread;
    for (int index = 0; index < plan->relocation_count; index++) {
        int64_t *word = &table[plan->relocations[index] >> 2];
        enum relocation kind = plan->relocations[index] & 3;
        *word = kind == KERNEL_NUMBER ? WORD(kernels[*word]) : starts[kind] + *word;
    }
}

static void bind_sizes(model_session *session) {
    bool is_new = session->bound != session->chosen;
    session->bound = session->chosen;
    for (int thread = 0; thread < session->options.threads; thread++) {
        if (is_new)
            relocate(session, thread);
        size_t bytes = session->bound->symbol_count * sizeof(int64_t);
        memcpy(table_of(session, thread), session->sizes, bytes);
    }
    session->has_new_sizes = false;
    session->needs_steps = true;
}

static void bind_port(model_session *session, const struct port *port, const void *address) {
    if (port->word < 0 || session->tables[port->word] == WORD(address))
        return;
    for (int thread = 0; thread < session->options.threads; thread++)
        table_of(session, thread)[port->word] = WORD(address);
    session->needs_steps = true;
}

/* Runs */

static size_t bytes_of(const model_session *session, int port) {
    return (size_t)session->sizes[session->chosen->ports[port].bytes];
}

static char *state_of(const model_session *session, int variable) {
    return session->state + description.variables[variable].offset;
}

static bool is_worth_borrowing(const model_session *session, int port, const void *buffer) {
    bool is_aligned = (uintptr_t)buffer % session->chosen->ports[port].element_size == 0;
    return is_aligned && bytes_of(session, port) >= LEAST_BORROWED;
}

static bool is_overwritten(const model_session *session, int input, const void *buffer,
                           void *const *outputs) {
    uintptr_t start = (uintptr_t)buffer, stop = start + bytes_of(session, input);
    for (int output = 0; output < OUTPUTS; output++) {
        uintptr_t other = (uintptr_t)outputs[output];
        if (other < stop && start < other + bytes_of(session, ARGUMENTS + output))
            return true;
    }
    return false;
}

static int check_buffers(model_session *session, const void *const *inputs, void *const *outputs) {
    if ((!inputs && INPUTS) || !outputs)
        return fail(session, MODEL_ERROR_ARGUMENT, "the list of inputs or of outputs is NULL");
    for (int input = 0; input < INPUTS; input++)
        if (!inputs[input] && bytes_of(session, input))
            return fail(session, MODEL_ERROR_ARGUMENT, "input %d is NULL", input);
    for (int output = 0; output < OUTPUTS; output++)
        if (!outputs[output] && bytes_of(session, ARGUMENTS + output))
            return fail(session, MODEL_ERROR_ARGUMENT, "output %d is NULL", output);
    return MODEL_OK;
}

/* Note in `places` where each port lies during this run, and copy the arguments there. */
static void place_ports(model_session *session, const void *const *inputs, void *const *outputs,
                        const void **places) {
    for (int number = 0; number < PORTS; number++) {
        const struct port *port = &session->chosen->ports[number];
        if (port->kind != IN_ARENA && port->kind != IN_STATE)
            continue;
        const void *buffer = NULL;
        bool is_borrowed = false;
        if (number < INPUTS) {
            buffer = inputs[number];
            is_borrowed = is_worth_borrowing(session, number, buffer) &&
                          !is_overwritten(session, number, buffer, outputs);
        } else if (number < ARGUMENTS) {
            buffer = state_of(session, number - INPUTS);
            is_borrowed = port->kind == IN_STATE;
        } else if (number < ARGUMENTS + OUTPUTS) {
            buffer = outputs[number - ARGUMENTS];
            is_borrowed = is_worth_borrowing(session, number, buffer);
        }
        char *own = session->arena + port->offset;
        if (!is_borrowed && number < ARGUMENTS && buffer)
            memcpy(own, buffer, bytes_of(session, number));
        places[number] = is_borrowed ? buffer : own;
        bind_port(session, port, places[number]);
    }
}

static int make_calls(model_session *session) {
    const struct plan *plan = session->chosen;
    if (session->needs_steps)
        take_steps(session->tables, plan->word_count, plan->steps, session->options.threads);
    session->needs_steps = false;
    for (int index = 0; index < plan->fault_count; index++)
        *(int64_t *)(session->arena + plan->faults[index].offset) = 0;
    int64_t entry = WORD(session->tables + plan->entry_word);
    if (plan->is_parallel && has_workers(&session->pool)) {
        int64_t record[] = {entry, plan->word_count * (int64_t)sizeof entry, WORD(session->counters)};
        RUN_TOGETHER(WORD(&session->pool.parameters), WORD(record), 0);
    } else {
        RUN_ALONE(0, entry, 0);
    }
    for (int index = 0; index < plan->fault_count; index++) {
        const struct fault *fault = &plan->faults[index];
        const int64_t *words = (const int64_t *)(session->arena + fault->offset);
        if (words[0] && fault->cause)
            return fail(session, MODEL_ERROR_DATA, "%.400s: %.100s", fault->node, fault->cause);
        if (words[0])
            return fail(session, MODEL_ERROR_DATA, "%.400s: the index or value %lld is out of range",
                        fault->node, (long long)words[1]);
    }
    return MODEL_OK;
}

static void deliver(const model_session *session, int number, const void **places, char *to) {
    const struct port *port = &session->chosen->ports[number];
    size_t bytes = bytes_of(session, number), size = port->element_size;
    if (port->kind == SIZES) {
        for (size_t index = 0; index < bytes / size; index++) /* Every target is little-endian. */
            memcpy(to + index * size, &session->sizes[port->elements[index]], size);
        return;
    }
    const void *from = port->kind == CONSTANT ? AT(port->offset) : places[port->source];
    if (bytes && from != to)
        memcpy(to, from, bytes);
}

static int run_once(model_session *session, const void *const *inputs, void *const *outputs) {
    if (!session->chosen)
        return explain_shapes(session);
    int status = check_buffers(session, inputs, outputs);
    if (status)
        return status;
    if (session->has_new_sizes)
        bind_sizes(session);
    const void *places[PORTS];
    place_ports(session, inputs, outputs, places);
    if ((status = make_calls(session)))
        return status;
    for (int output = 0; output < OUTPUTS; output++)
        deliver(session, ARGUMENTS + output, places, outputs[output]);
    for (int variable = 0; variable < VARIABLES; variable++)
        deliver(session, ARGUMENTS + OUTPUTS + variable, places, state_of(session, variable));
    return MODEL_OK;
}

/* The interface */

int model_interface_version(void) {
    return MODEL_INTERFACE_VERSION;
}

const char *model_target(void) {
    return TARGET;
}

int model_input_count(void) {
    return INPUTS;
}

int model_output_count(void) {
    return OUTPUTS;
}

const model_tensor *model_input(int input) {
    return 0 <= input && input < INPUTS ? &description.inputs[input] : NULL;
}

const model_tensor *model_output(int output) {
    return 0 <= output && output < OUTPUTS ? &description.outputs[output] : NULL;
}

size_t model_memory_size(const model_options *given) {
    model_options options;
    const struct schedule *schedule = resolve_options(given, &options);
    return schedule ? lay_out(schedule, options.threads).end : 0;
}

int model_open(model_session **result, const model_options *given) {
    if (!result)
        return MODEL_ERROR_ARGUMENT;
    *result = NULL;
    model_options options;
    const struct schedule *schedule = resolve_options(given, &options);
    if (!schedule)
        return MODEL_ERROR_ARGUMENT;
    if (!is_supported_cpu())
        return MODEL_ERROR_CPU;
    struct layout layout = lay_out(schedule, options.threads);
    char *memory = options.allocate(options.context, layout.end, CACHE_LINE);
    if (!memory)
        return MODEL_ERROR_MEMORY;
    if ((uintptr_t)memory % CACHE_LINE) {
        options.release(options.context, memory);
        return MODEL_ERROR_MEMORY;
    }
    model_session *session = (model_session *)memory;
    *session = (model_session){
        .options = options,
        .schedule = schedule,
        .sizes = (int64_t *)(memory + layout.sizes),
        .tables = (int64_t *)(memory + layout.tables),
        .counters = memory + layout.counters,
        .state = memory + layout.state,
        .arena = memory + layout.arena,
        .pool.workers = (struct worker *)(memory + layout.workers),
    };
    for (int input = 0, position = 0; input < INPUTS; input++)
        for (int axis = 0; axis < description.inputs[input].rank; axis++)
            session->dimensions[position++] = description.inputs[input].shape[axis];
    choose_plan(session);
    model_reset_state(session);
    int64_t *locks = (int64_t *)(memory + layout.locks);
    start_workers(&session->pool, options.threads, memory + layout.pool_state, locks);
    *result = session;
    return MODEL_OK;
}

int model_set_shape(model_session *session, int input, const int64_t *shape) {
    if (!session)
        return MODEL_ERROR_ARGUMENT;
    if (!enter(session))
        return MODEL_ERROR_BUSY;
    return leave(session, change_shape(session, input, shape));
}

int model_output_shape(const model_session *session, int output, int64_t *shape) {
    const model_tensor *tensor = model_output(output);
    if (!session || !tensor || (!shape && tensor->rank))
        return MODEL_ERROR_ARGUMENT;
    if (!session->chosen) /* It is const to the caller, and only its message changes. */
        return explain_shapes((model_session *)session);
    for (int axis = 0; axis < tensor->rank; axis++)
        shape[axis] = session->sizes[session->chosen->ports[ARGUMENTS + output].shape[axis]];
    return MODEL_OK;
}

int model_run(model_session *session, const void *const *inputs, void *const *outputs) {
    if (!session)
        return MODEL_ERROR_ARGUMENT;
    if (!enter(session))
        return MODEL_ERROR_BUSY;
    return leave(session, run_once(session, inputs, outputs));
}

int model_reset_state(model_session *session) {
    if (!session)
        return MODEL_ERROR_ARGUMENT;
    if (!enter(session))
        return MODEL_ERROR_BUSY;
    for (int number = 0; number < VARIABLES; number++) {
        const struct variable *variable = &description.variables[number];
        if (variable->initial)
            memcpy(state_of(session, number), variable->initial, variable->bytes);
        else
            memset(state_of(session, number), 0, variable->bytes);
    }
    return leave(session, MODEL_OK);
}

void model_close(model_session *session) {
    if (!session)
        return;
    stop_workers(&session->pool);
    session->options.release(session->options.context, session);
}

const char *model_error(int status) {
    switch (status) {
    case MODEL_OK:
        return "success";
    case MODEL_ERROR_ARGUMENT:
        return "a pointer is NULL, or an index or an option is out of range";
    case MODEL_ERROR_CPU:
        return "this CPU lacks a feature of the target " TARGET "; compile for another --target";
    case MODEL_ERROR_MEMORY:
        return "the allocator gave no memory, or memory that is not aligned to 64 bytes";
    case MODEL_ERROR_SHAPE:
        return "an input's shape is not set, is outside the bounds that the library was compiled "
               "for, or does not fit the other inputs'";
    case MODEL_ERROR_DATA:
        return "an input holds an index or a value that is out of range for the model";
    case MODEL_ERROR_BUSY:
        return "another thread is using this session; open one for each thread";
    default:
        return "unknown status";
    }
}

const char *model_last_error(const model_session *session) {
    return session ? session->message : "";
}
