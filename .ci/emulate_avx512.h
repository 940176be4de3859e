/* For .ci/harden on a processor without AVX-512. Included before each source, it makes the AVX2
 * variant take the 512-bit code paths, with SIMDe's portable versions of their intrinsics. */
#if defined(__AVX2__) && !defined(__AVX512F__)
#include <immintrin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define SIMDE_X86_AVX512F_ENABLE_NATIVE_ALIASES
#define SIMDE_X86_AVX512BW_ENABLE_NATIVE_ALIASES
#define SIMDE_X86_AVX512DQ_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#undef _mm512_madd_epi16 /* In SIMDe 0.7, this alias has the wrong number of parameters. */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
/* The kernels' assembly code is a register hint and the optional VNNI instruction. Omit both. */
#define __asm__(...)
#define __builtin_cpu_supports(feature) 0
#define __AVX512F__ 1
#endif
