"""One learner's run, behind the edge that hides fixed arms and the direction of the goal."""

from __future__ import annotations

import copy

import numpy as np

from cpe.arrays import Ints
from cpe.errors import Error
from cpe.learners.base import Learner, Problem
from cpe.stats import Stats
from cpe.studies.settings import Settings

_MOST_EMPTY_ROUNDS = 1000
"""Beyond one for each arm."""


class Idle(Learner):
    """Asks for nothing, and certifies what the values at hand are enough for."""

    def ask(self) -> None:
        problem = self.problem
        if not problem.oracle.size:
            self.certified = True
        elif problem.goal == "confidence" and problem.noise and self.stats.counts.all():
            self.certified = self.gap_bound(self.best(self.stats), self.stats) <= problem.tolerance


class Adapter:
    """A started learner. It takes and gives arrays over all arms, in the user's units.

    Attributes:
        learner: The learner.
        steps: How often `step` has returned.
        last: The arguments of the last `step`, from which a stored study replays it.
    """

    def __init__(
        self, settings: Settings, learner: Learner, budget: float | None, delta_spent: float
    ) -> None:
        self._oracle = oracle = settings.oracle
        self._minimize = settings.minimize
        self._hides = oracle.size < len(oracle.shown)
        noise = None if settings.noise is None else settings.gate[oracle.shown]
        self.problem = Problem(
            oracle=oracle,
            goal=settings.goal,
            noise=-noise if noise and settings.minimize else noise,
            delta=settings.delta,
            tolerance=settings.tolerance,
            budget=budget,
            costs=settings.costs[oracle.shown],
            seed=settings.seed or 0,
            delta_spent=delta_spent,
        )
        self.steps = 0
        self.last: tuple[Stats | None, Stats | None] = None, None
        self.learner = copy.deepcopy(learner) if oracle.size else Idle()
        self.learner.start(self.problem)

    def view(self, stats: Stats) -> Stats:
        """Return statistics as the learner sees them."""
        stats = stats[self._oracle.shown] if self._hides else stats
        return -stats if self._minimize else stats

    def step(self, told: Stats | None, absorbed: Stats | None) -> Ints | None:
        """Tell the last round, absorb other values, and return the next round's counts."""
        if told is not None:
            self.learner.tell(self.view(told))
        if absorbed is not None:
            self.learner.absorb(self.view(absorbed))
        counts = self._ask()
        self.steps += 1
        self.last = told, absorbed
        if counts is None or not self._hides:
            return counts
        wide = np.zeros(len(self._oracle.shown), np.int64)
        wide[self._oracle.shown] = counts
        return wide

    def _ask(self) -> Ints | None:
        size = self._oracle.size
        for _ in range(size + _MOST_EMPTY_ROUNDS):
            asked = self.learner.ask()
            if asked is None:
                return None
            counts = np.asarray(asked)
            if counts.shape != (size,) or counts.dtype.kind not in "biu" or counts.min() < 0:
                raise self._broken(f"{asked!r}, not {size:,} whole numbers of at least 0")
            if np.count_nonzero(counts):
                return counts.astype(np.int64)
            self.learner.tell(Stats.empty(size))
        raise self._broken("no pull, again and again; it must return None when it has finished")

    def _broken(self, answer: str) -> Error:
        return Error(f"{type(self.learner).__name__}.ask returned {answer}")
