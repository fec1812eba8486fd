// Many small launches as one, for NVIDIA. Its work-groups are those of the first member, then those
// of the second, and so on. Each waits until all the groups of earlier members have finished, which
// is safe because the device starts groups in order. execution/megakernel.py explains the rest.

typedef struct {
    uint members[MOST_MEMBERS];  // first work-group << ROW_BITS | row of the table. Unused ones are ~0.
} Schedule;

#define BUFFER_PARAMETER(i) global char *buffer##i,
#define PICK_BUFFER(i) word = slot == i + 1 ? (ulong)buffer##i : word;

// A member is a kernel's PTX, which `Programs` splices in here. It takes its work-group's number,
// its arguments, its local memory, and what to wait for.
#define MEMBER(kind, items)                                                                 \
    case kind:                                                                              \
        if (item >= items) return;                                                          \
        asm volatile("// splice " #kind " %0 %1 %2 %3 %4"                                   \
                     :: "r"(group - first), "r"((uint)(size_t)arguments),                   \
                        "r"((uint)(size_t)memory), "l"(finished), "r"(first) : "memory");   \
        break;

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void megakernel(BUFFERS(BUFFER_PARAMETER) const global ulong *table, const global uchar *slots,
           global uint *finished, const int width, const Schedule schedule) {
    local ulong arguments[ITEMS];
    local float4 memory[LOCAL_BYTES / 16] __attribute__((aligned(128)));
    const uint group = get_group_id(0), item = get_local_id(0);
    uint member = 0, number = 0;
    _Pragma("unroll") for (int i = 0; i < MOST_MEMBERS; i++)
        if (schedule.members[i] < (group + 1) << ROW_BITS) member = schedule.members[i], number = i;
    const uint first = member >> ROW_BITS, row = member % (1u << ROW_BITS);

    if (item < width) {
        ulong word = table[row * width + item];
        const int slot = slots[number * width + item];
        BUFFERS(PICK_BUFFER)
        arguments[item] = word;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    switch ((int)arguments[0]) { MEMBERS }

    // The last work-group of all sets the count back to 0.
    asm volatile("barrier.sync 1;" ::: "memory");
    if (item == 0)
        asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" :: "l"(finished), "r"((uint)get_num_groups(0) - 1) : "memory");
}
