"""The default learner for a fixed budget."""

from __future__ import annotations

from cpe.core.arrays import Ints
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.feedback import Probes
from cpe.learners.models.learner import ModelLearner


class Design(ModelLearner):
    """Spend a fixed budget on the pulls that best tell the leader from its rivals.

    It serves every kind of feedback, and returns the best decision by its estimates. This is a
    heuristic: it has no proven error bound. With `noise=`, the result's `gap_bound` is proven
    all the same.
    """

    goals = ("budget",)
    state_version = 3
    left: Saved[float]

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.left = float(problem.budget or 0)

    def ask(self) -> Ints | Probes | None:
        return self.model.spend(self.rivals, self.left)

    def tell(self, batch: Stats) -> None:
        self.left -= self.model.price(batch)
        self.model.add(batch)

    def refund(self, amount: float) -> None:
        self.left += amount
