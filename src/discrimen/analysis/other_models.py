"""Another library's fitted classifier, and the table that it reads, through scikit-learn's interface."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np

from discrimen.analysis.lone_columns import ColumnType, column_type, read_numbers
from discrimen.bayes.posterior import softmax
from discrimen.bayes.probabilities import read_probabilities
from discrimen.errors import InputError, listing, warn
from discrimen.rows.arrays import Floats, Indices, Labels
from discrimen.rows.coded import Coded
from discrimen.rows.labels import label_array, label_text
from discrimen.table.inputs import read_optional_labels

_MOST_SPARSE_CELLS = 2**25  # Sparse rows are made dense.
_PROBED_ROWS = 1_000


def scoring_method(estimator: Any) -> str:
    """The name of the method that `probabilities_by` should call."""
    name = type(estimator).__name__
    remedy = "For probabilities, wrap it in scikit-learn's CalibratedClassifierCV."
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    if not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{name} has neither predict_proba nor decision_function. Give a classifier that has."
        )
    warn(
        f"{name} has no predict_proba, so its scores are read as logits. Error rates hold, but log loss, "
        f"calibration and costs do not. {remedy}"
    )
    return "decision_function"


def probabilities_by(method: str, fitted: Any, X: Any) -> Floats:
    """(n_rows, n_classes), in the order of the estimator's ``classes_``."""
    output: Floats = np.asarray(getattr(fitted, method)(X), np.float64)
    if method == "decision_function":
        if output.ndim == 1:
            output = np.column_stack([np.zeros(len(output)), output])
        output = softmax(output)
    if output.ndim != 2 or output.shape[1] != len(fitted.classes_):
        raise InputError(f"The estimator's {method} has no column for each class. Give one that has.")
    return read_probabilities(output)


@dataclass(frozen=True)
class OtherTable:
    """Rows in the form that the user gave, since only their model knows how to read them."""

    rows: Any  # a Narwhals frame, a 2d array, or a 1d array such as one of texts
    lone_name: str = "x0"  # of a 1d array

    @classmethod
    def of(cls, X: Any, needed: list[Any] | None, what: str) -> Self:
        """A data frame is cut to the `needed` columns, if the model names them."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            absent = [name for name in needed or () if name not in frame.columns]
            if absent:
                raise InputError(f"{what} lacks the model's column {listing(absent)}. Add it.")
            return cls(frame if needed is None else frame.select(*needed))

        if hasattr(X, "toarray"):
            if X.shape[0] * X.shape[1] > _MOST_SPARSE_CELLS:
                raise InputError(
                    f"{what} is sparse, with {X.shape[0]:,} rows of {X.shape[1]:,} columns. Give fewer rows, "
                    "or the raw columns with a pipeline that encodes them."
                )
            X = X.toarray()
        rows = np.asarray(X)
        if rows.dtype.kind == "U" and not hasattr(X, "dtype"):  # NumPy would have made text of the numbers.
            rows = np.array(X, object)
        if rows.ndim not in (1, 2):
            raise InputError(f"{what} has shape {rows.shape}. Give a table of rows × features.")
        return cls(rows, str(getattr(X, "name", None) or "x0"))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_frame(self) -> bool:
        return isinstance(self.rows, nw.DataFrame)

    @property
    def native(self) -> Any:
        return self.rows.to_native() if self.is_frame else self.rows

    @cached_property
    def names(self) -> list[str]:
        if self.is_frame:
            return [str(name) for name in self.rows.columns]
        if self.rows.ndim == 1:
            return [self.lone_name]
        return [f"x{j}" for j in range(self.rows.shape[1])]

    def values(self, j: int) -> Any:
        if self.is_frame:
            return self.rows[:, j].to_native()
        return self.rows if self.rows.ndim == 1 else self.rows[:, j]

    def column_type(self, j: int) -> ColumnType:
        """Text that cannot all be read as numbers or dates is a category, since its model may take it."""
        try:
            found = column_type(self.values(j))
        except InputError:
            return ColumnType(is_numeric=False)
        return found if found.is_numeric and self.has_numbers(j) else ColumnType(is_numeric=False)

    def has_numbers(self, j: int) -> bool:
        try:
            self.numbers(j)
        except InputError:
            return False
        return True

    def numbers(self, j: int) -> Floats:
        return read_numbers(self.values(j), self.names[j])

    def category(self, j: int) -> Coded:
        """A column as text, whatever the types of its cells."""
        cells = np.asarray(self.values(j), object)
        is_present = np.array([_is_present(cell) for cell in cells], bool)
        texts = np.full(len(cells), None)
        texts[is_present] = [label_text(cell) for cell in cells[is_present]]
        return read_optional_labels(texts)

    def take(self, rows: Indices) -> "OtherTable":
        return OtherTable(self.rows[rows], self.lone_name)

    def shuffled(self, columns: Indices, order: Indices) -> "OtherTable":
        """With some columns in another order of rows."""
        if self.is_frame:
            return OtherTable(self.rows.with_columns(*(self.rows[:, j][order] for j in columns.tolist())))
        if self.rows.ndim == 1:
            return self.take(order)
        rows = self.rows.copy()
        rows[:, columns] = self.rows[np.ix_(order, columns)]
        return OtherTable(rows)


@dataclass(frozen=True)
class OtherModel:
    estimator: Any
    method: str
    classes: Labels

    @classmethod
    def of(cls, model: Any) -> Self:
        classes = getattr(model, "classes_", None)
        if isinstance(model, type) or classes is None or np.ndim(classes[0]) > 0:
            raise InputError(
                f"model is a {type(model).__name__}, and no fitted classifier of one target. Give a Model, "
                "or a scikit-learn classifier or pipeline after its fit."
            )
        return cls(model, scoring_method(model), label_array(classes))

    def table(self, X: Any, what: str) -> OtherTable:
        names = getattr(self.estimator, "feature_names_in_", None)
        needed = None if names is None else np.asarray(names).tolist()
        table = OtherTable.of(X, needed, what)
        if not len(table):
            raise InputError(f"{what} has no rows. Give some.")
        return table

    def probabilities(self, table: OtherTable) -> Floats:
        return probabilities_by(self.method, self.estimator, table.native)

    def ignored_columns(self, first: OtherTable, second: OtherTable) -> set[int]:
        """Those that vary, but move no probability in either table, as when a pipeline drops them."""
        rng = np.random.default_rng(0)
        varied: set[int] = set()
        used: set[int] = set()
        for table in (first, second):
            sample = table.take(rng.permutation(len(table))[:_PROBED_ROWS])
            before = self.probabilities(sample)
            order = rng.permutation(len(sample))
            for j in set(range(len(table.names))) - used:
                codes = sample.category(j).codes
                if np.array_equal(codes, codes[order]):
                    continue
                varied.add(j)
                after = self.probabilities(sample.shuffled(np.array([j]), order))
                if not np.allclose(before, after, rtol=1e-9, atol=0):
                    used.add(j)
        return varied - used


def _is_present(cell: object) -> bool:
    equals_itself: Any = cell == cell  # NaN and NaT do not, and pandas' NA will not say.
    return cell is not None and (equals_itself is True or equals_itself is np.True_)
