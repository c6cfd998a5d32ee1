"""Limited actions, against brute force and a linear program."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from support import assert_close

import discrimen as dn
from discrimen.bayes.capacity import allocate

REVIEW = {"pass": {"bad": 10, "ok": 0}, "review": {"bad": 1, "ok": 1}}


def with_risks(risks, capacity):
    return dn.decide(np.full((len(risks), 2), 0.5), np.dstack([risks, risks]), capacity=capacity)


def brute_force(risks, capacity):
    n_rows, n_actions = risks.shape
    ways = np.array(list(itertools.product(range(n_actions), repeat=n_rows)))
    for action, limit in capacity.items():
        ways = ways[(ways == action).sum(axis=1) <= limit]
    return risks[np.arange(n_rows), ways].sum(axis=1).min(initial=np.inf)


def linear_program(risks, capacity):
    n_rows, n_actions = risks.shape
    one_each = sparse.kron(sparse.eye(n_rows), np.ones((1, n_actions)))
    loads = sparse.kron(np.ones((1, n_rows)), np.eye(n_actions)[list(capacity)])
    return linprog(risks.ravel(), loads, list(capacity.values()), one_each, np.ones(n_rows)).fun


@pytest.mark.parametrize("tied", [False, True])
def test_small_cases_equal_brute_force(tied):
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape = rng.integers(1, 7), rng.integers(2, 5)
        risks = rng.integers(-1, 3, shape) / 10 if tied else rng.normal(size=shape)
        capacity = {a: int(rng.integers(4)) for a in range(shape[1]) if rng.random() < 0.75}
        least = brute_force(risks, capacity)
        if least == np.inf:
            with pytest.raises(dn.InputError, match="limits every action"):
                with_risks(risks, capacity)
            continue
        decision = with_risks(risks, capacity)
        assert_close(decision.risk.sum(), least, 1e-12)
        for action, limit in capacity.items():
            assert (decision.action == action).sum() <= limit
            saving = least - brute_force(risks, capacity | {action: limit + 1})
            assert_close(decision.savings[action], saving, 1e-12)


@pytest.mark.parametrize("limits", [[40], [30, 50, 5], [150, 200, 100, 60, 40, 50], [9, 0, 300, 20, 100]])
def test_alike_actions_equal_a_linear_program(limits):
    rng = np.random.default_rng(1)
    risks = rng.lognormal(size=(600, 1)) * (np.linspace(0.1, 1, 6) + 0.05 * rng.random((600, 6)))
    capacity = dict(enumerate(limits))
    decision = with_risks(risks, capacity)
    assert (np.bincount(decision.action, minlength=6)[: len(limits)] <= limits).all()
    assert_close(decision.risk.sum(), linear_program(risks, capacity), 1e-9)


def test_a_prohibitive_loss_hides_no_small_gain():
    rng = np.random.default_rng(2)
    for _ in range(50):
        risks = np.where(rng.random((6, 4)) < [0.3, 0.3, 0.3, 0], 1e18, rng.random((6, 4)))
        capacity = {0: 1, 1: 2, 2: 1}
        assert_close(with_risks(risks, capacity).risk.sum(), brute_force(risks, capacity), 1e-12)


def test_blocks_change_nothing():
    risks, places = np.random.default_rng(3).integers(9, size=(500, 4)) / 7, np.array([5, np.inf, 20, 3])
    whole, streamed = (
        allocate([(block.argmin(axis=1), block) for block in np.split(risks, n)], places) for n in (1, 20)
    )
    assert all(map(np.array_equal, whole, streamed))


def test_places_go_to_those_who_gain_most_and_then_to_the_first():
    bad = np.array([0.3, 0.9, 0.05, 0.3, 0.3])
    decision = dn.decide(np.c_[bad, 1 - bad], REVIEW, capacity={"review": 2})
    action, risk, risks = pickle.loads(pickle.dumps(decision))
    assert action.tolist() == ["review", "review", "pass", "pass", "pass"]
    assert_close(risk, [1, 1, 0.5, 3, 3])
    assert_close(risks[:, 1], np.ones(5))
    assert decision.savings == {"review": pytest.approx(2)}


def test_a_limit_is_no_quota():
    decision = dn.decide([[0.5, 0.5], [0.1, 0.9], [0, 1]], REVIEW, capacity={"review": 3})
    assert (decision.action.tolist(), decision.savings) == (["review", "pass", "pass"], {"review": 0})
    assert dn.decide([0.5, 0.5], REVIEW, capacity={"review": 0}).action == "pass"
    assert dn.decide(np.empty((0, 2)), REVIEW, capacity={"review": 1}).action.tolist() == []


@pytest.mark.parametrize(
    ("capacity", "message"),
    [
        ({"audit": 1}, "'audit'.*'pass', 'review'"),
        *(({"review": limit}, "whole number") for limit in (-1, 0.5, np.nan, "2", True, None)),
        ({"review": 1, "pass": 1}, "more rows than its 2 places"),
        (200, "Give {action"),
    ],
)
def test_refusals(capacity, message):
    with pytest.raises(dn.InputError, match=message):
        dn.decide([[0.5, 0.5]] * 3, REVIEW, capacity=capacity)
