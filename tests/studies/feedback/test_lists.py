"""Cases as people hold them, and the history that names them."""

import datetime

import numpy as np
import pandas as pd
import pytest

import cpe

PAIR = cpe.make_space("top_k", arms=["a", "b"], k=1)
UNIT = cpe.Bounded(0, 1)
TABLE = pd.DataFrame({"a": [1, 1, 1, 0, 0, 0], "b": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]})


def left_to_measure(cases, history):
    cases = cpe.Cases(cases, repeatable=True)
    study = cpe.Study(PAIR, cases=cases, noise=UNIT, delta=1e-9, budget=12, seed=0)
    study.add_history(history)
    seen = []
    study.run(lambda arm, case: seen.append(case) or 0.5)
    assert seen
    return seen


@pytest.mark.parametrize("saved", [False, True])
def test_the_rows_of_a_frame_are_named_by_its_index(tmp_path, saved):
    shuffled = TABLE.iloc[[4, 5, 3, 0, 2, 1]]
    shuffled.iloc[:3].to_csv(path := tmp_path / "known.csv")
    known = cpe.read_table(path if saved else shuffled.iloc[:3], wide=True)
    assert {row["b"] for row in left_to_measure(shuffled, known)} <= {0.1, 0.2, 0.3}


def test_history_needs_the_rows_that_a_file_cannot_hold(tmp_path):
    shuffled, path = TABLE.iloc[::-1], tmp_path / "s.cpe"
    known = cpe.read_table(shuffled.iloc[:2], wide=True)
    cpe.Study(PAIR, cases=shuffled, noise=UNIT, path=path).close()
    with cpe.Study.open(path) as study, pytest.raises(cpe.InputError, match="as cases="):
        study.add_history(known)
    with cpe.Study.open(path, cases=shuffled) as study:
        assert study.add_history(known) == 4
        assert all(each.value == each.case[each.arm] for each in study.measurements())


def test_a_number_that_could_name_two_rows_is_refused():
    rows = TABLE.assign(id=range(6))
    known = cpe.read_table(rows.iloc[3:], wide=True, case="id")
    with pytest.raises(cpe.InputError, match="the one whose 'id' it is"):
        left_to_measure(rows.iloc[::-1].to_dict("records"), known)
    with pytest.raises(cpe.InputError, match="label twice"):
        left_to_measure(pd.concat([TABLE, TABLE]), known)
    for cases in (rows.to_dict("records"), rows.iloc[::-1].set_index("id")):
        assert {row["b"] for row in left_to_measure(cases, known)} <= {0.1, 0.2, 0.3}


def test_padded_ids_name_whole_numbers():
    study = cpe.Study(PAIR, cases=[9, 10], noise=UNIT)
    assert study.add_history(cpe.data.Scores({("a", "09"): 1, ("a", "10"): 0})) == 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (pd.Index([1, 2]), pd.Index([1, 2])),
        (pd.Series(["x", "y"], dtype="string").unique(), ["x", "y"]),
        (pd.DataFrame({"q": [1, np.nan]}), pd.DataFrame({"q": [1, np.nan]})),
        (range(2), [0, 1]),
        (np.arange(2), [0, 1]),
    ],
)
def test_equal_lists_are_one_list_whatever_holds_them(one, other):
    study = cpe.Study(PAIR, cases={"a": one, "b": other}, noise=UNIT)
    assert len(study._session.settings.lists.items) == 1
    study = cpe.Study(PAIR, cases={"a": one, "b": other[::-1]}, noise=UNIT)
    assert len(study._session.settings.lists.items) == 2


def test_a_series_of_lists_gives_each_arm_its_own():
    cases = pd.DataFrame({"arm": [*"aabb"], "q": [1, 2, 3, 4]}).groupby("arm")["q"].apply(list)
    asked = cpe.Study(PAIR, cases=cases, noise=UNIT).ask(4)
    assert {(each.arm, each.case) for each in asked} == {("a", 1), ("a", 2), ("b", 3), ("b", 4)}


def test_times_stay_times():
    [request] = cpe.Study(PAIR, cases=np.array(["2020-01-02"], "M8[ns]"), noise=UNIT).ask()
    assert request.case == datetime.datetime(2020, 1, 2)


def test_a_file_tells_plain_objects_apart(tmp_path):
    class Question:
        def __init__(self, number):
            self.number = number

    path = tmp_path / "s.cpe"
    cpe.Study(PAIR, cases=list(map(Question, (1, 2))), noise=UNIT, path=path).close()
    cpe.Study.open(path, cases=list(map(Question, (1, 2)))).close()
    with pytest.raises(cpe.InputError, match="other cases"):
        cpe.Study.open(path, cases=list(map(Question, (2, 1))))


def test_a_series_with_a_label_twice_is_refused():
    with pytest.raises(cpe.InputError, match="weights has a label twice"):
        cpe.Study(PAIR, noise=UNIT, weights=pd.Series([1, 2, 3], [*"aba"]))
