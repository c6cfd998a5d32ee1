"""Columns are matched by name, whatever kind of frame holds them and whatever type the names have."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import assert_close, blobs

import discrimen as dn

X, Y = blobs(60, 3)
ESTIMATORS = [dn.LinearDiscriminantAnalysis, dn.QuadraticDiscriminantAnalysis, dn.AutoDiscriminant]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("names", [[400, 410, 420], [400.5, 410.0, 420.5], [1, 2, 3]])
def test_names_that_are_numbers(estimator, names):
    frame = pd.DataFrame(X, columns=names)
    fitted = estimator().fit(frame, Y)
    assert_close(fitted.predict_proba(frame[names[::-1]]), fitted.predict_proba(X), 1e-12)
    with pytest.raises(dn.InputError, match="lacks the column"):
        fitted.predict_proba(frame.rename(columns={names[0]: 999}))


def test_a_chunk_in_another_order():
    frame = pd.DataFrame(X, columns=[400, 410, 420])
    fitted = ESTIMATORS[0]().partial_fit(frame[:30], Y[:30]).partial_fit(frame.iloc[30:, ::-1], Y[30:])
    assert_close(fitted.predict_proba(X), ESTIMATORS[0]().fit(X, Y).predict_proba(X), 1e-10)


@pytest.mark.parametrize("estimator", ESTIMATORS[:2])
@pytest.mark.parametrize("make", [pa.record_batch, pa.table, pl.DataFrame])
def test_lda_and_qda_keep_the_names_of_any_frame(estimator, make):
    columns = dict(zip("abc", X.T, strict=True))
    fitted = estimator().fit(make(columns), Y)
    assert fitted.feature_names_in_.tolist() == ["a", "b", "c"]
    backwards = make(dict(reversed(columns.items())))
    assert_close(fitted.predict_proba(backwards), estimator().fit(X, Y).predict_proba(X), 1e-10)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_array_with_text_is_refused_with_a_remedy(estimator):
    with pytest.raises(dn.InputError, match="data frame with named columns"):
        estimator().fit(np.column_stack([X.astype(object), ["red"] * len(X)]), Y)
