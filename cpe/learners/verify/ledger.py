"""The evidence against every decision at once. docs/guarantees.md proves what it is worth."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.arrays import Floats, Mask


@dataclass(eq=False)
class Ledger:
    """The accounts of bettors who bet, in each round, that its leader beats every rival.

    A bettor's log-capital against a decision is a sum over the arms, so the oracle can
    find the decision with the least. The evidence is the sum of all bettors' capitals.

    Attributes:
        edges: The gap, tolerance included, that each bettor's stakes are sized for.
        priors: The log of each bettor's starting capital. The capitals sum to 1.
        holding: By bettor and arm, the log-evidence against decisions that hold the arm.
        lacking: The same against decisions that lack it.
        streaks: Each bettor's total stake since the leader last changed.
        threshold: The log-evidence that refutes a decision: minus the log of the level.
    """

    edges: Floats
    priors: Floats
    holding: Floats
    lacking: Floats
    streaks: Floats
    threshold: float

    @classmethod
    def open(cls, sigmas: Floats, tolerance: float, threshold: float) -> Ledger:
        """Return a ledger with no bet yet, for arms of these noise scales."""
        # The higher the threshold, the more a stake that is slightly off loses.
        step = min(np.log(2), 1.6 / np.sqrt(threshold))
        low = np.log(max(tolerance / 4, 1e-5 * float(np.quantile(sigmas, 0.1))))
        high = np.log(max(32 * float(sigmas.max()), 16 * tolerance))
        edges = np.exp(np.arange(low, high + step, step))
        shares = _starting_capital(edges, float(np.sqrt(np.mean(sigmas**2))), tolerance)
        holding, lacking = np.zeros((2, len(edges), len(sigmas)))
        return cls(edges, np.log(shares), holding, lacking, np.zeros(len(edges)), threshold)

    def snapshot(self) -> dict[str, Any]:
        """Return the state as plain data. The keys are part of the file format."""
        return {
            "edges": self.edges,
            "priors": self.priors,
            "holding": self.holding,
            "lacking": self.lacking,
            "streaks": self.streaks,
            "threshold": self.threshold,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Ledger:
        """Return what `snapshot` described."""
        return cls(
            state["edges"],
            state["priors"],
            state["holding"],
            state["lacking"],
            state["streaks"],
            state["threshold"],
        )

    def record(self, stakes: Floats, leader: Mask, pulled: Mask, evidence: Floats) -> None:
        """Add a round's `evidence`, which has a column for each pulled arm."""
        self.holding[:, pulled & ~leader] += evidence[:, ~leader[pulled]]
        self.lacking[:, pulled & leader] += evidence[:, leader[pulled]]
        self.streaks += stakes

    def linear(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return offsets and slopes: `offsets + slopes @ rival` is each bettor's log-capital.

        The offsets give up what rounding could have added.
        """
        rounding = 1e-13 * (np.abs(self.holding) + np.abs(self.lacking)).sum(axis=1)
        offsets = self.priors + tolerance * self.streaks + self.lacking.sum(axis=1) - rounding
        return offsets, self.holding - self.lacking


def log_total(logs: Floats) -> Floats:
    """Return the log of the sum of the exponentials, along the last axis."""
    total: Floats = np.logaddexp.reduce(logs, axis=-1)
    return total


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
