import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from support import assert_close, blobs

import discrimen as dn
from discrimen.analysis.importance import with_stand_ins


def test_for_qda_it_equals_a_refit_without_the_column():
    (X, y), qda = blobs(), dn.QuadraticDiscriminantAnalysis()
    losses = [
        log_loss(y, qda.fit(part, y).predict_proba(part)) for part in (np.delete(X, j, 1) for j in range(4))
    ]
    found = dn.importance(qda.fit(X, y), X, y)
    assert_close([found[f"x{j}"] for j in range(4)], np.array(losses) - log_loss(y, qda.predict_proba(X)))
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_categories_count_and_unlabelled_rows_do_not():
    X, y = blobs(200, 2, 2, spread=0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(site=np.where(np.arange(200) % 9, y, 2).astype(str))
    model = dn.AutoDiscriminant().fit(table, y)
    found = dn.importance(model, table, [None, *y[1:]])
    assert found["site"] > 0.4
    assert found == pytest.approx(dn.importance(model, table[1:], y[1:]))
    with pytest.raises(dn.InputError, match="no chance to class 2"):
        dn.importance(model, table, y + 1)


def spectra(n_rows):
    """The class moves the peak at channel 20, and not the one at 60."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 2
    peaks = np.exp(-0.5 * ((np.arange(80) - [[20], [60]]) / 6) ** 2)
    heights = rng.normal(size=(n_rows, 2)) + np.outer(y, [2.5, 0])
    return heights @ peaks + 0.1 * rng.normal(size=(n_rows, 80)), y


def test_the_channels_of_a_peak_are_measured_together():
    X, y = spectra(1_600)
    X[-1, ::3] = np.nan
    model = dn.LinearDiscriminantAnalysis().fit(X[:1_200], y[:1_200]).model_
    X, y = X[1_200:], y[1_200:]
    found = dn.importance(model, X, y)
    without = np.where(np.arange(80) == 20, np.nan, X)
    alone = log_loss(y, model.predict_proba(without)) - log_loss(y, model.predict_proba(X))
    assert len(found) == 80
    assert found["x20"] > 10 * max(abs(alone), found["x60"])


def test_columns_that_agree_by_chance_stand_alone():
    noise = np.random.default_rng(0).normal(size=(8, 300))
    noise[:, 0], noise[:, 1] = 1, np.nan
    assert all(len(together) == 1 for together in with_stand_ins(noise, np.arange(301)))
