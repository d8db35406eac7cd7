"""What Figure 1 and CSAR share: K phases, each of which retires one arm."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Goal, Learner, Problem, StatefulLearner

_LARGEST_BUDGET = 1e12
"""In pulls of the cheapest arm. Up to here, rounding cannot move a phase's length by a pull."""


def spare_budget(learner: Learner, *, may_be_zero: bool) -> float:
    """Return the budget beyond one pull of each arm, or refuse a budget that is out of range."""
    problem = learner.problem
    budget, sweep = problem.budget or 0.0, math.fsum(problem.costs)
    spare = 0.0 if math.isclose(budget, sweep, rel_tol=1e-12) else budget - sweep
    most = _LARGEST_BUDGET * problem.costs.min()
    if spare < 0 or budget > most or not (spare or may_be_zero):
        least = f"at least {sweep:,.15g}" if may_be_zero else f"more than {sweep:,.15g}"
        if (problem.costs == 1).all() and not may_be_zero:
            least = f"at least {sweep + 1:,.0f}"
        raise InputError(
            f"{type(learner).__name__} needs a budget of {least} and at most {most:.3g} for the "
            f"{problem.oracle.size:,} arms on which decisions differ; it has {budget:,.15g}"
        )
    return spare


def phase_lengths(spare: float, costs: Floats) -> Ints:
    """Return n_k, the pulls that each active arm has by the end of phase k.

    At unit costs this is the paper's ⌈(n − K)/(H_K·(K + 1 − k))⌉, where H_K is the harmonic
    number. With other costs it allows for the worst case, in which the costliest arms stay
    active the longest.
    """
    active = np.arange(len(costs), 0, -1)
    lengths = spare / (math.fsum(np.sort(costs) / active) * active)
    # Rounding must not lift a whole number to the next one.
    return np.ceil(lengths * (1 - 1e-14)).astype(np.int64)


class PhasedLearner(StatefulLearner):
    """Pulls the active arms evenly, and lets a subclass retire one of them after each phase.

    Imported history sharpens the means, and leaves the phases' lengths as they are.

    Attributes:
        pulled: How often each active arm has been pulled.
        active: The arms that are still pulled, K_k.
        accepted: The retired arms that were judged to be in the best decision.
    """

    goals: ClassVar[tuple[Goal, ...]] = ("budget",)
    pulled: Saved[int]
    active: Saved[Mask]
    accepted: Saved[Mask]

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self._lengths = phase_lengths(spare_budget(self, may_be_zero=False), problem.costs)
        self.pulled = 0
        self.active = np.ones(problem.oracle.size, bool)
        self.accepted = np.zeros(problem.oracle.size, bool)

    def ask(self) -> Ints | None:
        while self.active.any():
            if self._length > self.pulled:
                return (self._length - self.pulled) * self.active.astype(np.int64)
            arm, leader = self.retire(self.stats.means)
            retired = np.arange(len(leader)) == arm
            self.active, self.accepted = self.active & ~retired, self.accepted | (retired & leader)
        return None

    def tell(self, batch: Stats) -> None:
        super().tell(batch)
        self.pulled = self._length

    @abstractmethod
    def retire(self, means: Floats) -> tuple[int, Mask]:
        """Return the active arm to retire, and the decision that says whether to accept it."""

    @property
    def _length(self) -> int:
        return int(self._lengths[np.count_nonzero(~self.active)])
