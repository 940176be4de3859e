#include "common/dispatch.h"

#include <stdlib.h>
#include <string.h>

_Thread_local int allocation_failed;

/* Each compilation of NAME/kernels.c defines one of these as KERNEL_TABLE, with its own type. */
extern const struct kernel_table kernels_baseline_32, kernels_baseline_64, kernels_avx2_32,
    kernels_avx2_64, kernels_avx512_32, kernels_avx512_64;

enum {
#if defined(__x86_64__)
    AVX512,
    AVX2,
#endif
    BASELINE,
    N_INSTRUCTION_SETS,
};

static const struct instruction_set {
    const char *name;
    const struct kernel_table *float32, *float64;
} INSTRUCTION_SETS[] = {
#if defined(__x86_64__)
    [AVX512] = {"avx512", &kernels_avx512_32, &kernels_avx512_64},
    [AVX2] = {"avx2", &kernels_avx2_32, &kernels_avx2_64},
#endif
    [BASELINE] = {"baseline", &kernels_baseline_32, &kernels_baseline_64},
};

/* Returns the index of the fastest supported instruction set. All later ones are supported too. */
static int detect_instruction_set(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
            return AVX512;
        return AVX2;
    }
#endif
    return BASELINE;
}

const char *get_instruction_set(int index)
{
    index += detect_instruction_set();
    return index < N_INSTRUCTION_SETS ? INSTRUCTION_SETS[index].name : NULL;
}

const void *find_kernel_table(int itemsize)
{
    const char *requested = getenv("WAVEMEDOIDS_ISA");
    for (int i = detect_instruction_set(); i < N_INSTRUCTION_SETS; i++) {
        const struct instruction_set *set = &INSTRUCTION_SETS[i];
        if (!requested || !*requested || !strcmp(requested, set->name))
            return itemsize == sizeof(float) ? set->float32 : set->float64;
    }
    return NULL;
}
