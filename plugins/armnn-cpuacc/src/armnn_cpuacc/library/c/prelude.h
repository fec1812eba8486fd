/* The start of a library's one translation unit. library/writer.py puts the files together, with
 * the macros and the data of the model. All but the interface is static, so that several libraries
 * link into one program. */
#define _GNU_SOURCE

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define CACHE_LINE 64
#define WORD(pointer) ((int64_t)(intptr_t)(pointer))

/* The weights and tables. They are mapped from the file, and so shared among processes. */
__asm__(".pushsection .rodata\n"
        ".balign 64\n"
        "armnn_constants:\n"
        ".incbin \"constants.bin\"\n"
        ".popsection\n");
extern const char armnn_constants[] __attribute__((visibility("hidden")));
#define AT(offset) ((const void *)(armnn_constants + (offset)))
