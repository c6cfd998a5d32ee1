"""Columns that would make a model look better than it is, or teach it how the data was collected."""

import re
from collections.abc import Sequence

import numpy as np

from discrimen.auto.cases import Cases
from discrimen.data.arrays import Indices, Mask
from discrimen.data.cells import Cells
from discrimen.data.coded import MISSING
from discrimen.data.features import Features
from discrimen.errors import Option, listing, warn

_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d){1,2})([ T].*)?")
_FEWEST_DIFFERENT = 20
_MOST_IDENTIFIERS = 4
# A pattern counts once the log of its chance of being an accident is below minus this.
_SURPRISE = 10


def warn_of_leaks(cases: Cases, features: Features) -> None:
    rows = cases.rows
    found: dict[str, list[str]] = {}
    for name, column in zip(features.categorical, rows.categories, strict=True):
        if np.mean([bool(_DATE.fullmatch(level)) for level in column.levels[:200]] or 0) > 0.9:
            found.setdefault("date", []).append(name)
        elif kind := _tied_to_classes(column.codes, cases):
            found.setdefault(kind, []).append(name)
    ordered = np.sort(rows.numbers.T, axis=1)
    n_values, n_repeats = (~np.isnan(ordered)).sum(axis=1), (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1)
    is_whole = ~(ordered != np.floor(ordered)).any(axis=1, where=~np.isnan(ordered))
    # Past 2⁵³ every float is whole.
    is_whole &= np.fmax.reduce(np.abs(ordered), axis=1) < 2**53
    all_different = is_whole & (n_repeats == 0) & (n_values >= _FEWEST_DIFFERENT)
    if (
        all_different.sum() > _MOST_IDENTIFIERS
    ):  # Large rounded amounts, then, unless they lie close together.
        all_different &= np.fmax.reduce(ordered, axis=1) / 100 - n_values < ordered[:, 0] / 100
    for j in np.flatnonzero(all_different):
        found.setdefault("identifier", []).append(features.names[j])
    for j in np.flatnonzero(2 * n_repeats >= np.maximum(n_values, 1)):
        codes = np.where(
            np.isnan(rows.numbers[:, j]), MISSING, np.searchsorted(ordered[j], rows.numbers[:, j])
        )
        if (kind := _tied_to_classes(codes, cases)) and (is_whole[j] or kind == "label"):
            found.setdefault(kind, []).append(features.names[j])
    for kind, names in found.items():
        if kind != "group" or rows.groups is None:
            warn(f"Column {listing(names)} ", *_message(kind, names))


def _tied_to_classes(codes: Indices, cases: Cases) -> str | None:
    """Whether each value belongs to one class: with few values a "label", and with many a "group"."""
    present, n_classes = codes != MISSING, len(cases.priors)
    codes, labels = codes[present], cases.codes[present]
    label_of = np.zeros(codes.max(initial=0) + 1, np.intp)
    label_of[codes] = labels
    if not codes.size or (label_of[codes] != labels).any():
        return None
    n_values, shares = len(np.unique(codes)), np.bincount(labels) / len(labels)
    n_cases = cases.rows.frequencies[present].sum() if cases.are_counts else len(codes)
    if (n_values - n_cases) * np.log(shares @ shares) < _SURPRISE:
        return None
    return "label" if n_values <= max(2 * n_classes, 8) else "group"


def _message(kind: str, names: Sequence[str]) -> tuple[str | Option, ...]:
    drop = Option("ignore", ",".join(names[:12]), python="the data frame's drop")
    match kind:
        case "label":
            return "gives the label away exactly. If new rows will not have it, leave it out with ", drop, "."
        case "group":
            cause = (
                "has many values that each belong to one class, as a person's or batch's identifier does, "
            )
            return (
                cause,
                "so the model may do far worse on new ones. If it is one, use ",
                Option("groups", names[0], python="fit(groups=) in its place"),
                ".",
            )
        case "date":
            return (
                "holds dates, each used as a category of its own. Make them numbers, or leave them out with ",
                drop,
                ".",
            )
    return "holds whole numbers that are all different. If it is an identifier, leave it out with ", drop, "."


def empty_in_a_class(cells: Cells, cases: Cases, features: Features) -> Mask:
    """The columns that a whole class lacks, beyond chance. Such gaps come from how the data was collected."""
    names, sizes = features.columns, np.bincount(cases.codes)
    found = np.zeros(len(names), bool)
    has_gaps = np.append(np.isnan(cells.numbers).any(axis=0), np.ones(len(cells.categories), bool))
    lacking: dict[str, list[str]] = {}
    for j in np.flatnonzero(has_gaps).tolist():
        present = np.bincount(cases.codes, ~cells.is_empty(j))
        empty = present == 0
        if empty.any() and not empty.all():
            gap_rate = 1 - present.sum() / (sizes[~empty].sum() + 1)
            # By chance a class would be empty with probability rate^size, and there are many to choose from.
            if found_one := gap_rate ** sizes[empty].sum() * len(sizes) * has_gaps.sum() < 0.01:
                lacking.setdefault(listing(cases.rows.labels.levels[empty]), []).append(names[j])
            found[j] = found_one
    for classes, columns in list(lacking.items())[:5]:
        warn(
            f"Column {listing(columns)} is empty throughout class {classes}, so it is left out: its gaps "
            "would give that class away. To use it, measure it in every class."
        )
    return found
