import pytest
from support import assert_close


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
        ("a,b\n-1,2\n", "probabilities", "pass --from scores"),
        ("a,b\n1,2\n1,\n", "scores", "table.csv, line 3 has a score"),
        ("a,b\n-inf,-inf\n", "scores", "line 2 rules out every class"),
        ("id,a,b\nx,1,2\n", "scores", "--keep"),
        ("a\n1\n", "scores", "two or more classes"),
        ("a,b\n1,2\n", "scores --loss penguin-loss.csv", "nothing for 'a', 'b'"),
        ("a,b\n1,2\n", "scores -o table.csv", "would overwrite"),
    ],
)
def test_refusals(refusal, table, text, flags, message):
    table(text)
    assert message in refusal(f"decide table.csv --from {flags}")
