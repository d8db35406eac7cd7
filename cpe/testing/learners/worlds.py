"""Small problems with known means, which answer a learner's requests as a study would."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.labels import Arms
from cpe.core.stats import Stats
from cpe.learners.base import Goal, Problem
from cpe.learners.feedback import CaseLists, CaseValues, FeedbackKind, Probes, Readings, entries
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
    """The values of one run, for single arms. They depend on the seed and on what is asked."""

    has_history = True
    """Whether a learner of this kind is ever given values to absorb."""

    def __init__(self, world: World) -> None:
        self._world, self._oracle = world, world.problem.oracle
        self._rng = np.random.default_rng([world.problem.seed, len(world.means)])

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        """Return a problem of single arms as one of this kind."""
        return problem

    @staticmethod
    def variants(world: World) -> Iterator[World]:
        """Yield the other forms that a world of this kind can have."""
        priced = replace(world.problem, costs=np.linspace(0.5, 2, len(world.means)))
        yield World(f"{world.title}, with unequal costs", priced, world.means)

    @staticmethod
    def endless(world: World) -> World:
        """Return a world whose values never run out."""
        return world

    def can_answer(self, seen: Stats, pulls: int) -> bool:
        """Whether a study would ask the learner for its answer."""
        return bool(seen.counts.all())

    def split(self, asked: Any) -> tuple[Any, Any]:
        """Return a round's decisions, if it has any, and its counts. Raise for another form."""
        return None, asked

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        """Return a round's values, in the form that the feedback has."""
        arms = np.repeat(np.arange(len(counts)), counts)
        return Stats.of(len(counts), arms, self._draw(self._world.means[arms]))

    def history(self) -> Stats:
        """Return a few values of every arm that nobody asked for."""
        return self.measure(None, np.full(self._oracle.size, 3))

    def _draw(self, means: Floats) -> Floats:
        if self._world.coins:
            return (self._rng.random(len(means)) < means).astype(float)
        return self._rng.normal(means, _SIGMA)


class CaseSampler(Sampler):
    """Each finite list's average is exactly the arm's mean."""

    has_history = False

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._taken = np.zeros(len(world.means), np.int64)
        self._table: Floats | None = None
        if (cases := world.problem.cases) and not cases.sampled:
            shocks = self._rng.normal(0, _SIGMA, (len(world.means), _LIST_LENGTH))
            table = world.means[:, None] + shocks - shocks.mean(axis=1, keepdims=True)
            ones = np.arange(_LIST_LENGTH) < np.round(world.means * _LIST_LENGTH)[:, None]
            self._table = self._rng.permuted(ones * 1.0, axis=1) if world.coins else table

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        return replace(problem, cases=_one_list(problem.oracle.size, _LIST_LENGTH))

    @staticmethod
    def variants(world: World) -> Iterator[World]:
        yield from Sampler.variants(world)
        yield CaseSampler.endless(world)

    @staticmethod
    def endless(world: World) -> World:
        lists = _one_list(len(world.means), math.inf)
        return World(f"{world.title}, on seeds", replace(world.problem, cases=lists), world.means)

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        arms = np.repeat(np.arange(len(counts)), counts)
        cases = self._taken[arms] + np.arange(len(arms)) - (counts.cumsum() - counts)[arms]
        self._taken += counts
        if self._table is None:
            return CaseValues.grouped(counts, self._draw(self._world.means[arms]))
        return CaseValues.grouped(counts, self._table[arms, cases])


class PartsSampler(Sampler):
    """A pull gives a value for each arm of a decision, and costs 1."""

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        return replace(problem, costs=np.zeros(problem.oracle.size), base_cost=1.0)

    @staticmethod
    def variants(world: World) -> Iterator[World]:
        return iter(())

    def split(self, asked: Any) -> tuple[Any, Any]:
        if not isinstance(asked, Probes):
            raise TypeError("cpe.learners.Probes")
        return asked.decisions, asked.counts

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        rows = np.repeat(np.arange(len(counts)), counts)
        parts = self._draw(self._world.means[entries(decisions, rows)[1]])
        return Readings.of_parts(decisions, rows, parts)

    def history(self) -> Stats:
        decisions = np.array([self._oracle.argmax(each) for each in np.eye(self._oracle.size)])
        decisions, repeats = np.unique(decisions, axis=0, return_counts=True)
        return self.measure(decisions, 3 * repeats)


class TotalSampler(PartsSampler):
    """A pull gives a decision's total."""

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        of_totals = None if problem.noise is None else noise.bind(Arms(["total"]))
        return replace(PartsSampler.adapted(problem, noise), noise=of_totals)

    def can_answer(self, seen: Stats, pulls: int) -> bool:
        return pulls > 0

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        rows = np.repeat(np.arange(len(counts)), counts)
        return Readings.of_totals(
            decisions, rows, self._draw((decisions @ self._world.means)[rows])
        )


SAMPLERS: dict[FeedbackKind, type[Sampler]] = {
    "arm": Sampler,
    "cases": CaseSampler,
    "decision": PartsSampler,
    "total": TotalSampler,
}


def easy_worlds(goal: Goal, feedback: FeedbackKind, seed: int) -> Iterator[World]:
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
    yield from SAMPLERS[feedback].variants(assignment)


def near_tie(feedback: FeedbackKind, seed: int) -> World:
    """Return two arms that no short run can tell apart, so that half of all guesses are wrong."""
    means = 0.5 + 1e-9 * np.roll([1, 0], seed)
    world = _world("a near tie of two arms", _pair(*means), "confidence", feedback, seed)
    return SAMPLERS[feedback].endless(world)


def _pair(first: float, second: float) -> Instance:
    return Instance(make_space("top_k", arms=["a", "b"], k=1), [first, second])


def _one_list(arms: int, length: float) -> CaseLists:
    zeros = np.zeros(arms, np.int64)
    return CaseLists(zeros, np.array([length], float), zeros[:1], sampled=math.isinf(length))


def _world(
    title: str,
    instance: Instance,
    goal: Goal,
    feedback: FeedbackKind,
    seed: int,
    coins: bool = False,
) -> World:
    oracle = Oracle(instance.space)
    noise: Noise = Bounded(0, 1) if coins else Gaussian(_SIGMA)
    problem = Problem(
        oracle=oracle,
        goal=goal,
        noise=None if goal == "budget" and coins else noise.bind(oracle.arms),
        delta=SURE,
        tolerance=0.0,
        budget=_BUDGET_AN_ARM * oracle.size if goal == "budget" else None,
        costs=np.ones(oracle.size),
        seed=seed,
        feedback=feedback,
    )
    problem = SAMPLERS[feedback].adapted(problem, noise)
    return World(f"{title} ({goal=}, {feedback=})", problem, instance.means.array, coins)
