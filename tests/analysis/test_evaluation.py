import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from support import REFERENCE_SETS, assert_close, reference

import discrimen as dn
from discrimen.analysis.evaluate import tally_batch
from discrimen.analysis.strict_json import to_json
from discrimen.analysis.tally import Tally
from discrimen.data.cells import Cells
from discrimen.data.labels import read_labels

LOSS = {"treat": {"well": 1, "ill": 0}, "wait": {"well": 0, "ill": 5}}
CLINIC = [[0.9, 0.1], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
REFER = [[0, 4, 9], [3, 0, 2], [7, 5, 0], [1.5, 1.5, 1.5]]


def guesses(n_classes, n_rows=400):
    rng = np.random.default_rng(1)
    probabilities = rng.dirichlet(np.arange(1, n_classes + 1) / 3, n_rows)
    return probabilities, (probabilities.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)


def figures(evaluation):
    return pd.json_normalize(json.loads(to_json(evaluation))).iloc[0].dropna()


def assert_same(first, second, but=()):
    first, second = (figures(evaluation).drop(list(but)) for evaluation in (first, second))
    for name, value in second.items():
        assert_close(first[name], value, 1e-12)


@pytest.mark.parametrize("name", REFERENCE_SETS)
def test_confusion_agrees_with_r(name):
    data = reference(name)
    model = dn.LinearDiscriminantAnalysis(ddof=1).fit(data.X, data.y)
    found = dn.evaluate(model.predict_proba(data.X_test), data.y_test, classes=model.classes_)
    assert found.confusion.tolist() == data.expected["lda"]["test_confusion"]
    assert_close(found.error_rate * found.n_rows, data.expected["lda"]["test_errors"])


@pytest.mark.parametrize("n_classes", [2, 5])
def test_agrees_with_scikit_learn_and_scipy(n_classes):
    probabilities, y = guesses(n_classes)
    found, predicted = dn.evaluate(probabilities, y), probabilities.argmax(axis=1)
    priors, truth = np.tile(np.bincount(y) / len(y), (len(y), 1)), np.eye(n_classes)[y]
    assert_close(found.recall, metrics.recall_score(y, predicted, average=None), 1e-12)
    assert_close(found.precision, metrics.precision_score(y, predicted, average=None), 1e-12)
    for given, log_loss, brier in [
        (probabilities, found.log_loss, found.brier),
        (priors, found.prior_log_loss, found.prior_brier),
    ]:
        assert_close(log_loss, metrics.log_loss(y, given), 1e-12)
        assert_close(brier, n_classes * metrics.mean_squared_error(truth, given), 1e-12)
    assert_close(found.prior_error_rate, 1 - priors.max(), 1e-12)
    assert_close(found.expected_error_rate, 1 - probabilities.max(axis=1).mean(), 1e-12)
    interval = binomtest(int((predicted != y).sum()), len(y)).proportion_ci(method="wilson")
    assert_close(found.error_interval, interval, 1e-12)

    event = (y, probabilities[:, 1]) if n_classes == 2 else (y == predicted, probabilities.max(axis=1))
    observed, stated = calibration_curve(*event, n_bins=10)
    bins = found.calibration
    assert_close([bins.observed, bins.stated], [observed, stated], 1e-12)
    assert_close(bins.error, np.average(np.abs(observed - stated), weights=bins.rows), 1e-12)


def test_costs_in_closed_form():
    cost = dn.evaluate(CLINIC, ["ill", "ill", "well", "well"], loss=LOSS).cost
    assert_close([cost.realised, cost.expected], [1 / 4, (0.1 + 0.7 + 0.8 + 0.5) / 4], 1e-12)
    assert_close([cost.most_probable, cost.fixed, *cost.shares], [5 / 4, 2 / 4, 3 / 4, 1 / 4], 1e-12)
    assert cost.fixed_action == "treat"


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_unseen_labels_are_errors_and_unlabelled_rows_are_counted(gap):
    found = dn.evaluate(CLINIC, ["ill", "dead", gap, "well"], classes=["ill", "well"], loss=LOSS)
    assert (found.n_rows, found.n_unlabelled, found.unseen) == (3, 1, {"dead": 1})
    assert_close([found.error_rate, *found.precision], [1 / 3, 1, 1 / 2], 1e-12)
    assert_close(found.brier, (0.02 + (1 + 0.09 + 0.49) + 0.02) / 3, 1e-12)
    assert_close([found.log_loss, found.cost.realised, found.cost.expected], [-np.log(0.9), 0, 0.3], 1e-12)
    assert "'dead'" in repr(found)


def test_columns_and_priors_are_matched_by_label():
    probabilities, y = guesses(3)
    frame = pd.DataFrame(probabilities, columns=["0", "1", "2"])[["2", "0", "1"]]
    found = dn.evaluate(frame, y.astype(float), priors={0: 0.5, 1: 0.3, 2: 0.2})
    assert_close(found.log_loss, metrics.log_loss(y, probabilities), 1e-12)
    assert_close(found.prior_log_loss, -np.log([0.5, 0.3, 0.2])[y].mean(), 1e-12)


def test_weights_are_frequencies_and_batches_merge():
    (probabilities, y), weights = guesses(3), np.arange(400) % 3
    copies = dn.evaluate(probabilities.repeat(weights, axis=0), y.repeat(weights), loss=REFER)
    assert_same(dn.evaluate(probabilities, y, loss=REFER, sample_weight=weights), copies)
    batches = (
        Tally.of(probabilities[y == k], read_labels(y[y == k]), np.arange(3), REFER, weights[y == k])
        for k in range(4)
    )
    assert_same(reduce(Tally.merge, batches).evaluation(), copies)


def test_reweighting_equals_a_table_with_those_shares_but_claims_less():
    probabilities, y = guesses(3)
    copies = np.array([9, 2, 1])[y]
    priors = np.bincount(y, copies) / copies.sum()
    found = Tally.of(probabilities, read_labels(y), np.arange(3), REFER).evaluation(priors, reweight=True)
    counted = ["n_rows", "confusion", "error_interval", "calibration.rows", "calibration.interval"]
    assert_same(found, dn.evaluate(probabilities, y, loss=REFER, sample_weight=copies), but=counted)
    assert np.ptp(found.error_interval) > np.ptp(dn.evaluate(probabilities, y).error_interval)


def test_what_is_undefined_is_null_in_json():
    found = dn.evaluate([[1, 0], [1, 0]], [0, 1])
    assert found.log_loss == np.inf
    written = json.loads(to_json(found), parse_constant=pytest.fail)
    assert (written["log_loss"], written["precision"]) == (None, [0.5, None])


def test_a_models_log_loss_survives_underflow():
    classifier = dn.Model.from_parameters([[0], [1]], [[1]])._classifier
    tally = tally_batch(classifier, Cells(np.array([[2000.5]])), read_labels([0]), None)
    assert_close(tally.evaluation().log_loss, 2000)


def test_many_classes_print_their_worst_mistakes():
    assert "Most frequent mistakes" in repr(dn.evaluate(*guesses(26), classes=range(26)))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a", "b"], {}, "one row for each of 2 labels"),
        (["a"] * 4, {}, "Pass classes="),
        (["a"] * 4, {"classes": [0, 1]}, "The labels are 'a'"),
        ([None] * 4, {"classes": [0, 1]}, "No row has a label"),
        ([0, 0, 1, 1], {"loss": LOSS}, "loss table do not fit"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(dn.InputError, match=message):
        dn.evaluate(CLINIC, y, **options)
