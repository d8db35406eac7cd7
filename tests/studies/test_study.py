"""Asking and telling. `new_study` runs each test in memory and in a file."""

import math
import random
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import cpe
from cpe.studies.engine import handout as desk
from tests.custom_spaces import Family
from tests.studies.helpers import (
    MEANS,
    NOISE,
    Halving,
    Script,
    finish,
    learner_of,
    simulator,
    top_two,
    value_of,
)


@pytest.fixture
def study(new_study):
    rounds = Script([[2, 1, 3, 1], [1, 1, 1, 1]])
    return new_study(top_two(), noise=cpe.Bounded(0, 1), algorithm=rounds, expire_after=60)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(desk, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def tell_all(study, requests, value=0.5):
    study.tell_many([request.id for request in requests], [value] * len(requests))


def test_a_round_is_interleaved_and_told_whole(study):
    first, rest = study.ask(5), study.ask(100)
    assert "".join(request.arm for request in first + rest) == "cabdcac"
    assert (study.ask(100), study.done, study.pending()) == ([], False, first + rest)
    tell_all(study, first[:3])
    result = study.result()
    assert (result.best, result.status, result.pulls, result.rounds) == (None, "running", 3, 1)
    tell_all(study, first[3:] + rest[1:])
    assert study.result().best is not None
    assert (learner_of(study).batches, study.pending()) == ([], rest[:1])
    tell_all(study, rest[:1])
    assert len(study.ask(100)) == 4
    assert learner_of(study).batches[0].counts.tolist() == [2, 1, 3, 1]


def test_the_gap_bound_ignores_values_that_overtook_others(new_study):
    study = new_study(top_two(), noise=cpe.Bounded(0, 1), algorithm=Script([[50] * 4]))
    requests = study.ask(200)
    study.tell_many(range(1, 5), MEANS.values())
    before = study.result()
    study.tell_many(range(9, 201), [MEANS[request.arm] for request in requests[8:]])
    assert (study.result().gap_bound, study.result().pulls) == (before.gap_bound, 196)
    study.tell_many(range(5, 9), MEANS.values())
    assert study.result().gap_bound < before.gap_bound
    assert before.in_doubt == set(MEANS)


def test_a_repeat_is_harmless_and_a_conflict_an_error(study):
    requests = study.ask(100)
    for told in (requests[:1], requests, study.ask(0)):
        tell_all(study, told + told)
        study.result()
        study.tell(requests[0].id, 0.5)
        with pytest.raises(cpe.InputError, match=r"already has the value 0\.5.*0\.25"):
            study.tell(requests[0].id, 0.25)
    assert study.result().pulls == 7


@pytest.mark.parametrize("value", [math.inf, 1.5, -0.1, "0.5", [0.5], 1j, 10**400])
@pytest.mark.filterwarnings("ignore:A value of .* was refused")
def test_a_bad_value_is_named_and_costs_nothing(study, value):
    first, second, third = study.ask(3)
    study.tell(first.id, 1)
    with pytest.raises(cpe.MeasurementError, match="arm 'b' gave") as caught:
        study.tell_many([second.id, third.id], [0.5, value])
    assert repr(value) in str(caught.value)
    assert (caught.value.arm, caught.value.study, study.result().pulls) == ("b", study, 1)
    tell_all(study, [second, third])
    assert study.result().pulls == 3


def test_values_are_capped_if_asked_and_never_overflow(new_study):
    study = new_study(top_two(), noise=cpe.Bounded(0, 2, clip=True), algorithm=Halving)
    request = study.ask()[0]
    for value in (7, 7, 1e300):
        study.tell(request.id, value)
    assert (study.result().means[request.arm], study.result().pulls) == (2, 1)
    with pytest.raises(cpe.MeasurementError, match="rescale"):
        cpe.explore(top_two(), lambda arm: 1e300, budget=10)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda study: study.tell(3, 0.5), "no request 3"),
        (lambda study: study.tell(0, 0.5), "no request 0"),
        (lambda study: study.fail(10**12), "no request 1000000000000"),
        (lambda study: study.tell("1", 0.5), "whole number"),
        (lambda study: study.tell(study.pending()[0], 0.5), "request.id"),
        (lambda study: study.tell(2**70, 0.5), "whole number"),
        (lambda study: study.tell_many([1, 2], [0.5]), "2 ids and 1 values"),
        (lambda study: study.tell_many([1, 1], [0.5, 0.6]), "already has"),
        (lambda study: study.tell_many(1, 0.5), "must be a sequence"),
        (lambda study: study.ask(-1), "at least 0"),
        (lambda study: study.run(float, pulls=-1), "pulls must be"),
        (lambda study: study.add_history([0.5]), "mapping of arms"),
        (lambda study: study.add_history({"a": [0.5], "z": [0.5]}), "'z' is not an arm"),
        (lambda study: study.add_history({"a": [0.5], "b": [2]}), "arm 'b' gave 2"),
        (lambda study: study.add_history(cpe.Replay({"z": [1]})), "'z' is not an arm"),
    ],
)
def test_misuse_changes_nothing(study, misuse, message):
    handed = study.ask(2)
    with pytest.raises(cpe.InputError, match=message):
        misuse(study)
    assert (study.pending(), sum(study.result().counts.values())) == (handed, 0)


def test_a_failed_request_is_reissued_once(study):
    lost, *others = study.ask(100)
    study.fail(lost.id)
    study.fail(lost.id)
    tell_all(study, others)
    with pytest.warns(cpe.DataWarning, match=rf"study\.correct\({others[0].id}, value\)"):
        study.fail(others[0].id)
    (again,) = study.ask(100)
    assert (again.arm, again.id != lost.id) == (lost.arm, True)
    study.tell(again.id, 0.5)
    assert finish(study, lambda _: 0.5).pulls == 11


@pytest.mark.parametrize("late", ["before the reissue", "after the round"])
def test_an_expired_request_is_reissued_and_its_late_value_kept(study, clock, late):
    slow, *others = study.ask(100)
    tell_all(study, others, 0)
    clock.now += 59
    assert study.ask(100) == []
    clock.now += 2
    (again,) = study.ask(100)
    assert again.arm == slow.arm == "c"
    first, second = (slow, again) if late == "before the reissue" else (again, slow)
    study.tell(first.id, 1)
    next_round = study.ask(100)
    for _ in range(2):
        study.tell(second.id, 0.5)
    with pytest.raises(cpe.InputError, match="already has"):
        study.tell(second.id, 0.25)
    tell_all(study, next_round, 0)
    result = study.result()
    assert (result.counts["c"], result.means["c"], result.pulls) == (5, 1.5 / 5, 12)
    # Only the first request's value reaches a learner, and one that saw the other is replaced.
    assert learner_of(study).stats.sums[2] == (1 if first is slow else 0.5)
    assert [change.kind for change in study.changes()] == ([] if first is slow else ["late"])


def test_an_arm_that_keeps_failing_ends_the_run(study):
    def work():
        for _ in range(100):
            for request in study.ask(3):
                study.fail(request.id) if request.arm == "c" else study.tell(request.id, 0.5)

    with pytest.raises(cpe.MeasurementError, match="arm 'c' keeps failing") as caught:
        work()
    assert caught.value.arm == "c"
    assert finish(study, lambda _: 0.5).pulls == 11


@pytest.mark.filterwarnings("ignore:Request .* has a value")
@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_delays_and_failures_counts_each_value_once(new_study, clock, seed):
    rng, told, out = random.Random(seed), {}, []
    study = new_study(top_two(), budget=99, algorithm=Script([[7, 1, 4, 9]] * 3), expire_after=30)
    while not study.done:
        clock.now += rng.random()
        out += study.ask(rng.randrange(4))
        if out:
            request = out.pop(rng.randrange(len(out)))
            if rng.random() < 0.25:
                study.fail(request.id)
            elif rng.random() < 0.9:
                told[request] = value_of(request)
                study.tell(request.id, told[request])
            if rng.random() < 0.3:
                out.append(request)
    result = study.result()
    assert result.pulls == len(told) >= 63
    for arm in MEANS:
        values = [value for request, value in told.items() if request.arm == arm]
        assert result.means[arm] == pytest.approx(np.mean(values))


def test_threads_share_a_study(new_study):
    study = new_study(top_two(), noise=NOISE, algorithm=Halving)

    def work():
        while not study.done:
            for request in study.ask(2):
                study.tell(request.id, value_of(request))

    threads = [threading.Thread(target=work, daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    alone = finish(cpe.Study(top_two(), noise=NOISE, algorithm=Halving))
    assert study.result().to_json() == alone.to_json()


@pytest.mark.parametrize("costs", [None, [1, 2, 0.5, 3]])
def test_a_raised_cap_goes_on_as_if_never_capped(new_study, costs):
    settings = {"noise": NOISE, "delta": 1e-6, "seed": 0, "costs": costs}
    study = new_study(top_two(), budget=7, **settings)
    for budget in (11, 23, 10**6):
        result = study.run(simulator())
        assert (result.status, result.spent <= result.budget) == ("budget_spent", True)
        assert f"raise_budget({result.advised_budget:.15g})" in str(result)
        study.raise_budget(budget)
    free = cpe.explore(top_two(), simulator(), budget=10**6, **settings)
    assert study.run(simulator()).to_json() == free.to_json()
    with pytest.raises(cpe.InputError, match="can only rise"):
        study.raise_budget(100)


def test_a_raised_cap_brings_the_value_of_fixed_arms(new_study):
    study = new_study(Family(3, [{0, 1}, {0, 2}]), noise=NOISE, delta=0.05, budget=2)
    assert study.run(float).value is None
    study.raise_budget(1000)
    assert study.run(float).value == 2


@pytest.mark.parametrize(("pulls", "last_budget"), [(0, 100), (10, 60), (40, 60)])
def test_a_raised_fixed_budget_goes_to_a_fresh_learner(new_study, pulls, last_budget):
    study = new_study(top_two(), budget=40, algorithm="uniform")
    if pulls:
        study.run(simulator(), pulls)
    study.raise_budget(100)
    result = study.run(simulator())
    assert (result.pulls, result.status) == (100, "budget_spent")
    learner = learner_of(study)
    assert (learner.problem.budget, learner.stats.pulls) == (last_budget, 100)


def test_a_raise_that_the_learner_cannot_use_is_refused(new_study):
    class Greedy(Script):
        def start(self, problem):
            super().start(problem)
            if problem.budget < 4:
                raise cpe.InputError("budget must be at least 4")

    study = new_study(top_two(), budget=4, algorithm=Greedy([[1] * 4]))
    finish(study)
    with pytest.raises(cpe.InputError, match=r"leaves 1 for a fresh learner.*at least 4"):
        study.raise_budget(5)
    assert (study.done, study.result().budget) == (True, 4)


def test_history_steers_and_costs_nothing(new_study):
    study = new_study(top_two(), noise=cpe.Gaussian(3), algorithm=Halving)
    study.add_history({"a": [1, 0, 1], "b": iter([0.5] * 5)})
    assert [request.arm for request in study.ask(100)].count("b") == 5
    study.add_history(cpe.Replay({"c": [2], "d": [0], "elsewhere": [9]}))
    result = study.result()
    assert (result.best, result.pulls, result.spent, result.imported) == ({"a", "c"}, 0, 0, 10)


def test_history_that_contradicts_a_certified_answer_withdraws_it(new_study):
    study = new_study(top_two(), noise=NOISE, algorithm=Halving)
    finish(study)
    study.add_history({"d": [5.0] * 500})
    with pytest.warns(cpe.DataWarning):
        result = study.result()
    assert (result.best, result.reached_tolerance) == ({"a", "d"}, False)


def test_a_time_out_is_the_worse_end():
    noise = cpe.Bounded(-1, {"a": 2, "b": 3, "c": 4, "d": 5})
    assert cpe.Study(top_two(), noise=noise).worst_value("b") == -1
    assert cpe.Study(top_two(), noise=noise, minimize=True).worst_value("b") == 3
    with pytest.raises(cpe.InputError, match="Bounded"):
        cpe.Study(top_two(), noise=NOISE).worst_value("b")


def test_a_study_in_memory_has_nothing_to_export(tmp_path):
    with pytest.raises(cpe.InputError, match="pass path="):
        cpe.Study(top_two(), noise=NOISE).export(tmp_path / "all.csv")
    assert not list(tmp_path.iterdir())
