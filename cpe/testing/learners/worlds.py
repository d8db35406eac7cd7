"""Small problems with known means, which answer a learner's requests as a study would."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.labels import Arms
from cpe.core.stats import Stats
from cpe.learners.base import Goal, Problem
from cpe.learners.feedback import CaseLists, CaseValues, FeedbackKind, Probes, Readings, entries
from cpe.noise import Bounded, Gaussian, Noise
from cpe.spaces.base import DecisionSpace
from cpe.spaces.derived import lead
from cpe.spaces.oracle import Oracle
from cpe.spaces.registry import make_space

SURE = 1e-7
"""A delta so small that a single broken promise is a fault."""

_SIGMA = 0.1
_BUDGET_AN_ARM = 200
_LIST_LENGTH = 300


@dataclass(eq=False)
class World:
    """A problem of single arms, and the truth that a learner does not see.

    Each other kind of feedback has a subclass. A copy by `replace` starts its values afresh.

    Attributes:
        title: What an error message calls it.
        problem: What the learner is given.
        means: The true means.
        coins: Whether values are 0 or 1. Otherwise they are normal.
        has_history: Whether a learner of this kind is ever given values to absorb.
    """

    title: str
    problem: Problem
    means: Floats
    coins: bool = False
    has_history = True

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng([self.problem.seed, len(self.means)])

    def gap(self, decision: Mask) -> float:
        """Return how far a decision is from the best."""
        return lead(self.means, self.problem.oracle.argmax(self.means), decision)

    def changed(self, how: str, **changes: Any) -> World:
        """Return this world with other attributes of its problem."""
        return replace(self, title=f"{self.title}, {how}", problem=replace(self.problem, **changes))

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        """Return a problem of single arms as one of this kind."""
        return problem

    def variants(self) -> list[World]:
        """Return the other forms that a world of this kind can have."""
        return [self.changed("with unequal costs", costs=np.linspace(0.5, 2, len(self.means)))]

    def endless(self) -> World:
        """Return this world with values that never run out."""
        return self

    def can_answer(self, seen: Stats, pulls: int) -> bool:
        """Whether a study would ask the learner for its answer."""
        return bool(seen.counts.all())

    def split(self, asked: Any) -> tuple[Any, Any]:
        """Return a round's decisions, if it has any, and its counts. Raise for another form."""
        return None, asked

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        """Return a round's values, in the form that the feedback has."""
        arms = np.repeat(np.arange(len(counts)), counts)
        return Stats.of(len(counts), arms, self._draw(self.means[arms]))

    def history(self) -> Stats:
        """Return a few values of every arm that nobody asked for."""
        return self.measure(None, np.full(len(self.means), 3))

    def _draw(self, means: Floats) -> Floats:
        if self.coins:
            return (self._rng.random(len(means)) < means).astype(float)
        return self._rng.normal(means, _SIGMA)


class CaseWorld(World):
    """Each finite list's average is exactly the arm's mean."""

    has_history = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._taken = np.zeros(len(self.means), np.int64)
        self._table: Floats | None = None
        if (cases := self.problem.cases) and not cases.sampled:
            shocks = self._rng.normal(0, _SIGMA, (len(self.means), _LIST_LENGTH))
            table = self.means[:, None] + shocks - shocks.mean(axis=1, keepdims=True)
            ones = np.arange(_LIST_LENGTH) < np.round(self.means * _LIST_LENGTH)[:, None]
            self._table = self._rng.permuted(ones * 1.0, axis=1) if self.coins else table

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        return replace(problem, cases=_one_list(problem.oracle.size, _LIST_LENGTH))

    def variants(self) -> list[World]:
        return [*super().variants(), self.endless()]

    def endless(self) -> World:
        return self.changed("on seeds", cases=_one_list(len(self.means), math.inf))

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        arms = np.repeat(np.arange(len(counts)), counts)
        cases = self._taken[arms] + np.arange(len(arms)) - (counts.cumsum() - counts)[arms]
        self._taken += counts
        if self._table is None:
            return CaseValues.grouped(counts, self._draw(self.means[arms]))
        return CaseValues.grouped(counts, self._table[arms, cases])


class PartsWorld(World):
    """A pull gives a value for each arm of a decision, and costs 1."""

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        return replace(problem, costs=np.zeros(problem.oracle.size), base_cost=1.0)

    def variants(self) -> list[World]:
        return []

    def split(self, asked: Any) -> tuple[Any, Any]:
        if not isinstance(asked, Probes):
            raise TypeError("cpe.learners.Probes")
        return asked.decisions, asked.counts

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        rows = np.repeat(np.arange(len(counts)), counts)
        parts = self._draw(self.means[entries(decisions, rows)[1]])
        return Readings.of_parts(decisions, rows, parts)

    def history(self) -> Stats:
        holders = [self.problem.oracle.argmax(each) for each in np.eye(len(self.means))]
        decisions, repeats = np.unique(holders, axis=0, return_counts=True)
        return self.measure(decisions, 3 * repeats)


class TotalWorld(PartsWorld):
    """A pull gives a decision's total."""

    @staticmethod
    def adapted(problem: Problem, noise: Noise) -> Problem:
        of_totals = None if problem.noise is None else noise.bind(Arms(["total"]))
        return replace(PartsWorld.adapted(problem, noise), noise=of_totals)

    def can_answer(self, seen: Stats, pulls: int) -> bool:
        return pulls > 0

    def measure(self, decisions: Any, counts: Ints) -> Stats:
        rows = np.repeat(np.arange(len(counts)), counts)
        return Readings.of_totals(decisions, rows, self._draw((decisions @ self.means)[rows]))


_WORLDS: dict[FeedbackKind, type[World]] = {
    "arm": World,
    "cases": CaseWorld,
    "decision": PartsWorld,
    "total": TotalWorld,
}


def easy_worlds(goal: Goal, feedback: FeedbackKind, seed: int) -> list[World]:
    """Return problems that any working learner solves in few pulls."""
    build = partial(_world, goal, feedback, seed)
    assignments = make_space("assignment", pairs=list(product("ab", "xyz")))
    uneven = make_space("enumerated", decisions=[[], ["a"], ["b", "c"], ["a", "c", "d"]])
    pair = build("the better of two arms", _pair(), [0.2, 0.4])
    assignment = build("an assignment", assignments, [0.3, 0.1, 0.9, 0.2, 0.6, 0.4])
    unequal = build("decisions of unequal sizes", uneven, [0.3, -0.5, 0.6, -0.3])
    worlds = [pair, assignment, unequal, build("two coins", _pair(), [0.9, 0.1], coins=True)]
    if goal == "confidence":
        tied = replace(pair, means=np.array([0.5, 0.5]))
        worlds.append(tied.changed("tied, with a tolerance", tolerance=0.2))
    return worlds + assignment.variants()


def near_tie(feedback: FeedbackKind, seed: int) -> World:
    """Return two arms that no short run can tell apart, so that half of all guesses are wrong."""
    means = (0.5 + 1e-9 * np.roll([1, 0], seed)).tolist()
    return _world("confidence", feedback, seed, "a near tie of two arms", _pair(), means).endless()


def _pair() -> DecisionSpace:
    return make_space("top_k", arms=["a", "b"], k=1)


def _one_list(arms: int, length: float) -> CaseLists:
    zeros = np.zeros(arms, np.int64)
    return CaseLists(zeros, np.array([length], float), zeros[:1], sampled=math.isinf(length))


def _world(
    goal: Goal,
    feedback: FeedbackKind,
    seed: int,
    title: str,
    space: DecisionSpace,
    means: list[float],
    coins: bool = False,
) -> World:
    oracle, kind = Oracle(space), _WORLDS[feedback]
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
    title = f"{title} ({goal=}, {feedback=})"
    return kind(title, kind.adapted(problem, noise), np.array(means), coins)
