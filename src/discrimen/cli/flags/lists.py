"""Flags that hold lists: column names, priors and capacities."""

import csv
import re
from collections.abc import Collection, Sequence
from itertools import chain

from discrimen.bayes.loss_cells import has_letters
from discrimen.bayes.priors import EQUAL, Priors, prior_values, read_priors
from discrimen.classifier.classifier import Classifier
from discrimen.errors import InputError
from discrimen.rows.arrays import Floats, Labels
from discrimen.scoring.batch_scoring import ColumnPriors
from discrimen.scoring.loss_file import spelled_as
from discrimen.table.files import Table
from discrimen.table.levels import tidy
from discrimen.table.schema import Schema

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A label ends at the first "=number," so that it may itself hold commas and equals signs.
_PRIOR = re.compile(rf"(.+?)=\s*({_NUMBER})\s*(?:,|$)", re.DOTALL)
_PRIOR_OR_COLUMN = re.compile(r"(.+?)=\s*([^=,]+)(?:,|$)", re.DOTALL)
_CODES = re.compile(rf"(.+?)=\s*({_NUMBER}(?:\s*,\s*{_NUMBER})*)\s*(?:,|$)", re.DOTALL)
_LIMIT = re.compile(r"(.+?)=\s*(\d+)\s*(?:,|$)", re.DOTALL)


def find_columns(table: Table, lists: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(map(table.find, split_names(lists, table.columns))))


def split_names(lists: Sequence[str] | None, known: Collection[str] = ()) -> list[str]:
    """The names in a repeatable flag. Each value is one that is `known`, or several written as in CSV."""
    names: list[str] = []
    for text in lists or ():
        lines = csv.reader(text.splitlines(), skipinitialspace=True)
        names += [text] if not text or tidy(text) in known else chain.from_iterable(lines)
    return names


def find_target(table: Table, target: str, features: Schema) -> str:
    column = table.find(target)
    if features.numeric is not None and column in features.columns:
        raise InputError(f"{column!r} is one of the model's features. Give --target the column of labels.")
    return column


def parse_priors(text: str, flag: str = "--priors") -> Priors:
    if text.strip().lower() == EQUAL:
        return EQUAL
    if not text or _PRIOR.sub("", text).strip():
        raise InputError(
            f"{flag} is {text!r}. Give each class with its prior, with decimal points, as in a=0.9,b=0.1, "
            f"or write {EQUAL}."
        )
    priors: dict[str, float] = {}
    for label, prior in _PRIOR.findall(text):
        if tidy(label) in priors:
            raise InputError(f"{flag} names {tidy(label)!r} twice. Give each class once.")
        priors[tidy(label)] = float(prior)
    prior_values(priors)
    return priors


def parse_column_priors(text: str) -> ColumnPriors | None:
    """Priors of which some name a column, as in ill=pretest. None if `parse_priors` must judge them."""
    pairs = _PRIOR_OR_COLUMN.findall(text)
    is_well_formed = not _PRIOR_OR_COLUMN.sub("", text).strip()
    names_a_column = any(
        has_letters(prior) and not re.fullmatch(_NUMBER, prior.strip()) for _, prior in pairs
    )
    if not (is_well_formed and names_a_column):
        return None
    priors: dict[str, float | str] = {}
    for label, prior in pairs:
        if tidy(label) in priors:
            raise InputError(f"--priors names {tidy(label)!r} twice. Give each class once.")
        priors[tidy(label)] = float(prior) if _PRIOR.fullmatch(f"{label}={prior}") else tidy(prior)
    return ColumnPriors(priors)


def declare_unknown(classifier: Classifier, lists: Sequence[str] | None) -> Classifier:
    columns = classifier.features.columns
    return classifier.with_unknown(spelled_as(list(map(tidy, split_names(lists, columns))), columns))


def parse_monotone(lists: Sequence[str]) -> dict[str, str]:
    """A value with one equals sign is one pair, whatever commas it holds."""
    monotone: dict[str, str] = {}
    for pair in split_names(lists, [tidy(text) for text in lists if text.count("=") == 1]):
        name, equals, label = map(tidy, pair.partition("="))
        if not equals or name in monotone:
            raise InputError(
                f"Cannot use {pair!r} in --monotone. Give each column once, as in months_late=bad."
            )
        monotone[name] = label
    return monotone


def parse_special(lists: Sequence[str]) -> dict[str, list[float]]:
    """Each column's codes, from pairs such as months=-7. In months=-7,-8 both codes are of that column."""
    special: dict[str, list[float]] = {}
    for text in lists:
        if not text or _CODES.sub("", text).strip():
            raise InputError(
                f"--special is {text!r}. Give a column with a number, with a decimal point if it needs one, "
                "as in --special months=-7 --special months=-8."
            )
        for name, codes in _CODES.findall(text):
            special.setdefault(tidy(name), []).extend(map(float, codes.split(",")))
    return special


def flag_priors(text: str, classes: Labels, flag: str = "--priors") -> Floats:
    return read_priors(parse_priors(text, flag), len(classes), classes)


def parse_capacity(lists: Sequence[str], actions: Labels) -> dict[str, float]:
    capacity: dict[str, float] = {}
    for text in lists:
        if not text or _LIMIT.sub("", text).strip():
            raise InputError(
                f"--capacity is {text!r}. Give each limited action with a whole number in plain digits, "
                "as in review=2000,call=50."
            )
        for action, limit in _LIMIT.findall(text):
            if tidy(action) in capacity:
                raise InputError(f"--capacity names {tidy(action)!r} twice. Give each action once.")
            capacity[tidy(action)] = float(limit)
    return dict(zip(spelled_as(capacity, actions.tolist()), capacity.values(), strict=True))
