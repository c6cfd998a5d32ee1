import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from support import assert_close

import discrimen as dn
from discrimen.bayes.calibration import calibrate

OFFSETS = np.array([0.5, -1, 0.5])


def overconfident(n_rows, temperature=3.0):
    rng = np.random.default_rng(0)
    honest = 1.5 * rng.normal(size=(n_rows, 3))
    y = (honest + rng.gumbel(size=honest.shape)).argmax(axis=1)
    return (honest - OFFSETS) * temperature, y, softmax(honest, axis=1)


def test_it_recovers_the_honest_probabilities():
    scores, y, honest = overconfident(20_000)
    calibrator = calibrate(scores, y)
    assert calibrator.temperature == pytest.approx(3, rel=0.03)
    assert_close(calibrator.offsets, OFFSETS, 0.05)
    assert_close(calibrator.predict_proba(scores), honest, 0.02)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_it_is_the_maximum_of_the_likelihood_at_any_scale(scale):
    scores, y, _ = overconfident(300)

    def logs(v):
        return log_softmax(v[0] * scores + [0, *v[1:]], axis=1)

    best = minimize(lambda v: -logs(v)[np.arange(300), y].mean(), [1, 0, 0], tol=1e-10).x
    calibrator = calibrate(scale * scores, y)
    assert calibrator.temperature == pytest.approx(scale / best[0], rel=1e-5)
    assert_close(calibrator.predict_proba(scale * scores), np.exp(logs(best)), 1e-5)


def test_masked_classes_stay_ruled_out():
    scores, y, _ = overconfident(300)
    masked = (np.arange(3) == 2) & (y[:, None] == 0) & (np.arange(300)[:, None] < 100)
    infinite, huge = (calibrate(np.where(masked, mask, scores), y) for mask in (-np.inf, -1e9))
    assert infinite.temperature == pytest.approx(huge.temperature, rel=1e-5)
    assert infinite.predict_proba([0, 1, -np.inf])[2] == 0


@pytest.mark.parametrize("n_trees", [5, 20])
def test_no_certainty_is_left_that_held_out_rows_refute(n_trees):
    rng = np.random.default_rng(0)
    honest = dn.sigmoid(2 * rng.normal(size=6000))
    y, votes = rng.random(6000) < honest, rng.binomial(n_trees, dn.sigmoid(3 * dn.logit(honest))) / n_trees
    with pytest.warns(dn.DiscrimenWarning, match="adds .* to every probability"):
        calibrator = calibrate(dn.logit(votes[:3000]), y[:3000])
    found = calibrator.predict_proba(dn.logit(votes[3000:]))[:, 1]
    for end in (0, 1):
        assert_close(found[votes[3000:] == end], honest[votes == end].mean(), 0.025)
    assert (np.diff(found[np.argsort(votes[3000:])]) >= 0).all()


def test_one_column_is_the_logit_of_the_second_class():
    scores, y, _ = overconfident(300)
    pair, y = scores[y < 2, :2], y[y < 2]
    expected, logits = calibrate(pair, y).predict_proba(pair), pair[:, 1] - pair[:, 0]
    for column in (logits, logits[:, None], pd.DataFrame({"logit": logits})):
        assert_close(calibrate(column, y).predict_proba(column), expected, 1e-6)
    assert_close(calibrate(-logits, y, classes=[1, 0]).predict_proba(-logits), expected[:, ::-1], 1e-6)
    assert_close(calibrate(logits, y).predict_proba(logits[:2]), expected[:2], 1e-6)


def test_probabilities_are_not_taken_for_logits_in_silence():
    scores, y, honest = overconfident(300)
    with pytest.warns(dn.DiscrimenWarning, match=r"np.log\(p\)"):
        calibrate(honest, y)
    with pytest.warns(dn.DiscrimenWarning, match=r"np.log\(p\)"):
        calibrate(scores, y).predict_proba(honest)
    with pytest.warns(dn.DiscrimenWarning, match=r"dn.logit\(p\)"):
        calibrate(honest[:, 0], y == 0)


def test_columns_are_matched_by_name():
    scores, y, _ = overconfident(300)
    expected, names = calibrate(scores, y).predict_proba(scores), np.array(["z", "a", "m"])
    frame, logits = pd.DataFrame(scores, columns=names), pd.DataFrame(scores).add_prefix("logit ")
    for table, classes in ((frame, None), (logits, names)):
        probabilities = calibrate(table, names[y], classes).predict_proba(table.iloc[:, ::-1])
        assert_close(probabilities, expected)
    loss = {name: {true: float(true != name) for true in "amz"} for name in "amz"}
    assert list(dn.decide(probabilities, loss).action) == list(names[expected.argmax(axis=1)])
    with pytest.raises(dn.InputError, match="nothing for 'z'"):
        calibrate(frame, names[y]).predict_proba(frame.rename(columns={"z": "y"}))


def test_rows_without_a_mistake_give_no_certainty():
    scores, y = [[0, 9]] * 4 + [[9, 0]] * 4, [1] * 4 + [0] * 4
    with pytest.warns(dn.DiscrimenWarning, match="without a mistake"):
        assert_close(calibrate(scores, y).predict_proba([0, 9]), [0.1, 0.9], 1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, y: calibrate(-s, y), "do not favour"),
        (lambda s, y: calibrate(s[y > 0], y[y > 0], [0, 1, 2]), "No held-out row has the class 0"),
        (lambda s, y: calibrate(s, y % 2), "Pass classes="),
        (lambda s, y: calibrate(s, y[1:]), "each of 99 labels"),
        (lambda s, y: calibrate(s * [1, np.nan, 1], y), "NaN"),
        (lambda s, y: calibrate(s, y).predict_proba(s[:, :1]), "a column for each of 0, 1, 2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(dn.InputError, match=message):
        call(*overconfident(100)[:2])


def test_columns_that_name_only_some_classes_are_not_taken_by_position():
    scores, y, _ = overconfident(300)
    calibrator = calibrate(scores, np.array(list("abc"))[y])
    with pytest.raises(dn.InputError, match="nothing for 'c'"):
        calibrator.predict_proba(pd.DataFrame(scores, columns=list("bCa")))
    unrelated = pd.DataFrame(scores, columns=list("xyz"))
    assert_close(calibrator.predict_proba(unrelated), calibrator.predict_proba(scores))
