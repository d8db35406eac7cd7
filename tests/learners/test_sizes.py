"""The default learners on many arms, wide graphs, and costs or noise of very different sizes."""

import pickle

import numpy as np
import pytest

import cpe
from cpe.learners.betting import certificate
from cpe.learners.models import proof
from cpe_spaces.paths import Paths, frontier, solvers
from tests.custom_spaces import ArgmaxOnly
from tests.learners.driving import start
from tests.plugins.paths.graphs import grid

NOISE = cpe.Gaussian(0.5)


def top(size, k=1):
    return cpe.make_space("top_k", arms=range(size), k=k)


def solve(space, means, sigma=0.5, **settings):
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), sigma)
    return cpe.explore(space, source, noise=cpe.Gaussian(sigma), seed=0, **settings)


def test_argmax_alone_takes_fewer_calls_than_there_are_arms():
    means = np.random.default_rng(0).uniform(size=2000) + (np.arange(2000) < 200) * 1.2
    result = solve(ArgmaxOnly(top(2000, 200)), means)
    assert result.status == "certified" and result.best == set(range(200))
    assert result.oracle_calls < 2000


def test_the_state_of_many_arms_is_a_few_numbers_for_each():
    size, rng = 20_000, np.random.default_rng(0)
    means, sizes = rng.uniform(size=size), []
    verify = start(cpe.Verify(), top(size, size // 10), noise=NOISE, tolerance=40.0)
    while (counts := verify.ask()) is not None:
        sums = rng.normal(counts * means, 0.5 * np.sqrt(counts))
        verify.tell(cpe.Stats(counts, sums, np.zeros(size)))
        sizes.append(len(pickle.dumps(verify.state())))
    assert np.sort(means)[-size // 10 :].sum() - means[verify.best(verify.stats)].sum() < 40
    assert len(sizes) < 25 and max(sizes) < 150 * size


@pytest.mark.parametrize("two_way", [False, True])
def test_a_wide_grid_never_gives_the_solver_many_edges(two_way, monkeypatch):
    def on_few(network, weights, include, exclude, solve=solvers.best_circuit):
        assert (include == exclude).sum() <= 200
        return solve(network, weights, include, exclude)

    monkeypatch.setattr(solvers, "best_circuit", on_few)
    edges, *ends = grid(17, 17)
    space = Paths(edges + two_way * [edge[::-1] for edge in edges], *ends, directed=two_way)
    means = np.random.default_rng(0).uniform(0.1, 2, len(space.arms))
    result = solve(space, means, minimize=True, tolerance=1.0)
    assert result.status == "certified"
    assert means[space.arms.mask(result.best)].sum() <= means[space.argmax(-means)].sum() + 1


def test_a_longest_path_is_certified_by_exact_solves_when_the_bounds_cannot(monkeypatch):
    monkeypatch.setattr(frontier, "MAX_STATES", 0)
    for module in cpe.spaces.oracle, certificate, proof:
        monkeypatch.setattr(module, "FEW_ARMS", 0)
    space = Paths(*grid(3, 4))
    means = np.random.default_rng(0).integers(1, 50, len(space.arms)).astype(float)
    result = solve(space, means, tolerance=0.5, budget=10**4, delta=0.05)
    assert result.status == "certified"
    assert means[space.arms.mask(result.best)].sum() == means[space.argmax(means)].sum()


def test_two_quiet_arms_are_told_apart_beside_noisy_ones():
    sigmas = {arm: 1e-8 if arm < 2 else 1.0 for arm in range(32)}
    result = solve(top(32), [1e-8, 0] + [-1] * 30, sigmas, budget=2000, delta=0.05)
    assert (result.status, result.best) == ("certified", {0})


@pytest.mark.parametrize("ratio", [1e12, 1e40])
@pytest.mark.parametrize("dear", [0, 2])
def test_costs_of_any_ratio_end(ratio, dear):
    costs, means = {arm: ratio if arm == dear else 1.0 for arm in range(3)}, [0.7, 0.3, 0]
    certified, fixed = (solve(top(3), means, costs=costs, budget=b) for b in (None, 100 * ratio))
    assert certified.status == "certified" and certified.best == fixed.best == {0}
    assert certified.pulls < 10**5 and fixed.pulls < 10**7 and fixed.spent <= 100 * ratio


def test_a_budget_of_more_pulls_than_can_be_counted_is_refused():
    with pytest.raises(cpe.InputError, match="budget"):
        solve(top(2), [1, 0], budget=1e30)


def test_the_answer_is_the_leader_that_the_radii_certified():
    verify = start(cpe.Verify(), top(2), noise=NOISE)
    verify.absorb(cpe.Stats(np.array([10**4, 10**4]), np.array([9000.0, 0]), np.zeros(2)))
    assert verify.ask() is None and verify.certified
    later = cpe.Stats(np.array([1, 1]), np.array([0.0, 1.0]), np.zeros(2))
    assert verify.best(later).tolist() == [True, False]
