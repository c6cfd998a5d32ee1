"""Rows on their way through a graph, and how its inputs become them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from discrimen.export.level_spellings import NO_BREAK_SPACE, WHITESPACE, LevelSpellings, is_decimal
from discrimen.export.number_rules import missing_codes, named_zones, zone_offsets
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor, side_by_side
from discrimen.export.onnx.operations import redo_incomplete, redo_where, step_function
from discrimen.rows.coded import MISSING
from discrimen.table.dates import UTC
from discrimen.table.schema import Schema

# The first opset with regular expressions, by which a graph matches levels as the library does.
OPSET_FOR_TEXT = 20
_NOT_FOUND = MISSING - 1


class Category(NamedTuple):
    codes: Tensor  # (n_rows, 1) ``MISSING`` for a missing value, and `n_levels` for an unseen level
    n_levels: int
    is_free_text: bool = False  # which has no levels, so that any text is known

    def is_known(self) -> Tensor:
        """(n_rows, 1) whether the cell is neither missing nor unseen."""
        is_filled = self.codes > MISSING
        return is_filled if self.is_free_text else is_filled & (self.codes < self.n_levels)


class GraphCells(NamedTuple):
    """What `Cells` is to the library. Columns are counted with the numeric ones first."""

    numbers: Tensor  # (n_rows, n_numeric) NaN where missing or unknown; a column of zeros if there are none
    n_numeric: int
    categories: tuple[Category, ...]
    is_missing: Callable[[int], Tensor]  # (n_rows, 1) for a column: empty, and not merely unknown
    allow_missing: bool = True  # scikit-learn's LDA and QDA refuse them, so their graphs give no answer

    @classmethod
    def of(cls, numbers: Tensor, categories: Sequence[Category], features: Schema) -> "GraphCells":
        n_numeric = features.n_numeric
        unknown = np.isin(features.columns, features.unknown)

        def is_missing(column: int) -> Tensor:
            if unknown[column]:
                return numbers.zeros(1) > 0.0
            if column < n_numeric:
                return ~numbers.columns([column]).is_number()
            return categories[column - n_numeric].codes.equals(MISSING)

        return cls(numbers, n_numeric, tuple(categories), is_missing)

    def is_known(self, column: int) -> Tensor:
        """(n_rows, 1) whether the column has a value that the model can use."""
        if column < self.n_numeric:
            return self.numbers.columns([column]).is_number()
        return self.categories[column - self.n_numeric].is_known()

    def are_readable(self) -> Tensor:
        """(n_rows, 1) false for a row with infinity, or with a missing value where none is allowed."""
        is_finite = self.numbers.all_finite()
        if not self.allow_missing:
            return is_finite

        def lacks_infinity(rows: Tensor) -> Tensor:
            return rows.is_number().choose(rows, 0.0).all_finite().as_floats()

        return redo_incomplete(is_finite.as_floats(), self.numbers, lacks_infinity) > 0.0


def reads_text(features: Schema) -> bool:
    """Whether the graph needs `OPSET_FOR_TEXT`."""
    return not set(features.categorical) <= set(features.unused)


def read_matrix(matrix: Tensor, features: Schema) -> GraphCells:
    """The cells of an array that has every column of the fit."""
    numbers = matrix if features.subset is None else matrix.columns(features.positions)
    return GraphCells.of(_read_numbers(numbers.as_floats(), features, features.unknown), (), features)


def read_columns(columns: Sequence[Tensor], features: Schema) -> GraphCells:
    """The cells of one (n_rows, 1) tensor for each of the model's columns."""
    numeric = [column.as_floats() for column in columns[: features.n_numeric]]
    texts = columns[features.n_numeric :]
    if numeric:
        numbers = _read_numbers(side_by_side(numeric), features, features.unused)
    else:
        numbers = texts[0].zeros(1)
    categories = [_read_category(text, features, column) for column, text in enumerate(texts)]
    return GraphCells.of(numbers, categories, features)


def without_codes(numbers: Tensor, features: Schema, names: Sequence[str]) -> Tensor:
    """The columns with these names, with NaN for each of the user's codes for a missing value."""
    codes_by_column = [missing_codes(features, name) for name in names]
    for code in sorted(set().union(*codes_by_column)):
        # Nothing equals NaN, which stands for the code in the columns where it is none.
        row = [code if code in codes else np.nan for codes in codes_by_column]
        numbers = numbers.equals(row).choose(np.nan, numbers)
    return numbers


def _read_numbers(numbers: Tensor, features: Schema, unread: Sequence[str]) -> Tensor:
    """With NaN for a missing value and in the `unread` columns, and 0 for a box that is not ticked."""
    numbers = _on_local_clocks(numbers, features)
    numbers = without_codes(numbers, features, features.names)
    if features.are_ticks.any():
        numbers = numbers.is_number().choose(numbers, np.where(features.are_ticks, 0, np.nan))
    is_unread = np.isin(features.names, unread)
    if is_unread.any():
        numbers += np.where(is_unread, np.nan, 0)
    return numbers


def _on_local_clocks(numbers: Tensor, features: Schema) -> Tensor:
    """With each date that has a zone moved from UTC to that zone's clock."""
    for name, zone in named_zones(features).items():
        if zone == UTC:
            continue
        column = features.names.index(name)
        changes, offsets = zone_offsets(zone)
        (offset,) = step_function(numbers.columns([column]), changes[None], offsets[None])
        is_own_column = np.arange(features.n_numeric) == column
        numbers += offset * is_own_column.astype(np.float64)
    return numbers


def _read_category(text: Tensor, features: Schema, column: int) -> Category:
    """Most cells are found in a table. Only the rest go through regular expressions."""
    name = features.categorical[column]
    n_levels = len(features.levels[column])
    if name in features.unused:
        return Category(text.zeros(1).as_integers() + MISSING, n_levels)

    spellings = LevelSpellings.of(features, column)
    codes = text.apply(
        "LabelEncoder",
        domain=ML_DOMAIN,
        keys_strings=list(spellings.usual),
        values_int64s=list(spellings.usual.values()),
        default_int64=_NOT_FOUND,
    )

    def match_loosely(unusual: Tensor) -> Tensor:
        exact = {_literal_pattern(spelling): code for spelling, code in spellings.exact.items()}
        loose = {_loose_pattern(key): code for key, code in spellings.loose.items()}
        found = unusual.zeros(1) + float(spellings.other)
        found = _match_patterns(unusual, loose, otherwise=found)
        return _match_patterns(unusual, exact, otherwise=found)

    codes = redo_where(codes.equals(_NOT_FOUND), codes.as_floats(), text, match_loosely)
    return Category(codes.as_integers(), n_levels, name in features.texts)


def _literal_pattern(text: str) -> str:
    return f"[ {NO_BREAK_SPACE}]".join(map(re.escape, text.split(" ")))


def _loose_pattern(key: str) -> str:
    """A regular expression for all the texts that have this `loose_key`."""
    if not is_decimal(key):
        return f"(?i:{_literal_pattern(key)})"
    zeros = "0*" if "." in key else r"(?:\.0+)?"
    return re.escape(key) + zeros


def _match_patterns(text: Tensor, code_of_pattern: dict[str, int], otherwise: Tensor) -> Tensor:
    """(n_rows, 1) as floats, the code of the pattern that each text matches once it is trimmed.

    A node can only tell whether a text matches. So the n codes are laid out in a square, and 2√n nodes tell
    the line and the place in it.
    """
    patterns_of_code = defaultdict(list)
    for pattern, code in code_of_pattern.items():
        patterns_of_code[code].append(pattern)
    if not patterns_of_code:
        return otherwise
    codes = list(patterns_of_code)
    side = math.ceil(math.sqrt(len(codes)))

    def matches_any_of(some_codes: list[int]) -> Tensor:
        choices = "|".join(pattern for code in some_codes for pattern in patterns_of_code[code])
        pattern = f"[{WHITESPACE}]*(?:{choices})[{WHITESPACE}]*"
        return text.apply("RegexFullMatch", pattern=pattern).as_floats()

    in_line = side_by_side([matches_any_of(codes[at : at + side]) for at in range(0, len(codes), side)])
    in_place = side_by_side([matches_any_of(codes[at::side]) for at in range(side)])
    position = in_line.argmax() * side + in_place.argmax()
    found = position.with_axis(1).pick_from(np.array(codes, np.float64))
    return (in_line.max() > 0.0).choose(found, otherwise)
