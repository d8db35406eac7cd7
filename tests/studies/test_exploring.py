import json
import math
import pickle
import tracemalloc
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.studies.run import loop
from tests.custom_spaces import AtMostTwo, Family
from tests.studies.helpers import MEANS, NOISE, Halving, Script, learner_of, simulator, top_two

TIED = {"a": 0.5, "b": 0.5, "c": 0.1}


def best_of(arms):
    return cpe.make_space("top_k", arms=list(arms), k=1)


def test_the_defaults_certify_and_spend_a_budget():
    sure = cpe.explore(top_two(), simulator(), noise=NOISE, seed=0)
    assert (sure.best, sure.status, sure.algorithm) == ({"a", "c"}, "certified", "verify")
    assert (sure.gap_bound, sure.in_doubt, sure.forecast) == (0, frozenset(), None)
    assert sure.value == pytest.approx(sure.means["a"] + sure.means["c"])
    assert sure.pulls == sure.spent == sum(sure.counts.values())
    fixed = cpe.explore(top_two(), simulator(), budget=200, seed=0)
    assert (fixed.best, fixed.status, fixed.algorithm) == ({"a", "c"}, "budget_spent", "design")
    assert (fixed.pulls, fixed.gap_bound, fixed.in_doubt, fixed.trace) == (200, None, None, ())


def test_minimize_keeps_the_users_units_on_decisions_of_any_size():
    delays = cpe.Simulator.gaussian({"x": -3, "y": 2, "z": 4}, 0.1)
    result = cpe.explore(
        AtMostTwo(["x", "y", "z"]),
        delays,
        noise=cpe.Bounded(-4, 5),
        minimize=True,
        seed=0,
    )
    assert (result.best, result.status) == ({"x"}, "certified")
    assert result.value == pytest.approx(-3, abs=0.2)
    assert "the lowest total" in str(result)


def test_the_same_seed_gives_the_same_result():
    def run(source, seed):
        return cpe.explore(top_two(), source, noise=NOISE, seed=seed).to_json()

    assert run(simulator(1), 5) == run(simulator(2), 5) != run(simulator(1), 6)
    assert run(simulator(1), None) == run(simulator(1), None) != run(simulator(2), None)


def test_ties_need_a_tolerance(monkeypatch):
    monkeypatch.setattr(loop, "SAMPLER_PULLS", 30_000)
    coins, settings = cpe.Simulator.bernoulli(TIED), {"noise": cpe.Bounded(0, 1), "seed": 0}
    assert cpe.explore(best_of(TIED), coins, tolerance=0.1, **settings).status == "certified"
    result = cpe.explore(best_of(TIED), coins, **settings)
    assert (result.status, result.pulls) == ("budget_spent", 30_000)
    assert {"a", "b"} <= result.in_doubt
    assert "result.study.set_tolerance(" in str(result)
    assert "result.study.run(measure)" in str(result)
    assert result.study.run(coins).pulls == 60_000


def test_a_function_stops_at_a_hundred_thousand_pulls():
    result = cpe.explore(best_of(TIED), TIED.get, noise=cpe.Bounded(0, 1), algorithm=Halving)
    assert (result.status, result.pulls, result.gap_bound > 0) == ("budget_spent", 10**5, True)


@pytest.mark.parametrize("noise", [cpe.Gaussian(0), cpe.Estimated(), cpe.Bounded(0, 1)])
def test_measurements_with_no_noise_end(noise):
    result = cpe.explore(top_two(), MEANS.get, noise=noise)
    # Values that never vary may come from a cache, unless the noise model allows for them.
    status = "in_question" if noise.approximate else "certified"
    assert (result.status, result.best) == (status, {"a", "c"})


def test_a_tiny_delta_and_millions_of_pulls_in_little_memory():
    coins = cpe.Simulator.bernoulli(TIED)
    rounds = Script([[2_000_000, 3_000_000, 5]])
    tracemalloc.start()
    try:
        result = cpe.explore(
            best_of(TIED), coins, noise=cpe.Bounded(0, 1), delta=1e-17, algorithm=rounds, seed=0
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.pulls == 5_000_005
    assert 0 < result.gap_bound < 2
    assert "1 - 1e-17" in str(result)
    assert peak < result.pulls


@pytest.mark.parametrize(
    ("values", "mean", "variance"),
    [
        ([True, False], 0.5, 0.3),
        (np.array([200, 100], np.uint8), 150, 3000),
        ([1e9, 1e9 + 1, 1e9 + 2], 1e9 + 1, 0.8),
    ],
)
@pytest.mark.parametrize("sampler", [False, True])
def test_odd_number_types_get_the_right_mean_and_variance(values, mean, variance, sampler):
    streams = {arm: cycle(values) for arm in "ab"}

    class Sampler:
        def sample(self, arm, n):
            return np.array([next(streams[arm]) for _ in range(n)])

    measure = Sampler() if sampler else lambda arm: next(streams[arm])
    result = cpe.explore(best_of("ab"), measure, budget=12, algorithm=Script([[1, 2], [5, 4]]))
    assert dict(result.means) == {"a": mean, "b": mean}
    assert learner_of(result.study).stats.variances == pytest.approx(variance, rel=1e-6)


@pytest.mark.parametrize("settings", [{"noise": NOISE}, {"budget": 10}, {}])
def test_a_single_decision_needs_no_search(settings):
    result = cpe.explore(Family(3, [{0, 2}]), lambda arm: arm + 1, **settings)
    assert (result.best, result.value, result.status) == ({0, 2}, 4, "certified")
    assert (result.gap_bound, result.rounds, result.counts[1]) == (0, 0, 0)
    assert result.pulls <= 10


def test_fixed_arms_get_a_few_pulls_or_none():
    source = cpe.Simulator.gaussian([5, 1, 0], 0.3)
    result = cpe.explore(Family(4, [{0, 1}, {0, 2}]), source, noise=NOISE, seed=0)
    assert (result.best, result.counts[0], result.counts[3]) == ({0, 1}, 5, 0)
    assert math.isnan(result.means[3])
    assert learner_of(result.study).problem.oracle.size == 2


@given(st.integers(0, 120), st.sampled_from(["uniform", "design"]), st.booleans(), st.booleans())
def test_no_run_is_over_its_budget(spare, algorithm, priced, capped):
    costs = [0.7, 2.5, 1.1, 9.0] if priced else None
    budget = (3.6 if priced else 2) + spare
    goal = {"delta": 1e-9, "noise": cpe.Bounded(-99, 99)} if capped else {"algorithm": algorithm}
    result = cpe.explore(Family(4, [{0, 1}, {0, 2}]), float, budget=budget, costs=costs, **goal)
    assert result.spent == pytest.approx(np.dot(costs or [1] * 4, result.counts.array))
    assert result.spent <= budget + 1e-9
    assert result.status == "budget_spent"
    if spare and not capped:
        assert result.value == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delta": 0}, "above 0 and below 1"),
        ({"delta": 1}, "above 0 and below 1"),
        ({"delta": 95}, "0.05 for 95%"),
        ({"delta": "0.05"}, "above 0 and below 1"),
        ({"tolerance": -1}, "at least 0; got -1"),
        ({"tolerance": math.nan}, "at least 0"),
        ({"budget": 3}, "at least 4"),
        ({"budget": math.inf}, "finite"),
        ({"budget": 9, "costs": [1, 2, 3, 4]}, "at least 10"),
        ({"costs": [1, 0, 1, 1]}, "above 0; got 0 for arm 'b'"),
        ({"noise": None}, r"Bounded.*Gaussian.*Estimated.*budget= alone"),
        ({"noise": 0.5}, "noise must be"),
        ({"noise": cpe.Gaussian}, "noise must be"),
        ({"minimize": "yes"}, "True or False"),
        ({"seed": -1}, "seed must be"),
        ({"algorithm": "verfy"}, "did you mean 'verify'"),
        ({"algorithm": "design"}, "serves a fixed budget"),
        ({"algorithm": Halving, "budget": 50}, "'Halving' serves fixed confidence"),
        ({"algorithm": 3}, "or a cpe.Learner"),
        ({"algorithm": Script}, "missing 1 required"),
        ({"executor": 4}, "executor must be"),
        ({"concurrency": 0}, "concurrency must be a whole number from 1"),
        ({"concurrency": 10**6}, "to 10,000"),
        ({"retries": -1}, "retries must be"),
        ({"measure": MEANS}, "measure must be a function"),
    ],
)
def test_bad_settings_are_refused_before_any_pull(settings, message):
    def measure(arm):
        pytest.fail("measured")

    with pytest.raises(cpe.InputError, match=message):
        cpe.explore(top_two(), **{"measure": measure, "noise": NOISE, **settings})


@pytest.mark.parametrize("counts", [[1, 1], [1, -1, 1, 1], [1.5, 1, 1, 1]])
def test_a_learners_bad_round_is_named(counts):
    with pytest.raises(cpe.Error, match=r"Script\.ask returned"):
        cpe.explore(top_two(), simulator(), budget=9, algorithm=Script([counts]))


def test_a_learner_instance_is_not_used_up():
    learner = Script([[1, 1, 1, 1]])
    assert [cpe.explore(top_two(), MEANS.get, budget=9, algorithm=learner).pulls for _ in "ab"] == [
        4,
        4,
    ]
    assert not hasattr(learner, "stats")


def test_a_result_prints_and_converts():
    rounds = Script([[4] * 4, [12] * 4])
    result = cpe.explore(
        top_two(), MEANS.get, noise=cpe.Bounded(-1, 2), budget=64, algorithm=rounds
    )
    printed = str(result).splitlines()
    assert (printed[0], printed[1].partition(" (")[0]) == ("Best: a, c", "Estimated total: 1.6")
    assert printed[3] == "From 64 pulls in 2 rounds of Script."
    shown = float(printed[2].partition("within ")[2].split()[0])
    assert result.gap_bound <= shown <= 1.01 * result.gap_bound
    fields = json.loads(result.to_json())
    assert (fields["best"], fields["counts"][0]) == (["a", "c"], ["a", 16])
    assert all(hasattr(result, name) for name in fields)
    assert result.to_frame().query("chosen")["arm"].tolist() == ["a", "c"]
    (early, wide), last = result.trace
    assert (early, last) == (16, (64, result.gap_bound))
    assert wide > result.gap_bound
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_json(), copy.study) == (result.to_json(), None)


@pytest.mark.parametrize("progress", [True, False, None])
def test_the_bar_shows_only_when_wanted_and_changes_nothing(progress, capsys):
    shown = cpe.explore(top_two(), simulator(), noise=NOISE, seed=0, progress=progress)
    assert ("pulls" in capsys.readouterr().err) == bool(progress)
    assert shown.to_json() == cpe.explore(top_two(), simulator(), noise=NOISE, seed=0).to_json()


def test_history_alone_gives_the_brute_force_gap_bound():
    history = {"a": [0.8, 1.0] + [0.9] * 7, "b": [0.2] * 4, "c": [0.7] * 5, "d": [0.1] * 7}
    result = cpe.assess(top_two(), history, noise=NOISE, delta=0.01)
    counts = np.array([9, 4, 5, 7])
    stats = cpe.Stats(counts, counts * list(MEANS.values()), np.zeros(4))
    radii = dict(zip(MEANS, NOISE.bind(top_two().arms).radii(stats, 0.01), strict=True))
    worst = max(
        sum(MEANS[arm] + radii[arm] for arm in rival - result.best)
        - sum(MEANS[arm] - radii[arm] for arm in result.best - rival)
        for rival in top_two()
    )
    assert (result.best, result.status, result.imported) == ({"a", "c"}, "budget_spent", 25)
    assert result.gap_bound == pytest.approx(worst)
    for tolerance, status in [(1.01 * worst, "certified"), (0.99 * worst, "budget_spent")]:
        again = cpe.assess(top_two(), history, noise=NOISE, delta=0.01, tolerance=tolerance)
        assert again.status == status
    assert cpe.assess(top_two(), cpe.Replay(history), minimize=True).best == {"b", "d"}


def test_an_arm_with_no_value_means_no_certificate():
    result = cpe.assess(top_two(), {"a": [1] * 99, "b": [0] * 99, "c": [1, 0.9]}, noise=NOISE)
    assert (result.best, result.value, result.gap_bound) == (None, None, math.inf)
    assert result.status != "certified"
    assert json.loads(result.to_json())["gap_bound"] == "inf"


@pytest.mark.parametrize("scale", [1e-9, 1, 1e18])
def test_a_whole_table_needs_no_noise_for_its_exact_answer(scale):
    rows = {"a": [3, 0, 1], "b": [1, 1, 1.9], "c": [2, 2], "d": [0, 0, 0]}
    cells = {(arm, case): scale * value for arm in rows for case, value in enumerate(rows[arm])}
    result = cpe.assess(top_two(), cpe.data.Scores(cells), failures="unrelated")
    assert (result.status, result.best, result.gap_bound) == ("certified", {"a", "c"}, 0)
    assert result.value == pytest.approx(scale * 10 / 3)


def test_a_sampler_of_many_arms_may_go_on_for_longer(monkeypatch):
    monkeypatch.setattr(loop, "SAMPLER_PULLS", 10)
    coins = cpe.Simulator.bernoulli(TIED)
    result = cpe.explore(best_of(TIED), coins, noise=cpe.Bounded(0, 1), seed=0)
    assert result.pulls == 2000 * len(TIED)
