"""The strip: `WIDTH` float64 values that compiled code holds in a few vector registers.

Strips add, subtract, multiply and divide lane by lane, with each other and with scalars. In memory, any
C-contiguous float64 array is a sequence of strips.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from discrimen.kernels.target import GEOMETRY

Strip: TypeAlias = Any  # exists only in compiled code
Floats: TypeAlias = NDArray[np.floating[Any]]
Intrinsic: TypeAlias = Callable[..., Any]

LANES, REGISTERS = GEOMETRY
WIDTH = LANES * REGISTERS
CACHE_LINE = 64

INT32, INT64 = ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_STRIP = ir.ArrayType(VECTOR, REGISTERS)


class _StripType(types.Type):  # type: ignore[misc]
    pass


strip = _StripType("Strip")
register_model(_StripType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _STRIP))


def new_strips(*shape: int) -> Floats:
    """Zeros of shape ``(*shape, WIDTH)`` that start on a cache line, so that no vector straddles two."""
    n_cells = math.prod(shape) * WIDTH
    memory = np.zeros(n_cells + CACHE_LINE // 8)
    start = -memory.ctypes.data % CACHE_LINE // 8
    return memory[start : start + n_cells].reshape(*shape, WIDTH)


def instruction(returns: types.Type) -> Callable[[Intrinsic], Intrinsic]:
    """Turn ``emit(builder, *values)``, which writes LLVM code, into a function for compiled code.

    An array argument reaches `emit` as a pointer to its first element.
    """

    def decorate(emit: Intrinsic) -> Intrinsic:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]) -> Any:
            operands = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            result = emit(builder, *operands)
            return context.get_dummy_value() if returns is types.none else result

        @functools.wraps(emit)
        def define(_: Any, *arguments: types.Type) -> Any:
            return returns(*arguments), generate

        return intrinsic(define)

    return decorate


def call_llvm(builder: ir.IRBuilder, name: str, returns: ir.Type, *values: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(INT32, LANES)(lanes))


def splat(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, first, first, [0] * LANES)


def join(builder: ir.IRBuilder, vectors: Sequence[ir.Value]) -> ir.Value:
    return cgutils.pack_array(builder, vectors)


def _vectors(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    if value.type == _STRIP:
        return list(cgutils.unpack_tuple(builder, value))
    return [splat(builder, value)] * REGISTERS


def _on_each_vector(emit: Intrinsic) -> Intrinsic:
    @functools.wraps(emit)
    def emit_all(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        operands = zip(*(_vectors(builder, value) for value in values), strict=True)
        return join(builder, [emit(builder, *vectors) for vectors in operands])

    return emit_all


def lanewise(emit: Intrinsic) -> Intrinsic:
    """Turn ``emit(builder, *vectors)`` into a function of strips and float64 scalars."""
    return instruction(strip)(_on_each_vector(emit))


def _define_operator(operation: Intrinsic, emit: Intrinsic) -> None:
    pairs = [(strip, strip), (strip, types.float64), (types.float64, strip)]
    type_callable(operation)(lambda _: lambda a, b: strip if (a, b) in pairs else None)
    for pair in pairs:
        lower_builtin(operation, *pair)(
            lambda _, builder, __, values: _on_each_vector(emit)(builder, *values)
        )


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@lanewise
def broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return value


def emit_fma(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    """``a * b + c``, in one instruction where the processor has it."""
    return call_llvm(builder, f"llvm.fmuladd.v{LANES}f64", VECTOR, a, b, c)


fma = lanewise(emit_fma)


@lanewise
def maximum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The larger of the two, or `b` if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@lanewise
def absolute(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return call_llvm(builder, f"llvm.fabs.v{LANES}f64", VECTOR, x)


@lanewise
def zero_if_missing(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """And otherwise NaN."""
    is_missing = builder.fcmp_unordered("uno", x, x)
    return builder.select(is_missing, VECTOR([0.0] * LANES), VECTOR([np.nan] * LANES))


def _vector_pointers(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> list[ir.Value]:
    strips = builder.bitcast(array, _STRIP.as_pointer())
    return [builder.gep(strips, [index, INT32(register)], inbounds=True) for register in range(REGISTERS)]


def load_vectors(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> list[ir.Value]:
    return [builder.load(at, align=8) for at in _vector_pointers(builder, array, index)]


@instruction(strip)
def load(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    """Strip number `index` of an array."""
    return join(builder, load_vectors(builder, array, index))


@instruction(types.none)
def store(builder: ir.IRBuilder, array: ir.Value, index: ir.Value, value: ir.Value) -> None:
    for at, vector in zip(_vector_pointers(builder, array, index), _vectors(builder, value), strict=True):
        builder.store(vector, at, align=8)


@instruction(types.float64)
def element(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    """``array.flat[index]``, without the test for a negative index."""
    return builder.load(builder.gep(array, [index], inbounds=True))


@instruction(types.intp)
def address_of(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    return builder.ptrtoint(builder.gep(array, [index]), INT64)


@instruction(types.none)
def prefetch(builder: ir.IRBuilder, address: ir.Value) -> None:
    """Start loading a cache line into the second-level cache. Any address is harmless."""
    pointer = builder.inttoptr(address, cgutils.voidptr_t)
    for_reading, second_level, as_data = INT32(0), INT32(2), INT32(1)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, second_level, as_data)
