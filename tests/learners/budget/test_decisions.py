"""Whole decisions at a fixed budget."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.learners import Design
from cpe.learners.feedback import Probes
from cpe.learners.models.decisions.tally import DecisionTally, with_constant
from tests.custom_spaces import Family
from tests.learners.driving import families
from tests.learners.probing import CONSTANT, FEEDBACKS, World, finish, listed, rounds, start

TOP = cpe.make_space("top_k", arms=range(8), k=2)
MEANS = np.array([6.0, 0.1, 0.0, -2, -2, -2, -2, -2])


@settings(max_examples=15)
@given(families(), st.sampled_from(FEEDBACKS), st.integers(0, 10**6), st.booleans())
def test_it_spends_its_budget_on_real_decisions_and_its_bound_holds(family, feedback, seed, told):
    space, rng = Family(family[1], family[0]), np.random.default_rng(seed)
    rows, (means, costs) = listed(space), rng.uniform(0.5, 2, (2, family[1]))
    noise = cpe.Gaussian(0.5) if told else None
    learner = start(Design(), space, feedback, noise, budget=90, costs=costs, delta=1e-4)
    prices, spent = learner.problem.prices, 0.0
    for probes in rounds(learner, World(means, feedback, seed=seed)):
        assert {row.tobytes() for row in probes.decisions} <= {row.tobytes() for row in rows}
        spent += probes.counts @ prices(probes.decisions)
    assert 90 - prices(rows).max() < spent <= 90 + 1e-9
    if told:
        best = learner.best(learner.stats)
        assert (
            ((rows - 1.0 * best) @ means).max() <= learner.gap_bound(best, learner.stats) < np.inf
        )


@pytest.mark.parametrize(("feedback", "least"), [("total", 8), ("decision", 4)])
def test_the_least_budget_is_named_and_is_enough(feedback, least):
    with pytest.raises(cpe.InputError, match=f"budget must be at least {least},"):
        start(Design(), TOP, feedback, None, budget=least - 1).ask()
    learner = start(Design(), TOP, feedback, None, budget=least)
    assert np.flatnonzero(finish(learner, World(MEANS, feedback, 0.0))).tolist() == [0, 1]


@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_history_takes_the_place_of_the_first_pulls(feedback):
    learner, world = start(Design(), TOP, feedback, None, budget=1), World(MEANS, feedback)
    learner.absorb(world.log(listed(TOP), 2))
    assert finish(learner, world)[0] and world.pulls == 1


def test_most_pulls_go_to_the_close_pair():
    learner = start(Design(), TOP, "total", cpe.Gaussian(0.5), budget=1500)
    asked = list(rounds(learner, World(MEANS, "total")))
    close = sum(each.counts @ (each.decisions[:, 1] != each.decisions[:, 2]) for each in asked)
    assert close > 1200
    assert learner.in_doubt(learner.best(learner.stats), learner.stats).tolist()[:3] == [0, 1, 1]


def test_the_region_holds_at_all_times_when_each_pull_chases_the_noise():
    rows, level, misses = np.array([[0, 0], [1, 0], [0, 1]], bool), 0.3, []
    for seed in range(30):
        world, worst = World([0, 0], "total", 1.0, seed), 0.0
        tally = DecisionTally.of(world.log(rows, 1))
        for count in 2 ** np.arange(6):
            fit = tally.fit
            errors = fit.constant + rows @ fit.means - CONSTANT
            radii = np.linalg.norm(with_constant(rows) @ fit.region(level), axis=1)
            worst = max(worst, (np.abs(errors) / radii).max())
            tally += DecisionTally.of(
                world.read(Probes(rows[[errors.argmin()]], np.array([count])))
            )
        misses.append(worst)
    assert np.mean(np.array(misses) > 1) <= level < np.mean(np.array(misses) > 0.4)
