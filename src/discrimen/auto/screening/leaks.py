"""Columns that give the label away. They are still used: only the user can know if new rows have them."""

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.auto.screening.identifiers import has_one_class_for_each_value
from discrimen.classifier.parts import Scorer
from discrimen.errors import Option, as_flag_value, listing, warn
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.cells import Cells
from discrimen.table.schema import Schema

_MOST_NAMED = 12


def warn_of_leaks(scorer: Scorer, cells: Cells, cases: Cases, features: Schema) -> None:
    """`scorer` says how well the other columns do without a suspect."""
    is_recoding = _recodings(cells, cases)
    is_leak = _far_ahead_of_the_rest(scorer, cells, cases) & ~is_recoding
    for j, column in enumerate(cells.categories, features.n_numeric):
        if is_leak[j] and has_one_class_for_each_value(column, cases.codes):
            is_leak[j] = False  # The rules for identifiers have spoken of it.

    findings = (
        (is_recoding, "its values map one to one onto the classes"),
        (is_leak, "the others come nowhere near"),
    )
    for columns, evidence in findings:
        names = [features.columns[j] for j in np.flatnonzero(columns)]
        if names:
            warn(
                f"Column {listing(names)} alone gives the label away, and {evidence}. That may be a leak: if "
                "new rows will not have it when they are classified, leave it out with ",
                Option("ignore", as_flag_value(names[:_MOST_NAMED]), python="the data frame's drop"),
                ".",
            )


def _values(cells: Cells) -> Floats:
    """(n_rows, n_columns) numbers and the codes of levels, with infinity for an empty cell."""
    values = np.column_stack([cells.numbers, *(column.codes for column in cells.categories)])
    return np.where(cells.are_empty(), np.inf, values)


def _recodings(cells: Cells, cases: Cases) -> Mask:
    """(n_columns,) those that are the label under other names, beyond chance."""
    one_of_each_class = np.unique(cases.codes, return_index=True)[1]
    of_class = _values(cells.take(one_of_each_class))
    ordered = np.sort(of_class, axis=0)
    is_recoding: Mask = (ordered[1:] != ordered[:-1]).all(axis=0)
    is_recoding &= (_values(cells) == of_class[cases.codes]).all(axis=0)

    # After the first row of a class, each matches by chance with the probability of that class.
    class_sizes = np.bincount(cases.codes, cases.rows.frequencies / cases.case_weights)
    surprise = -(class_sizes - 1) @ np.log(class_sizes / class_sizes.sum())
    return is_recoding & bool(surprise > settings.SURPRISE / 2 + np.log1p(len(is_recoding)))


def _far_ahead_of_the_rest(scorer: Scorer, cells: Cells, cases: Cases) -> Mask:
    """(n_columns,) those that classify well alone, if they are the exception and the rest do far worse."""
    n_columns = cells.numbers.shape[1] + len(cells.categories)
    n_affordable = settings.LEAK_CELLS // max(n_columns, 1)
    n_rows = min(max(n_affordable, settings.FEWEST_LEAK_ROWS), settings.QUICK_ROWS)
    rows = np.argsort(cases.keys)[:n_rows]
    case_ids = cases.case_ids[rows]
    if cases.are_counts:
        repeats = np.clip(cases.rows.frequencies[rows], 1, settings.MOST_LEAK_REPEATS)
        rows = rows.repeat(repeats.astype(np.intp))
        case_ids = np.arange(len(rows))
    cells = cells.take(rows)
    classes = cases.codes[rows]

    errors = _errors_alone(_values(cells).T, classes, case_ids)
    error_of_guessing = 1 - np.bincount(classes).max() / len(classes)
    is_strong = settings.LEAK_LEAD * errors < error_of_guessing
    suspects: Mask = is_strong & (errors <= settings.LEAK_ERROR)
    are_the_exception = 0 < suspects.sum() <= n_columns / 2
    could_be_luck = len(classes) * error_of_guessing <= settings.SURPRISE / 2
    if not are_the_exception or could_be_luck:
        return np.zeros_like(suspects)

    # A column that never errs is not excused by a few others that come close, since those may leak too.
    never_errs = errors.min() <= 0
    hidden = is_strong if never_errs and is_strong.sum() <= n_columns / 2 else suspects
    scores = scorer.log_likelihoods(cells.without(hidden)) + np.log(cases.priors)
    error_of_the_rest = (scores.argmax(axis=1) != classes).mean()
    far_worse = max(settings.LEAK_LEAD * errors[suspects].min(), error_of_guessing / settings.LEAK_LEAD)
    return suspects & bool(error_of_the_rest >= far_worse)


def _errors_alone(columns: Floats, classes: Indices, case_ids: Indices) -> Floats:
    """For each column, the share of rows whose class is not that of the next case in its order.

    A wrong label spoils two such pairs, so the share is halved. Rows with no value count among the rest.
    """
    order = np.argsort(columns, axis=1, kind="stable")
    n_changes = np.count_nonzero(np.diff(classes[order]), axis=1)
    n_unavoidable = len(np.unique(classes)) - 1
    n_pairs = 1 + np.count_nonzero(np.diff(case_ids[order]), axis=1)
    return (n_changes - n_unavoidable) / (2 * n_pairs)
