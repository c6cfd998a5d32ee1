// The exponential and the logarithm of a strip, within 2 ulp. The C library's take one number at a time.
#pragma once

#include "strips.h"

typedef uint64_t unsigned_bits __attribute__((vector_size(8 * WIDTH)));

#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
// Adding this to a number rounds it to an integer, and leaves that integer in the lowest bits.
#define ROUNDER 0x1.8p52

// log(2) in two parts. The first has 32 bits, so its product with an exponent is exact.
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 1.9082149292705877e-10
#define LOG2_E 1.4426950408889634

// Horner's rule, on every `step`-th coefficient. The highest power comes first.
INLINE strip polynomial(strip x, const double *coefficients, int count, int step) {
    strip value = broadcast(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++) value = value * x + coefficients[i * step];
    return value;
}

// exp(x) = 2^n (1 + excess), where n is an integer and |log(1 + excess)| <= log(2) / 2.
typedef struct {
    strip power_of_two; // 2^(n + headroom)
    strip excess;
} Exponential;

INLINE Exponential split_exp(strip x, double headroom) {
    // (exp(r) - 1 - r) / r^2: Taylor's series to r^15, less its Chebyshev terms past the ninth.
    static const double series[10] = {2.510520706462833e-08,  2.7620076916090204e-07, 2.755725542387987e-06,
                                      2.4801521319879723e-05, 0.0001984126987480218,  0.001388888891719859,
                                      0.00833333333332614,    0.04166666666662416,    0.1666666666666667,
                                      0.5000000000000001};
    const double bias = EXPONENT_BIAS + headroom;
    // At this floor the biased exponent is zero, and so is the power of two.
    x = maximum(broadcast(-bias / LOG2_E), x);

    strip rounded = x * LOG2_E + (ROUNDER + bias);
    strip n = rounded - (ROUNDER + bias);
    strip r = x - n * LN2_HIGH;
    r = r - n * LN2_LOW;

    // Two chains of half the length keep the processor busier than one.
    strip square = r * r;
    strip tail = polynomial(square, series, 5, 2) * r + polynomial(square, series + 1, 5, 2);
    return (Exponential){(strip)((unsigned_bits)rounded << FRACTION_BITS), tail * square + r};
}

// exp(x) for x <= 600. It underflows gradually, -inf gives 0 and NaN gives NaN.
INLINE strip strip_exp(strip x) {
    // The work is done 2^64 too high and scaled down last, so that a subnormal result is rounded once.
    Exponential parts = split_exp(x, 64);
    return (parts.excess + 1.0) * parts.power_of_two * 0x1p-64;
}

// exp(x) - 1 for x <= 700, within 3 ulp.
INLINE strip strip_expm1(strip x) {
    Exponential parts = split_exp(x, 0);
    return parts.power_of_two * parts.excess + (parts.power_of_two - 1.0);
}

// log(y + correction) for a normal, positive y and a correction within its last digit.
//
// With y = 2^n (1 + f) and sqrt(1/2) <= 1 + f < sqrt(2), it is n log(2) + 2 atanh(s), where s = f / (f + 2).
INLINE strip corrected_log(strip y, strip correction) {
    // (2 atanh(s) / s - 2) / s^2, in powers of s^2.
    static const double series[10] = {2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13,
                                      2.0 / 11, 2.0 / 9,  2.0 / 7,  2.0 / 5,  2.0 / 3};
    const uint64_t one = (uint64_t)EXPONENT_BIAS << FRACTION_BITS;
    const uint64_t root_of_half = 0x3fe6a09e667f3bcd;

    unsigned_bits biased_n = ((unsigned_bits)y + (one - root_of_half)) >> FRACTION_BITS;
    strip n = (strip)(biased_n | (unsigned_bits)broadcast(ROUNDER)) - (ROUNDER + EXPONENT_BIAS);
    strip f = (strip)((unsigned_bits)y + one - (biased_n << FRACTION_BITS)) - 1.0;

    // 2 atanh(s) = f - s (f - tail), which keeps the leading term exact.
    strip s = f / (f + 2.0);
    strip square = s * s;
    strip tail = square * polynomial(square, series, 10, 1);
    strip small_terms = s * (tail - f) + (n * LN2_LOW + correction / y);
    return n * LN2_HIGH + (f + small_terms);
}

// log(1 + x) for x >= 0. Infinity and NaN give NaN.
INLINE strip strip_log1p(strip x) {
    strip y = x + 1.0;
    strip lost_in_rounding = x - (y - 1.0);
    return corrected_log(y, lost_in_rounding);
}
