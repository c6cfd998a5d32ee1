"""The names of a frame's columns, on their way through `posterior`."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import discrimen as dn

LOSS = {"block": {"fraud": 0, "ok": 1}, "allow": {"fraud": 1, "ok": 0}}
SCORES = {"ok": [3.0, 0.0, 2.0], "fraud": [0.0, 4.0, -np.inf]}
ACTIONS = np.array(["allow", "block", "allow"])


@pytest.fixture
def p():
    return dn.posterior(pd.DataFrame(SCORES))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, lambda s: pd.DataFrame(s, dtype="float32")])
def test_labels_reach_decide_and_evaluate(kind):
    for p in (dn.posterior(kind(SCORES)), dn.posterior(dn.log_posterior(kind(SCORES)), [0.6, 0.4])):
        assert isinstance(p, np.ndarray)
        assert list(dn.decide(p, LOSS).action) == list(ACTIONS)
        assert dn.evaluate(p, ["ok", "fraud", "ok"]).error_rate == 0


@pytest.mark.parametrize("rows", [1, np.s_[1:], np.s_[::-1], [2, 1], np.array([True, True, False])])
def test_rows_keep_their_labels(p, rows):
    for part in (p[rows], p[rows, :], p[rows, ...], p[:][rows]):
        assert np.array_equal(dn.decide(part, LOSS).action, ACTIONS[rows])


def test_copies_keep_their_labels(p):
    for same in (
        p.copy(),
        copy.deepcopy(p),
        pickle.loads(pickle.dumps(p)),
        p.T.T,
        np.round(p, 2),
        p.astype(float, "F"),
        p.astype(np.float32),
    ):
        assert list(dn.decide(same, LOSS).action) == list(ACTIONS)


def test_logs_keep_their_labels(p):
    for same in (dn.posterior(np.log(p[:2])), np.exp(dn.log_posterior(pd.DataFrame(SCORES)[:2]))):
        assert list(dn.decide(same, LOSS).action) == list(ACTIONS[:2])


def swap_through_a_plain_view(p):
    np.asarray(p)[:] = np.asarray(p)[:, ::-1]
    return p


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p[:, ::-1],
        lambda p: p[:, [1, 0]],
        lambda p: p[..., ::-1][1:],
        lambda p: p[0][::-1],
        lambda p: p[:2].T / p[:2].T.sum(axis=1, keepdims=True),
        lambda p: np.roll(p, 1, axis=1),
        lambda p: p.take([1, 0], axis=1),
        lambda p: 1 - p,
        lambda p: p[:, ::-1].astype(np.float32),
        lambda p: p[:, ::-1].round(2),
        lambda p: np.exp(np.log(p[:2, ::-1])),
        lambda p: p @ [[0, 1], [1, 0]],
        lambda p: np.subtract(1, p, out=p),
        lambda p: p.sort(axis=1) or p,
        swap_through_a_plain_view,
    ],
)
def test_labels_never_go_stale(p, change):
    changed = change(p)
    with pytest.warns(dn.DiscrimenWarning, match="have been changed since"):
        action = dn.decide(changed, LOSS).action
    assert np.array_equal(action, dn.decide(np.array(changed), LOSS).action)
    assert np.array_equal(action, dn.decide(changed, LOSS, ["fraud", "ok"]).action)


def test_names_that_are_not_classes_leave_the_order_to_decide():
    scores = pd.DataFrame(SCORES)[["fraud", "ok"]]
    assert list(dn.decide(dn.posterior(scores.set_axis([0, 1], axis=1)), LOSS).action) == list(ACTIONS)
    with pytest.warns(dn.DiscrimenWarning, match="'logit_fraud', 'logit_ok', but are not the classes"):
        assert list(dn.decide(dn.posterior(scores.add_prefix("logit_")), LOSS).action) == list(ACTIONS)


def test_it_is_an_array_like_any_other(p):
    assert type(p.sum()) is type(p.max()) is type(p[0, 0]) is type(p[0].mean()) is np.float64
    assert repr(p) == repr(np.array(p))
    assert p[p > 0.99].tolist() == [1]
    assert p[None, :, 0].shape == (1, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("named", [0, 1])
def test_sets_say_when_a_bare_array_takes_the_order_of_a_frame(named):
    y, tables = ["ok", "fraud"] * 20, [np.tile([[0.9, 0.1], [0.2, 0.8]], (20, 1))] * 2
    tables[named] = pd.DataFrame(tables[named], columns=["ok", "fraud"])
    with pytest.warns(dn.DiscrimenWarning, match="'ok', 'fraud'.*classes="):
        sets = dn.prediction_sets(*tables, y)
    assert (sets == dn.prediction_sets(*tables, y, classes=["ok", "fraud"])).all()
