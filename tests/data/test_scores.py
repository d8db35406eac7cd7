import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.data import Scores, read_decisions

pytestmark = pytest.mark.filterwarnings("error::cpe.DataWarning")

WIDE = "id,subject,gpt,llama\nq1,law,1,0\nq2,law,0,\nq3,art,,1\nq4,art,1,1\n"
CELLS = {
    ("gpt", "q1"): 1,
    ("gpt", "q2"): 0,
    ("gpt", "q4"): 1,
    ("llama", "q1"): 0,
    ("llama", "q3"): 1,
    ("llama", "q4"): 1,
}


def cells(scores):
    values = scores.values
    return {
        (arm, case): value
        for arm in scores.arms
        for case, value in zip(scores.cases[arm], values[arm], strict=True)
    }


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("abc"), st.integers(0, 3)), st.floats(-9, 9), min_size=1
    )
)
def test_a_mapping_and_a_long_table_keep_every_cell_and_share_equal_cases(values):
    frame = pd.DataFrame([(*key, value) for key, value in values.items()], columns=[*"aqv"])
    built = Scores(values)
    for scores in (
        built,
        pickle.loads(pickle.dumps(built)),
        cpe.read_table(frame, "a", "v", case="q"),
    ):
        assert cells(scores) == values == {key: scores(*key) for key in values}
        for one in scores.cases.values():
            assert all((one is two) == ({*one} == {*two}) for two in scores.cases.values())


def test_a_matrix_has_gaps_and_resamples():
    scores = Scores.from_matrix([[1, np.nan], [2, 5]], arms=["a", "b"], seed=0)
    assert cells(scores) == {("a", 0): 1, ("a", 1): 2, ("b", 1): 5}
    assert {scores("a") for _ in range(30)} == {1, 2}
    assert cells(scores.complete()) == {("a", 1): 2, ("b", 1): 5}


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: Scores({"a": 1}), r"must be \(arm, case\)"),
        (lambda: Scores(pd.Series([1, 2], [("a", 1), ("a", 1)])), "case 1 twice"),
        (lambda: Scores(CELLS)("gpt", "q9"), "no case 'q9'"),
        (lambda: Scores({("a", 1): 0, ("b", 2): 0}).complete(), "'b' has none of the cases"),
        (lambda: Scores.from_matrix([1, 2]), "rows of numbers"),
        (lambda: Scores.from_matrix([[1], [2]], cases="qq"), "twice"),
    ],
)
def test_bad_scores_are_named(call, message):
    with pytest.raises(cpe.InputError, match=message):
        call()


@pytest.mark.parametrize("mark", ",;\t| ")
@pytest.mark.parametrize("title", ["", "Scores\n\n"])
def test_a_wide_table_passes_over_text_and_gaps(write, mark, title):
    path = write(title + WIDE.replace(",,", ",NA,").replace(",", mark))
    with pytest.warns(cpe.DataWarning, match="left out, as text: 'subject';"):
        assert cells(cpe.read_table(path, wide=True, case="id")) == CELLS
    with pytest.warns(cpe.DataWarning, match="left out, as text: 'subject';"):
        assert cpe.read_table(path, wide=True).cases == {"gpt": (0, 1, 3), "llama": (0, 2, 3)}
    assert cpe.read_table(path, ["LLAMA"], wide=True).means == {"llama": 2 / 3}


def test_groups_have_their_own_cases(write):
    scores = cpe.read_table(write(WIDE), wide=True, case="id", by="subject")
    assert scores.cases["law", "gpt"] == ("q1", "q2")
    assert cells(scores.complete()) == {
        (("law", "gpt"), "q1"): 1,
        (("law", "llama"), "q1"): 0,
        (("art", "gpt"), "q4"): 1,
        (("art", "llama"), "q4"): 1,
    }


def test_a_row_of_scores_may_look_like_the_header(write):
    scores = cpe.read_table(write("0,1\n0,1\n1,1\n"), ["0", "1"], wide=True)
    assert scores.means == {"0": 0.5, "1": 1}


@pytest.mark.parametrize(
    "text, message",
    [
        ("item,a\n" + "".join(f"{at},1\n" for at in range(9)), "'item' seems to hold ids"),
        ("a,b\n1,\n1,\n", "lack of any value: 'b'"),
    ],
)
def test_a_column_that_is_left_out_is_named(write, text, message):
    with pytest.warns(cpe.DataWarning, match=message):
        assert cpe.read_table(write(text), wide=True).arms == ("a",)


@pytest.mark.parametrize(
    "text, options, message",
    [
        (WIDE, {"arms": "arm", "value": "v"}, "wide=True"),
        (WIDE, {}, "wide=True"),
        (WIDE, {"wide": True, "value": "gpt"}, "leave out value"),
        (WIDE + "q5,law,oops,1\n", {"wide": True}, "line 6, column 'gpt': 'oops'"),
        (WIDE + "Total,,2,2\n", {"wide": True, "case": "id"}, "line 6: .*totals"),
        (WIDE + "5,law,1,1\n", {"wide": True}, "'q1' is not .* give case, or arms"),
        ("a,a\n1,2\n", {"wide": True}, "several columns are named 'a'"),
        ("a,b\nx,y\n", {"wide": True}, "no column of numbers"),
    ],
)
def test_a_fault_of_a_table_of_scores_is_named(write, text, options, message):
    warnings.filterwarnings("ignore", ".*as text")
    with pytest.raises(cpe.InputError, match=message):
        cpe.read_table(write(text), **options)


LOG = "inline,lto,gc,level,ms,cpu\n1,no,g1,2,9.5,0.3\n0,yes,zgc,3,8,0.4\n0,no,g1,2,7,0.5\n"


def test_decisions_come_from_flags_and_options(write):
    assert read_decisions(write(LOG), "ms") == [
        ({"inline", ("gc", "g1")}, 9.5),
        ({"lto", ("gc", "zgc")}, 8),
        ({("gc", "g1")}, 7),
    ]
    assert read_decisions(write(LOG), "ms", ["lto", "level"])[1] == ({"lto", ("level", "3")}, 8)


@pytest.mark.parametrize(
    "cells",
    [
        ["r1", "r2", "r3"],
        ["2024-03-01 10:00"] * 2 + ["2024-03-02 9:00"],
        ["fa", "c", "e", "b", "d"],
    ],
)
def test_ids_and_times_are_no_options(cells):
    log = pd.DataFrame({"run": cells, "lang": ["C"] * len(cells), "ms": 9.5})
    with pytest.warns(cpe.DataWarning, match="'run' seems to hold ids or times"):
        assert read_decisions(log, "ms") == [({("lang", "C")}, 9.5)] * len(cells)
    assert read_decisions(log, "ms", "run")[0] == ({("run", cells[0])}, 9.5)


def test_a_gap_is_a_lost_value_of_the_same_list(write):
    long = pd.DataFrame([(*key, value) for key, value in CELLS.items()], columns=[*"aqv"])
    for scores in (
        Scores(CELLS),
        cpe.read_table(long, "a", "v", case="q"),
        cpe.read_table(write(WIDE), ["gpt", "llama"], wide=True, case="id"),
    ):
        assert scores.lists["gpt"] is scores.lists["llama"]
        logged = dict(zip(scores.lists["gpt"], scores.logged["gpt"], strict=True))
        np.testing.assert_equal(logged, {"q1": 1, "q2": 0, "q3": np.nan, "q4": 1})
        np.testing.assert_equal(scores.rows("gpt"), (range(4), scores.logged["gpt"]))
        assert (scores.lost, scores.skipped) == ({"gpt": 1, "llama": 1}, 2)
        assert np.isnan(scores("gpt", "q3")) and np.isnan(scores.sample("gpt", 200)).any()
        assert scores.complete().skipped == 0


def test_lists_stay_apart_only_where_a_part_of_the_label_splits_the_cases():
    split = {(("law", "a"), 1): 1, (("law", "b"), 1): 0, (("art", "a"), 2): 1, (("art", "b"), 2): 0}
    assert Scores(split).skipped == 0
    assert Scores({(arm[::-1], case): value for (arm, case), value in split.items()}).skipped == 0
    assert Scores({("a", 1): 1, ("b", 2): 1}).skipped == 2
    overlapping = split | {(("law", "a"), 2): 1, (("law", "b"), 2): 0}
    assert Scores(overlapping).lists["art", "a"] == (1, 2)
    assert Scores(overlapping, group=lambda arm: arm[0]).skipped == 0
    frame = pd.DataFrame([(*arm, case, 1) for arm, case in overlapping], columns=[*"saqv"])
    assert cpe.read_table(frame, "a", "v", case="q", by="s").lists["art", "a"] == (2,)


def test_epochs_are_one_case_with_several_values(write):
    path = write("m,q,epoch,v\na,x,1,C\na,y,1,P\na,x,2,I\na,x,3,I\na,x,4,I\nb,y,1,C\n")
    scores = cpe.read_table(path, "m", "v", case="q", seed=0)
    assert (scores.lists["a"], scores.repeatable) == (("x", "y"), False)
    np.testing.assert_equal(scores.rows("a"), ([0, 0, 0, 0, 1], [1, 0, 0, 0, 0.5]))
    np.testing.assert_equal(scores.rows("b"), ([0, 1], [np.nan, 1]))
    assert scores.means == {"a": 0.375, "b": 1}
    assert np.mean([scores("a", "x") for _ in range(2000)]) == pytest.approx(0.25, abs=0.04)
    assert cells(scores.averaged()) == {("a", "x"): 0.25, ("a", "y"): 0.5, ("b", "y"): 1}
    assert Scores({("a", 1): [1, None], ("a", 2): [0, 1]}).averaged().cases["a"] == (2,)


def test_a_study_never_takes_epochs_for_further_cases():
    space = cpe.make_space("top_k", arms=["a", "b"], k=1)
    scores = Scores({("a", 1): [0, 1], ("b", 1): [0, 0]})
    for call in (cpe.assess, cpe.explore):
        result = call(space, scores, noise=cpe.Bounded(0, 1))
        assert (result.counts, result.status) == ({"a": 1, "b": 1}, "budget_spent")


def test_decisions_say_what_they_leave_out(write):
    with pytest.warns(cpe.DataWarning) as caught:
        assert np.isnan(read_decisions(write(LOG + "1,no,g1,3,,0.1\n"), "ms")[3][1])
    assert "'level' is left out" in str(caught[0].message)
    assert "line 5: an empty value counts as lost" in str(caught[1].message)
    with pytest.raises(cpe.InputError, match="line 5: column 'lto' is empty"):
        read_decisions(write(LOG + "1,,g1,3,5,0.1\n"), "ms")


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("a,b\r\r\n1,0\r\r\n0,1\r\r\n1,1\r\r\n", (0, 1, 2)),
        ("a,b\n\n1,0\n \n0,1\n\n\n1,1\n", (0, 1, 2)),
        ("a,b\n1,0\na,b\n0,1\n# more\n1,1\n", (0, 1, 2)),
        ("a,b\n,\n1,0\n\n,\n0,1\n1,1\n", (1, 3, 4)),
        ('q,a,b\n"x\n\ny",1,0\n\nz,,\nv,0,1\nw,1,1\n', (0, 2, 3)),
    ],
)
def test_only_a_row_that_may_be_a_case_has_a_number(tmp_path, text, cases):
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    assert cpe.read_table(path, wide=True).cases["a"] == cases


@pytest.mark.parametrize("index", [[60, 7, 62], ["x", "y", "z"]])
def test_a_frames_index_names_its_cases(index):
    frame = pd.DataFrame({"a": [1, None, 0], "b": [0, None, 0]}, index)
    wanted = {("a", index[0]): 1, ("a", index[2]): 0, ("b", index[0]): 0, ("b", index[2]): 0}
    assert cells(cpe.read_table(frame, wide=True)) == wanted
    with pytest.raises(cpe.InputError, match="twice"):
        cpe.read_table(pd.concat([frame, frame]), wide=True)


@pytest.mark.parametrize("case", [None, "q"])
@pytest.mark.parametrize("last", ["Total,2,1", "Average,0.67,0.33", "ALL,0.6667,0.3333"])
def test_a_summary_below_a_wide_table_is_refused(tmp_path, case, last):
    (path := tmp_path / "t.csv").write_text(f"q,a,b\nx,1,1\ny,1,0\nz,0,0\n{last}\n")
    with pytest.raises(cpe.InputError, match=r"line 5: .*totals or means"):
        cpe.read_table(path, wide=True, case=case)
    path.write_text("q,a,b\nx,1,1\ny,1,0\nz,0,0\nmean,0,1\n")
    assert cpe.read_table(path, wide=True, case=case).means == {"a": 0.5, "b": 0.5}


def test_a_short_column_named_id_is_no_arm():
    with pytest.warns(cpe.DataWarning, match="seems to hold ids"):
        assert cpe.read_table(pd.DataFrame({"ID": [1, 2], "a": [0, 1]}), wide=True).arms == ("a",)


def test_a_result_counts_the_gaps():
    space, scores = cpe.make_space("top_k", arms=["gpt", "llama"], k=1), Scores(CELLS)
    assert "2 values were lost" in str(cpe.assess(space, scores))
    assert "were lost" not in str(cpe.assess(space, scores.complete()))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_rows_with_no_value_keep_their_numbers_in_a_saved_frame(tmp_path, suffix):
    frame = pd.DataFrame({"a": [None, None, 1, None, 0], "b": [None, None, 0, None, 1]})
    save = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix]
    save(path := tmp_path / f"t.{suffix}", index=False)
    assert cpe.read_table(path, wide=True).cases["a"] == (2, 4)


def test_a_summary_that_pandas_added_is_refused():
    frame = pd.DataFrame({"a": [1, 0, 0], "b": [1, 1, 0]})
    with pytest.raises(cpe.InputError, match="'mean' holds totals or means"):
        cpe.read_table(pd.concat([frame, frame.agg(["mean", "std"])]), wide=True)


def test_row_names_from_one_are_pointed_out(tmp_path):
    (path := tmp_path / "t.csv").write_text('"","a","b"\n"1",1,0\n"2",0,0\n')
    with pytest.warns(cpe.DataWarning, match="from 1"):
        assert cpe.read_table(path, wide=True).cases["a"] == (1, 2)


def test_options_that_are_fractions_are_pointed_out():
    log = pd.DataFrame({"lto": [0, 1] * 2, "rate": [0.1, 0.1, 0.5, 0.5], "ms": [1, 2, 3, 4]})
    with pytest.warns(cpe.DataWarning, match="'rate' is left out"):
        read_decisions(log, "ms")


@pytest.mark.parametrize("arms", [None, ["inline", "lto"]])
@pytest.mark.parametrize("last", ["Total,2,1,24", "Mean,0.67,0.33,8"])
def test_a_summary_below_a_log_of_decisions_is_refused(write, arms, last):
    path = write(f"run,inline,lto,ms\nx,1,1,7\ny,1,0,8\nz,0,0,9\n{last}\n")
    with pytest.raises(cpe.InputError, match=r"line 5: .*totals or means"):
        cpe.data.read_decisions(path, "ms", arms)


@pytest.mark.parametrize("cases", [None, ["q"]])
@pytest.mark.parametrize(("written", "arm"), [("GPT 4", "gpt-4"), ("7", 7), (("a", "1"), ("a", 1))])
def test_history_under_a_misspelt_arm_is_pointed_out(cases, written, arm):
    space = cpe.make_space("top_k", arms=["b", arm], k=1)
    study = cpe.Study(space, noise=cpe.Bounded(0, 1), cases=cases)
    with pytest.warns(cpe.DataWarning, match="is left out.*the same label"):
        assert study.add_history(cpe.data.Scores({("b", "q"): 1, (written, "q"): 0})) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("written", "arm"), [("gpt-5", "gpt-4"), (-1, 1), ((1, 23), (12, 3))])
def test_history_of_quite_another_arm_is_left_out_quietly(written, arm):
    study = cpe.Study(cpe.make_space("top_k", arms=["b", arm], k=1), noise=cpe.Bounded(0, 1))
    assert study.add_history(cpe.Replay({"b": [1], written: [0]})) == 1
