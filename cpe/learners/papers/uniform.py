"""Uniform sampling: the baseline of both papers."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Goal, Learner, Problem
from cpe.learners.papers.intervals import IntervalLearner
from cpe.learners.papers.phases import spare_budget


class Uniform(IntervalLearner):
    """Pulls every arm equally often, `algorithm="uniform"`.

    With a budget, it spends all of it in one round, arm after arm, and returns the empirical
    best. For fixed confidence, it stops by the radii and the rule of Figure 2 of Gabillon et
    al. (2016), so the two differ only in where the pulls go.

    Args:
        batch: The share by which each round of a fixed-confidence run raises the counts. At
            0 a round pulls each arm once.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> cpe.explore(space, source, budget=100, algorithm=Uniform(), seed=0).counts
        {'a': 34, 'b': 33, 'c': 33}
    """

    goals: ClassVar[tuple[Goal, ...]] = ("confidence", "budget")
    spent: Saved[bool]

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.spent = False
        if problem.goal == "budget":
            sweeps, rest = divmod(spare_budget(self, may_be_zero=True), problem.costs.sum())
            self._whole_budget: Ints = 1 + int(sweeps) + (problem.costs.cumsum() <= rest)

    def ask(self) -> Ints | None:
        if self.problem.goal == "confidence":
            return super().ask()
        return None if self.spent else self._whole_budget

    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        fewest = int(self.stats.counts.min())
        return np.maximum(fewest + self.step(fewest) - self.stats.counts, 0)

    def tell(self, batch: Stats) -> None:
        super().tell(batch)
        self.spent = True

    def radii(self, seen: Stats) -> Floats:
        if self.problem.goal == "confidence":
            return super().radii(seen)
        return Learner.radii(self, seen)
