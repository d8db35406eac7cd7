"""A study's side of shared cases: dealing, storing and history."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.studies.feedback.cases.orders import extended
from tests.studies.helpers import reopened

UNIT = cpe.Bounded(0, 1)
RATES = {"a": 0.75, "b": 0.6, "c": 0.3}
BEST = cpe.make_space("top_k", arms=list(RATES), k=1)
LUCK = np.random.default_rng(0).random(600)


def score(arm, case):
    return float(LUCK[case] < RATES[arm])


def fixed(items, sample=False):
    return cpe.Cases(items, sample, repeatable=True)


class Counting:
    def __init__(self, measure=score):
        self.measure, self.calls = measure, Counter()

    def __call__(self, arm, case):
        self.calls[arm, repr(case)] += 1
        return self.measure(arm, case)


@given(st.integers(1, 900), st.sets(st.integers(0, 899), max_size=30), st.integers(0, 900))
def test_an_order_is_a_permutation_that_does_not_depend_on_the_steps(size, skipped, step):
    skipped, nothing = np.array(sorted(at for at in skipped if at < size), int), np.empty(0, int)
    room = size - len(skipped)
    whole = extended(nothing, size, skipped, room, [1])
    assert sorted([*whole, *skipped]) == list(range(size))
    begun = extended(nothing, size, skipped, min(step, room), [1])
    assert extended(begun, size, skipped, room, [1]).tolist() == whole.tolist()


def test_every_order_of_a_short_list_is_as_likely():
    nothing = np.empty(0, int)
    seen = Counter(tuple(extended(nothing, 3, nothing, 3, [seed])) for seed in range(1200))
    assert len(seen) == 6 and all(160 < count < 240 for count in seen.values())


def test_a_tie_ends_with_each_case_measured_once(new_study):
    measure = Counting(lambda arm, case: (case + ord(arm)) % 2)
    study = new_study(BEST, cases=fixed(range(40)), noise=UNIT, seed=0)
    study.run(measure, pulls=50)
    result = reopened(study).run(measure)
    assert (result.status, result.scope, set(measure.calls.values())) == ("certified", "list", {1})
    assert result.table_share == len(measure.calls) / 120


def test_a_file_continues_exactly_through_failures_and_reopenings(path):
    settings = {"cases": fixed([f"q{at}" for at in range(600)]), "noise": UNIT, "seed": 3}
    calm = cpe.explore(BEST, lambda arm, case: score(arm, int(case[1:])), **settings)
    cpe.Study(BEST, path=path, **settings)
    while requests := (study := cpe.Study.open(path)).ask(40):
        lost, *others = requests[::-1] if len(requests) > 9 else [None, *requests]
        values = [score(request.arm, int(request.case[1:])) for request in others]
        study.tell_many([request.id for request in others], values, failed=lost and [lost.id])
    *assumed, of_losses = (result := study.result()).assumptions
    assert "lost value" in of_losses
    assert replace(result, lost=0, notes=(), assumptions=tuple(assumed)).to_json() == calm.to_json()
    assert all(each.value == score(each.arm, int(each.case[1:])) for each in study.measurements())

    study.export(path.with_name("all.csv"))
    table = cpe.read_table(path.with_name("all.csv"), "arm", "value", case="case")
    again = cpe.Study(BEST, **settings)
    assert again.add_history(table) == calm.pulls
    assert again.run(lambda arm, case: score(arm, int(case[1:]))).best == calm.best


def test_a_request_still_unpacks_as_id_and_arm():
    (request,) = cpe.Study(BEST, cases=fixed([{"text": "why"}]), noise=UNIT, seed=0).ask()
    assert (tuple(request), request.case, request.decision) == ((1, "a"), {"text": "why"}, None)


def test_cases_that_a_file_cannot_hold_are_asked_for_and_checked(path):
    cases = [{"number": at} for at in range(600)]
    study = cpe.Study(BEST, cases=cases, noise=UNIT, seed=0, path=path)
    study.add_history([("a", cases[5], 1.0), ("b", 5, 0.0)])
    assert cpe.Study.open(path).result().imported == 2
    with pytest.raises(cpe.InputError, match="as cases="):
        cpe.Study.open(path).ask()
    for other in (cases[::-1], cases[1:], cpe.Cases(cases, sample=True)):
        with pytest.raises(cpe.InputError, match="other cases"):
            cpe.Study.open(path, cases=other)
    result = cpe.Study.open(path, cases=cases).run(lambda arm, case: score(arm, case["number"]))
    assert result.best == {"a"}


def test_equal_lists_share_their_order_and_others_do_not():
    cases = {"a": list(range(300)), "b": list(range(300)), "c": range(300, 600)}
    asked = cpe.Study(BEST, cases=fixed(cases), noise=UNIT, seed=0).ask(10**6)
    a, b, c = ([request.case for request in asked if request.arm == arm] for arm in RATES)
    assert a == b != list(range(len(a))) and min(c) >= 300


def test_seeds_go_in_order_and_a_sample_can_run_out():
    measure = Counting(lambda arm, seed: np.random.default_rng(seed).random() < RATES[arm])
    result = cpe.explore(BEST, measure, cases=cpe.Cases.seeds(), noise=UNIT, seed=0)
    assert (result.best, result.scope, result.table_share) == ({"a"}, "population", None)
    assert [int(seed) for arm, seed in measure.calls if arm == "a"] == [*range(result.counts["a"])]
    few = cpe.explore(BEST, score, cases=cpe.Cases(range(12), sample=True), noise=UNIT, seed=0)
    assert (few.status, few.pulls <= 36, few.gap_bound > 0) == ("budget_spent", True, True)


def test_a_complete_table_gives_the_exact_answer():
    table = cpe.data.Scores({(arm, case): score(arm, case) for arm in RATES for case in range(9)})
    result = cpe.assess(BEST, table, noise=UNIT, offsets={"a": -1, "b": 0, "c": 0})
    assert (result.status, result.best, result.gap_bound) == ("certified", {"b"}, 0)
    assert result.value == table.means["b"]


def test_known_cases_are_constants_however_they_were_picked(new_study):
    def uneven(arm, case):
        return float(arm == ("c" if case < 200 else "a"))

    history = {(arm, case): uneven(arm, case) for arm in RATES for case in range(200)}
    study, measure = new_study(BEST, cases=fixed(range(600)), noise=UNIT, seed=0), Counting(uneven)
    assert (study.add_history(history), study.add_history(history)) == (600, 0)
    result = reopened(study).run(measure)
    assert (result.best, result.concerns) == ({"a"}, ())
    assert min(int(case) for _, case in measure.calls) >= 200


@pytest.mark.parametrize("sample", [True, False])
def test_random_history_replaces_fresh_pulls(new_study, sample):
    history = {(arm, case): score(arm, case) for arm in RATES for case in range(300)}
    study = new_study(BEST, cases=fixed(range(600), sample), noise=UNIT, seed=0)
    study.add_history(history, random=True)
    result = reopened(study).result()
    assert (result.status, result.best, result.pulls) == ("certified", {"a"}, 0)


@pytest.mark.parametrize("sample", [True, False])
def test_no_cell_is_measured_twice_across_a_drop_and_a_correction(new_study, sample):
    measure = Counting()
    study = new_study(BEST, cases=fixed(range(600), sample), noise=UNIT, seed=0)
    (first,) = study.ask()
    study.tell(first.id, 0.5)
    study.run(measure, pulls=60)
    study.correct(first.id, score(first.arm, first.case))
    (study := reopened(study)).run(measure, pulls=10)
    study.drop(["a"])
    result = reopened(study).run(measure)
    assert (result.status, result.best, set(measure.calls.values())) == ("certified", {"b"}, {1})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cases": "abc"}, "must be a list"),
        ({"cases": {1, 2}}, "must be a list"),
        ({"cases": []}, "is empty"),
        ({"cases": {"a": [1], "b": [1]}}, "no list for 'c'"),
        ({"cases": cpe.Cases({"a": [1, 2], "b": [2, 3], "c": [4]}, sample=True)}, "yet share 2"),
        ({"cases": cpe.Cases({"a": [{}, [2]], "b": [{}], "c": [4]}, sample=True)}, "yet share {}"),
        ({"noise": cpe.Gaussian(1)}, "says nothing of a list"),
        ({"algorithm": "clucb"}, "takes fresh values of single arms"),
        ({"feedback": "total"}, "cannot go with"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.Study(BEST, **{"cases": range(5), "noise": UNIT, **settings})


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ({"a": [1, 0]}, r"\(arm, case\): value"),
        ({("a", 9): 1}, "not in the list of arm 'a'"),
        ({("a", 1): 7}, "arm 'a' on case 1 gave 7"),
        ({("b", 1): 1, ("a", 0): 0}, "a case has one value"),
        ([("b", 1, 1), ("b", 1, 0)], "a case has one value"),
    ],
)
def test_bad_history_is_named_and_nothing_is_imported(new_study, history, message):
    study = new_study(BEST, cases=fixed(range(5)), noise=UNIT, seed=0)
    study.add_history({("a", 0): 1})
    with pytest.raises(cpe.InputError, match=message):
        study.add_history(history)
    assert study.result().imported == 1


@pytest.mark.parametrize(
    "way", ["a sample with a gap", "a sample's first rows", "one import of two is random"]
)
def test_the_order_of_a_sorted_table_never_decides(way):
    def uneven(arm, case):
        return float(arm == ("c" if case < 150 else "a"))

    sample = way.startswith("a sample")
    study = cpe.Study(BEST, cases=cpe.Cases(range(600), sample=sample), noise=UNIT, seed=0)
    cells = [(arm, case, uneven(arm, case)) for arm in RATES for case in range(600)]
    study.add_history(
        cells[:-1] if "gap" in way else [c for c in cells if c[1] < 100], random="gap" in way
    )
    if not sample:
        study.add_history([cell for cell in cells if cell[1] == 432], random=True)
    assert study.run(uneven).best == {"a"}


def test_picked_cases_stand_only_for_their_share_in_the_estimates():
    def measure(arm, case):
        return (case < 200) == (arm == "b")

    space = cpe.make_space("top_k", arms=["a", "b"], k=1)
    study = cpe.Study(space, cases=range(4000), noise=cpe.Bounded(0, 1), budget=200, seed=0)
    study.add_history({(arm, case): measure(arm, case) for arm in "ab" for case in range(200)})
    assert "lean on the imported cases" in str(study.result())
    result = study.run(measure)
    assert result.value == pytest.approx(0.95, abs=0.1) and result.runner_up.gap > 0.7
    assert not result.notes
