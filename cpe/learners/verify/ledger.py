"""The evidence against every decision at once.

docs/explanation/guarantees.md proves what it is worth.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask

_NOISELESS = 1e-13
"""An arm with less than this part of the largest noise needs no bettor on its own scale."""


@dataclass(eq=False)
class Ledger:
    """The accounts of bettors who bet, in each round, that its leader beats every rival.

    A bettor's log-capital against a decision is a sum over the arms, so the oracle can
    find the decision with the least. The evidence is the sum of all bettors' capitals.

    Attributes:
        edges: The gap, tolerance included, that each bettor's stakes are sized for.
        priors: The log of each bettor's starting capital. The capitals sum to 1.
        bases: Each bettor's log-evidence against the empty set of arms.
        slopes: By bettor and arm, what holding the arm adds to that.
        turnover: The total size of each bettor's gains and losses, which bounds their rounding.
        streaks: Each bettor's total stake since the leader last changed.
        threshold: The log-evidence that refutes a decision: minus the log of the level.
    """

    edges: Floats
    priors: Floats
    bases: Floats
    slopes: Floats
    turnover: Floats
    streaks: Floats
    threshold: float

    @classmethod
    def open(cls, sigmas: Floats, tolerance: float, threshold: float) -> Ledger:
        """Return a ledger with no bet yet, for arms of these noise scales."""
        # The higher the threshold, the more a stake that is slightly off loses.
        step = min(np.log(2), 1.6 / np.sqrt(threshold))
        quietest = float(sigmas[sigmas >= _NOISELESS * sigmas.max()].min())
        finest = min(1e-5 * float(np.quantile(sigmas, 0.1)), 1e-3 * quietest)
        low = np.log(max(tolerance / 4, finest))
        high = np.log(max(32 * float(sigmas.max()), 16 * tolerance))
        edges = np.exp(np.arange(low, high + step, step))
        shares = _starting_capital(edges, float(np.sqrt(np.mean(sigmas**2))), tolerance)
        return cls.blank(edges, np.log(shares), len(sigmas), threshold)

    @classmethod
    def blank(cls, edges: Floats, priors: Floats, size: int, threshold: float) -> Ledger:
        """Return a ledger with no bet yet, for these bettors and `size` arms."""
        bases, turnover, streaks = np.zeros((3, len(edges)))
        return cls(edges, priors, bases, np.zeros((len(edges), size)), turnover, streaks, threshold)

    def snapshot(self) -> dict[str, Any]:
        """Return the state as plain data. The keys are part of the file format."""
        bettors = self.turnover > 0
        slopes = self.slopes[bettors]
        arms = slopes.any(axis=0)
        return {
            "edges": self.edges,
            "priors": self.priors,
            "bases": self.bases,
            "sloped": arms,
            "slopes": slopes[:, arms],
            "turnover": self.turnover,
            "streaks": self.streaks,
            "threshold": self.threshold,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Ledger:
        """Return what `snapshot` described."""
        slopes = np.zeros((len(state["edges"]), len(state["sloped"])))
        slopes[np.ix_(state["turnover"] > 0, state["sloped"])] = state["slopes"]
        return cls(
            state["edges"],
            state["priors"],
            state["bases"],
            slopes,
            state["turnover"],
            state["streaks"],
            state["threshold"],
        )

    def record(
        self, stakes: Floats, leader: Mask, pulled: Mask, evidence: Floats, first: int = 0
    ) -> None:
        """Add a round's `evidence`: a column for each pulled arm, a row from bettor `first` on."""
        bettors, held = slice(first, first + len(stakes)), leader[pulled]
        self.streaks[bettors] += stakes
        self.bases[bettors] += evidence @ held.astype(float)
        self.turnover[bettors] += np.abs(evidence).sum(axis=1)
        arms = slice(None) if len(held) == len(pulled) else np.flatnonzero(pulled)
        self.slopes[bettors, arms] += evidence * (1.0 - 2.0 * held)

    def close(self, leader: Mask, arms: Mask) -> None:
        """Forget the slopes of `arms`. The ledger then only speaks of rivals that agree on them."""
        if arms.any():
            betting = self.turnover > 0
            self.bases[betting] += self.slopes[np.ix_(betting, arms & leader)].sum(axis=1)
            self.slopes[np.ix_(betting, arms)] = 0

    def linear(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return offsets and slopes: `offsets + slopes @ rival` is each bettor's log-capital.

        The offsets give up what rounding could have added. The slopes are the ledger's own.
        """
        earned = self.bases - 1e-13 * self.turnover
        return self.priors + tolerance * self.streaks + earned, self.slopes

    def lacking(self, capitals: Floats) -> Floats:
        """Return the log-evidence that is still needed, for each row of log-capitals."""
        return np.maximum(self.threshold - log_total(capitals), 0.0)


def log_total(logs: Floats) -> Floats:
    """Return the log of the sum of the exponentials, along the last axis."""
    total: Floats = np.logaddexp.reduce(logs, axis=-1)
    return total


def shares_of(logs: Floats) -> Floats:
    """Return each bettor's part of the whole capital, given the log-capitals."""
    shares = np.exp(logs - logs.max())
    return np.asarray(shares / shares.sum())


def _starting_capital(edges: Floats, sigma: float, tolerance: float) -> Floats:
    """Share a capital of 1 by how likely each edge is to be the hardest. Any shares are valid.

    The log of the edge is taken as logistic around sigma/7, a gap that takes some hundreds
    of pulls an arm. A tolerance makes all smaller gaps alike, so their share gathers near half
    of it: about what is left once the leader's own regret is paid.
    """
    bounds = edges * np.sqrt(edges[1] / edges[0])
    shares = np.diff(bounds / (bounds + sigma / 7), prepend=0.0)
    within = edges < 2 * tolerance
    if within.any():
        near = np.exp(-2 * np.log(edges / (0.45 * tolerance)) ** 2)
        shares = np.where(within, 0, shares) + shares[within].sum() * near / near.sum()
    spread: Floats = 0.9 * shares / shares.sum() + 0.1 / len(shares)
    return spread
