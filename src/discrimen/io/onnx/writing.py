"""The inputs, outputs and metadata of an exported model."""

import json
import os
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from discrimen.bayes.decision import TIE
from discrimen.bayes.loss import Loss, align_loss
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Labels
from discrimen.data.labels import label_array
from discrimen.errors import InputError, listing
from discrimen.io.atomic import atomic_write
from discrimen.io.onnx.emitters import emit
from discrimen.io.onnx.graph import Graph, Tensor
from discrimen.io.onnx.scores import softmax_nodes

# For each kind of label, its type in the graph and the value that stands for no answer.
_BLANKS: dict[str, Any] = {"i": np.int64(-(2**63)), "f": np.float64("nan"), "b": np.False_}


def write_onnx(classifier: Classifier, path: str | os.PathLike[str], loss: Loss | None = None) -> None:
    """Write a graph from ``X`` to ``label``, ``probabilities`` and, given a loss table, ``action``."""
    features, classes = classifier.features, classifier.classes
    if features.categorical:
        raise InputError(
            "ONNX export takes numeric features only, and this model has the categorical "
            f"{listing(features.categorical)}. Fit it without them, or code them as numbers first."
        )
    graph = Graph()
    rows = Tensor(graph, "X")
    scores = emit(classifier.scorer, rows, classifier.log_priors)
    posteriors = softmax_nodes(scores.values)
    answered = rows.all_finite() & scores.sound & posteriors.all_finite()
    answered.apply("Where", posteriors, np.nan, output="probabilities")
    outputs = [
        _choice("label", classes, scores.values.argmax(), answered),
        helper.make_tensor_value_info("probabilities", TensorProto.DOUBLE, ["rows", len(classes)]),
    ]
    names = {"features": list(features.names), "classes": _portable(classes).tolist()}
    if loss is not None:
        actions, losses = align_loss(loss, len(classes), classes, square_means_classes=True)
        outputs.append(_choice("action", actions, _least_risk(posteriors, losses), answered))
        names["actions"] = _portable(actions).tolist()

    inputs = [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", features.n_numeric])]
    model = graph.model(inputs, outputs, {key: json.dumps(value) for key, value in names.items()})
    with atomic_write(path) as file:
        file.write(model.SerializeToString())


def _least_risk(posteriors: Tensor, losses: Floats) -> Tensor:
    risks = posteriors.times(losses, transposed=True)
    rounding = posteriors.times(TIE * np.abs(losses), transposed=True)
    tied = (risks - rounding).apply("LessOrEqual", (risks + rounding).min())
    return tied.apply("Cast", to=TensorProto.INT32).argmax()


def _choice(name: str, labels: Labels, positions: Tensor, answered: Tensor) -> onnx.ValueInfoProto:
    """Add an output of the label at each position, or a blank for a row without an answer."""
    labels = _portable(labels)
    table = np.append(labels, _BLANKS.get(labels.dtype.kind, ""))
    positions = answered.apply("Squeeze", [1]).apply("Where", positions, len(labels))
    positions.graph.apply("Gather", table, positions, output=name)
    kind = TensorProto.STRING if table.dtype.kind == "U" else helper.np_dtype_to_tensor_dtype(table.dtype)
    return helper.make_tensor_value_info(name, kind, ["rows"])


def _portable(labels: Labels) -> Labels:
    """Labels as int64, float64 or bool where they all are of that kind, and otherwise as text."""
    plain = label_array(labels) if labels.dtype.kind in "Oiuf" else labels
    if plain.dtype.kind in _BLANKS:
        return plain
    return np.array([str(label) for label in labels])
