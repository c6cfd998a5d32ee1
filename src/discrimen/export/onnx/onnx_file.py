"""The inputs, outputs and metadata of an exported model."""

import json
import os
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import TensorProto, helper

from discrimen.atomic import atomic_write
from discrimen.bayes.decision import Rejection
from discrimen.bayes.loss import Loss, loss_terms
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError, Option, listing
from discrimen.export.number_rules import named_zones
from discrimen.export.onnx.answer_nodes import Answers, portable
from discrimen.export.onnx.graph import ML_DOMAIN, ML_OPSET, Graph, Tensor, side_by_side
from discrimen.export.onnx.graph_cells import (
    OPSET_FOR_TEXT,
    GraphCells,
    read_columns,
    read_matrix,
    reads_text,
    without_codes,
)
from discrimen.export.onnx.typicality_nodes import typicality_nodes
from discrimen.table.dates import loses_clock_in_utc
from discrimen.table.schema import Schema

_USUAL_OPSET = 17
# ONNX has one namespace for inputs and outputs, in which the empty name means "absent".
_RESERVED = ("label", "probabilities", "action", "typicality", "")


class _Port(NamedTuple):
    """An input or an output."""

    name: str
    dtype: DTypeLike
    row_shape: tuple[int, ...] = ()

    def declared(self) -> onnx.ValueInfoProto:
        dtype = np.dtype(self.dtype)
        element_type = TensorProto.STRING if dtype.kind == "U" else helper.np_dtype_to_tensor_dtype(dtype)
        return helper.make_tensor_value_info(self.name, element_type, ["rows", *self.row_shape])


def write_onnx(
    classifier: Classifier,
    path: str | os.PathLike[str],
    loss: Loss | None = None,
    inputs: str | None = None,
    *,
    float32: bool = False,
    typicality: bool = False,
    rejection: Rejection | None = None,
) -> None:
    """Write a graph to ``label`` and ``probabilities``, and if asked to ``action`` and ``typicality``."""
    terms = (
        None
        if loss is None and rejection is None
        else loss_terms(loss, classifier.classes, classifier.features.columns)
    )
    source = _Inputs(classifier.features, inputs, float32, () if terms is None else terms.amounts)
    cells = source.cells()
    answers = Answers.of(classifier, cells)

    @cache
    def chances() -> Tensor:
        return typicality_nodes(classifier.typicality_model, cells)

    classes = portable(classifier.classes)
    metadata = source.metadata() | {"classes": classes.tolist()}
    outputs = {
        _Port("label", classes.dtype): answers.best_class().labels(classes),
        _Port("probabilities", np.float64, (len(classes),)): answers.probabilities(),
    }
    if terms is not None:
        actions = terms.actions
        best = answers.best_action(terms, source.amounts())
        if rejection is not None:
            best = best.unless_rejected(chances(), rejection.threshold, rejection.position(actions))
            actions = rejection.all_actions(actions)
        actions = portable(actions)
        outputs[_Port("action", actions.dtype)] = best.labels(actions)
        metadata["actions"] = actions.tolist()
    if typicality:
        outputs[_Port("typicality", np.float64)] = chances()

    model = _model(source.graph, source.ports, outputs, metadata)
    with atomic_write(path) as file:
        file.write(model.SerializeToString())


class _Inputs:
    """A new graph with its inputs: the model's columns, and then any others that the losses name."""

    def __init__(self, features: Schema, form: str | None, float32: bool, amounts: Sequence[str]) -> None:
        self._features = features
        self._amounts = amounts
        self._number_type = np.float32 if float32 else np.float64
        self._takes_matrix = _takes_matrix(form, features, float32)
        self._column_names = {*features.columns, *amounts}
        self._names_in_use = set(_RESERVED)

        self.ports: list[_Port] = []
        if self._takes_matrix:
            self.ports.append(_Port("X", self._number_type, (features.width,)))
            self._names_in_use.add("X")
            input_of_number = dict.fromkeys(features.names, "X")
        else:
            input_of_number = {name: self._add_number(name) for name in features.names}
            for name in features.categorical:
                self._add(name, str)
        self._n_model_ports = len(self.ports)
        self._amount_inputs = [
            input_of_number.get(name) or self._add(name, self._number_type) for name in amounts
        ]

        # The graph's own names begin with more underscores than any input's does.
        most_underscores = max(len(port.name) - len(port.name.lstrip("_")) for port in self.ports)
        opset = OPSET_FOR_TEXT if reads_text(features) else _USUAL_OPSET
        self.graph = Graph("_" * (most_underscores + 1), opset)

    def cells(self) -> GraphCells:
        tensors = [Tensor(self.graph, port.name) for port in self.ports[: self._n_model_ports]]
        if self._takes_matrix:
            return read_matrix(tensors[0], self._features)
        return read_columns(tensors, self._features)

    def amounts(self) -> Tensor | None:
        """(n_rows, n_amounts) the columns that the losses name, if there are any."""
        features = self._features
        columns = []
        for name, input_name in zip(self._amounts, self._amount_inputs, strict=True):
            tensor = Tensor(self.graph, input_name)
            if self._takes_matrix and name in features.names:
                tensor = tensor.columns([features.positions[features.names.index(name)]])
            columns.append(tensor.as_floats())
        return without_codes(side_by_side(columns), features, self._amounts) if columns else None

    def metadata(self) -> dict[str, Any]:
        features = self._features
        metadata: dict[str, Any] = {}
        if self._takes_matrix:
            # A column that a selection has left out has no name.
            name_at = dict(zip(features.positions, features.names, strict=True))
            metadata["features"] = [name_at.get(position) for position in range(features.width)]
        else:
            metadata["features"] = features.columns
            metadata["inputs"] = [port.name for port in self.ports[: self._n_model_ports]]
            metadata["levels"] = [portable(levels).tolist() for levels in features.levels]
        if zones := named_zones(features):
            metadata["zones"] = zones
        amount_of_input = dict(zip(self._amount_inputs, self._amounts, strict=True))
        further_inputs = [port.name for port in self.ports[self._n_model_ports :]]
        if further_inputs:
            metadata["amounts"] = [amount_of_input[name] for name in further_inputs]
            metadata["amount_inputs"] = further_inputs
        return metadata

    def _add_number(self, column: str) -> str:
        if column not in self._features.dates:
            return self._add(column, self._number_type)
        # Unix time would give wrong hours in silence here, so the input's name says that it takes none.
        suffix = "_local" if loses_clock_in_utc(self._features.kind_of(column)) else ""
        # In float32 the instants of our time are 128 seconds apart.
        return self._add(column, np.float64, suffix)

    def _add(self, column: str, dtype: DTypeLike, suffix: str = "") -> str:
        """Add an input, and return its name: the column's, with underscores after it if that is in use."""
        name = column + suffix
        while name in self._names_in_use or (name != column and name in self._column_names):
            name += "_"
        self._names_in_use.add(name)
        self.ports.append(_Port(name, dtype, (1,)))
        return name


def _takes_matrix(form: str | None, features: Schema, float32: bool) -> bool:
    """Whether the columns come as one matrix, as they do by default if they are all of one type."""
    matrix = Option("inputs", "matrix")
    columns = Option("inputs", "columns")
    if form not in (None, "matrix", "columns"):
        raise InputError(f"There are no inputs {form!r}. Use ", matrix, " or ", columns, ".")
    local_times = [name for name in features.dates if loses_clock_in_utc(features.kind_of(name))]
    obstacle = None
    if features.categorical:
        obstacle = f"A matrix of numbers cannot hold the categorical {listing(features.categorical)}."
    elif float32 and features.dates:
        obstacle = f"A matrix of float32 cannot hold the dates of {listing(features.dates)} to the second."
    elif local_times:
        obstacle = f"A matrix holds dates in UTC, which loses the local times of {listing(local_times)}."
    if form == "matrix" and obstacle:
        raise InputError(f"{obstacle} Use ", columns, ".")
    return form != "columns" and obstacle is None


def _model(
    graph: Graph, inputs: Sequence[_Port], outputs: dict[_Port, Tensor], metadata: dict[str, Any]
) -> onnx.ModelProto:
    for port, tensor in outputs.items():
        tensor.apply("Identity", output=port.name)
    texts = {key: json.dumps(value) for key, value in metadata.items()}
    graph.reserve(sum(map(len, texts.values())))

    proto = helper.make_graph(
        graph.nodes,
        "discrimen",
        [port.declared() for port in inputs],
        [port.declared() for port in outputs],
        list(graph.constants.values()),
    )
    opsets = [helper.make_opsetid("", graph.opset)]
    if ML_DOMAIN in graph.domains:
        opsets.append(helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    # This takes the oldest version of the file format that has those opsets.
    model = helper.make_model_gen_version(proto, opset_imports=opsets, producer_name="discrimen")
    helper.set_model_props(model, texts)
    return model
