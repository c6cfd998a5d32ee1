// What Python needs to know of this build and this processor, and two loops that measure its limits.

#include "products.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

EXPORT intp strip_width(void) { return WIDTH; }

EXPORT intp group_size(void) { return GROUP; }

EXPORT intp product_depth(void) { return DEPTH; }

#ifdef __x86_64__
INLINE bool has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }
#endif

// The highest level that this processor can run: 0 for any, 1 for x86-64-v3 and 2 for x86-64-v4.
// Python asks the build of level 0.
EXPORT intp best_build(void) {
#ifdef __x86_64__
    unsigned basic, extended, other, unused;
    if (!__get_cpuid(1, &unused, &unused, &basic, &unused)) return 0;
    if (!__get_cpuid_count(7, 0, &unused, &extended, &unused, &unused)) return 0;
    if (!__get_cpuid(0x80000001, &unused, &unused, &other, &unused)) return 0;
    if (!has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE)) return 0;
    if (!has_all(extended, bit_AVX2 | bit_BMI | bit_BMI2) || !has_all(other, bit_LZCNT)) return 0;

    // The operating system must also save the wider registers when it switches threads.
    const unsigned avx_registers = 0x06;
    const unsigned avx512_registers = 0xe0;
    unsigned saved;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!has_all(saved, avx_registers)) return 0;
    unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    return has_all(extended, avx512) && has_all(saved, avx512_registers) ? 2 : 1;
#else
    return 0;
#endif
}

// For the benchmarks: `n_steps` multiply-adds on each of 6 strips, with no memory traffic.
EXPORT void repeat_multiply_adds(strip *strips, intp n_steps) {
    strip chains[6];
    UNROLLED
    for (int j = 0; j < 6; j++) chains[j] = strips[j];
    for (intp step = 0; step < n_steps; step++) {
        UNROLLED
        for (int j = 0; j < 6; j++) chains[j] = chains[j] * 0.5 + 1.0;
    }
    UNROLLED
    for (int j = 0; j < 6; j++) strips[j] = chains[j];
}

// For the benchmarks: sum the strips into the first. One stream alone would not keep the memory busy.
EXPORT void read_four_streams(strip *strips, intp n_strips) {
    intp quarter = n_strips / 4;
    strip total = broadcast(0.0);
    for (intp i = 0; i < quarter; i++)
        total += (strips[i] + strips[quarter + i]) + (strips[2 * quarter + i] + strips[3 * quarter + i]);
    strips[0] = total;
}

#ifdef _WIN32
// Windows expects these two of its C runtime, which is not linked.
int _fltused;

int DllMainCRTStartup(void *library, unsigned long reason, void *reserved) {
    (void)library, (void)reason, (void)reserved;
    return 1;
}
#endif
