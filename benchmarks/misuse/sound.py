"""What the checks of the data cost when nothing is wrong."""

from contextlib import ExitStack
from unittest import mock

import numpy as np

import cpe
from benchmarks.harness import rate, table
from cpe.noise.serial import Series
from cpe.studies.feedback.arms.log import ArmLog


class Fresh:
    """Draws independent values. A built-in simulator would not pass through the checks."""

    def __init__(self, draw, means, seed):
        self._draw, self._means, self._rng = draw, means, np.random.default_rng(seed)

    def sample(self, arm, n):
        return self._draw(self._rng, self._means[arm], n)


def normal(rng, mean, n):
    return rng.normal(mean, 1, n)


def coin(rng, mean, n):
    return rng.random(n) < mean


def skewed(rng, mean, n):
    return mean * rng.lognormal(-0.5, 1, n)


def unchecked():
    stack = ExitStack()
    no_pulls = lambda log, open_round, *_: log.empty_round(open_round.plan.first)  # noqa: E731
    stack.enter_context(mock.patch.object(ArmLog, "plan_check", no_pulls))
    stack.enter_context(mock.patch.object(Series, "inflation", lambda self, _: np.ones(self.size)))
    return stack


def measured(run, name, k, means, draw, noise, runs):
    def attempts():
        space = cpe.make_space("top_k", arms=range(len(means)), k=k)
        return [cpe.explore(space, Fresh(draw, means, seed), noise=noise) for seed in range(runs)]

    runs = 1 if run.quick else runs
    results = attempts()
    with unchecked():
        before = sum(result.pulls for result in attempts())
    questioned = sum(result.status == "in_question" for result in results)
    extra = sum(result.pulls for result in results) / before - 1
    run.check(questioned < runs / 200 and extra <= 0.03, f"{name}: the checks cost little")
    return [name, rate(questioned, runs), before / runs, f"{extra:.1%}"]


def sections(run):
    problems = [
        ("best of 2, `Gaussian`", 1, [0.7, 0], normal, cpe.Gaussian(1), 200),
        ("best 3 of 6, `Gaussian`", 3, [1.5, 1, 0.7, 0, 0, -1], normal, cpe.Gaussian(1), 100),
        ("best of 3 coins, `Bounded`", 1, [0.7, 0.4, 0.3], coin, cpe.Bounded(0, 1), 100),
        ("best 2 of 4, log-normal, `Estimated`", 2, [2, 1.8, 1, 0.5], skewed, cpe.Estimated(), 100),
    ]
    header = ["problem", "in question", "mean pulls without the checks", "extra pulls"]
    yield table("Sound data", header, [measured(run, *each) for each in problems])
