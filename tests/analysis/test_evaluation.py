import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics
from sklearn.calibration import calibration_curve
from support import REFERENCE_SETS, assert_close, reference

import discrimen as dn
from discrimen.analysis.evaluation.evaluating import Settings, evaluate_rows
from discrimen.analysis.evaluation.evaluation import evaluation_of
from discrimen.analysis.evaluation.scored_rows import RowLosses, ScoredRows
from discrimen.results.strict_json import to_json

LOSS = {"treat": {"well": 1, "ill": 0}, "wait": {"well": 0, "ill": 5}}
CLINIC = [[0.9, 0.1], [0.3, 0.7], [0.2, 0.8], [0.1, 0.9]]
REFER = [[0, 4, 9], [3, 0, 2], [7, 5, 0], [1.5, 1.5, 1.5]]


def guesses(n_classes, n_rows=400):
    rng = np.random.default_rng(1)
    probabilities = rng.dirichlet(np.arange(1, n_classes + 1) / 3, n_rows)
    return probabilities, (probabilities.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)


def figures(evaluation):
    return (
        pd.json_normalize(json.loads(to_json(evaluation))).iloc[0].dropna().drop(["roc", "precision_recall"])
    )


def assert_same(first, second, but=()):
    first, second = figures(first), figures(second)
    second = second[[name for name in second.index if not any(part in name for part in but)]]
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


@pytest.mark.filterwarnings("ignore:Class .2. is")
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
    rows = ScoredRows.read(probabilities, y, None, weights, None)
    rows = rows.with_decisions(RowLosses(np.arange(4), np.array(REFER)))
    batches = [rows.take(np.flatnonzero(y == k)) for k in range(4)]
    assert_same(evaluation_of(evaluate_rows(batches, Settings(copies.class_shares)), None), copies)


def test_reweighting_equals_a_table_with_those_shares_but_claims_less():
    probabilities, y = guesses(3)
    copies = np.array([9, 2, 1])[y]
    priors = np.bincount(y, copies) / copies.sum()
    found = dn.evaluate(probabilities, y, loss=REFER, priors=priors, reweight=True)
    counted = ["rows", "confusion", "interval", "actions_by_class", "auc"]
    assert_same(found, dn.evaluate(probabilities, y, loss=REFER, sample_weight=copies), but=counted)
    assert np.ptp(found.error_interval) > np.ptp(dn.evaluate(probabilities, y).error_interval)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_rates_of_each_class_agree_with_scipy(n_classes):
    probabilities, y = guesses(n_classes)
    found = dn.evaluate(probabilities, y)
    for k, ((tn, fp), (fn, tp)) in enumerate(metrics.multilabel_confusion_matrix(y, probabilities.argmax(1))):
        rates = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
        for name, (hits, misses) in rates.items():
            test = binomtest(int(hits), int(hits + misses))
            assert_close(getattr(found, name)[k], test.statistic, 1e-12)
            assert_close(getattr(found, f"{name}_interval")[k], test.proportion_ci(method="wilson"), 1e-12)


def test_a_reweighted_precision_has_a_confusion_table_that_gives_it():
    found = dn.evaluate(*guesses(2), priors=[0.95, 0.05], reweight=True)
    (table,) = (table for table in found._tables() if table.title == "Confusion matrix at the priors")
    counts = np.array([[float(cell.replace(",", "")) for cell in row[1:]] for row in table.rows])
    assert_close(counts.diagonal() / counts.sum(axis=0), found.precision, 1e-3)
    assert "at the priors" not in repr(dn.evaluate(*guesses(2)))


def test_rows_far_from_the_priors_are_questioned():
    with pytest.warns(dn.DiscrimenWarning, match="reweight=True"):
        dn.evaluate(*guesses(2), priors=[0.95, 0.05])


def test_losses_that_name_a_column():
    loss = {"treat": {"ill": 0, "well": 1}, "wait": {"ill": "2*harm", "well": 0}}
    y, harm = ["ill", "ill", None, "well"], [0.01, 5, 7, 9]
    cost = dn.evaluate(CLINIC, y, loss=loss, data={"harm": harm}).cost
    assert cost.actions_by_class.tolist() == [[1, 1], [1, 0]]
    assert_close([cost.realised, cost.most_probable, cost.fixed], np.array([1.02, 10, 1]) / 3, 1e-12)


def test_labels_carried_by_posterior_name_the_columns():
    scores = pd.DataFrame({"ok": [2.0, -1.0], "fraud": [0.0, 0.0]})
    assert dn.evaluate(dn.posterior(scores), ["ok", "fraud"]).error_rate == 0


def test_a_rare_class_is_calibrated_in_narrow_bins():
    stated = np.repeat([0.002, 0.03], 1000)
    y = np.where(np.isin(np.arange(2000), [0, *range(1000, 1060)]), "case", "control")
    bins = dn.evaluate(np.column_stack([stated, 1 - stated]), y).rare_calibration
    assert bins.label == "case"
    assert_close([bins.stated, bins.observed], [[0.002, 0.03], [0.001, 0.06]], 1e-12)


def test_copies_of_a_row_in_one_group_add_no_precision():
    probabilities, y = guesses(2)
    once = dn.evaluate(probabilities, y)
    copies = dn.evaluate(probabilities.repeat(9, axis=0), y.repeat(9), groups=np.arange(400).repeat(9))
    for name in ("error", "sensitivity", "npv"):
        assert_close(getattr(copies, f"{name}_interval"), getattr(once, f"{name}_interval"), 0.0015)
    assert_close(copies.auc_interval[1], once.auc_interval[1], 0.0015)  # The other end reaches further.


def test_intervals_cover_when_groups_are_alike_within():
    rng, groups, covered = np.random.default_rng(0), np.arange(30).repeat(10), []
    y = groups % 2
    for _ in range(150):
        scores = 2 * y - 1 + 0.8**0.5 * rng.normal(size=30)[groups] + 0.2**0.5 * rng.normal(size=300)
        found = dn.evaluate(dn.posterior(np.column_stack([-scores, scores])), y, groups=groups)
        truths = [(found.error_interval, norm.cdf(-1)), (found.auc_interval, norm.cdf(2**0.5))]
        covered.append([low <= truth <= high for (low, high), truth in truths])
    assert (np.mean(covered, axis=0) > 0.92).all(), np.mean(covered, axis=0)


def test_what_is_undefined_is_null_in_json():
    found = dn.evaluate([[1, 0], [1, 0]], [0, 1])
    assert found.log_loss == np.inf
    written = json.loads(to_json(found), parse_constant=pytest.fail)
    assert (written["log_loss"], written["precision"]) == (None, [0.5, None])


def test_many_classes_print_their_worst_mistakes():
    assert "Most frequent mistakes" in repr(dn.evaluate(*guesses(26), classes=range(26)))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a", "b"], {}, "one row for each of 2 labels"),
        (["a"] * 4, {}, "Pass classes="),
        (["a"] * 4, {"classes": [0, 1]}, "The labels are 'a'"),
        ([None] * 4, {"classes": [0, 1]}, "No row has a label"),
        ([0, 0, 1, 1], {"groups": [7] * 4}, "one group"),
        ([0, 0, 1, 1], {"reweight": True}, "with priors="),
        ([0, 0, 0, 0], {"classes": [0, 1], "priors": [0.5, 0.5], "reweight": True}, "rows of every class"),
        ([0, 0, 1, 1], {"loss": LOSS}, "loss table do not fit"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(dn.InputError, match=message):
        dn.evaluate(CLINIC, y, **options)


@pytest.mark.parametrize("labels", [[1, 2, 3], ["a", "b", "c"]])
def test_the_default_numbers_of_a_frame_are_not_classes(labels, recwarn):
    probabilities, y = guesses(3)
    y = np.array(labels)[y]
    assert_close(dn.evaluate(pd.DataFrame(probabilities), y).log_loss, dn.evaluate(probabilities, y).log_loss)
    assert len(recwarn) == (1 in labels)  # Only then might the numbers have been meant as names.


def test_masked_labels_are_no_labels():
    found = dn.evaluate(CLINIC, np.ma.array([0, 0, 1, 1], mask=[0, 1, 0, 0]))
    assert (found.n_rows, found.n_unlabelled, found.error_rate) == (3, 1, 0)
