"""An earlier study's values reach a new one whole, and in an order that speed has not chosen."""

import numpy as np
import pandas as pd
import pytest

import cpe

UNIT = cpe.Bounded(0, 1)
QUESTIONS = [{"text": f"q{at}"} for at in range(20)]


def best_of(arms, **settings):
    return cpe.Study(cpe.make_space("top_k", arms=arms, k=1), noise=UNIT, seed=0, **settings)


@pytest.mark.parametrize(
    ("settings", "measure"),
    [
        ({}, lambda arm: arm / 10),
        ({"cases": range(20)}, lambda arm, case: case % arm / 10),
        ({"cases": QUESTIONS}, lambda arm, case: len(case["text"]) / 10),
        ({"cases": pd.DataFrame(QUESTIONS)}, lambda arm, case: len(case["text"]) / 10),
        ({"feedback": "decision"}, lambda chosen: {arm: arm / 10 for arm in chosen}),
        ({"feedback": "total"}, lambda chosen: sum(chosen) / 10),
    ],
)
def test_the_arms_that_both_have_keep_their_values(tmp_path, settings, measure):
    old = best_of([1, 2, 3], path=tmp_path / "old.cpe", **settings)
    old.run(measure, pulls=24)
    kept = [each for each in old.measurements() if each.arm not in (1, {1})]
    new = best_of([4, 3, 2], path=tmp_path / "new.cpe", **settings)
    assert new.add_history(old) == len(kept) > 10

    def cells(values):
        return sorted(repr((each.arm, each.case, each.value)) for each in values)

    assert cells(new.measurements()) == cells(kept)
    assert new.run(measure, pulls=6).pulls == 6


@pytest.mark.parametrize("dropped", [[], ["a"]])
def test_values_go_over_in_the_order_of_their_requests_up_to_one_that_is_out(tmp_path, dropped):
    old = best_of(["a", "b"], path=tmp_path / "old.cpe", algorithm="uniform", budget=12)
    requests = old.ask(12)
    slow = [each for each in requests if each.arm == "a"][2]
    for each in reversed(requests):
        if each != slow:
            old.tell(each.id, each.id / 100)
    old.drop(dropped)
    old.result()
    old.export(tmp_path / "old.csv")
    assert pd.read_csv(tmp_path / "old.csv").id.is_monotonic_increasing
    new = best_of(["a", "b", "c"], path=tmp_path / "new.cpe")
    new.add_history(old)
    early = [each for each in requests if each.arm == "b" or each.id < slow.id]
    expected = [(each.arm, each.id / 100) for each in early]
    assert [(each.arm, each.value) for each in new.measurements()] == expected


def test_the_decisions_of_an_earlier_search_are_not_bet_on(tmp_path):
    old = best_of([1, 2], path=tmp_path / "old.cpe", feedback="total")
    old.run(lambda chosen: sum(chosen) / 10, pulls=40)
    new = best_of([1, 2, 3], feedback="total")
    new.add_history(old)
    new.ask()
    learner = new._session.state.engine.adapter.learner
    assert (len(learner.model.backlog), learner.model.pulls) == (0, 40)


def test_no_value_is_carried_twice_and_a_summary_goes_along(tmp_path):
    old, log = best_of([1, 2], path=tmp_path / "old.cpe"), {1: [0.5, 0.25]}
    old.add_history(log)
    old.add_history({2: {"successes": 3, "trials": 10}})
    new = best_of([1, 2, 3])
    assert new.add_history(old) == 12
    old.run(lambda arm: arm / 10, pulls=3)
    with pytest.warns(cpe.DataWarning, match="12 of these 15 values were skipped"):
        assert new.add_history(old) == 3
    for study, history in (new, old), (old, old), (new, log):
        with pytest.warns(cpe.DataWarning, match="skipped"):
            assert study.add_history(history) == 0
    assert new.result().counts == {**old.result().counts, 3: 0}


def fixed(letters):
    return cpe.Cases([*letters], repeatable=True)


@pytest.mark.parametrize(("cases", "kept"), [("xxyz", 8), ("zwy", 4), ("x", 2)])
def test_cases_are_matched_by_their_place_or_else_by_their_label(tmp_path, cases, kept):
    old, rng = (
        best_of([1, 2], path=tmp_path / "old.cpe", cases=fixed("xxyz")),
        np.random.default_rng(0),
    )
    old.run(lambda arm, case: 0.5 + rng.random() / 100)
    new = best_of([1, 2, 3], path=tmp_path / "new.cpe", cases=fixed(cases))
    assert new.add_history(old) == kept
    cells = [{(each.arm, each.case, each.value) for each in it.measurements()} for it in (new, old)]
    assert cells[0] <= cells[1]


def test_another_kind_of_measurement_is_refused(tmp_path):
    old = best_of([1, 2], path=tmp_path / "old.cpe", feedback="total")
    with pytest.raises(cpe.InputError, match="give both the same feedback"):
        best_of([1, 2]).add_history(old)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sorted_stretch_keeps_a_list_from_standing_in_for_pulls(sign):
    values = np.random.default_rng(0).binomial(1, 0.5, 400)
    asked = []
    for first in values[:200], np.sort(values[:200])[::sign]:
        study = best_of(["a", "b"])
        study.add_history({"a": [*first, *values[200:]]})
        study.tell_many([each.id for each in study.ask(1)], [0.5])
        asked.append({each.arm for each in study.ask(9)})
    assert asked == [{"b"}, {"a", "b"}]


def test_summaries_may_be_the_columns_of_a_frame():
    frame = pd.DataFrame({"a": {"successes": 8, "trials": 10}, "b": {"successes": 3, "trials": 30}})
    space = cpe.make_space("top_k", arms=["a", "b"], k=1)
    assert cpe.assess(space, frame, noise=UNIT).means == {"a": 0.8, "b": 0.1}
