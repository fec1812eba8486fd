/* A QEMU plugin (API version 1, QEMU 7.2 to 8.2) that estimates AArch64 cycles.
 *
 * It models the issue slots of a Cortex-A76: four instructions a cycle, of which two may be vector
 * arithmetic and two may be 128-bit memory accesses. A basic block costs what its tightest limit
 * allows. Latencies, caches and branch misses are left out.
 *
 * Each getpgid() of the guest prints the running total to the standard output. */
#include <stdint.h>
#include <stdio.h>

/* Debian has no package with QEMU's header. */
struct block;
struct instruction;
size_t qemu_plugin_tb_n_insns(const struct block *);
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t index);
const void *qemu_plugin_insn_data(const struct instruction *);
void qemu_plugin_register_vcpu_tb_exec_inline(struct block *, int op, void *total, uint64_t term);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, void *callback);

enum { INLINE_ADD = 0, GETPGID = 155, WIDTH = 4, PIPES = 2, SVE_HALVES = 2 };

int qemu_plugin_version = 1;
static uint64_t slots;

static unsigned bits(uint32_t code, int high, int low) {
    return code >> low & ((2u << (high - low)) - 1);
}

/* The classes are those of the top level of the A64 encoding, in bits 28 to 25. */
static int is_sve(uint32_t code) { return bits(code, 28, 25) == 2; }

static unsigned vector_operations(uint32_t code) {
    if (is_sve(code)) return bits(code, 31, 31) ? 0 : SVE_HALVES;
    return bits(code, 27, 25) == 7;
}

static unsigned memory_accesses(uint32_t code) {
    if (is_sve(code)) return bits(code, 31, 31) ? SVE_HALVES : 0;
    if (!bits(code, 27, 27) || bits(code, 25, 25)) return 0;
    if (bits(code, 31, 25) == 0x56) return 2; /* LDP and STP of whole vectors. */
    if (bits(code, 31, 31) || bits(code, 29, 24) != 0x0C) return 1;
    switch (bits(code, 15, 13)) { /* LD1 to LD4 and their stores, by how many registers. */
        case 0: case 1: return 4;
        case 2: return 3;
        case 3: return bits(code, 12, 12) ? 1 : 3;
        default: return 2;
    }
}

static uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static void price(uint64_t plugin, struct block *block) {
    uint64_t length = qemu_plugin_tb_n_insns(block), arithmetic = 0, memory = 0;
    for (size_t index = 0; index < length; index++) {
        const uint32_t *code = qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, index));
        arithmetic += vector_operations(*code);
        memory += memory_accesses(*code);
    }
    uint64_t cost = larger(length, larger(arithmetic, memory) * WIDTH / PIPES);
    qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, &slots, cost);
}

static void report(uint64_t plugin, unsigned cpu, int64_t system_call) {
    if (system_call == GETPGID) dprintf(1, "%lu\n", slots / WIDTH);
}

int qemu_plugin_install(uint64_t plugin, const void *qemu, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, price);
    qemu_plugin_register_vcpu_syscall_cb(plugin, report);
    return 0;
}
