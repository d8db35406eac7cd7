"""The default question."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cpe.core.arrays import Mask
from cpe.questions.base import Answer, Estimates, OneDecision, to_within
from cpe.questions.ranking import Ranking
from cpe.spaces.oracle import Oracle


@dataclass(frozen=True)
class Best(OneDecision):
    """The decision with the best total, among those that meet the limits; or None if none does."""

    takes_limits = True

    def listed(self, oracle: Oracle) -> Mask | None:
        return Ranking(1).listed(oracle)

    def answer(self, estimates: Estimates) -> Answer:
        return Ranking(1).answer(estimates)

    def promise(self, tolerance: Any) -> str:
        return f"No decision that meets the limits is better{to_within(tolerance)}."
