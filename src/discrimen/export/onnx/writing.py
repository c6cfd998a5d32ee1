"""The inputs, outputs and metadata of an exported model."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import TensorProto, helper

from discrimen.bayes.loss import Loss, align_loss
from discrimen.classifier.classifier import Classifier
from discrimen.data.features import Features
from discrimen.errors import InputError, Option, listing, warn
from discrimen.export.onnx.answers import Answers, portable
from discrimen.export.onnx.cells import read_columns, read_matrix
from discrimen.export.onnx.graph import OPSETS, Graph, Tensor
from discrimen.export.onnx.typicality import typicality_nodes
from discrimen.io.atomic import atomic_write

_IR_VERSION = 8
# ONNX has one namespace for inputs and outputs, in which the empty name means "absent".
_RESERVED = ("label", "probabilities", "action", "typicality", "")


class _Port(NamedTuple):
    """An input or an output."""

    name: str
    dtype: DTypeLike
    row_shape: tuple[int, ...] = ()

    def declared(self) -> onnx.ValueInfoProto:
        dtype = np.dtype(self.dtype)
        kind = TensorProto.STRING if dtype.kind == "U" else helper.np_dtype_to_tensor_dtype(dtype)
        return helper.make_tensor_value_info(self.name, kind, ["rows", *self.row_shape])


def write_onnx(
    classifier: Classifier,
    path: str | os.PathLike[str],
    loss: Loss | None = None,
    inputs: str | None = None,
    *,
    float32: bool = False,
    typicality: bool = False,
) -> None:
    """Write a graph to ``label`` and ``probabilities``, and if asked to ``action`` and ``typicality``."""
    features, classes = classifier.features, portable(classifier.classes)
    metadata = {"features": list(features.columns), "classes": classes.tolist()}
    number = np.float32 if float32 else np.float64
    if _takes_columns(inputs, features):
        names = metadata["inputs"] = _input_names(metadata["features"])
        metadata["levels"] = [portable(levels).tolist() for levels in features.levels]
        takes = [_Port(name, number if j < features.n_numeric else str, (1,)) for j, name in enumerate(names)]
        graph = Graph(_unused_prefix(names))
        cells = read_columns([Tensor(graph, name) for name in names], features)
    else:
        takes, graph = [_Port("X", number, (features.width,))], Graph("_")
        metadata["features"] = _matrix_columns(features)
        cells = read_matrix(Tensor(graph, "X"), features)

    answers = Answers.of(classifier, cells)
    gives = {
        _Port("label", classes.dtype): answers.label(classes),
        _Port("probabilities", np.float64, (len(classes),)): answers.probabilities(),
    }
    if loss is not None:
        actions, losses = align_loss(loss, len(classes), classifier.classes, square_means_classes=True)
        actions = portable(actions)
        gives[_Port("action", actions.dtype)] = answers.action(actions, losses)
        metadata["actions"] = actions.tolist()
    if typicality:
        gives[_Port("typicality", np.float64)] = typicality_nodes(classifier.typicality_model, cells)
    model = _model(graph, takes, gives, metadata)
    with atomic_write(path) as file:
        file.write(model.SerializeToString())
    if texts := [name for name in features.texts if name not in features.unused]:
        warn(
            f"ONNX cannot read free text, so the graph scores {listing(texts)} as missing in every row, and "
            "its probabilities will differ from the model's. To have them agree, fit without that column."
        )
    if inputs is None and not cells.may_be_empty:
        warn(
            "The graph gives a row with a missing value no answer: NaN probabilities and a blank label. Use ",
            Option("inputs", "columns"),
            " to score such rows, or ",
            Option("inputs", "matrix"),
            " if all rows will be complete.",
        )


def _takes_columns(inputs: str | None, features: Features) -> bool:
    columns = Option("inputs", "columns")
    if inputs not in (None, "matrix", "columns"):
        raise InputError(
            f"There are no inputs {inputs!r}. Use ", Option("inputs", "matrix"), " or ", columns, "."
        )
    if inputs == "matrix" and features.categorical:
        raise InputError(
            f"A matrix of numbers cannot hold the categorical {listing(features.categorical)}. Use ",
            columns,
            ".",
        )
    return inputs == "columns" or bool(features.categorical)


def _matrix_columns(features: Features) -> list[str | None]:
    """None for a column that a selection has left out."""
    names = dict(zip(features.positions, features.names, strict=True))
    return [names.get(position) for position in range(features.width)]


def _input_names(columns: Sequence[str]) -> list[str]:
    """The columns' own, with underscores after one that is reserved."""
    taken = {*columns, *_RESERVED}

    def free(name: str) -> str:
        return free(f"{name}_") if name in taken else name

    return [free(name) if name in _RESERVED else name for name in columns]


def _unused_prefix(names: Sequence[str]) -> str:
    return "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))


def _model(
    graph: Graph, takes: Sequence[_Port], gives: dict[_Port, Tensor], metadata: dict[str, Any]
) -> onnx.ModelProto:
    for port, tensor in gives.items():
        tensor.apply("Identity", output=port.name)
    texts = {key: json.dumps(value) for key, value in metadata.items()}
    graph.reserve(sum(map(len, texts.values())))
    inputs, outputs = ([port.declared() for port in ports] for ports in (takes, gives))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "discrimen", inputs, outputs, list(graph.constants.values())),
        opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in sorted(graph.domains)],
        ir_version=_IR_VERSION,
        producer_name="discrimen",
    )
    helper.set_model_props(model, texts)
    return model
