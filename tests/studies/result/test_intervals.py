"""Intervals hold the truth at every look, in the user's units, in each kind of study."""

import math

import numpy as np
import pytest

import cpe
from tests.custom_spaces import Family

# Arm 0 is in every decision, and arm 5 is in none.
SPACE = Family(6, [{0, 1, 2}, {0, 1, 3}, {0, 2, 4}, {0, 3}])
MEANS = np.array([0.5, 0.7, 0.4, 0.6, 0.2, 0.9])
WEIGHTS, OFFSETS = np.array([-2, 1, -0.5, 3, 0, 1]), np.array([10, 0, 1, -2, 0.1, 0])
KINDS = {
    "arms": {"tolerance": 0.2},
    "gabillon": {"tolerance": 0.5, "algorithm": "gabillon"},
    "budget": {"budget": 300},
    "list": {"cases": range(80)},
    "population": {"cases": cpe.Cases.seeds(), "tolerance": 0.2},
    "decision": {"feedback": "decision", "tolerance": 0.2},
    "total": {"feedback": "total", "tolerance": 0.2},
}


def measure_for(kind, rng):
    """Return a measure and the true means."""
    cells = np.clip(MEANS[:, None] + rng.uniform(-0.1, 0.1, (6, 80)), 0, 1)

    def draw(arm, case=None):
        return MEANS[arm] + rng.uniform(-0.1, 0.1)

    measures = {
        "list": lambda arm, case: cells[arm, case],
        "decision": lambda decision: {arm: draw(arm) for arm in decision},
        "total": lambda decision: MEANS[list(decision)].sum() + rng.uniform(-0.1, 0.1),
    }
    return measures.get(kind, draw), cells.mean(axis=1) if kind == "list" else MEANS


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_they_hold_at_every_look_also_after_a_drop(kind, minimize):
    measure, means = measure_for(kind, np.random.default_rng(0))
    weights = np.ones(6) if kind == "total" else WEIGHTS
    objective = {"offsets": OFFSETS} | ({} if kind == "total" else {"weights": weights})
    noise = cpe.Bounded(0, 1) if "cases" in KINDS[kind] else cpe.Gaussian(0.1)
    study = cpe.Study(SPACE, noise=noise, minimize=minimize, seed=0, **objective, **KINDS[kind])
    for look, pulls in enumerate([1, 7, 20, 50, 0, 2000]):
        if look == 4:
            study.drop([4])
        result = study.run(measure, pulls=pulls)
        low, high = result.intervals.array.T
        assert (low - 1e-9 <= means).all() and (means <= high + 1e-9).all()
        if result.best is not None:
            truth = (weights * means + OFFSETS)[list(result.best)].sum()
            assert result.interval[0] - 1e-9 <= truth <= result.interval[1] + 1e-9
    assert result.interval[0] <= result.value <= result.interval[1]
    # The weights of the widest decision add up to 6, which is all that the range 0 to 1 says.
    assert result.interval[1] - result.interval[0] < (5.9 if "cases" in KINDS[kind] else 4)


def test_an_answer_chosen_by_luck_is_covered_where_plain_error_bars_are_not():
    space, rng = cpe.make_space("top_k", arms=range(40), k=4), np.random.default_rng(0)
    histories = [dict(enumerate(rng.normal(size=(40, 25)))) for _ in range(20)]
    results = [cpe.assess(space, history, noise=cpe.Gaussian(1)) for history in histories]
    assert sum(result.interval[0] <= 0 for result in results) >= 19
    assert sum(result.value - 1.96 * math.sqrt(4 / 25) <= 0 for result in results) <= 2


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("kind", ["arms", "list", "decision", "total"])
def test_the_runner_ups_interval_holds_its_true_gap(kind, minimize):
    measure, means = measure_for(kind, np.random.default_rng(0))
    noise = cpe.Gaussian(0.1) if kind == "total" else cpe.Bounded(0, 1)
    weights = np.ones(6) if kind == "total" else WEIGHTS
    settings = {"minimize": minimize, "weights": weights, "offsets": OFFSETS, **KINDS[kind]}
    result = cpe.explore(SPACE, measure, noise=noise, seed=0, **settings)
    terms, rival = (weights * means + OFFSETS) * (-1 if minimize else 1), result.runner_up
    gap = terms[list(result.best)].sum() - terms[list(rival.decision)].sum()
    assert -result.tolerance <= rival.interval[0] <= gap + 1e-9
    assert gap - 1e-9 <= rival.interval[1] < gap + 3


def test_the_errors_of_independent_arms_add_in_squares():
    problem = cpe.problems.random_assignment(6, seed=0)
    coins = cpe.Simulator.bernoulli(dict(problem.means))
    result = cpe.explore(problem.space, coins, noise=cpe.Bounded(0, 1), tolerance=0.3, seed=0)
    assert np.ptp(result.interval) < 0.55 * sum(np.ptp(result.intervals[a]) for a in result.best)


def test_the_levels_are_those_of_the_manual():
    noise = cpe.Gaussian(0.1)
    measure, _ = measure_for("arms", np.random.default_rng(0))
    result = cpe.explore(SPACE, measure, noise=noise, delta=0.1, seed=0)
    stats = cpe.Stats(result.counts.array, np.zeros(6), np.zeros(6))
    radii, seen = np.diff(result.intervals.array)[:, 0] / 2, np.arange(6) % 5 > 0
    model = noise.bind(SPACE.arms)
    assert radii[seen] == pytest.approx(model[seen].radii(stats[seen], 0.03 * 0.1))
    assert radii[0] == pytest.approx(model.radii(stats, 0.01 * 0.1)[0])
    assert result.intervals[5] == (-math.inf, math.inf)


def test_a_list_that_is_used_up_is_known_exactly():
    space = cpe.make_space("top_k", arms=["a", "b"], k=1)
    result = cpe.explore(
        space, lambda _, case: case % 2, cases=range(8), noise=cpe.Bounded(0, 1), seed=0
    )
    assert result.interval == result.intervals["b"] == (0.5, 0.5)
    assert "Estimated total: 0.5 (exact)" in str(result)


def test_totals_tell_only_what_they_identify():
    space = cpe.make_space("top_k", arms=range(4), k=2)
    study, rng = (
        cpe.Study(space, feedback="total", noise=cpe.Gaussian(1), seed=0),
        np.random.default_rng(0),
    )
    early = study.run(lambda decision: sum(decision) + rng.normal(), pulls=1)
    assert (early.best, early.value, early.interval, early.runner_up) == (None,) * 4
    result = study.run(lambda decision: sum(decision) + rng.normal())
    assert np.isnan(result.means.array).all() and np.isinf(result.intervals.array).all()
    assert 2 < result.interval[0] <= 5 <= result.interval[1] < 8


def test_there_are_none_without_a_noise_model():
    result = cpe.explore(SPACE, float, budget=30)
    assert (result.interval, result.intervals, result.assumptions) == (None, None, ())
    assert result.to_frame()["low"].isna().all()
