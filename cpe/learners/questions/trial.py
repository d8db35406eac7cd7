"""Bets on an answer that is held, in which the errors of a total's arms add in squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.learners.questions.bets import ValueBets
from cpe.questions.base import Answer

# No guarantee depends on these. Each bettor stakes a multiple of what the plan suggests.
BOLDNESS = np.array([1.5, 0.9, 0.5, 0.2])
_CAPITALS = np.log([0.25, 0.45, 0.22, 0.08])


@dataclass(frozen=True, eq=False)
class ClaimBets:
    """An answer whose claims were fixed before any value that is bet on here.

    Attributes:
        answer: The answer.
        threshold: The log-evidence that refutes one condition.
        bets: For each score, the bets so far. An arm takes a round's whole stake, or none of it.
        totals: For each score, the sum of the rounds' planned stakes.
        stakes: For each score, the planned stake of the round under way.
        joining: For each score, the arms that take it.
    """

    answer: Answer
    threshold: float
    bets: tuple[ValueBets, ...]
    totals: Floats
    stakes: Floats
    joining: Mask

    @classmethod
    def open(cls, answer: Answer, level: float, scores: int, size: int) -> ClaimBets:
        """Return a trial that proves a wrong answer with a chance of at most `level`."""
        # The difference behind a verdict is reported, so both of its ends must hold.
        tests = max(len(claim.conditions) for claim in answer.claims) + (answer.verdict is not None)
        bets, zeros = (ValueBets.none(len(BOLDNESS), size),) * scores, np.zeros(scores)
        threshold = float(np.log(tests) - np.log(level))
        return cls(answer, threshold, bets, zeros, zeros, np.zeros((scores, size), bool))

    def bounds(self, score: int, over: Mask, ends: Floats) -> tuple[Floats, Floats]:
        """Return weights and a margin for each bettor, which bound a rival's lead from above.

        Args:
            score: The score.
            over: The arms that the lead is over.
            ends: Lower bounds on those, and upper bounds on the others. They stand in for an arm
                in the rounds that it sat out.
        """
        bets, totals = self.bets[score], BOLDNESS * self.totals[score]
        gains = np.where(over, bets.rising.gains, -bets.falling.gains)
        missed = totals[:, None] - bets.rising.stakes
        missed[missed < 1e-12 * totals[:, None]] = 0
        return (gains + missed * ends) / totals[:, None], (self.threshold - _CAPITALS) / totals
