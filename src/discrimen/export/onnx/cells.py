"""Rows on their way through a graph, and how its inputs become them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from discrimen.data.coded import MISSING
from discrimen.data.columns.missing import at_both_widths
from discrimen.data.features import Features
from discrimen.export.onnx.control import redo_incomplete
from discrimen.export.onnx.graph import ML_DOMAIN, Tensor, side_by_side


class Category(NamedTuple):
    codes: Tensor  # (n_rows, 1) ``MISSING`` for a missing value, and `n_levels` for an unseen level
    n_levels: int

    def is_known(self) -> Tensor:
        return (self.codes > MISSING) & (self.codes < self.n_levels)


class GraphCells(NamedTuple):
    """What `Cells` is to the library. Columns are counted with the numeric ones first."""

    numbers: Tensor  # (n_rows, n_numeric) NaN where missing or unknown; a column of zeros if there are none
    n_numeric: int
    categories: tuple[Category, ...]
    may_be_empty: bool  # false if a row with an empty number needs no answer
    is_missing: Callable[[int], Tensor]  # (n_rows, 1) for a column: empty, and not merely unknown

    @classmethod
    def of(
        cls, numbers: Tensor, n_numeric: int, categories: Sequence[Category], may_be_empty: bool
    ) -> "GraphCells":
        def is_missing(column: int) -> Tensor:
            if column < n_numeric:
                return ~numbers.columns([column]).is_number()
            return categories[column - n_numeric].codes.equals(MISSING)

        return cls(numbers, n_numeric, tuple(categories), may_be_empty, is_missing)

    def is_known(self, column: int) -> Tensor:
        if column < self.n_numeric:
            return self.numbers.columns([column]).is_number()
        return self.categories[column - self.n_numeric].is_known()

    def are_readable(self) -> Tensor:
        """(n_rows, 1) false for a row with infinity, or with a missing value where none is allowed."""
        finite = self.numbers.all_finite()
        if not self.may_be_empty:
            return finite
        return redo_incomplete(finite.as_floats(), self.numbers, _lack_infinity) > 0.0


def _lack_infinity(rows: Tensor) -> Tensor:
    return rows.is_number().choose(rows, 0.0).all_finite().as_floats()


def read_matrix(matrix: Tensor, features: Features, allow_missing: bool = False) -> GraphCells:
    """From an array that has every column of the fit."""
    numbers = matrix if features.subset is None else matrix.columns(features.positions)
    return GraphCells.of(
        _blank_sentinels(numbers.as_floats(), features), features.n_numeric, (), allow_missing
    )


def read_columns(columns: Sequence[Tensor], features: Features) -> GraphCells:
    """From one (n_rows, 1) tensor for each of the model's columns."""
    numeric, texts = columns[: features.n_numeric], columns[features.n_numeric :]
    if numeric:
        numbers = _blank_sentinels(side_by_side([column.as_floats() for column in numeric]), features)
    else:
        numbers = texts[0].zeros(1)
    categories = [_category(text, j, features) for j, text in enumerate(texts)]
    return GraphCells.of(numbers, len(numeric), categories, True)


def _blank_sentinels(numbers: Tensor, features: Features) -> Tensor:
    """As `Features.completed`."""
    for code in at_both_widths(features.declared_missing.numbers if features.declared_missing else ()):
        numbers = numbers.equals(code).choose(np.nan, numbers)
    if features.are_ticks.any():
        numbers = numbers.is_number().choose(numbers, np.where(features.are_ticks, 0, np.nan))
    return numbers


def _category(text: Tensor, j: int, features: Features) -> Category:
    codes, n_levels = features.codes_by_spelling(j), len(features.levels[j])
    table = {"keys_strings": list(codes), "values_int64s": list(codes.values()), "default_int64": n_levels}
    return Category(text.apply("LabelEncoder", domain=ML_DOMAIN, **table), n_levels)
