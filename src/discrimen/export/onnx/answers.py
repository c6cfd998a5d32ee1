"""From scores to what a graph gives back: probabilities, labels and actions."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from discrimen.bayes.decision import TIE
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Labels
from discrimen.data.labels import label_array
from discrimen.export.onnx.cells import GraphCells
from discrimen.export.onnx.emitters import classifier_scores
from discrimen.export.onnx.graph import Tensor
from discrimen.export.onnx.scores import softmax_nodes

# For each kind of label, its type in the graph and the value that stands for no answer.
_BLANKS: dict[str, Any] = {"i": np.int64(-(2**63)), "f": np.float64("nan"), "b": np.False_}


class Answers(NamedTuple):
    scores: Tensor  # (n_rows, n_classes)
    answered: Tensor  # (n_rows, 1)

    @classmethod
    def of(cls, classifier: Classifier, cells: GraphCells) -> "Answers":
        scores = classifier_scores(classifier, cells)
        return cls(scores, cells.are_readable() & softmax_nodes(scores).all_finite())

    def probabilities(self) -> Tensor:
        return self.answered.choose(softmax_nodes(self.scores), np.nan)

    def label(self, classes: Labels) -> Tensor:
        # Rounding must not decide between equal priors, for a row of which nothing is known.
        return self._first(classes, self.scores >= self.scores.max() - TIE)

    def action(self, actions: Labels, losses: Floats) -> Tensor:
        posteriors = softmax_nodes(self.scores)
        risks = posteriors.times(losses, transposed=True)
        rounding = posteriors.times(TIE * np.abs(losses), transposed=True)
        return self._first(actions, risks - rounding <= (risks + rounding).min())

    def _first(self, labels: Labels, tied: Tensor) -> Tensor:
        """The first of each row's tied labels, which are portable, or a blank if it has no answer."""
        positions = tied.apply("Cast", to=TensorProto.INT32).argmax()
        table = np.append(labels, _BLANKS.get(labels.dtype.kind, ""))
        return self.answered.without_axis(1).choose(positions, len(labels)).pick_from(table)


def portable(labels: Labels) -> Labels:
    """Labels as int64, float64 or bool where they all are of that kind, and otherwise as text."""
    plain = label_array(labels) if labels.dtype.kind in "Oiuf" else labels
    if plain.dtype.kind in _BLANKS:
        return plain
    return np.array([str(label) for label in labels])
