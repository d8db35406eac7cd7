"""The papers' learners through `explore`, on built-in spaces and on a user's own."""

from itertools import combinations, product

import numpy as np
import pytest

import cpe
from tests.custom_spaces import AtMostTwo

K4 = list(combinations(range(4), 2))
SPACES = {
    "matching": lambda: cpe.make_space("matching", edges=K4),
    "spanning tree": lambda: cpe.make_space("spanning_tree", edges=[*K4, (3, 4), (4, 4)]),
    "path": lambda: cpe.make_space("path", edges=[*K4, (3, 4)], source=0, target=3),
    "at most two": lambda: AtMostTwo(range(5)),
}
RUNS = {
    "figure 1": {"algorithm": "gabillon", "budget": 2000},
    "csar": {"algorithm": "csar", "budget": 2000},
    "uniform budget": {"algorithm": "uniform", "budget": 2000},
    "figure 2": {"algorithm": "gabillon"},
    "clucb": {"algorithm": "clucb"},
    "uniform": {"algorithm": "uniform"},
}


def assignment(side):
    return cpe.make_space("assignment", pairs=list(product(range(side), range(side, 2 * side))))


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("settings", RUNS.values(), ids=RUNS)
@pytest.mark.parametrize("make", SPACES.values(), ids=SPACES)
def test_the_best_decision_is_found(make, settings, minimize):
    space = make()
    means = dict(zip(space.arms, [4, -2, 16, 1, -8, 32, 3, 5], strict=False))
    source, noise = cpe.Simulator.gaussian(means, 0.5), cpe.Gaussian(0.5)
    result = cpe.explore(space, source, noise=noise, minimize=minimize, seed=0, **settings)
    assert result.best == (min if minimize else max)(space, key=lambda u: sum(map(means.get, u)))
    assert result.status == ("budget_spent" if "budget" in settings else "certified")
    assert result.pulls <= 2000


def test_figure_2_certifies_a_10_by_10_assignment_without_listing_it(monkeypatch):
    monkeypatch.delattr(cpe.Oracle, "decisions")
    space = assignment(10)
    means = np.random.default_rng(0).uniform(0.1, 0.9, 100)
    source = cpe.Simulator.gaussian(dict(zip(space.arms, means, strict=True)), 0.02)
    result = cpe.explore(space, source, noise=cpe.Gaussian(0.02), algorithm="gabillon", seed=0)
    assert (result.status, result.gap_bound) == ("certified", 0)
    assert result.best == space.arms.labels(space.argmax(means))


@pytest.mark.parametrize("algorithm", ["gabillon", "clucb", "uniform"])
def test_a_tie_runs_to_a_cap_of_millions_in_few_rounds(algorithm):
    space = cpe.make_space("top_k", arms=range(3), k=1)
    source, noise = cpe.Simulator.bernoulli([0.5, 0.5, 0.1]), cpe.Bounded(0, 1)
    result = cpe.explore(
        space, source, noise=noise, delta=1e-17, budget=2_200_000, algorithm=algorithm, seed=0
    )
    assert (result.status, result.pulls) == ("budget_spent", 2_200_000)
    assert 0 < result.gap_bound < 0.05
    assert result.rounds < 3000


@pytest.mark.parametrize("algorithm", ["gabillon", "csar", "uniform"])
def test_a_raised_budget_is_used_and_kept(algorithm):
    source = cpe.Simulator.gaussian(range(5), 1)
    study = cpe.explore(AtMostTwo(range(5)), source, budget=50, algorithm=algorithm, seed=0).study
    study.raise_budget(500)
    result = study.run(source)
    assert 495 <= result.pulls <= 500
    assert result.best == {3, 4}


@pytest.mark.parametrize("settings", RUNS.values(), ids=RUNS)
def test_a_stored_study_goes_on_as_if_it_had_never_stopped(settings, tmp_path):
    space = cpe.make_space("top_k", arms=range(4), k=2)
    source = cpe.Simulator.gaussian(range(4), 0.3)
    settings = {**settings, "noise": cpe.Gaussian(0.3), "seed": 0}
    with cpe.Study(space, path=tmp_path / "study.cpe", **settings) as study:
        study.run(source, pulls=1500 if "budget" in settings else 10)
        assert not study.done
    with cpe.Study.open(tmp_path / "study.cpe") as study:
        resumed = study.run(source)
    steady = cpe.explore(space, source, **settings)
    assert (resumed.best, resumed.counts) == (steady.best, steady.counts)
