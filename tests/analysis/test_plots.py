import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import assert_close, blobs

import discrimen as dn

matplotlib = pytest.importorskip("matplotlib")
Figure = pytest.importorskip("matplotlib.figure").Figure

NAMES = ["$\\bad{x$", "<b>", "_a"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(ax):
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return {element.text for element in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")}


@pytest.mark.parametrize("plot", ["canonical", "one axis", "regions", "confusion"])
def test_names_stay_text(ax, plot):
    X, y = blobs(n_features=2)
    X, y = pd.DataFrame(X, columns=["$u$", "_v"]), np.array(NAMES)[y]
    model = dn.LinearDiscriminantAnalysis().fit(X, y)
    drawn = {
        "canonical": lambda: dn.plot_canonical(X, y, ax=ax),
        "one axis": lambda: dn.plot_canonical(X[["_v"]], y, ax=ax),
        "regions": lambda: dn.plot_regions(model, X, y, ax=ax),
        "confusion": lambda: dn.plot_confusion(dn.evaluate(model.predict_proba(X), y), ax=ax),
    }[plot]()
    assert drawn is ax
    assert texts(ax) >= {*NAMES, *(X.columns if plot == "regions" else ())}


def test_ellipses_hold_their_share_and_points_are_bounded(ax):
    X, y = blobs(60_000)
    dn.plot_canonical(X, y, ax=ax)
    axes = dn.statistics(X, y).canonical
    inside = ax.lines[0].get_path().contains_points((X[y == 0] - axes.centre) @ axes.scaling)
    assert_close(inside.mean(), 0.95, 0.005)
    assert sum(len(points.get_offsets()) for points in ax.collections) <= 2000


def test_many_classes_are_named_in_place(ax):
    dn.plot_canonical(*blobs(520, 4, 26), ax=ax)
    assert [text.get_text() for text in ax.texts] == [str(k) for k in range(26)]


def test_a_loss_moves_the_boundary_and_other_features_are_averaged_out(ax):
    # Over the first and last features the log odds are 2x − 2, whatever the second is correlated with.
    model = dn.Model.from_parameters([[0, 0, 0], [2, 5, 0]], [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
    X, y = blobs(100, 3, 2)
    dn.plot_regions(model, 2 * X, y, features=(0, "x2"), loss=[[0, 9], [1, 0]], ax=ax)
    lines = [lines.get_paths()[0].vertices[:, 0] for lines in ax.collections if hasattr(lines, "levels")]
    assert_close(lines[0], 1)
    assert_close(lines[-1], 1 - np.log(9) / 2)


def test_reliability_shows_the_bins(ax):
    evaluation = dn.evaluate([[0.8, 0.2], [0.8, 0.2], [0.1, 0.9]], ["a", "$b$", "a"], classes=["a", "$b$"])
    assert dn.plot_reliability(evaluation, ax=ax) is ax
    assert_close(ax.collections[-1].get_offsets(), [[0.2, 0.5], [0.9, 0]])
    assert "Stated probability of class $b$" in texts(ax)


def test_the_curves_follow_their_definitions(ax):
    rng = np.random.default_rng(0)
    p = rng.beta(0.5, 8, 5000)
    is_case = rng.random(5000) < p
    evaluation = dn.evaluate(np.column_stack([p, 1 - p]), np.where(is_case, "$a$", "_b"))
    t, benefit = dn.plot_decision_curve(evaluation, ax=ax).lines[0].get_xydata().T
    assert_close(benefit, ((p >= t[:, None]) * np.where(is_case, 1, -(t / (1 - t))[:, None])).mean(axis=1))
    ax.clear()
    x, found = dn.plot_roc(evaluation, ax=ax).lines[1].get_xydata().T
    assert_close(-(np.diff(x) * (found[1:] + found[:-1]) / 2).sum(), evaluation.auc, 1e-3)
    assert any(text.startswith("$a$: ") for text in texts(ax))
    assert dn.plot_reliability(evaluation, ax=ax).get_xscale() == "symlog"
    with pytest.raises(dn.InputError, match="no class 'c'"):
        dn.plot_roc(evaluation, label="c", ax=ax)


def test_refusals(ax):
    X, y = blobs()
    model = dn.LinearDiscriminantAnalysis().fit(X, y)
    for features in (None, (0, 0), (0, 9), ("x0", "nope")):
        with pytest.raises(dn.InputError, match="Pass features="):
            dn.plot_regions(model, X, y, features=features, ax=ax)
    with pytest.raises(dn.InputError, match="no class 3"):
        dn.plot_regions(model, X, y + 1, features=(0, 1), ax=ax)
    with pytest.raises(dn.InputError, match="perfectly separate"):
        dn.plot_canonical(*blobs(12, 20), ax=ax)


def test_without_matplotlib_only_plotting_fails():
    code = "import sys; sys.modules['matplotlib'] = None; from discrimen import *; plot_confusion(None)"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "MissingExtraError: This needs matplotlib" in errors


@pytest.mark.parametrize("plot", ["plot_roc", "plot_decision_curve"])
def test_a_second_curve_gets_its_own_colour_and_entry(ax, plot):
    y = [0, 0, 1, 0, 1, 1]
    for name, p in (("_old", [0.1, 0.6, 0.4, 0.3, 0.5, 0.9]), ("new", [0.1, 0.2, 0.7, 0.3, 0.6, 0.9])):
        getattr(dn, plot)(dn.evaluate(p, y), ax=ax, name=name)
    key = ax.get_legend()
    assert [text.get_text()[:3] for text in key.get_texts()] in (["_ol", "new"], ["_ol", "new", "Act", "Act"])
    assert key.get_lines()[0].get_color() != key.get_lines()[1].get_color()
