"""Bets on fresh values of single arms. docs/explanation/proof-questions.md has the proof.

They give narrower bounds than a model's intervals, since each side has a level of its own.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.stats import Stats
from cpe.learners.betting.ledger import log_total
from cpe.learners.lost import LostValues
from cpe.noise.scaled import scaled
from cpe.questions.base import Answer

EDGES = 4.0 * 0.4 ** np.arange(11)
"""Each bettor's bet on a fresh value, in units of one over its standard deviation. Any is valid."""

_LIKELY_EDGE = 0.25

BOLDNESS = np.array([1.5, 0.9, 0.5, 0.2])
"""The multiple of the planned stake that each bettor of a trial makes. Any is valid."""

_TRIAL_CAPITALS = np.log([0.25, 0.45, 0.22, 0.08])


class Winnings(NamedTuple):
    """By bettor and arm, exp(gains − stakes·mean) is a supermartingale that starts at 1."""

    gains: Floats
    stakes: Floats

    @classmethod
    def none(cls, bettors: int, size: int) -> Winnings:
        """Return the accounts before any bet."""
        return cls(np.zeros((bettors, size)), np.zeros((bettors, size)))

    def after(
        self, lost: LostValues, before: Stats, batch: Stats, sign: float, stakes: Floats, by: Floats
    ) -> Winnings:
        """Bet on a round's signed means. Bettor j stakes `stakes[j]` times `by[i]` on arm i."""
        arms, signs = (batch.counts > 0) & (by > 0), np.full(len(by), sign)
        if not (arms.any() and stakes.any()):
            return self
        batch, scale = lost.conceded(batch, signs, before), (by[arms], 0 * by[arms])
        evidence = scaled(lost.noise[arms], *scale).evidence(
            stakes, signs[arms], before[arms].scaled(*scale), batch[arms].scaled(*scale)
        )
        gains = self.gains.copy()
        gains[:, arms] += evidence
        return Winnings(gains, self.stakes + np.outer(stakes, by * arms))

    def least(self, capitals: Floats, threshold: float) -> Floats:
        """Return for each arm a mean below which the bettors' capital is above the threshold.

        The log of the capital is convex in the mean, so Newton's steps never pass the root.
        """
        ends, arms = np.full(self.gains.shape[1], -np.inf), self.stakes.all(axis=0)
        logs, stakes = capitals + self.gains[:, arms] - threshold, self.stakes[:, arms]
        means = (logs / stakes).max(axis=0)
        for _ in range(2):
            parts = np.exp(np.minimum(logs - stakes * means, 1))
            total = parts.sum(axis=0)
            means += total * np.log(total) / (parts * stakes).sum(axis=0)
        ends[arms] = means
        return ends


def capitals_for(odds: Floats) -> Floats:
    """Return the logs of capitals that sum to 1, most of it where the odds are near 1."""
    logs = np.log(odds / (1 + odds) ** 2).ravel()
    return np.asarray(logs - log_total(logs))[:, None]


_CAPITALS = capitals_for(EDGES / _LIKELY_EDGE)


@dataclass(frozen=True, eq=False)
class ValueBets:
    """Bets that each arm's mean is high, and that it is low, on fresh values."""

    rising: Winnings
    falling: Winnings

    @classmethod
    def none(cls, bettors: int, size: int) -> ValueBets:
        """Return the accounts before any bet."""
        return cls(Winnings.none(bettors, size), Winnings.none(bettors, size))

    def after(
        self, lost: LostValues, before: Stats, batch: Stats, stakes: Floats, by: Floats
    ) -> ValueBets:
        """Return the accounts after a round. The stakes are as for `Winnings.after`."""
        return ValueBets(
            self.rising.after(lost, before, batch, 1.0, stakes, by),
            self.falling.after(lost, before, batch, -1.0, stakes, by),
        )

    def ends(self, for_low: float, for_high: float) -> tuple[Floats, Floats]:
        """Return each arm's bounds, of which each fails with a chance of exp(−its threshold)."""
        return self.rising.least(_CAPITALS, for_low), -self.falling.least(_CAPITALS, for_high)


@dataclass(frozen=True, eq=False)
class ClaimBets:
    """A trial: bets on an answer whose claims were fixed before any value that is bet on here.

    The errors of a total's arms add in squares.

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
        return (gains + missed * ends) / totals[:, None], (
            self.threshold - _TRIAL_CAPITALS
        ) / totals
