"""Settle arms: prove with the oracle that every rival that flips one is refuted."""

from __future__ import annotations

import numpy as np

from cpe.arrays import Floats, Ints, Mask
from cpe.learners.common.rivals import Rivals
from cpe.learners.verify.ledger import Ledger, log_total
from cpe.oracle import Oracle

_MOST_FAILURES = 16
_MOST_STEPS = 4
_BLENDS = np.linspace(0, 1, 17)[:, None]


class Certificate:
    """What a ledger proves about all the decisions that agree on the settled arms.

    For any distribution p over bettors, a rival's log-evidence is at least
    p·(their log-capitals) + entropy(p). That is linear in the rival, so one oracle call
    bounds it for all the rivals that flip an arm. The working set only saves calls.

    Args:
        oracle: The space.
        ledger: The evidence.
        rivals: The leader, the settled arms and the working set.
        tolerance: The gap that the leader is allowed.
    """

    def __init__(self, oracle: Oracle, ledger: Ledger, rivals: Rivals, tolerance: float) -> None:
        self.oracle, self.ledger, self.rivals = oracle, ledger, rivals
        self.offsets, self.slopes = ledger.linear(tolerance)

    def capitals(self, decisions: Mask) -> Floats:
        """Return each bettor's log-capital against one decision, or against each row."""
        return self.offsets + decisions @ self.slopes.T

    def known_capitals(self) -> Floats:
        """Return `capitals` for the working set, one rival a row."""
        return self.capitals(self.rivals.leader) - self.rivals.gaps(self.slopes).T

    def further_tolerance(self) -> float:
        """Return how much more tolerance would refute every rival now."""
        threshold, streaks = self.ledger.threshold, self.ledger.streaks
        if not streaks.any():
            return np.inf
        known = np.vstack([self.capitals(self.rivals.leader), self.known_capitals()]).min(axis=0)
        betting = np.flatnonzero(streaks)
        bettor = betting[np.argmin((threshold - known[betting]) / streaks[betting])]
        weakest = self.oracle.argmax_forced(
            self._weights(self.slopes[bettor]), *self.rivals.forcing
        )
        assert weakest is not None, "the leader respects the forcing"
        return max(float((threshold - self.capitals(weakest)[bettor]) / streaks[bettor]), 0.0)

    def settle(self, counts: Ints, bettors: Ints) -> None:
        """Settle what can be, from the least sampled arm up, and note who stands in the way.

        Args:
            counts: Each arm's pulls.
            bettors: Those worth a sweep over all arms, the smallest stakes first.
        """
        rivals, threshold = self.rivals, self.ledger.threshold
        capitals = self.known_capitals()
        evidence = log_total(capitals)
        blocked = rivals.flipped(evidence < threshold)
        if self.oracle.bounds_in_bulk and (~blocked & ~rivals.settled).sum() > 2 * len(bettors):
            for bettor in bettors.tolist():
                self._sweep(bettor)

        obstacles: list[Mask] = []
        candidates = np.flatnonzero(~blocked & ~rivals.settled)
        for arm in candidates[np.argsort(counts[candidates], kind="stable")].tolist():
            if blocked[arm]:
                continue
            known = rivals.rows[rivals.arms == arm]
            start = capitals[known[evidence[known].argmin()]] if len(known) else None
            obstacle = self._obstacle(arm, start)
            if obstacle is None:
                rivals.settled = rivals.settled | (np.arange(len(counts)) == arm)
                continue
            obstacles.append(obstacle)
            if len(obstacles) == _MOST_FAILURES:
                break
            if log_total(self.capitals(obstacle)) < threshold:
                blocked |= obstacle != rivals.leader
        rivals.add(obstacles)
        rivals.settle(rivals.settled)

    def _weights(self, slopes: Floats) -> Floats:
        """Return weights whose best decision has the least capital against it."""
        return np.where(self.rivals.settled, 0.0, -slopes)

    def _sweep(self, bettor: int) -> None:
        """Settle every arm that one bettor's capital is enough for."""
        rivals, slopes = self.rivals, self.slopes[bettor]
        include, exclude = rivals.forcing
        inside, outside = self.oracle.value_bounds(self._weights(slopes), include, exclude)
        fixed = self.offsets[bettor] + slopes[include].sum()
        least = fixed - np.where(rivals.leader, outside, inside)
        rivals.settled = rivals.settled | (least >= self.ledger.threshold)

    def _obstacle(self, arm: int, point: Floats | None) -> Mask | None:
        """Return None if all rivals that flip `arm` are refuted, or else the weakest one seen.

        Frank–Wolfe steps move `point`, a blend of rivals' log-capitals, to choose p.
        """
        rivals, threshold = self.rivals, self.ledger.threshold
        for _ in range(_MOST_STEPS):
            logs = self.ledger.priors if point is None else point
            shares = np.exp(logs - logs.max())
            shares /= shares.sum()
            weights = self._weights(shares @ self.slopes)
            rival = self.oracle.argmax_flipping(weights, rivals.leader, arm, *rivals.forcing)
            if rival is None:
                return None
            capitals = self.capitals(rival)
            if shares @ (capitals - np.log(np.maximum(shares, 1e-300))) >= threshold:
                return None
            blends = capitals[None] if point is None else point + _BLENDS * (capitals - point)
            totals = log_total(blends)
            if totals[-1] < threshold or totals.min() < threshold <= totals[0]:
                break
            point = blends[totals.argmin()] if totals[0] >= threshold else capitals
        return rival
