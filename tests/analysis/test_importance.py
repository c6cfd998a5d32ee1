import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from support import assert_close, blobs

import discrimen as dn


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
