"""The contract of every fitted model: a row has one answer, by whichever route it is scored.

`check_every_route` takes any model and some rows. A route is passed over only where the manual says that it
does not apply, and must then be refused.
"""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from export_routes import DIALECTS, has_engine, through_onnx, through_sql

import discrimen as dn
from discrimen import distributed
from discrimen.cli.app import app
from discrimen.model import classifier_of

# Sums come in another order by another route, and nothing else may differ.
TOLERANCE = 1e-9
_ROWS_ALONE = 12
_AMOUNT = "amount at stake"
_REJECT = 0.05


@dataclass
class Answers:
    """What one route gives. All but the probabilities may be absent."""

    probabilities: np.ndarray
    typicality: np.ndarray | None = None
    actions: list[str] | None = None


@dataclass
class Case:
    model: dn.Model
    rows: pd.DataFrame
    folder: Path
    routes: list[str] = field(default_factory=list)  # that have been checked

    @property
    def loss(self):
        """A guess costs more where more is at stake, and a referral less."""
        classes = self.model.classes_.tolist()
        guesses = {
            f"say {guess}": {truth: 0 if truth == guess else f"1 + 0.5*{_AMOUNT}" for truth in classes}
            for guess in classes
        }
        return dn.LossTable(guesses | {"refer": dict.fromkeys(classes, f"0.6 - 0.1*{_AMOUNT}")})

    def in_python(self, model, rows, reject=_REJECT):
        decision = model.decide(rows, self.loss, reject=reject)
        return Answers(model.predict_proba(rows), model.typicality(rows), decision.action.tolist())

    def compare(self, route, found, expected):
        np.testing.assert_allclose(found.probabilities, expected.probabilities, 0, TOLERANCE, err_msg=route)
        if found.typicality is not None:
            np.testing.assert_allclose(found.typicality, expected.typicality, 0, TOLERANCE, err_msg=route)
        if found.actions is not None:
            assert found.actions == expected.actions, route
        self.routes.append(route)


def run_command(*arguments):
    """In this process, which spares the imports."""
    with pytest.raises(SystemExit) as stop:
        app(list(map(str, arguments)), prog_name="discrimen")
    assert stop.value.code == 0, arguments


def check_every_route(model, rows, folder, dialects=DIALECTS):
    """Require the answers of memory from every other route, and return the names of those that applied."""
    amounts = np.random.default_rng(0).uniform(0, 4, len(rows))
    case = Case(model, rows.reset_index(drop=True).assign(**{_AMOUNT: amounts}), folder)
    with warnings.catch_warnings(action="ignore", category=dn.DiscrimenWarning):
        expected = case.in_python(model, case.rows)
        np.testing.assert_allclose(expected.probabilities.sum(axis=1), 1, equal_nan=False)
        model.save(folder / "contract.model")
        loaded = dn.load(folder / "contract.model")
        case.compare("loaded", case.in_python(loaded, case.rows), expected)
        _check_parts_of_the_table(case, expected)
        _check_command_line(case, expected)
        _check_priors_by_row(case)
        _check_dask(case, expected)
        _check_onnx(case, loaded)
        for dialect in filter(has_engine, dialects):
            _check_sql(case, loaded, dialect)
    return case.routes


def _joined(parts):
    return Answers(
        np.concatenate([part.probabilities for part in parts]),
        np.concatenate([part.typicality for part in parts]),
        [action for part in parts for action in part.actions],
    )


def _of_rows(answers, positions):
    actions = [answers.actions[at] for at in positions]
    return Answers(answers.probabilities[positions], answers.typicality[positions], actions)


def _check_parts_of_the_table(case, expected):
    rng = np.random.default_rng(0)
    rows = case.rows
    n_missing = rows.isna().sum(axis=1).to_numpy()
    # Those with the most and the fewest empty cells.
    by_missing = np.argsort(n_missing, kind="stable")
    alone = np.r_[by_missing[: _ROWS_ALONE // 2], by_missing[-_ROWS_ALONE // 2 :]]
    frames = [rows.iloc[[at]] for at in alone]
    case.compare(
        "one row", _joined([case.in_python(case.model, row) for row in frames]), _of_rows(expected, alone)
    )
    records = rows.iloc[alone].to_dict("records")
    case.compare(
        "one dict", _joined([case.in_python(case.model, row) for row in records]), _of_rows(expected, alone)
    )

    # Sorted so, whole batches lack a column.
    order = np.lexsort(rows.isna().to_numpy().T)
    cuts = np.sort(rng.choice(np.arange(1, len(rows)), min(4, len(rows) - 1), replace=False))
    batches = [case.in_python(case.model, rows.iloc[part]) for part in np.split(order, cuts)]
    case.compare("batches", _joined(batches), _of_rows(expected, order))


def _predicted_by_command(case, table, *flags):
    output = case.folder / "predicted.parquet"
    run_command("predict", case.folder / "contract.model", case.folder / table, *flags, "-o", output)
    found = pd.read_parquet(output)
    probabilities = found.iloc[:, 1 : 1 + len(case.model.classes_)].to_numpy()
    actions = found["action"].astype(str).tolist() if "action" in found else None
    return Answers(probabilities, found["typicality"].to_numpy(), actions)


def _check_command_line(case, expected):
    losses = pd.DataFrame(case.loss._data()).T.rename_axis("action")
    losses.to_csv(case.folder / "loss.csv")
    case.rows.to_csv(case.folder / "rows.csv", index=False)
    case.rows.to_parquet(case.folder / "rows.parquet")
    for table in ("rows.csv", "rows.parquet"):
        flags = ("--loss", case.folder / "loss.csv", "--reject", _REJECT)
        case.compare(f"command on {table}", _predicted_by_command(case, table, *flags), expected)


def _check_priors_by_row(case):
    classes = case.model.classes_.tolist()
    priors = np.random.default_rng(0).dirichlet(np.ones(len(classes)), len(case.rows))
    expected = Answers(case.model.predict_proba(case.rows, priors=priors), case.model.typicality(case.rows))
    first = case.model.with_priors(priors[0]).predict_proba(case.rows[:1])
    np.testing.assert_allclose(expected.probabilities[:1], first, 0, TOLERANCE)

    columns = pd.DataFrame(priors).add_prefix("prior ")
    case.rows.join(columns).to_parquet(case.folder / "with-priors.parquet")
    flag = ",".join(f"{label}={name}" for label, name in zip(classes, columns, strict=True))
    case.compare(
        "priors by row", _predicted_by_command(case, "with-priors.parquet", "--priors", flag), expected
    )


def _check_dask(case, expected):
    order = np.lexsort(case.rows.isna().to_numpy().T)
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "synchronous"}):
        partitioned = dd.from_pandas(case.rows.iloc[order].reset_index(drop=True), npartitions=5)
        found = distributed.predict_proba(case.model, partitioned).compute()
    case.compare("dask", Answers(found.to_numpy()), _of_rows(expected, order))


def _check_onnx(case, model):
    features = classifier_of(model).features
    texts = [name for name in features.texts if name not in features.unused]
    if texts:
        with pytest.raises(dn.InputError, match="with_unknown"):
            through_onnx(model, case.rows)
        model = model.with_unknown(texts)
    found = through_onnx(model, case.rows, loss=case.loss, inputs="columns", typicality=True, reject=_REJECT)
    answers = Answers(found["probabilities"], found["typicality"], found["action"].tolist())
    case.compare("onnx", answers, case.in_python(model, case.rows))

    # The default input, which for LDA and QDA is one matrix.
    found = through_onnx(model, case.rows)
    case.compare("onnx by default", Answers(found["probabilities"]), case.in_python(model, case.rows))


def _check_sql(case, model, dialect):
    classifier = classifier_of(model)
    densities = classifier.fitted_scorer.densities_alone
    is_lda = densities is not None and densities.is_linear
    if not (is_lda or classifier.scorecard):
        with pytest.raises(dn.InputError, match="scorecard"):
            model.to_sql("new", dialect=dialect)
        return
    # LDA's query gives NULL for a row with a NULL.
    rows = case.rows.dropna(subset=list(model.features)) if is_lda else case.rows
    found = through_sql(model, rows, dialect, loss=case.loss)
    probabilities = found.iloc[:, 1 : 1 + len(model.classes_)].to_numpy(float)
    case.compare(
        dialect, Answers(probabilities, None, found["action"].tolist()), case.in_python(model, rows, None)
    )
