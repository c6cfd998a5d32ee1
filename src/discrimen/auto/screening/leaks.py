"""Columns that would make a model look better than it is. They are still used: only the user can know."""

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import Cases
from discrimen.classifier.parts import Scorer
from discrimen.data.arrays import Floats, Indices, Mask
from discrimen.data.cells import Cells
from discrimen.data.features import Features
from discrimen.errors import Option, listing, warn

_MOST_CELLS = 500_000


def warn_of_leaks(scorer: Scorer, cells: Cells, cases: Cases, features: Features) -> None:
    """The scorer says how well the other columns do without a suspect."""
    n_rows = min(max(_MOST_CELLS // max(features.n_columns, 1), 200), settings.QUICK_ROWS)
    rows = np.argsort(cases.keys)[:n_rows]
    if cases.are_counts:
        rows = rows.repeat(np.minimum(cases.rows.frequencies[rows], 5).astype(np.intp))
    cells, labels = cells.take(rows), cases.codes[rows]
    values = np.column_stack([cells.numbers, *(column.codes for column in cells.categories)])
    values[cells.are_empty()] = np.nan
    suspects = _giving_the_label_away(scorer, cells, values, labels, cases.priors)
    groups = [
        j
        for j in range(features.n_columns if cases.rows.groups is None else 0)
        if _names_groups(values[:, j], labels, is_category=j >= features.n_numeric, is_suspect=suspects[j])
    ]
    if names := [features.columns[j] for j in np.flatnonzero(suspects) if j not in groups]:
        warn(
            f"Column {listing(names)} alone gives the label away, and the others come nowhere near. That may "
            "be a leak: if new rows will not have it when they are classified, leave it out with ",
            Option("ignore", ",".join(names[:12]), python="the data frame's drop"),
            ".",
        )
    if names := [features.columns[j] for j in groups]:
        warn(
            f"Column {listing(names)} has many values that each belong to one class, as a person's or "
            "batch's identifier does, so the model may do far worse on new ones. If it is one, use ",
            Option("groups", names[0], python="fit(groups=) in its place"),
            ".",
        )


def _giving_the_label_away(
    scorer: Scorer, cells: Cells, values: Floats, labels: Indices, priors: Floats
) -> Mask:
    """(n_columns,) those that classify well alone, if they are the exception and the rest do far worse."""
    errors, guessing = _errors_alone(values.T, labels), 1 - np.bincount(labels).max() / len(labels)
    suspects: Mask = (errors <= settings.LEAK_ERROR) & (settings.LEAK_LEAD * errors < guessing)
    if not 0 < suspects.sum() <= len(suspects) / 2 or len(labels) * guessing <= settings.SURPRISE / 2:
        return np.zeros_like(suspects)
    others = scorer.log_likelihoods(cells.without(suspects)) + np.log(priors)
    far_worse = max(settings.LEAK_LEAD * errors[suspects].min(), guessing / settings.LEAK_LEAD)
    return suspects & bool((others.argmax(axis=1) != labels).mean() >= far_worse)


def _errors_alone(columns: Floats, labels: Indices) -> Floats:
    """For each column, the share of rows whose label is not that of the row next to them in its order.

    A wrong label spoils two such pairs, so the share is halved. Rows with no value count among the rest.
    """
    ordered = labels[np.argsort(columns, axis=1, kind="stable")]
    changes = (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) - (len(np.unique(labels)) - 1)
    return changes / (2 * len(labels))


def _names_groups(values: Floats, labels: Indices, is_category: bool, is_suspect: Mask) -> bool:
    """Whether whole numbers or levels repeat, each within one class, beyond chance."""
    known = ~np.isnan(values)
    if not known.any() or values[known.argmax()] % 1 or (values[known] % 1).any():
        return False
    (_, codes, sizes), labels = np.unique(values[known], False, True, True), labels[known]
    label_of, shares = np.zeros(len(sizes), np.intp), np.bincount(labels) / len(labels)
    label_of[codes] = labels
    if (label_of[codes] != labels).any() or len(sizes) <= max(2 * len(shares), 8):
        return False
    # A measurement that sorts the classes has common and rare values, where groups are of like size.
    is_measured = is_suspect and not is_category and sizes.var() > sizes.mean() / 2
    surprise = (len(sizes) - len(codes)) * np.log(shares @ shares)
    return bool(not is_measured and 2 * len(sizes) <= len(codes) and surprise > settings.SURPRISE)
