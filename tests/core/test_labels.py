import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.core.labels import ByArm, Spellings

labels = st.recursive(st.text(max_size=3) | st.integers(), lambda part: st.tuples(part, part))
ARMS = cpe.Arms(["a", 7, ("u", "v")])


@given(st.lists(labels, unique=True, max_size=8), st.data())
def test_labels_survive_masks_vectors_and_pickling(given_labels, data):
    arms = pickle.loads(pickle.dumps(cpe.Arms(given_labels)))
    chosen = [label for label in given_labels if data.draw(st.booleans())]
    assert list(arms) == given_labels
    assert arms.pick(arms.mask(reversed(chosen))) == chosen
    assert arms.labels(arms.mask(chosen)) == frozenset(chosen)
    values = {label: float(at) for at, label in reversed(list(enumerate(given_labels)))}
    assert ByArm(arms, arms.vector(values, "means")) == values


def test_lists_and_numpy_values_become_plain_labels():
    arms = cpe.Arms([["a", [1, 2]], np.int64(3), np.str_("東京"), np.array([4, 5]), "3"])
    assert repr(tuple(arms)) == "(('a', (1, 2)), 3, '東京', (4, 5), '3')"
    assert arms.position(["a", [1, 2]]) == 0


@pytest.mark.parametrize(
    ("given_labels", "message"),
    [
        ("abc", "must be a list of labels"),
        (5, "must be a list of labels"),
        ([[1, 2], (1, 2)], r"\(1, 2\) appears twice"),
        ([{"a": 1}], "cannot be a label"),
        ([("a", math.nan)], "nan cannot be a label"),
    ],
)
def test_bad_labels_are_named(given_labels, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.Arms(given_labels)


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (["b"], "'b' is not an arm; the arms are 'a', 7"),
        ([("v", "u")], r"but \('u', 'v'\) is"),
        ("a", r"as in \['a'\]"),
    ],
)
def test_bad_decisions_are_named(decision, message):
    with pytest.raises(cpe.InputError, match=message):
        ARMS.mask(decision)


@pytest.mark.parametrize(
    "values",
    [
        [200, True, 2.5],
        iter([200, 1, 2.5]),
        np.array([200, 1, 2.5], np.float32),
        pd.Series({7: 1, ("u", "v"): 2.5, "a": 200}),
    ],
)
def test_vectors_come_from_sequences_and_mappings(values):
    assert ARMS.vector(values, "means").tolist() == [200.0, 1.0, 2.5]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], "means has 2 values, but there are 3 arms"),
        (np.ones((3, 1)), r"shape \(3, 1\)"),
        ({"a": 1, 7: 2, "b": 3}, r"no value for \('u', 'v'\); and a value for 'b'"),
        ([1, None, 3], "None for arm 7"),
        ([1, "2", 3], "'2' for arm 7"),
        ([1, 2j, 3], "2j for arm 7"),
        ([1, 10**400, 3], "for arm 7"),
        (np.array([1, np.inf, 3]), "inf for arm 7"),
        ({1, 2, 3}, "mapping by arm or a sequence"),
    ],
)
def test_bad_vectors_name_the_arm(values, message):
    with pytest.raises(cpe.InputError, match=message):
        ARMS.vector(values, "means")


def test_one_number_spreads_over_all_arms():
    assert ARMS.spread(2, "sigma").tolist() == [2.0, 2.0, 2.0]
    with pytest.raises(cpe.InputError, match="sigma must be a finite number"):
        ARMS.spread("2", "sigma")


def test_a_view_by_arm_is_a_mapping_of_plain_numbers():
    view = ByArm(ARMS, np.array([1, 2, 3]))
    assert (view[["u", "v"]], type(view["a"]), view.get("b")) == (3, int, None)
    assert repr(ByArm(cpe.Arms(range(25)), np.zeros(25, int))).endswith("19: 0, ... 5 more}")


def test_long_lists_of_names_are_cut():
    assert cpe.name_some(range(1005)) == "0, 1, 2, 3, 4 and 1,000 more"


def test_a_label_is_found_by_any_way_of_writing_it():
    spellings = Spellings([("a", 1), "caf\u00e9", 7, "7", ("x,y", "z"), ("x", "y,z")])
    for text in [("a", 1), ("a", "1"), "a,1", "('a', 1)", (" a", "1 ")]:
        assert spellings.find(text) == [("a", 1)]
    assert spellings.find("cafe\u0301") == ["caf\u00e9"]
    assert (spellings.find(7), spellings.find("7"), spellings.find("A,1")) == ([7], ["7"], [])
    assert len(spellings.find("x,y,z")) == 2
