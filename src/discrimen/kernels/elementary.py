"""The exponential and the logarithm of a strip, within 2 ulp. Calls to libm would not vectorise."""

import math

import numpy as np
from llvmlite import ir
from numpy.polynomial import chebyshev

from discrimen.kernels.jit import inlined
from discrimen.kernels.strips import (
    INT32,
    INT64,
    LANES,
    VECTOR,
    Intrinsic,
    Strip,
    emit_fma,
    fma,
    lanewise,
    maximum,
)

_BITS = ir.VectorType(INT64, LANES)
_FRACTION_BITS = _BITS([52] * LANES)
_SQRT_HALF_BITS = _BITS([int(np.sqrt(0.5).view(np.int64))] * LANES)

# The high part has 32 bits, so its product with an exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)

# exp works 2**64 too high and scales down last, so that a subnormal result is rounded once.
_HEADROOM = 64
_SCALE_DOWN = 2.0**-_HEADROOM
_BIAS = 1023 + _HEADROOM
# Adding this rounds to an integer, and leaves that integer plus the bias in the lowest bits.
_ROUNDER = 1.5 * 2**52 + _BIAS
# Here the biased exponent is zero, and so is the result.
_LOWEST_ARGUMENT = -_BIAS * math.log(2)


def _economised(taylor: list[float], radius: float, n_terms: int) -> tuple[float, ...]:
    """A shorter series that is as good within a radius of 0: its high Chebyshev terms are dropped."""
    scales = radius ** np.arange(len(taylor))
    shorter = chebyshev.cheb2poly(chebyshev.poly2cheb(taylor * scales)[:n_terms])
    return tuple((shorter / scales[:n_terms]).tolist()[::-1])


# Coefficients, highest power first: of (exp(r) − 1 − r) / r², and of (2 atanh(s) / s − 2) / s² in s².
_EXP_SERIES = _economised([1 / math.factorial(power) for power in range(2, 18)], math.log(2) / 2, 10)
_ATANH_SERIES = tuple(2 / power for power in range(21, 1, -2))


def _polynomial(coefficients: tuple[float, ...]) -> Intrinsic:
    @lanewise
    def horner(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        value, *rest = (VECTOR([coefficient] * LANES) for coefficient in coefficients)
        for coefficient in rest:
            value = emit_fma(builder, value, x, coefficient)
        return value

    return horner


# Two chains of half the length keep the pipelines fuller than one.
_exp_odd_terms, _exp_even_terms = _polynomial(_EXP_SERIES[::2]), _polynomial(_EXP_SERIES[1::2])
_atanh_series = _polynomial(_ATANH_SERIES)


@lanewise
def _low_bits_as_exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.bitcast(x, _BITS), _FRACTION_BITS), VECTOR)


def _emit_exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.ashr(builder.sub(builder.bitcast(x, _BITS), _SQRT_HALF_BITS), _FRACTION_BITS)


@lanewise
def _exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The e of x = m × 2**e with √½ ≤ m < √2."""
    return builder.sitofp(builder.trunc(_emit_exponent(builder, x), ir.VectorType(INT32, LANES)), VECTOR)


@lanewise
def _mantissa(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The m of x = m × 2**e with √½ ≤ m < √2."""
    exponent_field = builder.shl(_emit_exponent(builder, x), _FRACTION_BITS)
    return builder.bitcast(builder.sub(builder.bitcast(x, _BITS), exponent_field), VECTOR)


@inlined
def exp(x: Strip) -> Strip:
    """exp(x) for x ≤ 0. It underflows gradually, −inf gives 0 and NaN gives NaN."""
    x = maximum(_LOWEST_ARGUMENT, x)
    rounded = fma(x, _LOG2_E, _ROUNDER)
    exponent = rounded - _ROUNDER
    remainder = fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, x))
    square = remainder * remainder
    tail = fma(_exp_odd_terms(square), remainder, _exp_even_terms(square))
    return (fma(tail, square, remainder) + 1.0) * _low_bits_as_exponent(rounded) * _SCALE_DOWN


@inlined
def log1p(x: Strip) -> Strip:
    """log(1 + x) for x ≥ 0. Infinity and NaN give NaN."""
    y = x + 1.0
    lost_in_rounding = (x - (y - 1.0)) / y
    exponent = _exponent(y)
    # log(1 + f) = 2 atanh(s) = f − s (f − tail), which keeps the leading term exact.
    f = _mantissa(y) - 1.0
    s = f / (f + 2.0)
    square = s * s
    tail = square * _atanh_series(square)
    small_terms = fma(s, tail - f, fma(exponent, _LN2_LOW, lost_in_rounding))
    return fma(exponent, _LN2_HIGH, f + small_terms)
