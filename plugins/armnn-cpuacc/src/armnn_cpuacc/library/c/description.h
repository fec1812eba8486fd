/* The data that library/description.py writes. */

typedef void kernel(int64_t parameters, int64_t begin, int64_t end);

/* A port is an input, a variable, an output or a variable's next value, in that order. */
#define ARGUMENTS (INPUTS + VARIABLES)
#define PORTS (ARGUMENTS + OUTPUTS + VARIABLES)

enum port_kind {
    UNUSED,       /* An argument that nothing reads. */
    IN_ARENA,     /* At `offset`, unless the caller's buffer is used in place. */
    IN_STATE,     /* A variable that is updated where it lies. */
    COPY_OF_PORT, /* A result that is the same as `source`. */
    CONSTANT,     /* A result that lies at `offset` in the constants. */
    SIZES,        /* A result whose `elements` are sizes. */
};

/* `bytes`, and the items of `shape` and `elements`, are positions among the plan's sizes. */
struct port {
    enum port_kind kind;
    int32_t element_size, bytes, source;
    int32_t word; /* Where the table has its address, or -1. */
    int64_t offset;
    const int32_t *shape, *elements;
};

/* What a word of the table is an offset into. A relocation is a position times 4, plus this. */
enum relocation { TABLE_OFFSET, CONSTANTS_OFFSET, ARENA_OFFSET, KERNEL_NUMBER };

/* The plan serves no run in which this size is from `low` to `high`. */
struct exclusion {
    int32_t size;
    int64_t low, high;
};

/* Two words of the arena in which a kernel reports bad data: a flag, and the value. */
struct fault {
    int64_t offset;
    const char *node;
    const char *cause; /* NULL if it is that the value is out of range. */
};

struct plan {
    /* A small table, which starts with the symbols and tells whether the plan serves a run. */
    const int64_t *sizes, *size_steps;
    const int32_t *sources; /* The dimension that gives each symbol. */
    const struct exclusion *exclusions;
    const struct port *ports;
    int32_t size_count, symbol_count, exclusion_count;
    /* The table of calls, which starts with the symbols too. See native/image.py. */
    const int64_t *words, *steps;
    const uint32_t *relocations;
    const struct fault *faults;
    int32_t word_count, relocation_count, fault_count, thread_word, entry_word;
    bool is_parallel;
};

/* The plans for up to `threads` threads, and the most that any of them needs. */
struct schedule {
    const struct plan *plans;
    int32_t threads, plan_count, most_sizes, most_words, most_calls;
    size_t arena_bytes;
};

/* Dimensions are counted through all the inputs. Each must equal the one at `tie`. */
struct dimension {
    int64_t step;
    int32_t tie;
};

struct variable {
    size_t offset, bytes;
    const void *initial; /* NULL for zeros. */
};

struct description {
    const model_tensor *inputs, *outputs;
    const struct dimension *dimensions;
    const struct variable *variables;
    const struct schedule *schedules; /* The fewest threads first. */
    int32_t schedule_count;
    size_t state_bytes;
};
