"""Columns that name rows or groups of rows. New rows have other values there, so nothing learnt would hold.

| a column with                                       | rule      | what becomes of it                     |
|-----------------------------------------------------|-----------|----------------------------------------|
| nearly a different level in every row               | `CODE`    | left out                               |
| whole numbers that never repeat, and count the rows | `RUNNING` | left out                               |
| such numbers, issued in blocks by class             | `BLOCKS`  | left out                               |
| many repeated values that each belong to one class  | `GROUP`   | left out, and its rows share a fold    |
| anything else, such as a rank or a price            | none      | used                                   |
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from discrimen.auto import settings
from discrimen.auto.cases import akaike_gain
from discrimen.auto.screening.categories import LevelCounts, is_free_text, is_sentences
from discrimen.errors import HoldingOutWarning, InputError, Option, as_flag_value, listing, warn
from discrimen.rows.arrays import Floats, Indices, Mask
from discrimen.rows.coded import MISSING, Coded, encode
from discrimen.rows.copies import Copies, z_scores
from discrimen.rows.rows import Rows
from discrimen.rows.sample import Sample, SampleSize
from discrimen.table.schema import Schema

_GLANCED_ROWS = 32


class Rule(NamedTuple):
    """A kind of identifier, in the words of its warning."""

    name: str
    reason: str


CODE = Rule("an identifier", "it has nearly a different value in every row")
RUNNING = Rule("a running number", "its whole numbers never repeat, and new rows will have others")
BLOCKS = Rule("an identifier", "its whole numbers never repeat, and were issued in blocks by class")
GROUP = Rule("a person's or batch's identifier", "it has many repeated values that each belong to one class")


@dataclass(frozen=True)
class Identifiers:
    """What was found. Columns are counted as in the source, with the numeric ones first."""

    features: Schema  # of the source
    rules: dict[int, Rule]  # for each column that is left out
    grouping: int | None = None  # the column whose values say which rows are held out together
    doubtful: tuple[int, ...] = ()  # those that may name groups, but are used

    @property
    def numeric(self) -> Mask:
        """(n_numeric,) the numeric ones. They keep their places, as zeros."""
        return np.isin(np.arange(self.features.n_numeric), list(self.rules))

    @property
    def kept_categories(self) -> list[bool]:
        """For each categorical column of the source, whether it stays."""
        return [j not in self.rules for j in range(self.features.n_numeric, self.features.n_columns)]

    def removed_from(self, rows: Rows, positions: Indices) -> Rows:
        """Some of the source's rows without the identifiers, and with any groups that those imply."""
        groups = rows.groups if self.grouping is None else _as_groups(_column(rows, self.grouping), positions)
        numbers = np.where(self.numeric, 0.0, rows.numbers) if self.numeric.any() else rows.numbers
        categories = tuple(compress(rows.categories, self.kept_categories))
        return replace(rows, numbers=numbers, categories=categories, groups=groups)

    def report(self) -> list[str]:
        """Warns, and returns notes."""
        columns = self.features.columns
        notes = []
        holding_out: tuple[str | Option, ...] = ()
        if self.grouping is not None:
            name = columns[self.grouping]
            notes.append(f"Rows with the same {name!r} were held out together.")
            holding_out = (
                f"Rows with the same {name!r} are held out together, as with ",
                _groups(name),
                ". ",
            )
            if self.grouping not in self.rules:
                warn(f"Column {name!r} is used, but {GROUP.reason}. ", *holding_out, kind=HoldingOutWarning)

        for rule in (CODE, RUNNING, BLOCKS, GROUP):
            found = [j for j in sorted(self.rules) if self.rules[j] == rule]
            names = [columns[j] for j in found]
            if names:
                notes.append(f"Left out as {rule.name}: {listing(names)}.")
                warn(
                    f"Column {listing(names)} is left out as {rule.name}: {rule.reason}. ",
                    *(holding_out if self.grouping in found else ()),
                    "To use it all the same, pass ",
                    Option("not_identifiers", as_flag_value(names), python=f"not_identifiers={names!r}"),
                    ".",
                )

        if self.doubtful:
            names = [columns[j] for j in self.doubtful]
            warn(
                f"Column {listing(names)} has values that each belong to one class. If it names people or "
                "batches, and new rows will come from others, use ",
                _groups(names[0]),
                ". If new rows will not have it, leave it out with ",
                Option("ignore", as_flag_value(names), python="the data frame's drop"),
                ".",
            )
        return notes


def find_identifiers(
    sample: Sample,
    levels: Sequence[LevelCounts],
    features: Schema,
    texts: Collection[str],
    not_identifiers: Iterable[object] = (),
) -> Identifiers:
    """`levels` are counted over the whole source, and `texts` are the columns of free text."""
    exempt = _find_columns(not_identifiers, features)
    rows = sample.rows
    rules = {j: CODE for j in _codes(rows, levels, features, texts) if j not in exempt}
    suspects = [j for j in _suspects(rows, features, texts) if j not in exempt and j not in rules]

    # Each step merges copies anew, since an identifier hides them.
    if any(j < features.n_numeric for j in suspects):
        rules |= _numberings(sample, Identifiers(features, rules), suspects)
    found = Identifiers(features, rules)
    suspects = [j for j in suspects if j not in rules]
    return _with_groups(sample, found, suspects) if suspects else found


def without_identifiers(
    rows: Rows, positions: Indices, features: Schema, not_identifiers: Iterable[object] = ()
) -> Rows:
    """Rows as folds should see them: with no identifier to hide copies, and with any implied groups."""
    columns = dict(zip(features.categorical, rows.categories, strict=True))
    levels = [LevelCounts.of(name, column, rows) for name, column in columns.items()]
    texts = [name for name, column in columns.items() if is_free_text(column)]
    sample = Sample(rows, positions, SampleSize(), len(rows))
    return find_identifiers(sample, levels, features, texts, not_identifiers).removed_from(rows, positions)


def follows_time(rows: Rows, features: Schema) -> Mask:
    """(n_numeric,) the columns whose new values should pass the range: dates, and the time itself."""
    if rows.time is None:
        return np.zeros(features.n_numeric, bool)
    is_the_time = (rows.numbers == rows.time[:, None]).all(axis=0)
    return is_the_time | np.isin(features.names, features.dates)


def _groups(name: str) -> Option:
    return Option("groups", name, python="fit(groups=)")


def _find_columns(names: Iterable[object], features: Schema) -> set[int]:
    """The positions of the columns that the user named. A lone name needs no list."""
    found = set()
    for name in [names] if isinstance(names, str) else names:
        position = features.find(name)
        if position is None:
            raise InputError(
                Option("not_identifiers"),
                f" names {name!r}, which is no feature. Use {listing(features.columns)}.",
            )
        found.add(position)
    return found


def _suspects(rows: Rows, features: Schema, texts: Collection[str]) -> list[int]:
    """At a glance, the columns of whole numbers or of names in which two classes share no value."""
    classes = rows.labels.codes
    first_class = np.flatnonzero(classes == classes[0])[:_GLANCED_ROWS]
    other_classes = np.flatnonzero(classes != classes[0])[-_GLANCED_ROWS:]
    some = rows.numbers[first_class]
    others = rows.numbers[other_classes]
    shares_a_value = (some[:, None] == others).any(axis=(0, 1))
    shows_a_fraction = (np.vstack([some, others]) % 1 > 0).any(axis=0)
    is_ruled_out = shares_a_value | shows_a_fraction
    is_ruled_out |= follows_time(rows, features)

    suspects = []
    for j in np.flatnonzero(~is_ruled_out).tolist():
        kind = features.kind_of(features.names[j])
        values = rows.numbers[:, j]
        # Past 2⁵³ every float is whole.
        has_fractions = (values % 1 > 0).any() or (np.abs(values) >= 2**53).any()
        if kind.name == "number" and not kind.unit and not has_fractions:
            suspects.append(j)
    for j, (name, column) in enumerate(zip(features.categorical, rows.categories, strict=True)):
        if name not in texts or not is_sentences(column):
            suspects.append(features.n_numeric + j)
    return suspects


# A name for each row.


def _codes(rows: Rows, levels: Sequence[LevelCounts], features: Schema, texts: Collection[str]) -> list[int]:
    """The categorical columns that have nearly a different level in every row."""
    found = [j for j, column in enumerate(levels) if column.is_identifier and column.name not in texts]
    if found and rows.weights is not None and Copies.of(rows).are_counts:
        # A row is then many cases, so only a column too large to count is one.
        found = [j for j in found if levels[j].counts is None]
    return [features.n_numeric + j for j in found]


def _numberings(sample: Sample, so_far: Identifiers, suspects: Sequence[int]) -> dict[int, Rule]:
    """The numeric columns that number the rows, unless that would leave nothing to learn from."""
    features = so_far.features
    copies = Copies.of(so_far.removed_from(sample.rows, sample.positions))
    if copies.are_counts:
        return {}
    positions = np.full(len(copies.first), sample.positions.max())
    np.minimum.at(positions, copies.copy_of, sample.positions)
    classes = sample.rows.labels.codes[copies.first]

    found = {}
    for j in suspects:
        if j < features.n_numeric:
            rule = _numbering(sample.rows.numbers[copies.first, j], positions, classes)
            if rule is not None:
                found[j] = rule
    return found if len(found) + len(so_far.rules) < features.n_columns else {}


def _numbering(values: Floats, positions: Indices, classes: Indices) -> Rule | None:
    """The rule that a column of whole numbers meets, if any. `positions` are the rows' places in the file."""
    known = np.flatnonzero(~np.isnan(values))
    values, first_of_each = np.unique(values[known], return_index=True)
    in_order = known[first_of_each]
    if len(values) < settings.FEWEST_NUMBERED:
        return None
    # A case may have been entered twice, but a measurement this dense would have far more ties.
    n_ties = len(known) - len(values)
    expected_ties = _expected_ties(values)
    if n_ties * settings.SURPRISE > min(expected_ties, len(values) / settings.SURPRISE):
        return None
    classes = classes[in_order]
    steps = np.diff(positions[in_order])
    is_in_file_order = (steps > 0).all() or (steps < 0).all()
    is_dense = expected_ties >= settings.SURPRISE

    # A file may be sorted by a price, but prices are neither so dense nor so evenly spread.
    if is_in_file_order and (is_dense or _evenness(values) > 0):
        return RUNNING
    if _has_long_runs(classes):
        blocks = np.split(values, np.flatnonzero(np.diff(classes)) + 1)
        evenness = sum(map(_evenness, blocks))
        if is_dense or is_in_file_order or evenness > settings.SURPRISE / 2:
            return BLOCKS
    # Once rows are shuffled, a running number differs from a rank only in saying nothing of the class.
    if is_dense and not _tells_the_class(classes):
        return RUNNING
    return None


def _expected_ties(values: Floats) -> float:
    """How many ties measurements would have that lay as close as these ascending whole numbers.

    By the birthday problem, n values that are g apart have about n / 2g.
    """
    return float(len(values) / (2 * np.median(np.diff(values))))


def _evenness(values: Floats) -> float:
    """The log likelihood ratio of a uniform distribution to a normal one, for distinct ascending values."""
    n_values = len(values)
    if n_values < 2:
        return 0.0
    width = (values[-1] - values[0]) * (n_values + 1) / (n_values - 1)
    return n_values * float(np.log(values.std(ddof=1) * np.sqrt(2 * np.pi * np.e) / width))


def _has_long_runs(classes_in_order: Indices) -> bool:
    """Whether classes come in blocks. Where a measurement's classes overlap, half of the runs are one row."""
    starts = np.flatnonzero(np.diff(classes_in_order)) + 1
    lengths = np.diff(starts, prepend=0, append=len(classes_in_order))
    return len(lengths) > 1 and bool(np.quantile(lengths, 0.25, method="lower") >= settings.SHORTEST_BLOCK)


def _tells_the_class(classes_in_order: Indices) -> bool:
    """Whether the quarters of a column differ in their classes."""
    n_classes = classes_in_order.max() + 1
    quarters = np.array_split(classes_in_order, 4)
    counts = np.array([np.bincount(quarter, minlength=n_classes) for quarter in quarters], np.float64)
    return akaike_gain(counts) > settings.LEAST_GAIN


# A name for each group of rows.


def _with_groups(sample: Sample, so_far: Identifiers, suspects: Sequence[int]) -> Identifiers:
    """With the columns that name groups. Of those, the one with the fewest values groups the rows."""
    features = so_far.features
    classes = sample.rows.labels.codes
    pure = [j for j in suspects if has_one_class_for_each_value(_column(sample.rows, j), classes)]
    if not pure:
        return so_far
    cleaned = so_far.removed_from(sample.rows, sample.positions)
    distinct = Copies.of(cleaned).first
    rows = sample.rows.take(distinct)
    others = cleaned.numbers[distinct]

    rules = dict(so_far.rules)
    n_groups = {}
    doubtful = []
    is_all_there_is = len(pure) + len(rules) == features.n_columns
    for j in pure:
        column = _column(rows, j).compact()
        is_numeric = j < features.n_numeric
        if not _repeats_within_classes(column, rows):
            continue
        if is_numeric and _is_threshold(column, rows.labels.codes, np.delete(others, j, axis=1)):
            continue
        if len(column.levels) < settings.FEWEST_GROUPS or not _are_of_like_size(column) or is_all_there_is:
            if rows.groups is None:
                doubtful.append(j)
            continue
        n_groups[j] = len(column.levels)
        if not (is_numeric and _measures_groups(column, rows, sample.positions[distinct])):
            rules[j] = GROUP

    grouping = None
    if n_groups and rows.groups is None:
        # A tie goes to a column that is left out, and then by name, so that their order does not matter.
        grouping = min(n_groups, key=lambda j: (n_groups[j], j not in rules, features.columns[j]))
    return Identifiers(features, rules, grouping, tuple(doubtful) if grouping is None else ())


def has_one_class_for_each_value(column: Coded, classes: Indices) -> bool:
    """Whether each value occurs in one class only, and there are far more values than classes."""
    n_values = np.count_nonzero(np.bincount(column.codes + 1)[1:])
    return int(n_values) > max(2 * (int(classes.max()) + 1), 8) and _determines(column, classes)


def _determines(column: Coded, codes: Indices) -> bool:
    """Whether all rows with one value have one code."""
    is_known = column.codes != MISSING
    return bool((_of_each_value(column, codes)[column.codes[is_known]] == codes[is_known]).all())


def _of_each_value(column: Coded, codes: Indices) -> Indices:
    """(n_levels,) the code of some row with each value."""
    found = np.zeros(len(column.levels) + 1, np.intp)  # The last place takes the missing values.
    found[column.codes] = codes
    return found[:-1]


def _sizes(column: Coded) -> Indices:
    return np.bincount(column.codes + 1)[1:]


def _repeats_within_classes(column: Coded, rows: Rows) -> bool:
    """Whether values repeat so often that chance would have mixed their classes."""
    if rows.groups is not None and not _determines(column, rows.groups.codes):
        return False  # Its values recur in other groups, so held-out groups can judge it.
    classes = rows.labels.codes[column.codes != MISSING]
    shares = np.bincount(classes) / len(classes)
    n_repeats = len(classes) - len(column.levels)
    surprise = -n_repeats * np.log(shares @ shares)
    return n_repeats >= len(column.levels) and bool(surprise > settings.SURPRISE)


def _are_of_like_size(column: Coded) -> bool:
    """People have some rows each, whereas a few breeds or brands hold most rows and will be met again."""
    sizes = _sizes(column)
    return bool(sizes.var() <= settings.UNEVEN_SIZES * sizes.mean() ** 2)


def _is_threshold(column: Coded, classes: Indices, others: Floats) -> bool:
    """Whether a number decides the class by its size, as a score with a pass mark or a payment of 0 does.

    People who were numbered a class at a time look the same. But each has about as many rows as the next, or
    has rows that are alike.
    """
    if not _are_of_like_size(column):
        return True
    if not _seldom_changes(_of_each_value(column, classes)):
        return False
    sizes = _sizes(column)
    return bool(sizes.var() > sizes.mean() / 2) and not _rows_of_a_value_are_alike(column, others)


def _seldom_changes(classes_in_order: Indices) -> bool:
    """Whether the class changes far less often from one value to the next than by chance."""
    shares = np.bincount(classes_in_order) / len(classes_in_order)
    n_changes = np.count_nonzero(np.diff(classes_in_order))
    n_by_chance = len(classes_in_order) * (1 - shares @ shares)
    return bool(n_changes < len(shares) or settings.FEWER_CHANGES * n_changes < n_by_chance)


def _rows_of_a_value_are_alike(column: Coded, others: Floats) -> bool:
    """Whether, in the other columns, rows of one value are closer than rows of neighbouring values."""
    in_order = np.argsort(column.codes, kind="stable")
    in_order = in_order[column.codes[in_order] != MISSING]
    distances = (np.diff(z_scores(others[in_order]), axis=0) ** 2).sum(axis=1)
    is_within = np.diff(column.codes[in_order]) == 0
    # By chance half of the steps to a new value are longer than the usual step within one.
    is_longer = distances[~is_within] > np.median(distances[is_within])
    surprise = 2 * len(is_longer) * max(is_longer.mean() - 0.5, 0) ** 2  # by Hoeffding's bound
    return bool(surprise > settings.SURPRISE / 2)


def _measures_groups(column: Coded, rows: Rows, positions: Indices) -> bool:
    """Whether a number that each group has one of, such as a person's income, is a measurement of them."""
    classes = _of_each_value(column, rows.labels.codes)
    if _numbering(column.levels, _of_each_value(column, positions), classes) is not None:
        return False
    # Where the groups are given, a number has nothing to answer for but being their numbering.
    return rows.groups is not None or (_tells_the_class(classes) and not _has_long_runs(classes))


def _column(rows: Rows, j: int) -> Coded:
    """Any column, numeric or not, as codes in order of value."""
    n_numeric = rows.numbers.shape[1]
    if j >= n_numeric:
        return rows.categories[j - n_numeric]
    is_known = ~np.isnan(rows.numbers[:, j])
    codes = np.full(len(rows), MISSING)
    values, codes[is_known] = np.unique(rows.numbers[is_known, j].astype(np.float64), return_inverse=True)
    return Coded(values, codes)


def _as_groups(column: Coded, positions: Indices) -> Coded:
    """Named so that chunks of a source agree. A row without a value is a group of its own."""
    is_missing = column.codes == MISSING
    names = [f"value {level}" for level in column.levels.tolist()]
    names += [f"row {position}" for position in positions[is_missing].tolist()]
    codes = column.codes.copy()
    codes[is_missing] = len(column.levels) + np.arange(is_missing.sum())
    return encode(np.array(names, object)).take(codes)
