// The strip: WIDTH doubles that the compiler keeps in a few vector registers. Start reading here.
//
// Strips add, subtract, multiply and divide lane by lane, with each other and with scalars, and `x[3]` is
// one lane. So the loops are written once, and compiled once for each instruction set.
//
// The library allocates nothing, keeps no state and calls no other library. It trusts every shape and
// index that it is given: the Python module that calls a function checks them first.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// LANES doubles fill one register, and a strip is REGISTERS of them. The product loop in products.h keeps
// GROUP strips of sums in registers, with room left for its operands. GROUP must divide WIDTH.
#if defined(__AVX512F__)
#define LANES 8
#define REGISTERS 4
#elif defined(__AVX2__)
#define LANES 4
#define REGISTERS 2
#elif defined(__ARM_NEON)
#define LANES 2
#define REGISTERS 4
#else
#define LANES 2
#define REGISTERS 2
#endif

// The lanes are usually rows, of which there are plenty. A file whose lanes are columns or classes would
// leave most of a long strip empty, so it asks for shorter ones before it includes any header.
#if defined(ONE_REGISTER_STRIPS)
#define WIDTH LANES
#elif defined(SHORT_STRIPS) && LANES == 8
#define WIDTH 16
#define GROUP 8
#else
#define WIDTH (LANES * REGISTERS)
#define GROUP 4
#endif

// The most strips that are multiplied in one go. They must stay in the first-level cache.
#define DEPTH 64
#define CACHE_LINE 64

// A function that Python calls. library.py repeats its signature.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

// A function that is compiled into each of its callers, so that its strips stay in registers.
#define INLINE static inline __attribute__((always_inline))
// An array stays in registers only if every loop over it is unrolled.
#define UNROLLED _Pragma("GCC unroll 16")

typedef ptrdiff_t intp; // NumPy's type for sizes and indices

// Any array of doubles may be read as strips, and the reverse.
typedef double strip __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));
// The bits of a strip. Comparing strips gives one of these, with all bits set in the lanes where it holds.
typedef int64_t strip_bits __attribute__((vector_size(8 * WIDTH)));

INLINE intp min(intp a, intp b) { return a < b ? a : b; }

INLINE intp divide_up(intp count, intp size) { return (count + size - 1) / size; }

INLINE intp round_up(intp count, intp size) { return divide_up(count, size) * size; }

INLINE strip broadcast(double value) { return value - (strip){0}; }

// Lane by lane, `condition ? a : b`.
INLINE strip where(strip_bits condition, strip a, strip b) {
    return (strip)((condition & (strip_bits)a) | (~condition & (strip_bits)b));
}

// These two give `b` where either is NaN.
INLINE strip maximum(strip a, strip b) { return where(a > b, a, b); }

INLINE strip minimum(strip a, strip b) { return where(a < b, a, b); }

INLINE strip absolute(strip x) { return (strip)((strip_bits)x & INT64_MAX); }

// Start loading a cache line into the second-level cache. Any address is harmless.
INLINE void prefetch(intp address) { __builtin_prefetch((const void *)address, 0, 2); }

// The same into the first-level cache, for memory that is needed in a moment.
INLINE void prefetch_near(intp address) { __builtin_prefetch((const void *)address, 0, 3); }

// The first cache line in some scratch memory, so that no register's load straddles two lines.
INLINE strip *aligned_strips(void *scratch) { return (strip *)round_up((intp)scratch, CACHE_LINE); }
