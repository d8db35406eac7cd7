"""Cells that may be random: the repeats, expected scores, and cases that are listed twice."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.cases.cells import CellTable
from cpe.studies.feedback.cases.orders import redrawn
from tests.studies.helpers import reopened

UNIT, PAIR = cpe.Bounded(0, 1), ["a", "b"]
LUCK = np.random.default_rng(0).random(400)


class Model:
    """Answers right with its chance, by a draw that depends only on the cell and the attempt."""

    def __init__(self, a, b, seed=0):
        self.chances, self.seed, self.calls = {"a": a, "b": b}, seed, Counter()

    def __call__(self, arm, case):
        self.calls[arm, case] += 1
        rng = np.random.default_rng([self.seed, ord(arm), case, self.calls[arm, case]])
        return float(rng.random() < self.chances[arm])


def fixed(arm, case):
    return float(LUCK[case] < {"a": 0.52, "b": 0.5, "c": 0.1}[arm])


@pytest.mark.parametrize("noise", [UNIT, cpe.Estimated()])
def test_tied_models_that_answer_at_random_cost_their_table_and_are_not_told_apart(noise):
    for seed in range(4):
        result = cpe.explore(PAIR, Model(0.5, 0.5, seed), cases=range(80), noise=noise, seed=seed)
        assert (result.status, result.repeatable, result.pulls) == ("budget_spent", False, 220)
        assert 0 < result.gap_bound < 1 and result.interval[0] < 0.5 < result.interval[1]
        assert "expected total" in str(result) and "exact" not in str(result)
    promised = cpe.Cases(range(80), repeatable=True)
    assert cpe.explore(PAIR, Model(0.5, 0.5), cases=promised, noise=noise).reached_tolerance


@pytest.mark.parametrize(("size", "repeats"), [(400, 60), (8, 12)])
def test_cells_that_repeat_cost_a_few_repeats_and_most_go_to_the_contenders(size, repeats):
    def explored(repeatable):
        cases = cpe.Cases(range(size), repeatable=repeatable)
        calls.clear()
        return cpe.explore([*"abc"], counted, cases=cases, noise=UNIT, seed=0)

    def counted(*cell):
        calls[cell] += 1
        return fixed(*cell)

    calls = Counter()
    promised, checked = explored(True), explored(None)
    assert (checked.status, checked.repeatable, checked.best) == ("certified", True, promised.best)
    assert (checked.pulls, checked.interval) == (promised.pulls + repeats, promised.interval)
    again = Counter(arm for (arm, _), count in calls.items() if count > 1)
    assert max(calls.values()) == 2 and (size < 10 or again["c"] <= 12)


def test_a_contender_that_turns_out_random_at_the_end_voids_the_exact_answer():
    seen = Counter()

    def measure(arm, case):
        seen[arm, case] += 1
        return abs(fixed(arm, case) - (seen[arm, case] > 1 and seen.total() > 200))

    result = cpe.explore(PAIR, measure, cases=range(400), noise=UNIT, seed=0)
    assert result.repeatable is False and result.interval[0] < result.interval[1]


@pytest.mark.parametrize("noise", [UNIT, cpe.Estimated()])
def test_finding_out_costs_little_more_than_being_told_and_a_file_does_the_same(path, noise):
    settings = {"cases": range(400), "noise": noise, "seed": 1}
    found = cpe.explore(PAIR, Model(0.75, 0.5), **settings)
    told = cpe.Cases(range(400), repeatable=False)
    declared = cpe.explore(PAIR, Model(0.75, 0.5), **settings | {"cases": told})
    assert found.reached_tolerance and found.best == declared.best == {"a"}
    assert found.pulls <= declared.pulls + 20
    model = Model(0.75, 0.5)
    cpe.Study(PAIR, path=path, **settings).close()
    while not (study := cpe.Study.open(path)).done:
        study.run(model, pulls=45)
    assert study.result().to_json() == found.to_json()
    with pytest.raises(cpe.InputError, match="repeatable"):
        cpe.Study.open(path, cases=cpe.Cases(range(400), repeatable=True))


def test_draws_with_replacement_are_independent_and_even():
    seen, rng = Counter(), np.random.default_rng(0)
    for seed in range(1800):
        places, earlier = redrawn(3, 2, [seed])
        assert earlier.tolist() == [0, int(places[0] == places[1])]
        seen[tuple(rng.permutation(3)[places])] += 1
    assert len(seen) == 9 and all(160 < count < 240 for count in seen.values())
    assert redrawn(50, 300, [1])[0][:70].tolist() == redrawn(50, 70, [1])[0].tolist()


def test_values_that_chose_a_drop_are_not_bet_on_again(new_study):
    cases = cpe.Cases(range(5), repeatable=False)
    study = new_study([*"abc"], cases=cases, noise=UNIT, delta=0.05, budget=60, seed=0)
    study.add_history(
        [(arm, case, 1.0 * (arm == "b")) for arm in "ab" for case in [*range(5)] * 50]
    )
    study.drop(["c"])
    assert reopened(study).run(Model(1, 0)).status == "budget_spent"


def test_a_slight_jitter_costs_little_under_estimated_and_more_values_settle_a_larger_one():
    rng = np.random.default_rng(0)
    times = rng.lognormal(size=(2, 40))
    times *= [[1], [1.05]] / times.mean(axis=1, keepdims=True)

    def explored(jitter, **settings):
        settings |= {"cases": range(40), "noise": cpe.Estimated(), "minimize": True, "seed": 0}
        return cpe.explore([0, 1], lambda *cell: times[cell] * rng.normal(1, jitter), **settings)

    slight, larger = explored(0.01), explored(0.1, delta=0.05, budget=5000)
    assert (slight.status, slight.best) == ("approximate", {0})
    assert slight.pulls <= 1.1 * explored(0).pulls
    assert 0.97 < slight.interval[0] < 1 < slight.interval[1] < 1.03
    assert (larger.status, larger.best) == ("approximate", {0}) and larger.pulls > 160


def test_a_fixed_budget_beyond_the_table_goes_to_random_cells_only(new_study):
    result = new_study(PAIR, cases=range(30), noise=UNIT, budget=600, seed=0).run(Model(0.7, 0.5))
    assert (result.best, result.repeatable, result.pulls) == ({"a"}, False, 600)
    assert result.interval[0] < 0.7 < result.interval[1] < 0.9
    steady = cpe.explore(PAIR, fixed, cases=range(30), noise=UNIT, budget=600, seed=0)
    assert (steady.pulls, steady.repeatable, steady.gap_bound) == (90, True, 0)
    tight = cpe.explore(PAIR, fixed, cases=range(30), noise=UNIT, budget=60, seed=0)
    assert tight.repeatable is None and tight.interval[0] < tight.interval[1]


def test_an_arm_in_every_decision_has_no_exact_interval_either():
    space = cpe.make_space("enumerated", decisions=[{"a", "c"}, {"b", "c"}])
    cases = cpe.Cases(range(3), repeatable=False)
    result = cpe.explore(space, fixed, cases=cases, noise=UNIT, seed=0)
    assert result.intervals["c"] == (0, 1)


@pytest.mark.parametrize("wrap", [int, lambda case: {"id": case, "tags": [case]}])
def test_a_sample_that_lists_each_question_twenty_times_has_no_more_cases(new_study, wrap):
    def measure(arm, case):
        return float(LUCK[case if wrap is int else case["id"]] < {"a": 0.6, "b": 0.4}[arm])

    cases = cpe.Cases([wrap(case) for case in range(12)] * 20, sample=True)
    result = new_study(PAIR, cases=cases, noise=UNIT, seed=0).run(measure)
    assert (result.status, result.counts, result.pulls) == ("budget_spent", {"a": 12, "b": 12}, 480)


def test_equal_items_keep_a_lists_average_and_a_samples():
    def explored(cases):
        return cpe.explore(PAIR, lambda arm, case: case, cases=cases, noise=UNIT)

    assert explored([0, 1, 1, 1]).value == 0.75
    assert explored([0, 1] * 20).counts == {"a": 2, "b": 2}
    sampled = explored(cpe.Cases([0, 0.5, 1, 1], sample=True))
    assert sampled.value == 0.625


def test_equal_rows_of_a_frame_are_one_case_unless_its_index_tells_them_apart():
    def cases_in(frame):
        cases = cpe.Cases(frame, sample=True)
        return cpe.explore(PAIR, lambda arm, row: row["hard"], cases=cases, noise=UNIT).counts["a"]

    named = pd.DataFrame({"hard": [0, 1, 1]}, index=[*"xyz"])
    assert cases_in(named) == cases_in(pd.concat([named] * 4)) == 3
    assert cases_in(pd.concat([named[:2]] * 4, ignore_index=True)) == 2


@pytest.mark.parametrize("sample", [False, True])
def test_a_table_with_epochs_is_about_expected_scores(sample):
    model = Model(0.55, 0.5)
    cells = {
        (arm, case): [model(arm, case) for _ in range(20)] for arm in PAIR for case in range(9)
    }
    table = cpe.data.Scores(cells)
    result = cpe.assess(PAIR, table, cases=cpe.Cases(table, sample=sample), noise=UNIT)
    assert (result.status, result.imported, result.counts["a"]) == ("budget_spent", 360, 9)
    assert result.means["a"] == pytest.approx(table.means["a"])
    low, high = result.intervals["a"]
    assert low < 0.55 < high and (high - low > 0.6) == sample


def test_history_that_shows_a_random_cell_withdraws_an_exact_answer(new_study):
    study = new_study(PAIR, cases=range(6), noise=UNIT, seed=0)
    assert study.run(lambda arm, case: 0.5 + 0.1 * (arm == "a")).status == "certified"
    with pytest.raises(cpe.InputError, match="again=True"):
        study.add_history({("a", 0): 0.1})
    assert study.add_history({("a", 0): 0.1}, again=True) == 1
    result = reopened(study).result()
    assert (result.reached_tolerance, result.repeatable) == (False, False)


cells = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.integers(0, 2)), max_size=12)


@given(cells, cells, st.randoms())
def test_a_log_that_has_grown_adds_only_its_new_values(old, new, random):
    def rows(entries):
        arms, cases, values = np.array(entries, int).reshape(-1, 3).T
        return Rows.history(arms, cases, 1.0 * values)

    grown = random.sample(old + new, len(old + new))
    known = CellTable(rows(old)).matching(rows(grown))
    assert all(
        np.isnan(value) or value == cell[2] for cell, value in zip(grown, known, strict=True)
    )
    assert Counter(grown[at] for at in np.flatnonzero(np.isnan(known))) == Counter(new)


def test_repeatable_takes_only_a_truth_value():
    with pytest.raises(cpe.InputError, match="True, False or None"):
        cpe.Cases(range(3), repeatable="no")
