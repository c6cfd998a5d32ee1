"""Fitting and predicting on Dask arrays and data frames. Needs the extra ``dask``."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from discrimen.dask_source import Partition, Partitions, naming_partition
from discrimen.errors import InputError, listing, require_extra, warn
from discrimen.model import Predictor, classifier_of
from discrimen.rows.arrays import Floats, Labels, output_type
from discrimen.rows.labels import read_labels
from discrimen.rows.rows import Rows, merge_all, read_weights
from discrimen.table.fields import NUMBER
from discrimen.table.frames import Frame, has_names, names_of
from discrimen.table.inputs import census_of_part, feature_names, schema_of_frame, with_groups_and_time
from discrimen.table.schema import Schema
from discrimen.table.spelling import refuse_misspelt_labels, warn_about_spelling

require_extra("dask", "dask", "distributed")

import dask  # noqa: E402
import dask.array as da  # noqa: E402

__all__ = ["fit", "predict_proba"]

Estimator = TypeVar("Estimator", bound=Predictor)

_WHOLE_NUMBER = r"-?(0|[1-9]\d*)(\.0)?"


def fit(
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> Estimator:
    """Fit a copy of an estimator on the current Dask scheduler. The rows stay where they are.

    Parameters
    ----------
    estimator : LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis, AutoDiscriminant or Scorecard
    X : Dask array or data frame of shape (n_rows, n_features)
    y : Dask array or series of shape (n_rows,)
        A series beside a data frame must have the same partitions and index. Anything else is matched
        by position, however it is chunked. Beside an array, it may also be in memory.
    sample_weight : like `y`, optional
        Frequencies: weight 3 equals three copies of the row.
    groups : like `y`, optional
        The person or batch that each row comes from.
    time : like `y`, optional
        Dates or numbers. Choices made by holding rows out then judge each row by strictly earlier rows.

    Returns
    -------
    estimator
        A fitted copy.
    """
    # Workers import this module too, and need no scikit-learn to score with a Model.
    from discrimen.estimators.base import Discriminant, fitted_to_source

    if not isinstance(estimator, Discriminant):
        raise InputError(
            f"Cannot fit a {type(estimator).__name__} on Dask. Give discrimen's LinearDiscriminantAnalysis, "
            "QuadraticDiscriminantAnalysis, AutoDiscriminant or Scorecard."
        )
    X = _with_whole_rows(X)
    columns = [_blocks(X), _blocks_beside(X, y, "y")]
    for name, values in (("sample_weight", sample_weight), ("groups", groups), ("time", time)):
        columns.append([None] * len(columns[0]) if values is None else _blocks_beside(X, values, name))

    if has_names(X):
        features = _schema_of(X, not estimator.__sklearn_tags__().input_tags.allow_nan, estimator.date_order)
    else:
        features = Schema.unnamed(X.shape[1])
    features = features.with_target(y)
    defer = dask.delayed(partial(_as_partition, features, estimator.date_order))
    source = Partitions([defer(*blocks) for blocks in zip(*columns, strict=True)])
    fitted = fitted_to_source(estimator, source, features, X._meta if has_names(X) else None)

    classifier = classifier_of(fitted)
    assert classifier.counts is not None
    counts = dict(zip(classifier.classes.tolist(), classifier.counts.tolist(), strict=True))
    refuse_misspelt_labels(counts, features)
    warn_about_spelling(classifier.classes, classifier.features)
    _warn_if_made_text("y", y, classifier.classes, f"{_WHOLE_NUMBER}|True|False")
    for name, levels in zip(classifier.features.categorical, classifier.features.levels, strict=True):
        _warn_if_made_text(f"Column {name!r}", X[name], levels, _WHOLE_NUMBER)
    return cast(Estimator, fitted)


def predict_proba(model: Predictor, X: Any) -> Any:
    """The posterior probability of each class, computed only when asked for.

    Parameters
    ----------
    model : Model or fitted estimator
    X : Dask array or data frame of shape (n_rows, n_features)

    Returns
    -------
    Dask array or data frame of shape (n_rows, n_classes)
        A data frame gives a data frame with the same index and a column named after each class.
    """
    X = _with_whole_rows(X)
    is_array = isinstance(X, da.Array)
    classifier = classifier_of(model)
    # Reading no rows refuses the wrong columns now, not in the middle of a computation.
    cells = classifier.features.read(np.empty((0, X.shape[1]), X.dtype) if is_array else X._meta)
    empty = np.empty((0, len(classifier.classes)), output_type(cells.numbers))
    predictor = _Posteriors(copy.copy(model), empty)  # A later fit replaces the original's state.
    if is_array:
        return X.map_blocks(predictor.of_block, chunks=(X.chunks[0], empty.shape[1:]), meta=empty)
    frame = X.map_partitions(predictor.of_frame, meta=predictor.of_frame(X._meta, {"number": 0}))
    frame.to_parquet = partial(_to_parquet, frame)
    return frame


def _to_parquet(frame: Any, *arguments: Any, **options: Any) -> Any:
    """Parquet takes only text as a column's name."""
    return frame.rename(columns=str).to_parquet(*arguments, **options)


def _as_partition(
    features: Schema, date_order: str | None, X: Any, y: Any, weights: Any, groups: Any, time: Any
) -> Partition:
    def read() -> Iterator[Rows]:
        for name, values in (("y", y), ("sample_weight", weights), ("groups", groups), ("time", time)):
            if hasattr(X, "iloc") and hasattr(values, "iloc") and not X.index.equals(values.index):
                raise _misaligned(name, "index")
        numbers, categories, *_ = features.read(X) if features.numeric is None else features.read_frame(X)
        rows = Rows(numbers, read_labels(y), read_weights(weights, len(numbers)), categories)
        yield with_groups_and_time(rows, groups, time, date_order)

    return read


def _warn_if_made_text(name: str, values: Any, levels: Labels, pattern: str) -> None:
    """Dask makes text of objects as it builds a data frame, and leaves no trace of what they were."""
    is_converted = dask.is_dask_collection(values) and values.dtype.name == "string"
    is_doubtful = is_converted and dask.config.get("dataframe.convert-string", None) is not False
    if is_doubtful and len(levels) and all(re.fullmatch(pattern, level) for level in levels):
        warn(
            f"{name} holds text such as {listing(levels, 3)}, and was fitted as text. If these were numbers "
            "or booleans that Dask turned into strings, the model differs from one fitted in memory. Call "
            "dask.config.set({'dataframe.convert-string': False}) before making the Dask data frame."
        )


def _misaligned(name: str, what: str) -> InputError:
    return InputError(f"X and {name} differ in their {what}. Take both from one Dask data frame.")


def _with_whole_rows(X: Any) -> Any:
    if not dask.is_dask_collection(X) or getattr(X, "ndim", None) != 2:
        raise InputError(
            "X must be a two-dimensional Dask array or a Dask data frame. "
            "For rows in memory, use the estimator's own methods."
        )
    if not isinstance(X, da.Array):
        return X
    if np.isnan(X.shape[1]):
        X = _with_known_chunks(X)
    return X.rechunk({1: -1})  # One chunk across, so that each block has every column.


def _with_known_chunks(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _blocks(collection: Any) -> list[Any]:
    # Optimised apart, two selections from one Parquet data set would get different partitions.
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.flat) if isinstance(collection, da.Array) else list(blocks)


def _lengths(collection: Any) -> tuple[int, ...]:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return tuple(dask.compute(*map(dask.delayed(len), _blocks(collection))))


def _blocks_beside(X: Any, values: Any, name: str) -> list[Any]:
    """One value per row, cut into blocks as X is."""
    if not dask.is_dask_collection(values):
        if not isinstance(X, da.Array):
            # Dask sorts a data frame as it partitions it, so positions in memory mean nothing there.
            raise InputError(f"X is a Dask data frame but {name} is not on Dask. Take both from one frame.")
        values = da.from_array(np.asarray(values), chunks=-1)
    if values.ndim != 1:
        raise InputError(f"{name} has {values.ndim} dimensions. Give one value per row.")
    if not isinstance(values, da.Array):
        if not isinstance(X, da.Array):
            if values.npartitions != X.npartitions:
                raise _misaligned(name, "partitions")
            return _blocks(values)
        values = values.map_partitions(np.asarray)
    values = _with_known_chunks(values)
    lengths = _lengths(X)
    if len(values) != sum(lengths):
        raise InputError(
            f"X has {sum(lengths):,} rows and {name} has {len(values):,}. Give one value per row."
        )
    return _blocks(values.rechunk((lengths,)))


def _schema_of(X: Any, numbers_only: bool, date_order: str | None) -> Schema:
    """As for a frame in memory. It takes a pass, unless the types of the columns settle it."""
    header = names_of(X._meta) or ()
    if numbers_only and all(dtype.kind in "fiub" for dtype in X.dtypes):
        kinds = dict.fromkeys(feature_names(Frame.of(X._meta, header)), NUMBER)
    else:
        take_census = dask.delayed(partial(census_of_part, numbers_only=numbers_only, date_order=date_order))
        kinds = merge_all(dask.compute(*map(take_census, X.to_delayed()))).kinds()
    return schema_of_frame(kinds, len(header))


@dataclass(frozen=True)
class _Posteriors:
    """The posteriors of one partition. Dask fills in the second argument of each method by its name."""

    model: Predictor
    empty: Floats

    def of_block(self, rows: Any, block_id: tuple[int, ...] = (0,)) -> Floats:
        with naming_partition(block_id[0]):
            return self.model.predict_proba(rows) if len(rows) else self.empty

    def of_frame(self, rows: Any, partition_info: dict[str, int]) -> Any:
        posteriors = self.of_block(rows, (partition_info["number"],))
        return type(rows)(posteriors, index=rows.index, columns=classifier_of(self.model).classes)
