"""The C library: its builds, its functions' signatures, and how arrays are handed to it.

ctypes releases the GIL for each call. The C trusts its arguments, so arrays reach it only through
`pointer_to` and `table_of`.
"""

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import c_double, c_ssize_t, c_void_p
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from discrimen.kernels.threads import row_blocks

Floats: TypeAlias = NDArray[np.floating[Any]]

# Each build's file and name, with the level of processor that it needs: see `best_build` in c/machine.c.
# A platform has either NEON alone, or the others.
BUILDS = {"neon": ("NEON", 0), "baseline": ("baseline", 0), "avx2": ("AVX2", 1), "avx512": ("AVX-512", 2)}
CACHE_LINE = 64
_STACKED_CELLS = 2**16

# In the order of the enum in c/tables.h.
CELL_TYPES = {
    np.dtype(name): number
    for number, name in enumerate(["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "bool"])
}

# A letter for each argument: a pointer, an integer or a double. After the arrow, what comes back.
SIGNATURES = {
    # machine.c
    "strip_width": "->i",
    "group_size": "->i",
    "product_depth": "->i",
    "best_build": "->i",
    "repeat_multiply_adds": "pi->",
    "read_four_streams": "pi->",
    # scores.c
    "score_given": "ppp->i",
    "score_linear": "ppppppi->i",
    "score_diagonal": "pppppi->i",
    "score_triangular": "pppppi->i",
    "score_shared": "pppppp->i",
    "pack_triangles": "piip->",
    # moments.c
    "panel_width": "->i",
    "panel_group_size": "->i",
    "sort_by_class": "piipp->i",
    "sum_subtotal": "pppp->",
    "merge_subtotal": "pipp->",
    "mirror": "pii->",
    # cholesky.c
    "invert_triangle": "ppp->",
    "invert_cholesky": "pppd->i",
    "solve_cholesky": "ppppp->i",
    # averages.c
    "average_posteriors": "pppp->i",
    # yeo_johnson.c
    "transform_powers": "pppppp->",
    # marginals.c
    "register_lanes": "->i",
    "integrate_missing": "ppppp->",
    # landmarks.c
    "compare_with_landmarks": "pppp->",
    "interpolate": "piipipp->",
    # trees.c
    "find_bins": "piipip->",
    "sum_trees": "ppiiipp->",
    # slices.c
    "scatter_slices": "ppippp->",
    "pool_scatter": "ppi->",
    "factor_slices": "pp->",
    "solve_slices": "ppi->",
    "invert_diagonal": "ppp->",
    # tree_growing.c
    "grow_trees": "pipppp->",
    # elementary.c
    "apply_exp": "pi->",
    "apply_expm1": "pi->",
    "apply_log1p": "pi->",
}
_C_TYPES = {"p": c_void_p, "i": c_ssize_t, "d": c_double}


class Library:
    """One build. `c` has its functions, and the sizes are those that c/strips.h explains."""

    def __init__(self, name: str, functions: Any) -> None:
        self.name = name
        self.c = functions
        self.width: int = functions.strip_width()
        self.group: int = functions.group_size()
        self.depth: int = functions.product_depth()
        # The moments have strips of their own.
        self.panel_width: int = functions.panel_width()
        self.panel_group: int = functions.panel_group_size()

    @classmethod
    def load(cls, name: str, path: Path) -> "Library":
        functions = ctypes.CDLL(str(path))
        for function_name, signature in SIGNATURES.items():
            arguments, result = signature.split("->")
            function = getattr(functions, function_name)
            function.argtypes = [_C_TYPES[letter] for letter in arguments]
            function.restype = _C_TYPES[result] if result else None
        return cls(name, functions)

    def whole_groups(self, count: int) -> int:
        """The count, rounded up to a multiple of the group."""
        return divide_up(count, self.group) * self.group

    def scratch(self, n_strips: int) -> Floats:
        """Memory for so many strips, wherever the C finds its first cache line. It is not cleared."""
        return np.empty(n_strips * self.width + CACHE_LINE // 8)

    def zero_strips(self, n_strips: int) -> Floats:
        """Zeros of shape (n_strips, width) that start on a cache line."""
        return aligned_zeros(n_strips * self.width).reshape(n_strips, self.width)


def runnable_builds(folder: Path) -> dict[str, Path]:
    """The builds in a folder that this processor can run, the fastest last."""
    found = [(*build, path) for stem, build in BUILDS.items() for path in folder.glob(f"discrimen_{stem}.*")]
    plainest = [(name, path) for name, level, path in found if level == 0]
    if not plainest:
        raise ImportError(
            f"discrimen's compiled kernels are not in {folder}. Installing builds them: "
            "run `pip install .` in the source folder, or `pip install --editable .` to work on it."
        )
    best_level = Library.load(*plainest[0]).c.best_build()
    return {name: path for name, level, path in found if level <= best_level}


FOLDER = Path(__file__).parent / "lib"
_active = Library.load(*runnable_builds(FOLDER).popitem())


def active() -> Library:
    """The fastest build that this processor can run."""
    return _active


def divide_up(count: int, size: int) -> int:
    return -(-count // size)


def aligned_zeros(n_cells: int) -> Floats:
    """Zeros that start on a cache line."""
    memory = np.zeros(n_cells + CACHE_LINE // 8)
    bytes_to_next_line = -address_of(memory) % CACHE_LINE
    start = bytes_to_next_line // memory.itemsize
    return memory[start : start + n_cells]


def check_shape(array: NDArray[Any], *shape: int) -> None:
    if array.shape != shape:
        raise ValueError(f"Expected an array of shape {shape}, not {array.shape}.")


def check_output(array: NDArray[Any], *shape: int) -> None:
    """For an array that the caller gives to be filled."""
    check_shape(array, *shape)
    if array.dtype != np.float64 or not array.flags.writeable:
        raise ValueError("An array that is to be filled must be float64 and writeable.")


def plain(values: ArrayLike, *shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """The values as C's own array of this type, copied only if need be. They must have the shape."""
    array = np.asarray(values, dtype, order="C")
    check_shape(array, *shape)
    return array if array.flags.aligned else array.copy()


def in_stacks(matrices: Sequence[Floats], size: int, multiple: int = 1) -> Iterator[tuple[slice, Floats]]:
    """Some (size, size) matrices as plain arrays of several each, with the place of each array among them.

    Small matrices then take few calls, and large ones little memory. An array has a `multiple` of matrices.
    """
    count = multiple * divide_up(_STACKED_CELLS, multiple * size * size)
    for block in row_blocks(len(matrices), count):
        yield block, plain(matrices[block], block.stop - block.start, size, size)


def address_of(array: NDArray[Any]) -> int:
    """Where an array starts. The caller keeps the array alive."""
    if array.flags.carray and array.size:
        # This takes a third of the time, which counts when a single row is scored.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data


def pointer_to(array: NDArray[Any]) -> c_void_p:
    """A pointer to a contiguous array, which keeps the array alive and cannot be pickled."""
    if not array.flags.c_contiguous:
        raise ValueError("Expected a contiguous array.")
    pointer = c_void_p(address_of(array))
    pointer.array = array  # type: ignore[attr-defined]
    return pointer


class Table(ctypes.Structure):
    """Where the cells of a matrix are, as in c/tables.h."""

    _fields_ = (
        ("address", c_void_p),
        ("n_rows", c_ssize_t),
        ("n_columns", c_ssize_t),
        ("row_step", c_ssize_t),
        ("column_step", c_ssize_t),
        ("cell_type", c_ssize_t),
    )


def table_of(matrix: NDArray[Any]) -> Table:
    """Describe a matrix that is `readable`. The caller keeps it alive."""
    n_rows, n_columns = matrix.shape
    return Table(address_of(matrix), n_rows, n_columns, *matrix.strides, CELL_TYPES[matrix.dtype])


def is_readable(matrix: NDArray[Any]) -> bool:
    """False for rare types such as float16 or swapped bytes, which NumPy has to convert first."""
    return matrix.dtype in CELL_TYPES


def readable(matrix: NDArray[Any]) -> NDArray[Any]:
    """The matrix itself, or a float64 copy if its type is rare."""
    if is_readable(matrix):
        return matrix
    with np.errstate(over="ignore"):  # A long double that overflows is one more infinite cell.
        return matrix.astype(np.float64)
