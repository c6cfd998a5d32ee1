"""robust=True: the ordinary fit to the rows that are not wild."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.covariance import MinCovDet
from sklearn.metrics import log_loss
from support import Stream, assert_close, blobs

import discrimen as dn
from discrimen import LinearDiscriminantAnalysis as LDA, QuadraticDiscriminantAnalysis as QDA
from discrimen.gaussian.covariance.options import CovarianceOptions
from discrimen.gaussian.fitting.gaussian_fit import fit_gaussian
from discrimen.table.inputs import read_rows

both = pytest.mark.parametrize("kind", [LDA, QDA])


def contaminated(X, y, share=0.15, shape="cluster"):
    rng = np.random.default_rng(0)
    members = np.flatnonzero(y == 0)
    is_wild = np.isin(np.arange(len(y)), members[: round(share * len(members))])
    dirty = X.copy()
    dirty[is_wild] += 8 if shape == "cluster" else 30 * rng.normal(size=X[is_wild].shape)
    return dirty, is_wild


@both
@pytest.mark.parametrize("shape", ["cluster", "scatter"])
def test_wild_rows_cost_little_and_are_marked(kind, shape, tmp_path):
    X, y = blobs(3400, n_classes=2)
    dirty, is_wild = contaminated(X[:400], y[:400], shape=shape)
    robust = kind(robust=True).fit(dirty, y[:400])
    robust.save(tmp_path / "model")
    clean, plain, loaded = (
        log_loss(y[400:], model.predict_proba(X[400:]))
        for model in (kind().fit(X[:400], y[:400]), kind().fit(dirty, y[:400]), dn.load(tmp_path / "model"))
    )
    assert loaded < 1.1 * clean < 1.2 * clean < plain
    assert robust.outliers_[is_wild].all()
    assert robust.outliers_[~is_wild].mean() < 0.02
    assert f"Set aside as outliers: {robust.outliers_.sum()} of 400" in dn.load(tmp_path / "model").describe()


@both
def test_it_is_the_plain_fit_to_the_other_rows_with_the_priors_of_all(kind):
    X, y = blobs(300)
    dirty, _ = contaminated(X, y)
    robust = kind(robust=True).fit(dirty, y)
    kept = ~robust.outliers_
    plain = kind(priors=[1 / 3] * 3).fit(dirty[kept], y[kept])
    assert_close(robust.predict_proba(X), plain.predict_proba(X))
    assert_close(robust.typicality(X), plain.typicality(X))
    assert_close(robust.means_[0], MinCovDet(random_state=0).fit(dirty[y == 0]).location_, 0.1)


@pytest.mark.parametrize(("n_rows", "n_features", "n_classes"), [(600, 4, 2), (100, 10, 2), (240, 6, 20)])
def test_clean_rows_are_kept(n_rows, n_features, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_classes, n_features))[y]
    assert LDA(robust=True).fit(X, y).outliers_.mean() <= 0.02


@pytest.mark.filterwarnings("ignore:The pooled covariance")
def test_flags_constants_and_sums_of_columns_make_no_row_wild():
    X, y = blobs(300, n_classes=2)
    dirty, is_wild = contaminated(X, y)
    dirty[0] *= 1e200
    is_wild[0] = True
    flag = np.arange(300) % 5 == 0
    padded = np.column_stack([dirty * 1e-9, flag, np.ones(300), dirty[:, 0] - dirty[:, 1]])
    model = LDA(robust=True).fit(padded, y)
    assert model.outliers_[is_wild].all()
    assert model.outliers_[~is_wild].mean() < 0.02
    assert "not looked for in 4, 5" in model.model_.describe()


def test_a_long_stream_loses_its_wild_rows_even_outside_the_sample():
    X, y = blobs(40_000, 3, 2)
    dirty, is_wild = contaminated(X, y, share=0.0002)
    rows, features = read_rows(dirty, y, None)
    chunks = Stream(lambda: (chunk_at(rows, start) for start in range(0, len(y), 15_000)))
    fit = fit_gaussian(chunks, CovarianceOptions(pooling=0, robust=True), features)
    flags = fit.outlier_rule.flags(rows)
    assert flags[is_wild].all()
    assert flags.mean() < 0.005
    assert_close(fit.densities.means, QDA(robust=True).fit(dirty, y).means_)


def chunk_at(rows, start):
    return replace(rows.take(slice(start, start + 15_000)), start=start)


def test_what_it_cannot_do_is_refused():
    X, y = blobs()
    with pytest.raises(dn.InputError, match="more than two rows for each feature"):
        LDA(robust=True, shrinkage=0.5).fit(*blobs(30, 20))
    with pytest.raises(dn.InputError, match="half of a class has one value"):
        LDA(robust=True).fit(X > 0, y)
    with pytest.raises(dn.InputError, match="robust"):
        LDA(robust=True).fit(X, y).model_.update(X, y)
    assert not hasattr(LDA(robust=True), "partial_fit")
    assert not hasattr(LDA().fit(X, y), "outliers_")


def test_skewed_classes_get_a_warning_whose_remedy_works():
    X, y = blobs(600, 8, 2)
    with pytest.warns(dn.DiscrimenWarning, match="look wild.*Take logs"):
        LDA(robust=True).fit(np.exp(X), y)
    assert LDA(robust=True).fit(X, y).outliers_.mean() < 0.02
