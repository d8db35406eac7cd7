"""Settle arms: prove with the oracle that every rival that flips one is refuted."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.betting.ledger import Ledger, log_total, shares_of
from cpe.learners.planning.rivals import Rivals
from cpe.spaces.derived import flip
from cpe.spaces.oracle import FEW_ARMS, Oracle

_ONE_BY_ONE = 48
"""So many arms are few enough to be taken one oracle call each."""

_MOST_SWEEPS, _MOST_TRIES, _MOST_FAILURES = 32, 128, 16
"""A round's bulk queries, the arms that it tries singly, and those of them that may fail."""

_CALLS_A_GROUP, _LEAST_GROUP = 4, 8
"""A group of arms that is not proven in so many solves is halved, down to so few arms."""

_SLOW_SOLVES = 3
"""The exact solves, where those are slow, of a round that is known not to be the last."""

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

    Attributes:
        last_resort: Whether to make exact solves that are slow, even on many open arms.
        steady: Whether the search has no tolerance at all. It only rations the calls.
    """

    def __init__(self, oracle: Oracle, ledger: Ledger, rivals: Rivals, tolerance: float) -> None:
        self.oracle, self.ledger, self.rivals = oracle, ledger, rivals
        self.offsets, self.slopes = ledger.linear(tolerance)
        self.blocked, self.last_resort, self._slow_solves = rivals.settled, False, 0
        self.steady = False

    def capitals(self, decisions: Mask) -> Floats:
        """Return each bettor's log-capital against one decision, or against each row."""
        return self.offsets + decisions @ self.slopes.T

    def known_capitals(self) -> Floats:
        """Return `capitals` for the working set, one rival a row."""
        return self.capitals(self.rivals.leader) - self.rivals.gaps(self.slopes).T

    def further_tolerance(self) -> float:
        """Return how much more tolerance would refute every rival now."""
        threshold, streaks, rivals = self.ledger.threshold, self.ledger.streaks, self.rivals
        if not streaks.any():
            return np.inf
        own = self.capitals(rivals.leader)
        known = np.vstack([own, self.known_capitals()]).min(axis=0)
        betting = np.flatnonzero(streaks)
        bettor = betting[np.argmin((threshold - known[betting]) / streaks[betting])]
        weights = self._weights(self.slopes[bettor])
        least = own[bettor] - self.oracle.lead_bound(weights, rivals.leader, *rivals.forcing)
        return max(float((threshold - least) / streaks[bettor]), 0.0)

    def settle(self, counts: Ints, bettors: Ints) -> None:
        """Settle what can be, from the least sampled arm up, and note who stands in the way.

        Args:
            counts: Each arm's pulls.
            bettors: Those worth a sweep over all arms, the smallest stakes first.
        """
        rivals, threshold = self.rivals, self.ledger.threshold
        capitals = self.known_capitals()
        evidence = log_total(capitals)
        self.blocked = rivals.flipped(evidence < threshold)
        if self.oracle.bounds_in_bulk and self._hopeful.sum() > 2 * len(bettors):
            for bettor in self._promising(bettors, capitals).tolist():
                self._sweep(self.offsets[bettor], self.slopes[bettor])

        obstacles: list[Mask] = []
        queue, rows = self._queue(counts, bettors), rivals.rows
        failures, spreading, proof = rivals.ration(_MOST_FAILURES, self.steady), True, None
        for _ in range(rivals.ration(_MOST_TRIES)):
            if not len(queue) or len(obstacles) == failures:
                break
            arm, known = int(queue[0]), rows[rivals.arms == queue[0]]
            start = capitals[known[evidence[known].argmin()]] if len(known) else proof
            obstacle, point = self._obstacle(arm, start)
            if obstacle is not None:
                obstacles.append(obstacle)
                if log_total(self.capitals(obstacle)) < threshold:
                    self.blocked |= obstacle != rivals.leader
            else:
                rivals.settled = rivals.settled | (np.arange(len(counts)) == arm)
                if spreading and len(queue) > _ONE_BY_ONE:
                    spreading, proof = self._spread(point), point
            queue = queue[1:][self._hopeful[queue[1:]]]
        rivals.add(obstacles)
        rivals.settle(rivals.settled)

    @property
    def _hopeful(self) -> Mask:
        """The open arms that no rival is known to keep open."""
        return ~(self.blocked | self.rivals.settled)

    def _queue(self, counts: Ints, bettors: Ints) -> Ints:
        """Return the hopeful arms, those that are likeliest to be settled first."""
        arms = np.flatnonzero(self._hopeful)
        betting = bettors[self.ledger.turnover[bettors] > 0]
        if self.oracle.bounds_in_bulk or len(arms) <= _ONE_BY_ONE or not len(betting):
            return arms[np.argsort(counts[arms], kind="stable")]
        # With no gaps to go by, the counts are much alike. Rank each side by its arms' own slopes.
        held, slopes = self.rivals.leader[arms], self.slopes[betting[0], arms]
        ranks = np.zeros(len(arms))
        for side, sign in (held, 1), (~held, -1):
            ranks[side] = (sign * slopes[side]).argsort().argsort() / max(side.sum(), 1)
        return arms[np.argsort(ranks)]

    def _promising(self, bettors: Ints, capitals: Floats) -> Ints:
        """Return the `bettors` that are worth a sweep: those that lack least for their bets."""
        bettors = bettors[self.ledger.turnover[bettors] > 0]
        if (most := self.rivals.ration(_MOST_SWEEPS)) >= len(bettors):
            return bettors
        weakest = np.vstack([self.capitals(self.rivals.leader), capitals]).min(axis=0)
        lacking = (self.ledger.threshold - weakest[bettors]) / self.ledger.turnover[bettors]
        return bettors[np.sort(np.argsort(lacking)[:most])]

    def _weights(self, slopes: Floats) -> Floats:
        """Return weights whose best decision has the least capital against it."""
        return np.where(self.rivals.settled, 0.0, -slopes)

    def _blend(self, point: Floats | None) -> tuple[float, Floats]:
        """Return an offset and slopes that bound the log-evidence, exactly at these capitals."""
        shares = shares_of(self.ledger.priors if point is None else point)
        offset = shares @ (self.offsets - np.log(np.maximum(shares, 1e-300)))
        return float(offset), shares @ self.slopes

    def _sweep(self, offset: float, slopes: Floats) -> None:
        """Settle every arm that one linear bound is enough for, by the space's bulk query."""
        rivals = self.rivals
        include, exclude = rivals.forcing
        inside, outside = self.oracle.value_bounds(self._weights(slopes), include, exclude)
        least = offset + slopes @ include - np.where(rivals.leader, outside, inside)
        rivals.settled = rivals.settled | (least >= self.ledger.threshold)

    def _spread(self, point: Floats | None) -> bool:
        """Try the bound that has settled one arm on all the others. Say whether that paid."""
        calls, before = self.oracle.calls, self.rivals.settled.sum()
        if self.oracle.bounds_in_bulk:
            self._sweep(*self._blend(point))
        elif not self.oracle.exact_is_slow:
            self._peel(*self._blend(point))
        return bool(self.rivals.settled.sum() - before > 2 * (self.oracle.calls - calls))

    def _peel(self, offset: float, slopes: Floats) -> None:
        """Do as `_sweep` by solves alone: on all arms, then on ever fewer of the likeliest."""
        oracle, rivals, threshold = self.oracle, self.rivals, self.ledger.threshold
        weights = self._weights(slopes)
        weakest = rivals.best(oracle, weights)
        level = threshold - (offset + slopes @ weakest)
        if level <= 0:
            rivals.settled = np.ones_like(weakest)
            return
        # A rival gains from each tilted arm that it flips, so the sides take turns.
        for side, sign in (~(weakest | rivals.leader), 1), (weakest & rivals.leader, -1):
            queue = np.flatnonzero(self._hopeful & side)
            queue = queue[np.argsort(sign * weights[queue])]
            size = len(queue)
            while min(size, len(queue)) >= _LEAST_GROUP:
                levels = np.zeros(len(weights))
                levels[queue[:size]] = level
                proven, met = oracle.costly_flips(
                    weights, weakest, levels, *rivals.forcing, most_calls=_CALLS_A_GROUP
                )
                rivals.settled = rivals.settled | proven
                size = min(size, len(queue)) // (1 if proven.any() else 2)
                tried = np.logical_or.reduce([proven, *(rival != weakest for rival in met)])
                queue = queue[~tried[queue]]

    def _obstacle(self, arm: int, point: Floats | None) -> tuple[Mask | None, Floats | None]:
        """Return None if all rivals that flip `arm` are refuted, or else the weakest one seen.

        Frank–Wolfe steps move `point`, a blend of rivals' log-capitals, to choose p. It is
        returned too, as it was last used.
        """
        threshold = self.ledger.threshold
        for _ in range(_MOST_STEPS):
            rival, proven = self._weakest(arm, *self._blend(point))
            if proven or rival is None:
                return (None if proven else self.rivals.leader), point
            capitals = self.capitals(rival)
            blends = capitals[None] if point is None else point + _BLENDS * (capitals - point)
            totals = log_total(blends)
            if totals[-1] < threshold or totals.min() < threshold <= totals[0]:
                break
            point = blends[totals.argmin()] if totals[0] >= threshold else capitals
        return rival, point

    def _weakest(self, arm: int, offset: float, slopes: Floats) -> tuple[Mask | None, bool]:
        """Return the weakest rival found that flips `arm`, and whether a bound refutes them all."""
        oracle, rivals, threshold = self.oracle, self.rivals, self.ledger.threshold
        weights, forcing = self._weights(slopes), flip(rivals.leader, arm, *rivals.forcing)
        agreed = rivals.settled & rivals.leader
        if oracle.exact_is_slow and oracle.bounds_in_bulk:
            rival = oracle.good_decision(weights, *forcing)
            if rival is not None and offset + slopes @ rival < threshold:
                return rival, False
            self._sweep(offset, slopes)
            if rivals.settled[arm]:
                return None, True
            top = np.maximum(*oracle.value_bounds(weights, *forcing)).min()
            if (proven := offset + slopes @ agreed - top >= threshold) or not self._may_solve():
                return None, bool(proven)
        rival = oracle.argmax_forced(weights, *forcing)
        return rival, rival is None or bool(offset + slopes @ rival >= threshold)

    def _may_solve(self) -> bool:
        """Count a slow solve, and say whether to make it."""
        self._slow_solves += 1
        few = np.count_nonzero(~self.rivals.settled) <= FEW_ARMS
        sparing = self.blocked.any() and self._slow_solves > _SLOW_SOLVES
        return self.last_resort or bool(few and not sparing)
