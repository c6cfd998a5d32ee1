"""Messages carry their remedies as data."""

import pickle

import numpy as np
import pytest

import discrimen as dn
from discrimen.errors import AUTOMATIC, Option, RowError, rows_from


def test_one_message_has_both_wordings():
    error = dn.InputError("Column 'rank=2' is flat. Use ", Option("reg_param", 0.1), " or ", AUTOMATIC, ".")
    assert str(error) == "Column 'rank=2' is flat. Use reg_param=0.1 or AutoDiscriminant."
    assert error.in_flags() == "Column 'rank=2' is flat. Use --reg-param 0.1 or --model auto."
    assert [Option("flexible", False).flag, Option("groups", "a b").flag] == [
        "--no-flexible",
        "--groups 'a b'",
    ]


def test_the_remedy_in_an_error_mends_the_fit():
    X, y = np.random.default_rng(0).normal(size=(9, 4)), np.arange(9) % 3
    with pytest.raises(dn.InputError) as caught:
        dn.QuadraticDiscriminantAnalysis().fit(X, y)
    remedy = next(
        piece for piece in pickle.loads(pickle.dumps(caught.value)).args if isinstance(piece, Option)
    )
    assert dn.QuadraticDiscriminantAnalysis(**{remedy.name: remedy.value}).fit(X, y).score(X, y) > 0.6


def test_a_refused_row_keeps_its_place_and_remedy():
    with pytest.raises(RowError) as caught, rows_from(100):
        raise RowError(5, "needs ", AUTOMATIC)
    assert pickle.loads(pickle.dumps(caught.value)).in_flags() == "Row 105 needs --model auto"


def test_a_warning_points_at_the_callers_line():
    X = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.warns(dn.DiscrimenWarning) as caught:
        dn.AutoDiscriminant().fit(X, X[:, 0] > X[:, 1]).predict(X + 99)
    assert {warning.filename for warning in caught} == {__file__}
