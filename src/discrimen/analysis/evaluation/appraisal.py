"""All that `discrimen evaluate` finds of a saved model on a table, in passes of flat memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from discrimen.analysis.evaluation.compare import kind_of, of_column
from discrimen.analysis.evaluation.comparison import Comparison, Pairs, Rival
from discrimen.analysis.evaluation.evaluate import check_reweighting, evaluate_tallies, tallies_of
from discrimen.analysis.evaluation.evaluation import Evaluation, class_position
from discrimen.analysis.evaluation.operating_point import OperatingPoint
from discrimen.analysis.evaluation.ranks import EXACT_ROWS
from discrimen.analysis.evaluation.scored_rows import ScoredRows
from discrimen.analysis.evaluation.verdicts import verdicts
from discrimen.analysis.scored_table import ScoredTable
from discrimen.bayes.capacity import Allocation, allocate
from discrimen.bayes.decision import least_risk
from discrimen.classifier.classifier import Classifier
from discrimen.data.arrays import Floats, Indices
from discrimen.data.coded import Coded
from discrimen.data.labels import match_labels
from discrimen.results.display import Answer, Result, TextTable


@dataclass(frozen=True, repr=False, eq=False)
class Appraisal(Result):
    evaluation: Evaluation
    comparison: Comparison | None
    operating_point: OperatingPoint | None = None

    def _data(self) -> dict[str, Any]:
        return self.evaluation._data() | {
            "comparison": self.comparison,
            "operating_point": self.operating_point,
        }

    def _remarks(self) -> Iterator[str]:
        return self.evaluation._remarks()

    def _answers(self) -> Iterator[Answer]:
        yield from self.comparison._answers() if self.comparison else ()
        yield from verdicts(self.evaluation, self.evaluation._is_reweighted)

    def _tables(self) -> Iterator[TextTable]:
        for part in filter(None, [self.comparison, self.operating_point, self.evaluation]):
            yield from part._tables()


class _Judged(NamedTuple):
    rows: ScoredRows
    segments: Floats | Coded | None
    rival: Rival | None

    def choices(self, is_rival: bool, allocation: Allocation | None = None) -> tuple[Indices, Floats]:
        rows, logs = self.rows, self.rival.logs if self.rival and is_rival else self.rows.logs
        assert logs is not None
        assert rows.loss is not None
        allowed = allocation.allowed(slice(rows.start, rows.start + len(logs))) if allocation else None
        return least_risk(np.exp(logs), rows.loss[1], allowed)


@dataclass(frozen=True)
class Appraiser:
    scored: ScoredTable
    by: str | None
    against: Classifier | str | None  # another model, or a column
    positive: str | None  # the class that such a column is about

    def appraise(self, places: Floats | None, reweight: bool) -> Appraisal:
        """`places` are those of each action."""
        check_reweighting(reweight, capacity=places, against=self.against)
        model, segmenter = self.scored.classifier, None if self.by is None else self.scored.segmenter(self.by)
        tallies, pairs = None, None
        for rows, segments, rival in self._batches("Evaluating") if places is None else self._within(places):
            keys = None if segmenter is None or segments is None else segmenter.keys(segments)
            latest = tallies_of(rows, keys, model.priors)
            tallies = tallies.merge(latest) if tallies else latest
            if rival is not None:
                paired = Pairs.of(rows, rival, EXACT_ROWS // len(model.classes))
                pairs = pairs.merge(paired) if pairs else paired
        assert tallies is not None
        evaluation = evaluate_tallies(tallies, segmenter, model.priors, places, reweight=reweight)
        names = "This model", self.against if isinstance(self.against, str) else "The other"
        comparison = replace(pairs.comparison(), _names=names) if pairs else None
        return Appraisal(evaluation._in_order(model.features.class_order), comparison)

    def _batches(self, doing: str) -> Iterator[_Judged]:
        scored, against, classes = self.scored, self.against, self.scored.classifier.classes
        columns = list(dict.fromkeys(name for name in (self.by, against) if isinstance(name, str)))
        if isinstance(against, Classifier):
            other = replace(scored, classifier=against)
            order = match_labels(classes, against.classes, "the other model")
            n_rows = min(scored.n_at_once, other.n_at_once)
            both = scored.batches(doing, columns, n_rows), other.batches("", (), n_rows)
            for ours, theirs in zip(*both, strict=True):
                rival = Rival.of(replace(theirs.rows, logs=theirs.rows.logs[:, order]))
                yield _Judged(ours.rows, ours.others.get(self.by or ""), rival)
            return
        kind = against and kind_of(scored.sample_of(against), scored.loss.actions if scored.loss else None)
        about = None if self.positive is None else class_position(self.positive, classes)
        for batch, _, rows, others in scored.batches(doing, columns):
            with batch.placed():
                in_column = of_column(rows, others[against], kind, about) if against and kind else None
            yield _Judged(rows, others.get(self.by or ""), in_column)

    def _within(self, places: Floats) -> Iterator[_Judged]:
        """The batches with their actions within a capacity, for which each side takes an earlier pass."""

        @cache
        def allocation(is_rival: bool) -> Allocation:
            alone = replace(self, by=None, against=self.against if is_rival else None)
            return allocate((each.choices(is_rival) for each in alone._batches("")), places)

        for judged in self._batches("Evaluating"):
            rows, segments, rival = judged
            if rival and rival.logs is not None:
                rival = rival._replace(chosen=judged.choices(True, allocation(True))[0])
            yield _Judged(replace(rows, chosen=judged.choices(False, allocation(False))[0]), segments, rival)
