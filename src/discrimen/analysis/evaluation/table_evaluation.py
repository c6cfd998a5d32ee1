"""All that `discrimen evaluate` finds of a file, in passes of flat memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from discrimen.analysis.evaluation.comparing import Contents, comparator_of_column
from discrimen.analysis.evaluation.comparison import Comparator, Comparison, compare_rows
from discrimen.analysis.evaluation.evaluating import Settings, check_reweighting, evaluate_rows
from discrimen.analysis.evaluation.evaluation import Evaluation, as_on_a_page, figures_of
from discrimen.analysis.evaluation.evaluation_tables import detail_tables, main_table, segment_tables
from discrimen.analysis.evaluation.operating_point import OperatingPoint
from discrimen.analysis.evaluation.ranks import EXACT_ROWS
from discrimen.analysis.evaluation.scored_rows import ScoredRows, positive_position
from discrimen.analysis.scored_table import ModelScoring, ScoredTable
from discrimen.bayes.capacity import allocate
from discrimen.bayes.decision import least_risk
from discrimen.bayes.probabilities import class_named_by
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError
from discrimen.results.display import Answer, Result, TextTable, answers_of, as_text, remarks_of, tables_of
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.labels import match_labels

_Pairs: TypeAlias = Iterator[tuple[ScoredRows, Comparator]]


@dataclass(frozen=True, repr=False, eq=False)
class TableEvaluation(Result):
    evaluation: Evaluation
    comparison: Comparison | None
    operating_point: OperatingPoint | None = None

    def summary(self) -> str:
        """The verdicts, the main table, and the tables that a flag asked for."""
        return as_text(self._remarks(), self._answers(), self._main_tables())

    def _data(self) -> dict[str, Any]:
        return self.evaluation.to_dict() | {
            "comparison": self.comparison,
            "operating_point": self.operating_point,
            "rejected": figures_of(self.evaluation).rejected,
        }

    def _remarks(self) -> Iterator[str]:
        yield from remarks_of(self.evaluation)

    def _answers(self) -> Iterator[Answer]:
        if self.comparison is not None:
            yield from answers_of(self.comparison)
        yield from answers_of(self.evaluation)

    def _tables(self) -> Iterator[TextTable]:
        yield from self._main_tables()
        yield from detail_tables(figures_of(self.evaluation))

    def _main_tables(self) -> Iterator[TextTable]:
        for part in (self.comparison, self.operating_point):
            if part is not None:
                yield from tables_of(part)
        yield main_table(figures_of(self.evaluation))
        yield from segment_tables(figures_of(self.evaluation))


def evaluate_table(
    scored: ScoredTable,
    *,
    by: str | None,
    against: Classifier | str | None,
    positive: str | None,
    places: Floats | None,
    reweight: bool,
) -> TableEvaluation:
    """`against` is another model or a column, and `places` are those of each action."""
    check_reweighting(reweight, capacity=places, against=against)
    if places is not None and scored.weight_column is not None:
        raise InputError(
            f"A capacity counts rows, but the table was saved under WEIGHT BY {scored.weight_column}. "
            "Leave out --capacity."
        )
    if against is not None and scored.rejection is not None:
        actions = scored.scoring.classes if scored.loss is None else scored.loss.actions
        if scored.rejection.position(actions) == len(actions):
            raise InputError(
                f"--against compares costs, and no loss is given for {scored.rejection.action!r}. Give "
                "--reject-as an action of the loss table, or leave --reject out."
            )
    scoring = scored.scoring
    settings = Settings(
        priors=scoring.priors,
        reweight=reweight,
        positive=positive_position(positive, scoring.classes),
        segmenter=None if by is None else scored.segmenter(by),
        class_order=scoring.class_order,
    )
    choose = _chooser(lambda: (batch.rows for batch in scored.batches("Sharing out places")), places)

    def batches() -> Iterator[ScoredRows]:
        for batch in scored.batches("Evaluating", [] if by is None else [by]):
            rows = replace(batch.rows, chosen=choose(batch.rows), places=places)
            if settings.segmenter is not None and by is not None:
                rows = replace(rows, segments=settings.segmenter.keys(batch.others[by]))
            yield rows

    evaluation = as_on_a_page(evaluate_rows(batches(), settings))
    if against is None:
        return TableEvaluation(evaluation, None)

    def pairs() -> _Pairs:
        if isinstance(against, Classifier):
            return _with_model(scored, against)
        return _with_column(scored, against, 1 if settings.positive is None else settings.positive)

    names = "This model", against if isinstance(against, str) else "The other"
    comparison = compare_rows(
        _within_capacity(pairs, choose, places),
        positive_position(evaluation.positive, scoring.classes),
        names,
        most_ranked=EXACT_ROWS // len(scoring.classes),
    )
    return TableEvaluation(evaluation, comparison)


def _chooser(
    all_rows: Callable[[], Iterator[ScoredRows]], places: Floats | None
) -> Callable[[ScoredRows], Indices | None]:
    """A function that gives a batch's actions. With a capacity, it takes a pass to share the places out."""
    if places is None:
        return lambda rows: rows.chosen
    return _Allocator(all_rows, places).choose


class _Allocator:
    """A rejected row has no choice, so it takes its place first. The accepted rows compete for the rest."""

    def __init__(self, all_rows: Callable[[], Iterator[ScoredRows]], places: Floats) -> None:
        rejected = [np.empty(0, np.intp)]
        places_left = places
        for rows in all_rows():
            if rows.rejection is None or rows.is_rejected is None or rows.losses is None:
                break
            rejected.append(rows.start + np.flatnonzero(rows.is_rejected))
            places_left = rows.rejection.places_left(rows.losses.actions, places, sum(map(len, rejected)))
        self._rejected = np.concatenate(rejected)
        self._allocation = allocate(
            (_least_risk(rows.take(_accepted(rows))) for rows in all_rows()), places_left
        )

    def choose(self, rows: ScoredRows) -> Indices:
        assert rows.chosen is not None
        accepted = _accepted(rows)
        n_accepted_before = rows.start - int(np.searchsorted(self._rejected, rows.start))
        allowed = self._allocation.allowed(slice(n_accepted_before, n_accepted_before + len(accepted)))
        chosen = rows.chosen.copy()
        chosen[accepted], _ = _least_risk(rows.take(accepted), allowed)
        return chosen


def _accepted(rows: ScoredRows) -> Indices:
    return np.arange(len(rows)) if rows.is_rejected is None else np.flatnonzero(~rows.is_rejected)


def _least_risk(rows: ScoredRows, allowed: Mask | None = None) -> tuple[Indices, Floats]:
    assert rows.losses is not None
    return least_risk(rows.probabilities, rows.losses.values, allowed)


def _within_capacity(
    pairs: Callable[[], _Pairs], choose: Callable[[ScoredRows], Indices | None], places: Floats | None
) -> _Pairs:
    """Each side has all the places to itself. Actions that a column gives are taken as they are."""

    def as_theirs(rows: ScoredRows, comparator: Comparator) -> ScoredRows:
        assert comparator.logs is not None
        return replace(
            rows,
            probabilities=np.exp(comparator.logs),
            chosen=comparator.chosen,
            is_rejected=comparator.is_rejected,
        )

    choose_theirs = None
    for rows, comparator in pairs():
        if comparator.logs is not None:
            choose_theirs = choose_theirs or _chooser(lambda: (as_theirs(*pair) for pair in pairs()), places)
            comparator = comparator._replace(chosen=choose_theirs(as_theirs(rows, comparator)))
        yield replace(rows, chosen=choose(rows)), comparator


def _with_model(scored: ScoredTable, model: Classifier) -> _Pairs:
    other = replace(scored, scoring=ModelScoring(model))
    in_our_order = match_labels(scored.scoring.classes, model.classes, "the other model")
    n_rows = min(scored.n_at_once, other.n_at_once)
    for ours, theirs in zip(
        scored.batches("Comparing", (), n_rows), other.batches("", (), n_rows), strict=True
    ):
        yield ours.rows, Comparator.of(replace(theirs.rows, logs=theirs.rows.logs[:, in_our_order]))


def _with_column(scored: ScoredTable, column: str, about: int) -> _Pairs:
    """Numbers are `about` the class at that position, unless the column is named after another."""
    named = class_named_by(column, scored.scoring.classes)
    if named is not None:
        about = named
    contents = Contents.of(scored.sample_of(column), None if scored.loss is None else scored.loss.actions)
    for batch, _, rows, others in scored.batches("Comparing", [column]):
        with batch.placed():
            comparator = comparator_of_column(rows, others[column], contents, about)
        yield rows, comparator
