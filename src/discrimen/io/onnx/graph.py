"""Building an ONNX graph by writing array arithmetic."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from discrimen.errors import InputError, Option

_OPSET = 17
_IR_VERSION = 8
# Protobuf cannot hold a message of 2 GiB. The margin is for the framing of each part.
_MOST_BYTES = 2**31 - 2**24


class Graph:
    """Nodes and constants, gathered as they are used. Equal constants are stored once."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}
        self._size = 0

    def apply(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> "Tensor":
        """Add a node. Its inputs are tensors, or arrays that become constants."""
        names = [value.name if isinstance(value, Tensor) else self._constant(value) for value in inputs]
        result = Tensor(self, output or f"{operator}_{len(self._nodes)}")
        self._nodes.append(helper.make_node(operator, names, [result.name], **attributes))
        self._reserve(self._nodes[-1].ByteSize())
        return result

    def model(
        self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto], metadata: dict[str, str]
    ) -> onnx.ModelProto:
        self._reserve(sum(len(text.encode()) for text in metadata.values()))
        graph = helper.make_graph(self._nodes, "discrimen", inputs, outputs, list(self._constants.values()))
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="discrimen"
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        name = f"constant_{digest.hexdigest()[:24]}"
        if name not in self._constants:
            self._reserve(array.nbytes + len(name))
            self._constants[name] = numpy_helper.from_array(
                array.astype(object) if array.dtype.kind == "U" else array, name
            )
        return name

    def _reserve(self, n_bytes: int) -> None:
        self._size += n_bytes
        if self._size > _MOST_BYTES:
            raise InputError(
                "This model is larger than the 2 GB that an ONNX file can hold. Use LDA, ",
                Option("diagonal", True),
                " or fewer features, or deploy the model file instead.",
            )


@dataclass(frozen=True)
class Tensor:
    """A value in a graph, of shape (n_rows, n_columns). Reductions run along each row and keep its axis."""

    graph: Graph
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.apply(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self._arithmetic("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self._arithmetic("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self._arithmetic("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self._arithmetic("Div", other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return self.apply("And", other)

    def times(self, matrix: Any, *, transposed: bool = False) -> "Tensor":
        return self.apply("Gemm", matrix, transB=int(transposed))

    def sum(self) -> "Tensor":
        return self.apply("ReduceSum", [1])

    def max(self) -> "Tensor":
        return self.apply("ReduceMax", axes=[1])

    def min(self) -> "Tensor":
        return self.apply("ReduceMin", axes=[1])

    def squares(self) -> "Tensor":
        return self.apply("ReduceSumSquare", axes=[1])

    def argmax(self) -> "Tensor":
        """(n_rows,) the first position of each row's largest value."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def pick_from(self, table: Any) -> "Tensor":
        return self.graph.apply("Gather", table, self)

    def all_finite(self) -> "Tensor":
        # x − x is NaN unless x is finite. IsInf and IsNaN lack float64 in older runtimes.
        return (self - self).sum().apply("Equal", 0.0)

    def log1p(self) -> "Tensor":
        """ONNX has no such operator. The second term restores what rounding 1 + x loses."""
        rounded = self + 1.0
        return rounded.apply("Log") + (self - (rounded - 1.0)) / rounded

    def expm1(self) -> "Tensor":
        """ONNX has no such operator. This identity has no cancellation."""
        return (self * 0.5).apply("Tanh") * (self.apply("Exp") + 1.0)

    def _arithmetic(self, operator: str, other: Any) -> "Tensor":
        if not isinstance(other, Tensor) and np.size(other) == 1:
            number = np.asarray(other, np.float64).item()
            with np.errstate(over="ignore"):
                fits_float32 = float(np.float32(number)) == number
            if not fits_float32:
                # ONNX Runtime's optimiser reads a lone constant as float32, and drops × (1 + 1e-8) as idle.
                other = self.graph.apply("Expand", other, self.apply("Shape"))
        return self.apply(operator, other)


def side_by_side(columns: list[Tensor]) -> Tensor:
    return columns[0].apply("Concat", *columns[1:], axis=1)
