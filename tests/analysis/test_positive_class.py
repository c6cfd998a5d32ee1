"""One class governs every figure, table and plot; and the verdict judges each of several."""

import pkgutil
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve
from support import assert_close

import discrimen as dn
from discrimen.results.display import answers_of, tables_of

RNG = np.random.default_rng(0)
P_BAD = expit(RNG.normal(-1.5, 1.2, 1500))
IS_BAD = RNG.random(1500) < 1.2 * P_BAD
Y = np.where(IS_BAD, "bad", "good")
BOTH = np.column_stack([P_BAD, 1 - P_BAD])
LOSS = {"lend": {"bad": 4, "good": 0}, "decline": {"bad": 0, "good": 1}}


def several(n_classes, n_rows, seed, offsets=0):
    """Stated probabilities, and labels drawn from them once the `offsets` are added to their logs."""
    rng = np.random.default_rng(seed)
    scores = 1.5 * rng.normal(size=(n_rows, n_classes)) - np.linspace(0, 3, n_classes)
    return softmax(scores, axis=1), (scores + offsets + rng.gumbel(size=scores.shape)).argmax(axis=1)


def trust(*arguments, **options):
    return answers_of(dn.evaluate(*arguments, **options))[-1]


@pytest.mark.parametrize("p", [P_BAD, P_BAD.round(1)], ids=["distinct", "tied"])
@pytest.mark.parametrize("weights", [None, np.arange(1500) % 4], ids=["unweighted", "weighted"])
def test_average_precision_and_its_curve_are_scikit_learns(p, weights):
    both = np.column_stack([p, 1 - p])
    for k, positive in ((0, "bad"), (1, "good"), (1, None)):
        found = dn.evaluate(both, Y, sample_weight=weights, positive=positive)
        is_own = found.classes[k] == Y
        expected = metrics.average_precision_score(is_own, both[:, k], sample_weight=weights)
        assert_close(found.average_precision, expected, 1e-12)
        precision, recall, thresholds = metrics.precision_recall_curve(
            is_own, both[:, k], sample_weight=weights
        )
        curve = found.precision_recall[k]
        points = np.searchsorted(thresholds, curve.thresholds - 1e-9)
        assert_close([curve.precision, curve.recall], [precision[points], recall[points]], 1e-12)
        assert curve.recall[0] == 1


def test_average_precision_of_several_classes_holds_at_the_priors():
    probabilities, y = several(4, 900, seed=0)
    priors = np.array([0.1, 0.2, 0.3, 0.4])
    weights = (priors / np.bincount(y))[y]
    for options, sample_weight in (({}, None), ({"priors": priors, "reweight": True}, weights)):
        expected = metrics.average_precision_score(
            y, probabilities, average=None, sample_weight=sample_weight
        )
        assert_close(dn.evaluate(probabilities, y, **options).average_precision, expected, 1e-12)


def test_gains_are_those_of_the_sorted_rows_and_ties_are_shared():
    gains = dn.evaluate(BOTH, Y, positive="bad").gains
    order = np.argsort(-P_BAD)
    tenths = IS_BAD[order].reshape(10, -1)
    assert gains.label == "bad"
    assert_close(gains.rate, tenths.mean(axis=1))
    assert_close(gains.lift, tenths.mean(axis=1) / IS_BAD.mean())
    assert_close(gains.gain, tenths.sum(axis=1).cumsum() / IS_BAD.sum())
    assert_close(gains.threshold, P_BAD[order][149::150])
    assert_close(dn.evaluate(np.full(1500, 0.3), Y).gains.gain, np.arange(1, 11) / 10)


def test_the_fields_follow_the_positive_class_and_keep_the_second_by_default():
    site = np.arange(1500) % 2
    named = dn.evaluate(BOTH, Y, positive="bad", by=site)
    assert (named.positive, named.calibration.label, named.by[0].positive) == ("bad", "bad", "bad")
    assert_close(named.observed_over_expected, IS_BAD.sum() / P_BAD.sum())
    assert_close(named.by[1].observed_over_expected, IS_BAD[1::2].sum() / P_BAD[1::2].sum())
    assert_close(named.calibration.observed, calibration_curve(IS_BAD, P_BAD, n_bins=10)[0])

    default = dn.evaluate(BOTH, Y)
    assert (default.positive, default.calibration.label, default.gains.label) == ("good", "good", "good")
    assert_close(default.observed_over_expected, (~IS_BAD).sum() / (1 - P_BAD).sum())
    assert_close(default.calibration_intercept, -named.calibration_intercept, 1e-7)


@pytest.mark.parametrize(("positive", "about", "other"), [(None, "bad", "good"), ("good", "good", "bad")])
def test_the_text_is_about_one_class(positive, about, other):
    found = dn.evaluate(BOTH, Y, positive=positive, by=np.arange(1500) % 2, loss=LOSS)
    tables = tables_of(found)
    assert f"The positive class is “{about}”" in repr(found)
    assert re.fullmatch(f".* of “{about}” caught", answers_of(found)[0].headline)
    assert sum(f"“{about}”" in table.title + table.note for table in tables) == 4
    assert not any(f"“{other}”" in table.title + table.note for table in tables)


def test_a_segment_in_which_the_other_class_is_rarer_keeps_the_positive_one():
    found = dn.evaluate(BOTH, Y, by=P_BAD > 0.5)
    assert IS_BAD[P_BAD > 0.5].mean() > 0.5
    assert "The positive class is “bad”" in repr(found.by[True])


@pytest.mark.parametrize(
    "plot", ["plot_roc", "plot_precision_recall", "plot_decision_curve", "plot_reliability"]
)
@pytest.mark.parametrize(("positive", "about"), [("bad", "bad"), (None, "good")])
def test_plots_follow_it(plot, positive, about):
    ax = getattr(dn, plot)(dn.evaluate(BOTH, Y, positive=positive), ax=Figure().add_subplot())
    legend = [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []
    assert re.findall("bad|good", " ".join([ax.get_xlabel(), *legend])) == [about]


def test_the_area_under_the_drawn_steps_is_the_average_precision():
    found = dn.evaluate(BOTH[:150], Y[:150], positive="bad")  # so few that the curve keeps every case
    recall, precision = dn.plot_precision_recall(found, ax=Figure().add_subplot()).lines[0].get_xydata().T
    assert_close(-np.diff(recall) @ precision[:-1], found.average_precision)


def test_one_of_several_classes_may_be_positive():
    probabilities, y = several(3, 600, seed=0)
    found = dn.evaluate(probabilities, y, positive=1)
    assert (found.gains.label, found.calibration.label, found.auc.shape) == (1, 1, (3,))
    assert_close(found.calibration.observed, calibration_curve(y == 1, probabilities[:, 1], n_bins=10)[0])
    assert answers_of(found)[0].headline == f"AUC {metrics.roc_auc_score(y == 1, probabilities[:, 1]):.3f}"
    assert dn.evaluate(probabilities, y).positive is None
    with pytest.raises(dn.InputError, match="no class 7"):
        dn.evaluate(probabilities, y, positive=7)


def test_a_single_column_is_the_seconds_unless_it_clearly_is_the_positive_ones(recwarn):
    expected = metrics.average_precision_score(IS_BAD, P_BAD)
    assert_close(dn.evaluate(1 - P_BAD, Y, positive="bad").average_precision, expected)
    assert_close(dn.evaluate(P_BAD, Y, classes=["good", "bad"], positive="bad").average_precision, expected)
    assert_close(dn.evaluate(pd.DataFrame({"p_bad": P_BAD}), Y, positive="bad").average_precision, expected)
    assert not recwarn
    with pytest.warns(dn.DiscrimenWarning, match="taken for the probability of 'bad'"):
        assert_close(dn.evaluate(P_BAD, Y, positive="bad").average_precision, expected)


def test_a_comparison_follows_it(recwarn):
    points = (10 * P_BAD).round()
    expected = metrics.average_precision_score(IS_BAD, P_BAD) - metrics.average_precision_score(
        IS_BAD, points
    )
    for first, second in ((BOTH, points), (1 - P_BAD, -points)):
        found = dn.compare(first, second, Y, positive="bad")
        assert_close(found.average_precision, expected)
        assert_close(found.second["auc"], metrics.roc_auc_score(IS_BAD, points))
    assert not recwarn
    assert_close(dn.compare(BOTH, P_BAD, Y, positive="bad").log_loss, 0)
    by_default = dn.compare(BOTH, -points, Y).first["average_precision"]
    assert_close(by_default, metrics.average_precision_score(~IS_BAD, -P_BAD))


def test_the_verdict_names_each_class_that_is_off():
    probabilities, y = several(4, 4000, seed=0, offsets=[0, 0, 0, 1.2])
    answer = trust(probabilities, y)
    assert answer.headline == "Too low for “3”"
    assert f"“3” occurs {(y == 3).sum() / probabilities[:, 3].sum():.2f} times as often" in answer.detail
    two_off = trust(*several(4, 4000, seed=0, offsets=[0, 0, -2, 1]))
    assert two_off.headline == "Too high for “2”, too low for “3”"


def test_many_sound_classes_seldom_get_a_false_alarm():
    headlines = [trust(*several(12, 600, seed), classes=range(12)).headline for seed in range(20)]
    assert sum("“" in headline for headline in headlines) <= 1


def test_a_fault_of_the_rare_class_shows_when_the_common_one_is_positive():
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-4.5, 1.5, 8000))
    assert trust(p, rng.random(8000) < 2 * p, positive=False).headline == "Too high for “False”"


def test_no_subpackage_shadows_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(dn.__path__)} & set(dn.__all__)
