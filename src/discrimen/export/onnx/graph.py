"""Building an ONNX graph by writing array arithmetic."""

import hashlib
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from discrimen.errors import InputError, Option

ML_DOMAIN = "ai.onnx.ml"
ML_OPSET = 2
# From this opset on, every reduction takes its axes as an input.
_AXES_AS_INPUT = 18
# Protobuf cannot hold a message of 2 GiB. The margin is for the framing of each part.
_MOST_BYTES = 2**31 - 2**24


class Graph:
    """Nodes and constants, gathered as they are used. Equal ones are stored once.

    The names that it makes up all start with `prefix`.
    """

    def __init__(self, prefix: str, opset: int) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}
        self.domains = {""}
        self._names = (f"{prefix}{number}" for number in count())
        self._constant_names: dict[bytes, str] = {}
        self._in_scope: ChainMap[bytes, Tensor] = ChainMap()
        self._size = 0

    def apply(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> "Tensor":
        """Add a node, and return its output. Its inputs are tensors, or arrays that become constants."""
        input_names = [self._name(value) for value in inputs]
        node = helper.make_node(operator, input_names, [output], **attributes)
        key = hashlib.sha256(node.SerializeToString()).digest()
        if key not in self._in_scope:
            node.output[0] = output or next(self._names)
            self._add(node)
            self._in_scope[key] = Tensor(self, node.output[0])
        return self._in_scope[key]

    def control(self, operator: str, inputs: Sequence[Any], n_outputs: int, **bodies: Any) -> list["Tensor"]:
        """Add an If or a Loop, and return its outputs."""
        outputs = [next(self._names) for _ in range(n_outputs)]
        self._add(helper.make_node(operator, [self._name(value) for value in inputs], outputs, **bodies))
        return [Tensor(self, name) for name in outputs]

    def body(
        self, build: Callable[..., Sequence["Tensor"]], takes: Sequence[int], gives: Sequence[int]
    ) -> onnx.GraphProto:
        """The subgraph that `build` makes, given the element types of its arguments and its results."""
        outer_nodes = self.nodes
        outer_size = self._size
        self.nodes = []
        # A subgraph can read the values around it, but nothing outside can read its own.
        self._in_scope = self._in_scope.new_child()

        inputs = [Tensor(self, next(self._names)) for _ in takes]
        outputs = [value.apply("Identity", output=next(self._names)) for value in build(*inputs)]

        nodes = self.nodes
        self.nodes = outer_nodes
        self._in_scope = self._in_scope.parents
        # These nodes will be counted again, within the one that holds them.
        self._size = max(outer_size, self._size - sum(node.ByteSize() for node in nodes))
        return helper.make_graph(
            nodes, next(self._names), _declared(inputs, takes), _declared(outputs, gives)
        )

    def reserve(self, n_bytes: int) -> None:
        """Count bytes towards the size of the file, and refuse the model once it is too large."""
        self._size += n_bytes
        if self._size > _MOST_BYTES:
            raise InputError(
                "This model is larger than the 2 GB that an ONNX file can hold. Use LDA, ",
                Option("diagonal", True),
                " or fewer features, or deploy the model file instead.",
            )

    def _add(self, node: onnx.NodeProto) -> None:
        # ONNX Runtime 1.20 names a fused node after its parts, and refuses two of one name.
        node.name = node.output[0]
        self.reserve(node.ByteSize())
        self.nodes.append(node)
        self.domains.add(node.domain)

    def _name(self, value: Any) -> str:
        """The name of a tensor, or of a constant that holds an array."""
        if isinstance(value, Tensor):
            return value.name
        array = np.asarray(value)
        key = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).digest()
        if key not in self._constant_names:
            name = next(self._names)
            self.reserve(array.nbytes + len(name))
            if array.dtype.kind == "U":
                array = array.astype(object)
            self.constants[name] = numpy_helper.from_array(array, name)
            self._constant_names[key] = name
        return self._constant_names[key]


def _declared(tensors: Sequence["Tensor"], kinds: Sequence[int]) -> list[onnx.ValueInfoProto]:
    """A loop's counter and its condition are scalars. Other shapes are left open."""
    return [
        helper.make_tensor_value_info(tensor.name, kind, None if kind == TensorProto.DOUBLE else [])
        for tensor, kind in zip(tensors, kinds, strict=True)
    ]


@dataclass(frozen=True)
class Tensor:
    """A value in a graph, with rows first. Reductions run along each row and keep its axis."""

    graph: Graph
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.apply(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self._arithmetic("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self._arithmetic("Sub", other)

    def __rsub__(self, other: Any) -> "Tensor":
        return (-self)._arithmetic("Add", other)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __mul__(self, other: Any) -> "Tensor":
        return self._arithmetic("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self._arithmetic("Div", other)

    def __floordiv__(self, other: float) -> "Tensor":
        return (self / other).apply("Floor")

    def __mod__(self, other: float) -> "Tensor":
        return self - self // other * other

    def __lt__(self, other: Any) -> "Tensor":
        return self.apply("Less", other)

    def __le__(self, other: Any) -> "Tensor":
        return self.apply("LessOrEqual", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self.apply("Greater", other)

    def __ge__(self, other: Any) -> "Tensor":
        return self.apply("GreaterOrEqual", other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return self.apply("And", other)

    def __or__(self, other: "Tensor") -> "Tensor":
        return self.apply("Or", other)

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def equals(self, other: Any) -> "Tensor":
        return self.apply("Equal", other)

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        """As `numpy.where`, with this tensor as the condition."""
        return self.apply("Where", if_true, if_false)

    def as_floats(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def as_integers(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.INT64)

    def is_number(self) -> "Tensor":
        """Only NaN differs from itself. IsNaN and IsInf lack float64 in older runtimes."""
        return self.equals(self)

    def all_finite(self) -> "Tensor":
        """(n_rows, 1) whether each row is free of NaN and infinity, for which x − x is NaN."""
        return (self - self).sum().equals(0.0)

    def times(self, matrix: Any, *, transposed: bool = False) -> "Tensor":
        """The matrix product."""
        return self.apply("Gemm", matrix, transB=int(transposed))

    def sum(self) -> "Tensor":
        return self.apply("ReduceSum", [1])

    def max(self) -> "Tensor":
        return self._reduce("ReduceMax", 1)

    def min(self) -> "Tensor":
        return self._reduce("ReduceMin", 1)

    def sum_of_squares(self) -> "Tensor":
        return self._reduce("ReduceSumSquare", 1)

    def squared_lengths(self) -> "Tensor":
        """(n_rows, m) from (n_rows, m, p): the sum of squares of each of a row's m vectors."""
        return self._reduce("ReduceSumSquare", 2).without_axis(2)

    def argmax(self) -> "Tensor":
        """(n_rows,) the first position of each row's largest value."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def pick_from(self, table: Any) -> "Tensor":
        """``table[self]``. A negative position counts from the end."""
        return self.graph.apply("Gather", table, self)

    def columns(self, positions: Any) -> "Tensor":
        return self.apply("Gather", np.asarray(positions, np.int64), axis=1)

    def zeros(self, n_columns: int) -> "Tensor":
        """(n_rows, n_columns) zeros."""
        shape = self.length().with_axis(0).apply("Concat", [n_columns], axis=0)
        return self.graph.apply("Expand", 0.0, shape)

    def length(self) -> "Tensor":
        """The number of rows, as a scalar."""
        return self.apply("Shape").apply("Gather", 0)

    def with_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", [axis])

    def without_axis(self, axis: int) -> "Tensor":
        return self.apply("Squeeze", [axis])

    def exp(self) -> "Tensor":
        return self.apply("Exp")

    def log(self) -> "Tensor":
        return self.apply("Log")

    def log1p(self) -> "Tensor":
        """ONNX has no such operator. The second term restores what rounding 1 + x loses."""
        rounded = self + 1.0
        return rounded.log() + (self - (rounded - 1.0)) / rounded

    def expm1(self) -> "Tensor":
        """ONNX has no such operator. This identity has no cancellation."""
        return (self * 0.5).apply("Tanh") * (self.exp() + 1.0)

    def _reduce(self, operator: str, axis: int) -> "Tensor":
        if self.graph.opset < _AXES_AS_INPUT:
            return self.apply(operator, axes=[axis])
        return self.apply(operator, [axis])

    def _arithmetic(self, operator: str, other: Any) -> "Tensor":
        is_lone_constant = not isinstance(other, Tensor) and np.size(other) == 1
        if is_lone_constant and not _fits_float32(np.asarray(other, np.float64).item()):
            # ONNX Runtime's optimiser reads a lone constant as float32, and drops × (1 + 1e-8) as idle.
            other = self.graph.apply("Expand", other, self.apply("Shape"))
        return self.apply(operator, other)


def _fits_float32(number: float) -> bool:
    with np.errstate(over="ignore"):
        return float(np.float32(number)) == number


def side_by_side(columns: Sequence[Tensor]) -> Tensor:
    """The tensors joined along their second axis."""
    return columns[0].apply("Concat", *columns[1:], axis=1)
