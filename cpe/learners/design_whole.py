"""The default learner of whole decisions at a fixed budget."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cpe.core.errors import InputError
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.common.allocation import Caution
from cpe.learners.common.rivals import Rivals
from cpe.learners.common.whole.learner import WholeLearner
from cpe.learners.common.whole.planner import Pool, ProbePlanner
from cpe.learners.feedback import Probes, Readings

_GROWTH = 0.2
_CAUTION = Caution(shift=0.0, floor=2.0)


class WholeDesign(WholeLearner):
    """Spend a fixed budget on the whole decisions that best tell the leader from its rivals.

    It pulls a few decisions that are enough to compare all, then adds a fifth in each round, and
    returns the best under a fit of all pulls. This is a heuristic: it has no proven error bound.
    With `noise=`, the result's `gap_bound` is proven all the same.
    """

    goals = ("budget",)

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.rivals = Rivals.none(problem.oracle.size)
        self.left = float(problem.budget or 0)

    def ask(self) -> Probes | None:
        problem, record = self.problem, self.record
        if (first := self._first_pulls()) is not None:
            if self.left < (least := float(problem.prices(first.decisions).sum())):
                raise InputError(
                    f"budget must be at least {least:g}, to pull the {len(first.counts)} decisions "
                    f"that are needed to compare all; got {self.left:g}"
                )
            return first
        prices = problem.prices(self.essentials)
        price = float(max(_GROWTH * record.spent, prices.sum() / 2, prices.max()))
        if self.left < 1.5 * price:
            price = self.left
        if price < prices.min():
            return None
        self.rivals.follow(problem.oracle.good_leader(record.means))
        planner = ProbePlanner(record, self.rivals, self.pool, self.essentials, price)
        if not self.rivals.count:
            return None
        planner.plan(_CAUTION)
        counts, self.pool = planner.counts(price), planner.pool
        return Probes(self.pool.decisions[counts > 0], counts[counts > 0]) if counts.any() else None

    def tell(self, batch: Stats) -> None:
        assert isinstance(batch, Readings)
        self.absorb(batch)
        self.left -= float(self.problem.prices(batch.decisions)[batch.rows].sum())

    def absorb(self, history: Stats) -> None:
        assert isinstance(history, Readings)
        super().absorb(history)
        self.record = self.record.plus(history)

    def state(self) -> dict[str, Any]:
        return {
            "left": self.left,
            "rivals": self.rivals.snapshot(),
            "record": self.record.snapshot(),
            "pool": self.pool.snapshot(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.left, self.rivals = state["left"], Rivals.restored(state["rivals"])
        self.record, self.pool = self.record.restored(state["record"]), Pool.restored(state["pool"])
