import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import applicants, assert_close

import discrimen as dn

X, Y = applicants()


def coded_months(never=-7, unknown=-8, n_rows=4000):
    """Risk falls with the months. One code is safer than any month, and the other is riskier."""
    rng = np.random.default_rng(0)
    months = rng.integers(60, size=n_rows).astype(float)
    risk = expit(-months / 30)
    kind = rng.integers(8, size=n_rows)
    for code, code_risk, is_code in ((never, 0.05, kind == 0), (unknown, 0.65, kind == 1)):
        months[is_code] = code
        risk[is_code] = code_risk
    rows = pd.DataFrame({"noise": rng.normal(size=n_rows), "months": months})
    return rows, np.where(rng.random(n_rows) < risk, "bad", "ok")


def risk_at(model, months, dtype=float):
    return model.predict_proba(pd.DataFrame({"noise": 0.0, "months": months}, dtype=dtype))[:, 0]


@pytest.mark.parametrize("codes", [(-7, -8), (30.5, 10.1), (-99.9, 12.3)])
def test_each_special_code_has_its_own_rate_outside_the_order(codes, tmp_path):
    rows, y = coded_months(*codes)
    fitted = dn.Scorecard(monotone={"months": "ok"}, special={"months": codes}).fit(rows, y)
    fitted.save(tmp_path / "model")
    model = dn.load(tmp_path / "model")

    rates = [(y[rows["months"] == code] == "bad").mean() for code in codes]
    assert_close(risk_at(model, codes), rates, 0.02)
    assert_close(risk_at(model, codes, np.float32), risk_at(fitted, codes), 1e-6)
    in_order = risk_at(model, np.arange(60))
    assert (np.diff(in_order) <= 0).all()
    assert np.ptp(in_order) > 0.25

    counts = dict(zip(model.points().bin, model.points().rows, strict=True))
    assert counts[f"{codes[0]} (special)"] == (rows["months"] == codes[0]).sum()
    assert_close(risk_at(model.to_estimator().fit(rows, y), codes), risk_at(model, codes))


@pytest.mark.filterwarnings("error")
def test_a_far_special_code_gets_no_warning():
    rows, y = coded_months(-999, 9999)
    assert risk_at(dn.Scorecard(special={"months": [-999, 9999]}).fit(rows, y), [-999]) < 0.1


@pytest.mark.filterwarnings("error")
def test_a_special_code_that_no_row_had_is_neutral_and_no_surprise():
    model = dn.Scorecard(special={"months": [-7, -8, 9999]}).fit(*coded_months()).model_
    found = model.explain(pd.DataFrame({"noise": [0.0], "months": [9999]}), "bad", "ok")
    assert found.parts[0, 1] == 0


def test_a_column_of_nothing_but_special_codes():
    rows, y = coded_months()
    is_code = rows["months"] < 0
    fitted = dn.Scorecard(special={1: [-7, -8]}).fit(rows[is_code].to_numpy(), y[is_code])
    assert_close(fitted.predict_proba([[0, -7], [0, -8]])[:, 0], [0.05, 0.65], 0.05)


@pytest.mark.parametrize(
    ("special", "message"),
    [
        ([-7], r"must be {column: \[codes\]}"),
        ({"home": [1]}, "'home', which is no numeric column"),
        ({"late": "-7"}, "Give finite numbers"),
        ({"late": [np.nan]}, "Give finite numbers"),
        ({"late": range(101)}, "at most 100"),
    ],
)
def test_refused_special_codes(special, message):
    with pytest.raises(dn.InputError, match=message):
        dn.Scorecard(special=special).fit(X, Y)


@pytest.mark.parametrize(("columns", "most"), [(list(X), None), (list(X), 1), (["late"], None)])
def test_a_backward_direction_is_named_with_its_remedy(columns, most):
    with pytest.warns(dn.DiscrimenWarning, match="clearly against.*monotone={'late': 'bad'}") as caught:
        dn.Scorecard(monotone={"late": "good"}, max_features=most).fit(X[columns], Y)
    assert "--monotone late=bad" in caught[0].message.in_flags()


def test_a_gentle_trend_against_the_direction_is_named_too():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 2))
    y = rng.logistic(size=3000) < rows[:, 0] - 0.22 * rows[:, 1]
    with pytest.warns(dn.DiscrimenWarning, match="clearly against .* column 1:"):
        dn.Scorecard(monotone={0: True, 1: True}).fit(rows, y)


@pytest.mark.parametrize("seed", range(4))
def test_no_warning_where_a_direction_holds_beside_the_other_columns(seed):
    rng = np.random.default_rng(seed)
    cause, part, noise, bowl = rng.normal(size=(4, 2000))
    # Alone, `masked` rises with the second class. Given `cause`, it falls.
    masked = cause + 0.4 * part
    y = rng.logistic(size=2000) < 2 * cause - masked + 0.3 * (bowl + 0.3) ** 2
    assert np.corrcoef(masked, y)[0, 1] > 0.1
    with warnings.catch_warnings(action="error"):
        dn.Scorecard(monotone={0: True, 1: False, 2: True, 3: True}).fit(np.c_[cause, masked, noise, bowl], y)
