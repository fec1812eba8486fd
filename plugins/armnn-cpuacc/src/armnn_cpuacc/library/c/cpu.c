/* Whether this CPU can run the kernels. This file itself is compiled for the oldest of them. */

/* On x86-64, a bit of CPUID. On AArch64, `leaf` names a word of the auxiliary vector. */
struct feature {
    unsigned leaf, subleaf, word, bit;
};

static const struct feature features[] = FEATURES;

#ifdef __x86_64__

#define REQUEST_PERMISSION 0x1023
#define TILE_DATA 18

static bool has_feature(struct feature feature) {
    unsigned words[4] = {0};
    __get_cpuid_count(feature.leaf, feature.subleaf, words, words + 1, words + 2, words + 3);
    return words[feature.word] >> feature.bit & 1;
}

/* OSXSAVE is among the features, so XGETBV exists. */
static bool has_registers(void) {
    unsigned enabled, high;
    __asm__ volatile("xgetbv" : "=a"(enabled), "=d"(high) : "c"(0));
    if ((enabled & REGISTER_STATE) != REGISTER_STATE)
        return false;
    return !USES_AMX || syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

#else

static bool has_feature(struct feature feature) {
    return getauxval(feature.leaf) >> feature.bit & 1;
}

static bool has_registers(void) {
    return true;
}

#endif

static bool is_supported_cpu(void) {
    for (size_t index = 0; index < sizeof features / sizeof *features; index++)
        if (!has_feature(features[index]))
            return false;
    return has_registers();
}
