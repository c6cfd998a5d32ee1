"""Another classifier's scores or probabilities in a labelled file, and which of its columns they are."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from discrimen.analysis.evaluation.scored_rows import ScoredRows, positive_position
from discrimen.bayes.posterior import log_posterior
from discrimen.bayes.priors import log_of
from discrimen.bayes.probabilities import (
    CLASS_PREFIX,
    look_like_probabilities,
    read_probabilities,
    scores_of_log_odds,
)
from discrimen.errors import InputError, Option, RowError, listing, warn
from discrimen.rows.arrays import Floats, Labels
from discrimen.rows.cells import Cells
from discrimen.rows.coded import MISSING, encode
from discrimen.rows.labels import find_labels, without_point
from discrimen.rows.limits import check_size
from discrimen.rows.target import are_integers, as_integers
from discrimen.table.batches import Batch
from discrimen.table.files import Table

_FIRST_ROWS = 20_000


@dataclass(frozen=True)
class ScoreColumns:
    """The `Scoring` of a file that holds its own scores."""

    classes: Labels
    priors: Floats
    class_order: tuple[str, ...]
    columns: tuple[str, ...]  # one for each class, or a single one
    are_scores: bool
    about: int = 1  # the class of a single column
    prior_shift: Floats | None = None  # log(new priors / training priors)
    categorical: tuple[str, ...] = ()

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    @contextmanager
    def read(
        self, table: Table, labels: Sequence[str], amounts: Sequence[str], doing: str, n_rows: int
    ) -> Iterator[Iterator[tuple[Batch, Cells]]]:
        unread = table.batches([*self.columns, *amounts], labels=labels, allow_infinite=True, rows=n_rows)
        with table.watch(unread, doing) as batches:
            yield ((batch, Cells(batch.numbers[:, : self.n_columns])) for batch in batches)

    def log_posteriors(self, cells: Cells) -> Floats:
        values = cells.numbers
        if np.isnan(values).any():
            row, j = np.argwhere(np.isnan(values))[0]
            raise RowError(
                int(row), f"has no value in {self.columns[j]!r}. Fill it in, or leave the row out."
            )

        if not self.are_scores:
            logs = log_of(read_probabilities(values))
        else:
            logs = log_posterior(scores_of_log_odds(values[:, 0]) if self.n_columns == 1 else values)
        if self.about == 0:
            logs = logs[:, ::-1]
        return logs if self.prior_shift is None else log_posterior(logs + self.prior_shift)

    def typicality(self, cells: Cells) -> Floats:
        raise InputError("Scores do not say how typical a row is. Give a model.")

    def with_priors(self, priors: Floats, training_priors: Floats | None) -> "ScoreColumns":
        """Without the priors that they hold, the probabilities stay as they are."""
        if training_priors is None:
            return replace(self, priors=priors)
        if not training_priors.all():
            raise InputError("--training-priors holds a zero, which cannot be undone. Give positive ones.")
        return replace(self, priors=priors, prior_shift=log_of(priors) - log_of(training_priors))


class Search(NamedTuple):
    """What the user has said of a file of scores."""

    target: str
    are_scores: bool
    columns: Sequence[str]  # that hold them, or none if they are to be found
    others: Collection[str]  # that are known not to
    further_classes: Sequence[str]  # that the rows may lack, such as those of a loss table
    positive: str | None


def find_score_columns(table: Table, search: Search) -> ScoreColumns:
    """Their priors are the shares of the labels."""
    n_rows = _count_labels(table, search.target)
    labels = _distinct([*n_rows, *search.further_classes])
    class_of = _classes_of_columns(table, search, labels)
    columns = list(class_of)

    about = 1
    if len(columns) > 1:
        classes = _sorted(list(class_of.values()))
        columns = [columns[at] for at in find_labels(classes, class_of.values())]
    elif len(labels) == 2:
        classes = _sorted(labels)
        (about,) = find_labels(class_of.values(), classes)
    else:
        raise InputError(
            f"A single column is for one of two classes, but the labels are {listing(labels)}. Give a column "
            "for each class, named after it, or correct the labels."
        )

    positions = find_labels(n_rows, classes)
    is_class = positions != MISSING
    counts = np.bincount(positions[is_class], np.array([*n_rows.values()])[is_class], len(classes))
    if not counts.any():
        raise InputError(
            f"The labels are {listing(n_rows)}, and the columns {listing(columns)}. Name each column of "
            "scores after its class."
        )
    found = ScoreColumns(
        classes, counts / counts.sum(), table.order_of(search.target), tuple(columns), search.are_scores
    )
    if search.are_scores and look_like_probabilities(_first_values(table, columns)):
        warn("These scores look like probabilities. If they are, pass --from probabilities.")
    if about == MISSING:
        about = _class_of_unnamed_column(table, found, search)
    return replace(found, about=int(about))


def _count_labels(table: Table, target: str) -> Counter[str]:
    n_rows = Counter[str]()
    n_read = 0
    with table.watch(table.batches(labels=[target]), f"Reading {target}") as batches:
        for batch in batches:
            levels, codes = batch.labels[0]
            counts = np.bincount(codes[codes != MISSING], minlength=len(levels))
            n_rows.update(dict(zip(levels.tolist(), counts.tolist(), strict=True)))
            n_read += len(batch)
            check_size(len(n_rows), 0)
    if not n_read:
        raise table.refuse_empty()
    if not n_rows:
        raise InputError(f"No row has a label in {target!r}. Give --target the column of true classes.")
    return n_rows


def _distinct(labels: Sequence[str]) -> list[str]:
    """The first spelling of each, where 1 and 1.0 are one label."""
    distinct: list[str] = []
    for label in labels:
        if find_labels([label], distinct)[0] == MISSING:
            distinct.append(label)
    return distinct


def _sorted(names: Sequence[str]) -> Labels:
    """As a fit would sort them, with whole numbers as such."""
    as_text = encode(np.array(names))
    as_numbers = encode(np.array([without_point(name) for name in names]))
    return as_integers(as_numbers).levels if are_integers(as_numbers) else as_text.levels


def _classes_of_columns(table: Table, search: Search, labels: list[str]) -> dict[str, str]:
    """From each column of scores to the class that its name gives. A single column's may be no class."""
    columns = list(search.columns)
    if not columns:
        candidates = [name for name in table.columns if name != search.target and name not in search.others]
        named = [
            name for name in candidates if find_labels([_class_in_name(name, labels)], labels)[0] != MISSING
        ]
        unnamed = [name for name in candidates if name not in named and table.is_numeric(name)]
        columns = named + _further_columns(table, named, unnamed, search.are_scores)
    classes = [_class_in_name(column, labels) for column in columns]
    if len(_distinct(classes)) < len(classes):
        raise InputError(
            f"{table.name} has several columns for one class, among {listing(columns)}. Name one for each "
            "class in --columns."
        )
    return dict(zip(columns, classes, strict=True))


def _class_in_name(column: str, labels: list[str]) -> str:
    """A column's name without any prefix, and in a label's own case if it differs only in that."""
    prefix = CLASS_PREFIX.match(column)
    bare = column if prefix is None else column[prefix.end() :]
    for name in (column, bare):
        if find_labels([name], labels)[0] != MISSING:
            return name
    alike = [label for label in labels if label.casefold() == bare.casefold()]
    return alike[0] if len(alike) == 1 else bare


def _further_columns(table: Table, named: list[str], unnamed: list[str], are_scores: bool) -> list[str]:
    """The columns among `unnamed` that seem to hold scores too.

    The `named` columns are each named after a label, and `unnamed` are the other numeric ones. One of those
    may be the single column for two classes, or belong to a class that has no rows in this file.
    """
    if not named and not unnamed:
        raise InputError(
            f"{table.name} has no column of numbers to evaluate. Add one for each class, named after it, or "
            "name yours in --columns."
        )
    if not unnamed or (not named and len(unnamed) == 1):
        return unnamed

    values = _first_values(table, [*named, *unnamed])
    of_named = values[:, : len(named)]
    of_unnamed = values[:, len(named) :]
    # Identifiers, dates, counts and predicted labels are whole numbers.
    is_likely = (of_unnamed != of_unnamed.round()).any(axis=0)
    if not are_scores:
        is_likely &= ((of_unnamed >= 0) & (of_unnamed <= 1)).all(axis=0)
    likely = [unnamed[j] for j in np.flatnonzero(is_likely)]
    if not named and len(likely) == 1:
        return likely
    if named and not likely:
        return []
    if named and not are_scores:
        completed = np.column_stack([of_named, of_unnamed[:, is_likely]])
        # The named ones are probabilities in any case, and are refused later if they fall short of 1.
        return likely if np.allclose(completed.sum(axis=1), 1, atol=0.02) else []
    raise InputError(
        f"{table.name} has numbers in {listing(likely or unnamed)}, which no label names. Say which columns "
        "hold the scores with --columns: one for each class and named after it, or with two classes a single "
        "one. Or leave the others out with --ignore."
    )


def _first_values(table: Table, columns: Sequence[str]) -> Floats:
    """Of the first rows, with 0 for an empty cell."""
    with closing(table.batches(columns, allow_infinite=True, rows=_FIRST_ROWS)) as batches:
        return np.nan_to_num(next(batches).numbers)


def _class_of_unnamed_column(table: Table, found: ScoreColumns, search: Search) -> int:
    """The second, unless the first is the positive class and the column is clearly higher for it."""
    with found.read(table, [search.target], (), "Reading the scores", _FIRST_ROWS) as batches:
        for batch, cells in batches:
            with batch.placed():
                rows = ScoredRows.of_logs(found.classes, found.log_posteriors(cells), batch.labels[0])
            if {0, 1} <= set(rows.truth.tolist()):  # A file may be sorted by class.
                break
    if not rows.are_ranked_backwards():
        return 1

    first, second = found.classes.tolist()
    (column,) = found.columns
    if positive_position(search.positive, found.classes) == 0:
        warn(
            f"Column {column!r} is higher for the positive class, so it is taken to be about {first!r}, and "
            f"not {second!r}. To leave no doubt, name it 'p_{first}'."
        )
        return 0
    raise InputError(
        f"Column {column!r} would be taken to be about the second class, {second!r}, but it is clearly "
        f"higher for {first!r}. Name it after its class, as 'p_{first}' or 'p_{second}', or if it is about "
        f"{first!r} pass ",
        Option("positive", first),
        ".",
    )
