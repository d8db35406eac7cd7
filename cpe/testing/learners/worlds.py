"""Small problems with known means, which answer a learner's requests as a study would."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.labels import Arms
from cpe.core.stats import Stats
from cpe.learners.base import Goal, Problem
from cpe.learners.feedback import CaseLists, CaseValues, Feedback, Probes, Readings, entries
from cpe.noise import Bounded, Gaussian, Noise
from cpe.problems import Instance
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space

SURE = 1e-7
"""A delta so small that a single broken promise is a fault."""

_SIGMA = 0.1
_BUDGET_AN_ARM = 200
_LIST_LENGTH = 300


@dataclass(frozen=True, eq=False)
class World:
    """A problem for a learner, and the truth that it does not see.

    Attributes:
        title: What an error message calls it.
        problem: What the learner is given.
        means: The true means.
        coins: Whether values are 0 or 1. Otherwise they are normal.
    """

    title: str
    problem: Problem
    means: Floats
    coins: bool = False

    def gap(self, decision: Mask) -> float:
        """Return how far a decision is from the best."""
        best = self.problem.oracle.argmax(self.means)
        return float(self.means[best].sum() - self.means[decision].sum())

    def changed(self, how: str, **changes: float) -> World:
        """Return this world with other attributes of its problem."""
        problem = replace(self.problem, **changes)  # type: ignore[arg-type]
        return replace(self, title=f"{self.title}, {how}", problem=problem)


class Sampler:
    """The values of one run. They depend only on the problem's seed and on what is asked."""

    def __init__(self, world: World) -> None:
        self._world, size = world, len(world.means)
        self._rng = np.random.default_rng([world.problem.seed, size])
        self._taken = np.zeros(size, np.int64)
        self._table: Floats | None = None
        if (cases := world.problem.cases) and not cases.sampled:
            # Each list's average is exactly the arm's mean.
            shocks = self._rng.normal(0, _SIGMA, (size, _LIST_LENGTH))
            table = world.means[:, None] + shocks - shocks.mean(axis=1, keepdims=True)
            ones = np.arange(_LIST_LENGTH) < np.round(world.means * _LIST_LENGTH)[:, None]
            self._table = self._rng.permuted(ones * 1.0, axis=1) if world.coins else table

    def measure(self, asked: Ints | Probes) -> Stats:
        """Return a round's values, in the form that the feedback has."""
        feedback = self._world.problem.feedback
        if isinstance(asked, Probes):
            rows = np.repeat(np.arange(len(asked.counts)), asked.counts)
            if feedback == "total":
                totals = self._draw((asked.decisions @ self._world.means)[rows])
                return Readings.of_totals(asked.decisions, rows, totals)
            parts = self._draw(self._world.means[entries(asked.decisions, rows)[1]])
            return Readings.of_parts(asked.decisions, rows, parts)
        arms = np.repeat(np.arange(len(asked)), asked)
        if self._table is None:
            values = self._draw(self._world.means[arms])
        else:
            firsts = asked.cumsum() - asked
            cases = self._taken[arms] + np.arange(len(arms)) - firsts[arms]
            values = self._table[arms, cases]
        self._taken += asked
        if feedback == "cases":
            return CaseValues.grouped(asked, values)
        return Stats.of(len(asked), arms, values)

    def history(self) -> Stats:
        """Return a few values of every arm that nobody asked for."""
        oracle = self._world.problem.oracle
        counts = np.full(oracle.size, 3)
        if self._world.problem.feedback == "arm":
            return self.measure(counts)
        decisions = np.array([oracle.argmax(weights) for weights in np.eye(oracle.size)])
        decisions, repeats = np.unique(decisions, axis=0, return_counts=True)
        return self.measure(Probes(decisions, 3 * repeats))

    def _draw(self, means: Floats) -> Floats:
        if self._world.coins:
            return (self._rng.random(len(means)) < means).astype(float)
        return self._rng.normal(means, _SIGMA)


def easy_worlds(goal: Goal, feedback: Feedback, seed: int) -> Iterator[World]:
    """Yield problems that any working learner solves in few pulls."""
    assignments = make_space("assignment", pairs=list(product("ab", "xyz")))
    uneven = make_space("enumerated", decisions=[[], ["a"], ["b", "c"], ["a", "c", "d"]])
    instances = {
        "the better of two arms": _pair(0.2, 0.4),
        "an assignment": Instance(assignments, [0.3, 0.1, 0.9, 0.2, 0.6, 0.4]),
        "decisions of unequal sizes": Instance(uneven, [0.3, -0.5, 0.6, -0.3]),
    }
    worlds = [_world(title, each, goal, feedback, seed) for title, each in instances.items()]
    yield from worlds
    yield _world("two coins", _pair(0.9, 0.1), goal, feedback, seed, coins=True)
    pair, assignment, _ = worlds
    if goal == "confidence":
        tied = replace(pair, means=np.array([0.5, 0.5]))
        yield tied.changed("tied, with a tolerance", tolerance=0.2)
    if feedback in ("arm", "cases"):
        priced = replace(assignment.problem, costs=np.linspace(0.5, 2, len(assignment.means)))
        yield World(f"{assignment.title}, with unequal costs", priced, assignment.means)
    if feedback == "cases":
        yield _endless(assignment)


def near_tie(feedback: Feedback, seed: int) -> World:
    """Return two arms that no short run can tell apart, so that half of all guesses are wrong."""
    means = 0.5 + 1e-9 * np.roll([1, 0], seed)
    world = _world("a near tie of two arms", _pair(*means), "confidence", feedback, seed)
    return _endless(world) if feedback == "cases" else world


def _pair(first: float, second: float) -> Instance:
    return Instance(make_space("top_k", arms=["a", "b"], k=1), [first, second])


def _endless(world: World) -> World:
    lists = _one_list(len(world.means), math.inf)
    return World(f"{world.title}, on seeds", replace(world.problem, cases=lists), world.means)


def _one_list(arms: int, length: float) -> CaseLists:
    zeros = np.zeros(arms, np.int64)
    return CaseLists(zeros, np.array([length], float), zeros[:1], sampled=math.isinf(length))


def _world(
    title: str, instance: Instance, goal: Goal, feedback: Feedback, seed: int, coins: bool = False
) -> World:
    oracle, whole = Oracle(instance.space), feedback in ("decision", "total")
    noise: Noise = Bounded(0, 1) if coins else Gaussian(_SIGMA)
    bound = noise.bind(Arms(["total"]) if feedback == "total" else oracle.arms)
    problem = Problem(
        oracle=oracle,
        goal=goal,
        noise=None if goal == "budget" and coins else bound,
        delta=SURE,
        tolerance=0.0,
        budget=_BUDGET_AN_ARM * oracle.size if goal == "budget" else None,
        costs=np.full(oracle.size, 0.0 if whole else 1.0),
        seed=seed,
        feedback=feedback,
        cases=_one_list(oracle.size, _LIST_LENGTH) if feedback == "cases" else None,
        base_cost=1.0 if whole else 0.0,
    )
    return World(f"{title} ({goal=}, {feedback=})", problem, instance.means.array, coins)
