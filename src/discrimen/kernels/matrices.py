"""Read and write a matrix of any real type and layout where it lies.

Type and strides are run-time values, so each kernel is compiled once and nothing is copied beforehand.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from discrimen.kernels.strips import (
    INT32,
    INT64,
    LANES,
    REGISTERS,
    VECTOR,
    call_llvm,
    instruction,
    join,
    load_vectors,
    shuffle,
    splat,
    strip,
)

_CELL_TYPES = [np.dtype(code) for code in ("f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?")]
_NO_STEP = np.iinfo(np.intp).min
_DOUBLE = ir.DoubleType()
_FLOATS = [_DOUBLE, ir.FloatType()]


class Matrix(NamedTuple):
    """Where the cells of a matrix are. It does not keep the matrix alive."""

    address: int
    n_rows: int
    n_columns: int
    row_step: int  # in bytes
    column_step: int
    cell_type: int
    vector_step: int  # cells this far apart can be read as vectors


def is_readable(matrix: NDArray[Any]) -> bool:
    """False for rare types such as float16 or swapped bytes, which NumPy has to convert first."""
    return matrix.dtype in _CELL_TYPES


def as_float64(matrix: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):  # a long double that overflows is one more infinite cell
        return matrix.astype(np.float64)


def as_matrix(matrix: NDArray[Any]) -> Matrix:
    n_rows, n_columns = matrix.shape
    row_step, column_step = matrix.strides
    cell_type = _CELL_TYPES.index(matrix.dtype)
    vector_step = matrix.itemsize if matrix.dtype.kind == "f" else _NO_STEP
    return Matrix(matrix.ctypes.data, n_rows, n_columns, row_step, column_step, cell_type, vector_step)


def _field(builder: ir.IRBuilder, table: ir.Value, name: str) -> ir.Value:
    return builder.extract_value(table, Matrix._fields.index(name))


def _switch(
    builder: ir.IRBuilder, index: ir.Value, n_cases: int, emit: Callable[[int], ir.Value]
) -> ir.Value:
    """Emit each case on a branch of its own, and return the value of the one that `index` selects."""
    branches = [builder.append_basic_block() for _ in range(n_cases)]
    end = builder.append_basic_block()
    switch = builder.switch(index, branches[0])
    outcomes = []
    for case, branch in enumerate(branches):
        switch.add_case(case, branch)
        builder.position_at_end(branch)
        outcomes.append((emit(case), builder.block))
        builder.branch(end)
    builder.position_at_end(end)
    chosen = builder.phi(outcomes[0][0].type)
    for value, branch in outcomes:
        chosen.add_incoming(value, branch)
    return chosen


def _for_float_type(builder: ir.IRBuilder, table: ir.Value, emit: Callable[[ir.Type], ir.Value]) -> ir.Value:
    return _switch(builder, _field(builder, table, "cell_type"), 2, lambda case: emit(_FLOATS[case]))


def _emit_address(builder: ir.IRBuilder, table: ir.Value, row: ir.Value, column: ir.Value) -> ir.Value:
    down = builder.mul(row, _field(builder, table, "row_step"))
    across = builder.mul(column, _field(builder, table, "column_step"))
    return builder.add(builder.add(_field(builder, table, "address"), across), down)


cell_address = instruction(types.intp)(_emit_address)


def _load(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


@instruction(types.float64)
def read_cell(builder: ir.IRBuilder, table: ir.Value, row: ir.Value, column: ir.Value) -> ir.Value:
    address = _emit_address(builder, table, row, column)

    def read(case: int) -> ir.Value:
        dtype = _CELL_TYPES[case]
        if dtype.kind == "f":
            return builder.fpext(_load(builder, address, _FLOATS[case]), _DOUBLE)
        convert = builder.sitofp if dtype.kind == "i" else builder.uitofp
        return convert(_load(builder, address, ir.IntType(8 * dtype.itemsize)), _DOUBLE)

    return _switch(builder, _field(builder, table, "cell_type"), len(_CELL_TYPES), read)


@instruction(types.none)
def write_cell(
    builder: ir.IRBuilder, table: ir.Value, row: ir.Value, column: ir.Value, value: ir.Value
) -> None:
    """Write to a table of floats."""
    address = _emit_address(builder, table, row, column)

    def write(kind: ir.Type) -> ir.Value:
        builder.store(builder.fptrunc(value, kind), builder.inttoptr(address, kind.as_pointer()))
        return value

    _for_float_type(builder, table, write)


def _vector_pointers(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> list[ir.Value]:
    first = builder.inttoptr(address, ir.VectorType(kind, LANES).as_pointer())
    return [builder.gep(first, [INT32(register)]) for register in range(REGISTERS)]


@instruction(strip)
def read_strip(builder: ir.IRBuilder, table: ir.Value, address: ir.Value) -> ir.Value:
    """`WIDTH` floats that lie side by side."""

    def read(kind: ir.Type) -> ir.Value:
        pointers = _vector_pointers(builder, address, kind)
        return join(builder, [builder.fpext(builder.load(at, align=1), VECTOR) for at in pointers])

    return _for_float_type(builder, table, read)


@instruction(strip)
def read_short_strip(builder: ir.IRBuilder, table: ir.Value, address: ir.Value, count: ir.Value) -> ir.Value:
    """`count` floats that lie side by side, then zeros. The memory after them is not touched."""

    def read(kind: ir.Type) -> ir.Value:
        cells = ir.VectorType(kind, LANES)
        name = f"llvm.masked.load.v{LANES}{kind.intrinsic_name}.p0"
        vectors = []
        pointers = _vector_pointers(builder, address, kind)
        for register, pointer in enumerate(pointers):
            # Even a load that is wholly masked out waits for its cache line.
            at = builder.select(
                builder.icmp_signed("<", INT64(register * LANES), count), pointer, pointers[0]
            )
            positions = ir.VectorType(INT64, LANES)([register * LANES + lane for lane in range(LANES)])
            wanted = builder.icmp_signed("<", positions, splat(builder, count))
            vectors.append(
                builder.fpext(call_llvm(builder, name, cells, at, INT32(1), wanted, cells(None)), VECTOR)
            )
        return join(builder, vectors)

    return _for_float_type(builder, table, read)


def _transpose(builder: ir.IRBuilder, square: list[ir.Value]) -> list[ir.Value]:
    """Swap the off-diagonal blocks of size 1, then 2, then 4."""
    size = 1
    while size < LANES:
        upper = [lane + (LANES - size if lane & size else 0) for lane in range(LANES)]
        lower = [lane + size for lane in upper]
        square = [
            shuffle(builder, square[row & ~size], square[row | size], lower if row & size else upper)
            for row in range(LANES)
        ]
        size *= 2
    return square


@instruction(types.UniTuple(strip, LANES))
def read_columns(builder: ir.IRBuilder, table: ir.Value, row: ir.Value, column: ir.Value) -> ir.Value:
    """`LANES` columns of `WIDTH` rows, one strip per column. The floats of a row lie side by side."""

    def read(kind: ir.Type) -> ir.Value:
        squares = []
        for register in range(REGISTERS):
            rows = [builder.add(row, INT64(register * LANES + lane)) for lane in range(LANES)]
            addresses = [_emit_address(builder, table, each, column) for each in rows]
            cells = [_load(builder, address, ir.VectorType(kind, LANES)) for address in addresses]
            squares.append(_transpose(builder, [builder.fpext(vector, VECTOR) for vector in cells]))
        return cgutils.pack_array(builder, [join(builder, vectors) for vectors in zip(*squares, strict=True)])

    return _for_float_type(builder, table, read)


@instruction(types.none)
def write_columns(
    builder: ir.IRBuilder, table: ir.Value, row: ir.Value, column: ir.Value, tile: ir.Value
) -> None:
    """The reverse of `read_columns`, from the strips of a tile that have the columns' numbers."""
    strips = [load_vectors(builder, tile, builder.add(column, INT64(lane))) for lane in range(LANES)]

    def write(kind: ir.Type) -> ir.Value:
        cells = ir.VectorType(kind, LANES)
        for register, square in enumerate(zip(*strips, strict=True)):
            for lane, vector in enumerate(_transpose(builder, list(square))):
                at = _emit_address(builder, table, builder.add(row, INT64(register * LANES + lane)), column)
                builder.store(
                    builder.fptrunc(vector, cells), builder.inttoptr(at, cells.as_pointer()), align=1
                )
        return row

    _for_float_type(builder, table, write)
