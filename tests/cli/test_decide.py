import numpy as np
import pandas as pd
import pytest
from support import assert_close

import discrimen as dn
from discrimen.bayes.calibration import calibrate
from discrimen.scoring import policy
from discrimen.table.output import sheet_writer as sheet

CLASSES, WRITTEN = ["bad", "good"], ["p_bad", "p_good"]


@pytest.fixture
def table(folder):
    return (folder / "table.csv").write_text


def test_known_scores_in_sorted_class_order(run, table):
    table("id,10,2,1,note\nu,2.4,1.1,-0.7,x\nv,-inf,0,0,y\n")
    result = run("decide table.csv --from scores --keep id --ignore note").table
    assert list(result) == ["id", "predicted", "p_1", "p_2", "p_10"]
    assert list(result.predicted) == [10, 1]
    assert_close(result.filter(like="p_"), [[0.03419, 0.20684, 0.75897], [0.5, 0.5, 0]], 1e-5)


def test_the_best_action_is_not_the_most_probable_class(run, table, folder):
    table("a,b,c\n0.5,0.3,0.2\n")
    (folder / "loss.csv").write_text("true,one,two,three\nc,4,1,0\na,0,1,1\nb,4,0,1\n")
    (row,) = run("decide table.csv --from probabilities --loss loss.csv").table.itertuples()
    assert (row.predicted, row.action, row.expected_loss) == ("a", "two", pytest.approx(0.7))


@pytest.mark.parametrize(
    ("row", "flags", "expected"),
    [
        ("1,1", "--from scores", 0.1),
        ("1,1", "--from scores --training-priors ill=0.25,well=0.75", 0.25),
        ("0.25,0.75", "--from probabilities --training-priors well=0.75,ill=0.25", 0.1),
        ("1,0", "--from probabilities --training-priors well=0.75,ill=0.25", 1),
    ],
)
def test_priors(run, table, row, flags, expected):
    table(f"ill,well\n{row}\n")
    outcome = run(f"decide table.csv {flags} --priors well=0.9,ill=0.1")
    assert_close(outcome.table.p_ill, [expected])
    assert ("added as logs" in outcome.err) == ("training" not in flags)


def test_letter_case_in_a_loss_table_matters_only_where_it_tells_classes_apart(run, refusal, table, folder):
    (folder / "loss.csv").write_text("action,HID,HAD\nkeep,1,3\n")
    table("had,hid\n0.25,0.75\n")
    assert run("decide table.csv --from probabilities --loss loss.csv").table.expected_loss[0] == 1.5
    table("had,hid,hId\n0.25,0.75,0\n")
    assert "do not fit" in refusal("decide table.csv --from probabilities --loss loss.csv")


def test_the_decimal_mark_reaches_the_loss_table(run, refusal, table, folder):
    table("a,b\n0.5,0.5\n")
    (folder / "loss.csv").write_text('action,a,b\nkeep,"1,000",0\n')
    decide = "decide table.csv --from probabilities --loss loss.csv"
    assert "--decimal" in refusal(decide)
    assert run(f"{decide} --decimal .").table.expected_loss[0] == 500


def test_it_reads_what_predict_wrote(run, model):
    run("predict model new-penguins.csv --keep tag -o out.csv")
    decided = run("decide out.csv --from probabilities --loss penguin-loss.csv").table
    assert list(decided.action) == list(
        run("predict model new-penguins.csv --loss penguin-loss.csv").table.action
    )


def test_a_kept_column_that_starts_like_a_probability_can_be_ignored(run, table):
    table("p_value,predicted,p_a,p_b\n0.3,a,0.6,0.4\n")
    result = run("decide table.csv --from probabilities --ignore p_value").table
    assert list(result) == ["predicted", "p_a", "p_b"]
    assert run("decide table.csv --from probabilities --keep p_value").table.p_value.tolist() == [0.3]


def test_doubtful_scores_get_a_warning(run, table):
    table("a,b\n0.2,0.8\n")
    assert "--from probabilities" in run("decide table.csv --from scores").err
    table("id,a,b\n" + "".join(f"{i},0,1\n" for i in range(5)))
    assert "'id' counts the rows" in run("decide table.csv --from scores").err


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,b\n.5,.5\n", "probabilities --priors a=.9,b=.1", "--training-priors"),
        ("a,b\n.5,.5\n", "probabilities --training-priors a=.9,b=.1", "--priors"),
        ("a,b\n.5,.5\n", "probabilities --priors a=.9,b=.1 --training-priors a=1,b=0", "zero"),
        ("a,b\n.5,.5\n\n.5,.7\n", "probabilities", "table.csv, line 4 has probabilities that sum to 1.2"),
        ("a,b\n,1\n", "probabilities", "line 2 has a probability that is missing. Fill it in"),
        ("a,b\n-1,2\n", "probabilities", "pass --from scores"),
        ("a,b\n1,2\n1,\n", "scores", "table.csv, line 3 has a score"),
        ("a,b\n-inf,-inf\n", "scores", "line 2 rules out every class"),
        ("id,a,b\nx,1,2\n", "scores", "--keep"),
        ("a\n1\n", "scores --keep a", "a column for each class"),
        ("a,b\n1,2\n", "scores --loss penguin-loss.csv", "nothing for 'a', 'b'"),
        ("a,b\n1,2\n", "scores -o table.csv", "would overwrite"),
    ],
)
def test_refusals(refusal, table, text, flags, message):
    table(text)
    assert message in refusal(f"decide table.csv --from {flags}")


@pytest.fixture
def loans(folder):
    """New rows in new.csv, held-out ones in held.csv, and losses that depend on the amount in loss.csv."""
    rng = np.random.default_rng(0)
    honest = rng.normal(-1, 1.5, 460)
    rows = pd.DataFrame({"good": 0.0, "Amount": rng.lognormal(4, 1, 460), "bad": 3 * honest})
    rows["fate"] = np.where(rng.random(460) < dn.sigmoid(honest), "bad", "good")
    rows[:160].to_csv("new.csv", index=False)
    rows[160:].drop(columns="Amount").iloc[:, ::-1].to_csv("held.csv", index=False)
    (folder / "loss.csv").write_text(
        "truth,lend,refuse,review,call\nbad,0.6*amount,0,2,0.1*amount\ngood,0,0.2*amount,2,1\n"
    )
    return rows[:160].rename(columns=str.lower), rows[160:]


@pytest.mark.parametrize("capacity", [{}, {"review": 7}, {"review": 7, "call": 12}])
def test_losses_by_row_and_capacity_are_the_librarys(run, loans, small_batches, monkeypatch, capacity):
    monkeypatch.setattr(policy, "_LOSSES_AT_ONCE", 100)
    new, flags = loans[0], "".join(f" --capacity {action.title()}={n}" for action, n in capacity.items())
    outcome = run(f"decide new.csv --from scores --ignore fate --loss loss.csv{flags}")
    decision = dn.decide(dn.posterior(new[CLASSES]), pd.read_csv("loss.csv"), data=new, capacity=capacity)
    assert list(outcome.table.action) == list(decision.action)
    assert_close(outcome.table.expected_loss, decision.risk)
    assert outcome.err.splitlines() == [
        f"{action}: {n} of {n} places used. One more would save {saving:.6g} in expected loss."
        for (action, n), saving in zip(capacity.items(), decision.savings.values(), strict=True)
    ]


def test_calibration_is_the_librarys_and_new_priors_replace_the_held_out_shares(run, loans, any_batches):
    new, held = loans
    calibrator = calibrate(held[CLASSES], held.fate)
    expected, flags = calibrator.predict_proba(new[CLASSES]), "--calibrate held.csv --target fate"
    outcome = run(f"decide new.csv --from scores --ignore amount {flags}")
    assert outcome.err == f"Calibrated on 300 rows: temperature {calibrator.temperature:.4g}.\n"
    assert_close(outcome.table[WRITTEN], expected)

    for name, rows in (("new.csv", new), ("held.csv", held)):
        pd.DataFrame(dn.posterior(rows[CLASSES]), rows.fate, CLASSES).to_csv(name)
    reweighted = expected / held.fate.value_counts()[CLASSES].to_numpy()
    result = run(f"decide new.csv --from probabilities {flags} --priors equal").table
    assert_close(result[WRITTEN], reweighted / reweighted.sum(axis=1, keepdims=True), 1e-7)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--coverage 0.6", {"coverage": 0.6}),
        ("--adaptive --per-class", {"method": "adaptive", "per_class": True}),
    ],
)
def test_sets_are_the_librarys(run, loans, flags, options):
    new, held = (dn.posterior(rows[CLASSES]) for rows in loans)
    sets = dn.prediction_sets(new, held, loans[1].fate, **options)
    result = run(f"decide new.csv --from scores --ignore amount --sets held.csv --target fate {flags}").table
    assert list(result.set.fillna("")) == ["|".join(np.array(CLASSES)[members]) for members in sets]


def test_a_sheet_is_written_up_to_its_last_row_and_refused_before_any_work(run, refusal, table, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_SHEET_ROWS", 2)
    table("a,b\n0,0\n1,1\n")
    run("decide table.csv --from scores -o out.xlsx")
    table("a,b\n-inf,-inf\n0,0\n1,1\n")
    assert "A sheet holds 2 rows" in refusal("decide table.csv --from scores -o out.xlsx")
    assert pd.read_excel("out.xlsx", engine="openpyxl").to_dict("list") == {
        "predicted": ["a"] * 2,
        "p_a": [0.5] * 2,
        "p_b": [0.5] * 2,
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--capacity review=1", "--loss"),
        ("--loss loss.csv --capacity audit=1", "--capacity names 'audit'"),
        ("--loss loss.csv --capacity review=1,000", "plain digits"),
        ("--loss loss.csv --capacity review=-1", "whole number"),
        ("--loss loss.csv --capacity review=1,review=2", "twice"),
        ("--loss loss.csv --capacity lend=50,refuse=50,review=50,call=9", "more rows than its 159 places"),
        ("--calibrate held.csv", "--target"),
        ("--target fate", "--keep"),
        ("--adaptive", "--sets"),
        ("--sets held.csv --target fate --coverage 90", "--coverage is 90"),
        ("--sets new.csv --target amount", "new.csv, line 2 has the label '"),
        ("--calibrate held.csv --target fate --priors equal --training-priors equal", "Leave out"),
        ("--calibrate held.csv --target fate -o held.csv", "would overwrite"),
    ],
)
def test_refusals_of_what_to_decide(refusal, loans, flags, message):
    assert message in refusal(f"decide new.csv --from scores --ignore fate,amount {flags}")


def test_an_amount_must_be_there(refusal, loans, table):
    table("bad,good\n0,1\n")
    assert "loss table names a column, but" in refusal("decide table.csv --from scores --loss loss.csv")
    table("bad,good,amount\n0,1,5\n0,1,\n")
    assert "line 3 has no finite value in 'amount'" in refusal(
        "decide table.csv --from scores --loss loss.csv"
    )
