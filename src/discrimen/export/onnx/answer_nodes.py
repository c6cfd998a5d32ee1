"""From scores to what a graph gives back: probabilities, labels and actions."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from discrimen.bayes.decision import TIE
from discrimen.bayes.loss import LossTerms
from discrimen.classifier.classifier import Classifier
from discrimen.export.onnx.emitters import classifier_scores
from discrimen.export.onnx.graph import Tensor
from discrimen.export.onnx.graph_cells import GraphCells
from discrimen.export.onnx.operations import softmax_nodes
from discrimen.rows.arrays import Labels
from discrimen.rows.labels import label_array

# For each kind of label but text, the value that stands for no answer.
_BLANKS: dict[str, Any] = {"i": np.int64(-(2**63)), "f": np.float64("nan"), "b": np.False_}


class Choice(NamedTuple):
    """One of some classes or actions for each row."""

    positions: Tensor  # (n_rows,)
    is_answered: Tensor  # (n_rows, 1)

    def unless_rejected(self, typicality: Tensor, threshold: float, position: int) -> "Choice":
        """With the action at `position` for each row whose typicality is under the threshold, or NaN."""
        is_typical = typicality >= float(threshold)
        return self._replace(positions=is_typical.choose(self.positions, position))

    def labels(self, labels: Labels) -> Tensor:
        """(n_rows,) the chosen one of the `portable` labels, or a blank for a row without an answer."""
        with_blank = np.append(labels, _BLANKS.get(labels.dtype.kind, ""))
        positions = self.is_answered.without_axis(1).choose(self.positions, len(labels))
        return positions.pick_from(with_blank)


class Answers(NamedTuple):
    scores: Tensor  # (n_rows, n_classes)
    is_answered: Tensor  # (n_rows, 1) false for a row that the library would refuse

    @classmethod
    def of(cls, classifier: Classifier, cells: GraphCells) -> "Answers":
        scores = classifier_scores(classifier, cells)
        return cls(scores, cells.are_readable() & softmax_nodes(scores).all_finite())

    def probabilities(self) -> Tensor:
        return self.is_answered.choose(softmax_nodes(self.scores), np.nan)

    def best_class(self) -> Choice:
        # Rounding must not decide between equal priors, for a row of which nothing is known.
        is_best = self.scores >= self.scores.max() - TIE
        return Choice(_first(is_best), self.is_answered)

    def best_action(self, terms: LossTerms, amounts: Tensor | None) -> Choice:
        """As `least_risk`. `amounts` is (n_rows, n_amounts), if the losses name any."""
        posteriors = softmax_nodes(self.scores)
        constants = terms.constants
        if amounts is None:
            risks = posteriors.times(constants, transposed=True)
            at_stake = posteriors.times(np.abs(constants), transposed=True)
        else:
            multiples = terms.multiples.reshape(constants.size, -1)
            losses = amounts.times(multiples, transposed=True) + constants.ravel()
            losses = losses.apply("Reshape", [-1, *constants.shape])
            expected = losses * posteriors.with_axis(1)
            risks = expected.apply("ReduceSum", [2], keepdims=0)
            at_stake = expected.apply("Abs").apply("ReduceSum", [2], keepdims=0)
        rounding = at_stake * TIE
        is_best = risks - rounding <= (risks + rounding).min()
        # A missing amount leaves its row without risks.
        return Choice(_first(is_best), self.is_answered & risks.all_finite())


def _first(marks: Tensor) -> Tensor:
    """(n_rows,) the position of each row's first true value."""
    return marks.apply("Cast", to=TensorProto.INT32).argmax()


def portable(labels: Labels) -> Labels:
    """Labels as int64, float64 or bool where they all are of that kind, and otherwise as text."""
    plain = label_array(labels) if labels.dtype.kind in "Oiuf" else labels
    if plain.dtype.kind in _BLANKS:
        return plain
    return np.array([str(label) for label in labels])
