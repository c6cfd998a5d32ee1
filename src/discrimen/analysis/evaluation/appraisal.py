"""All that `discrimen evaluate` finds of a saved model on a table, in passes of flat memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from discrimen.analysis.evaluation.compare import kind_of, of_column
from discrimen.analysis.evaluation.comparison import Comparison, Pairs, Rival
from discrimen.analysis.evaluation.evaluate import check_reweighting, evaluate_tallies, tallies_of
from discrimen.analysis.evaluation.evaluation import Evaluation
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


def appraise(
    scored: ScoredTable,
    by: str | None,
    against: Classifier | str | None,
    places: Floats | None,
    reweight: bool,
) -> Appraisal:
    """`against` is another model, or a column. `places` are those of each action."""
    check_reweighting(reweight, capacity=places, against=against)
    priors, segmenter = scored.classifier.priors, None if by is None else scored.segmenter(by)
    tallies, pairs, most_ranked = None, None, EXACT_ROWS // len(priors)
    batches = _judged(scored, by, against, "Evaluating")
    for rows, segments, rival in batches if places is None else _within(places, batches, scored, against):
        latest = tallies_of(
            rows, None if segmenter is None or segments is None else segmenter.keys(segments), priors
        )
        tallies = tallies.merge(latest) if tallies else latest
        if rival is not None:
            paired = Pairs.of(rows, rival, most_ranked)
            pairs = pairs.merge(paired) if pairs else paired
    assert tallies is not None
    order = scored.classifier.features.class_order
    evaluation = evaluate_tallies(tallies, segmenter, priors, places, reweight=reweight)._in_order(order)
    names = "This model", against if isinstance(against, str) else "The other"
    return Appraisal(evaluation, replace(pairs.comparison(), _names=names) if pairs else None)


def _judged(
    scored: ScoredTable, by: str | None, against: Classifier | str | None, doing: str
) -> Iterator[_Judged]:
    columns = list(dict.fromkeys(name for name in (by, against) if isinstance(name, str)))
    if isinstance(against, Classifier):
        other = replace(scored, classifier=against)
        order = match_labels(scored.classifier.classes, against.classes, "the other model")
        n_rows = min(scored.n_at_once, other.n_at_once)
        for ours, theirs in zip(
            scored.batches(doing, columns, n_rows), other.batches("", (), n_rows), strict=True
        ):
            rival = Rival.of(replace(theirs.rows, logs=theirs.rows.logs[:, order]))
            yield _Judged(ours.rows, ours.others.get(by or ""), rival)
        return
    kind = against and kind_of(scored.sample_of(against), scored.loss.actions if scored.loss else None)
    for batch, _, rows, others in scored.batches(doing, columns):
        with batch.placed():
            in_column = of_column(rows, others[against], kind) if against and kind else None
        yield _Judged(rows, others.get(by or ""), in_column)


def _within(
    places: Floats, batches: Iterator[_Judged], scored: ScoredTable, against: Classifier | str | None
) -> Iterator[_Judged]:
    """The batches with their actions kept within a capacity, for which each side takes an earlier pass."""
    allocations: dict[bool, Allocation] = {}

    def choose(judged: _Judged, is_rival: bool) -> tuple[Indices, Floats]:
        rows, _, rival = judged
        logs = rival.logs if rival and is_rival else rows.logs
        assert logs is not None
        assert rows.loss is not None
        allocation, block = allocations.get(is_rival), slice(rows.start, rows.start + len(logs))
        return least_risk(np.exp(logs), rows.loss[1], allocation and allocation.allowed(block))

    def chosen(judged: _Judged, is_rival: bool) -> Indices:
        if is_rival not in allocations:
            everyone = _judged(scored, None, against if is_rival else None, "")
            allocations[is_rival] = allocate((choose(each, is_rival) for each in everyone), places)
        return choose(judged, is_rival)[0]

    for judged in batches:
        rows, segments, rival = judged
        if rival and rival.logs is not None:
            rival = rival._replace(chosen=chosen(judged, is_rival=True))
        yield _Judged(replace(rows, chosen=chosen(judged, is_rival=False)), segments, rival)
