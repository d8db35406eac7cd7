"""The fixed-budget learner: Gabillon et al. (2016), Figures 1 and 5."""

from __future__ import annotations

import time

from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.complexities.search import simplest_arm
from cpe.core.arrays import Floats, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.deadlines import Deadline
from cpe.learners.base import Problem
from cpe.learners.papers.phases import PhasedLearner


class GabillonBudget(PhasedLearner):
    """Figure 1 of Gabillon et al. (2016), `algorithm="gabillon"` with a budget.

    In phase k of K, pull each active arm until it has n_k values, and then retire the active
    arm with the largest empirical simplicity Ĝ_i. Return the empirical best decision. The
    learner never spends more than the budget, and `cpe.error_bound` bounds its error.

    Args:
        accept_reject: Follow Figure 5 instead. An arm is accepted if it is in the empirical
            best decision when it retires, and the accepted arms are the answer.
        time_limit: The seconds that the whole run may spend on finding the simplest arms, or
            None for no limit. A phase may use half of what is left, and after that goes by
            bounds on Ĝ_i. The result's notes say if that happened.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> cpe.explore(space, source, budget=100, algorithm=GabillonBudget(), seed=0).best
        frozenset({'c'})
    """

    seconds: Saved[float]
    unproven: Saved[int]

    def __init__(self, accept_reject: bool = False, time_limit: float | None = 60.0) -> None:
        Deadline(time_limit)  # Refuses a bad limit now, and not after the first pulls.
        self.accept_reject = accept_reject
        self.time_limit = time_limit

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self._facts = SpaceFacts(problem.oracle)
        self.seconds = 0.0
        self.unproven = 0

    def retire(self, means: Floats) -> tuple[int, Mask]:
        oracle, began = self.problem.oracle, time.monotonic()
        allowed = None if self.time_limit is None else max(self.time_limit - self.seconds, 0) / 2
        simplest, proven = simplest_arm(oracle, means, self.active, allowed, self._facts)
        self.seconds += time.monotonic() - began
        self.unproven += not proven
        return simplest, oracle.argmax(means)

    def best(self, seen: Stats) -> Mask:
        if self._figure_5_ended and self.problem.oracle.contains(self.accepted):
            return self.accepted
        return super().best(seen)

    def notes(self) -> list[str]:
        notes = []
        if self.unproven:
            notes.append(
                f"The time limit of {self.time_limit:g} s cut the search for the simplest arm "
                f"short in {self.unproven:,} of {len(self.active):,} phases, so Theorem 1 may "
                "not apply; raise it with cpe.GabillonBudget(time_limit=...)."
            )
        if self._figure_5_ended and not self.problem.oracle.contains(self.accepted):
            notes.append(
                "The accepted arms are not a decision, so the answer is the empirical best; "
                "the budget is probably too small."
            )
        return notes

    @property
    def _figure_5_ended(self) -> bool:
        return self.accept_reject and not self.active.any()
