"""Following a leader, holding it and letting it go, on single arms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cpe.arrays import Floats, Ints, Mask
from cpe.derived import lead
from cpe.errors import InputError
from cpe.labels import as_number
from cpe.learners.base import Learner, Problem
from cpe.learners.common.allocation import Caution, Plan, Planner, off_zero
from cpe.learners.common.rivals import Rivals
from cpe.learners.feedback import Probes
from cpe.learners.verify.certificate import Certificate
from cpe.learners.verify.forecast import further_pulls
from cpe.learners.verify.ledger import Ledger, log_total
from cpe.learners.verify.pacing import round_nats
from cpe.learners.verify.stakes import planned_stakes, safe_stakes
from cpe.stats import Stats

_RADII_SHARE = 0.03
"""The part of delta that is kept for per-arm radii, which bound the gap of a run cut short."""

_ONLY_LEDGER, _FIRST_LEDGER, _LATER_LEDGER = 0.95, 0.75, 0.5
"""A ledger's part of the delta that is left: with no tolerance, with one, and after another."""

# No guarantee depends on the constants below.
_VERIFYING = Caution(shift=-0.8, floor=4.0, power=0.6)
_EXPLORING = Caution(shift=0.0, floor=2.2, power=0.6)
"""For the search for a leader worth holding, which favours the nearest rivals more."""

_IN_REACH = 4.0
"""The tolerance is in reach once the finest gap, or its error, is within this many of it."""

_HOLD = 0.3
"""Hold the leader once it is expected to be within this part of the tolerance."""

_LET_GO = 0.45
"""Let it go when another decision leads it by this part of the tolerance."""

_PATIENCE = 20
"""Or when the pulls have grown by this factor since the hold."""

_REGRET_DECAY = 0.9
"""The leader's expected regret is averaged with this part of the last round's."""

_USABLE_ERRORS = 1.5
"""The whole tolerance is planned on once the regret is within this many standard errors."""

_BETTORS_BELOW, _BETTORS_ABOVE, _BETTORS_TOLERANCES = 4, 2, 4
"""The bettors worth a sweep: from a part of the finest gap to a multiple of the widest."""


class Verify(Learner):
    """Certify the best decision by betting against all its rivals at once.

    Each round bets that its leader beats every other decision. A decision that has lost
    enough is refuted, and an arm is settled, and left alone, once all that flip it are.
    Only the bets against the true best decision have to be fair, so there is no union
    over arms, decisions or time. With a tolerance, a leader that looks good enough is
    held, and the tolerance counts in its favour.

    It assumes that pulls are independent, also across the arms of one round.

    Args:
        growth: The most that a round adds to the cost so far, as a share of it, unless that is
            under two pulls of each open arm. A larger value gives fewer rounds and more pulls.
        min_round: About the fewest pulls in a round, so that many workers all have work.
    """

    goals = ("confidence",)
    serves_history = True

    def __init__(self, growth: float = 0.15, min_round: int = 0) -> None:
        if not 0 < as_number(growth) <= 10:
            raise InputError(f"growth must be above 0 and at most 10; got {growth!r}")
        if not (isinstance(min_round, int | np.integer) and 0 <= min_round <= 10**9):
            raise InputError(f"min_round must be a whole number from 0 to 10^9; got {min_round!r}")
        self.growth = growth
        self.min_round = int(min_round)

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.rivals = Rivals.none(problem.oracle.size)
        self.ledger: Ledger | None = None
        # The arms that were settled without the tolerance, and so for every later leader.
        self.proven = self.rivals.settled
        self.held_at = 0
        self.regret = np.inf
        self.usable = 0.0
        self.stakes = np.zeros(0)
        self.bettors = np.zeros(0, np.int64)

    def ask(self) -> Ints | Probes | None:
        if self.certified:
            return None
        missing = self.noise.warm_up(self.stats)
        if missing.any():
            return missing
        self._choose_leader()
        # The radii have their own share of delta, and can use history and noiseless values.
        if super().gap_bound(self.rivals.leader, self.stats) <= self.problem.tolerance:
            self.certified = True
            return None
        variances = self._variances()
        if self.ledger is None:
            threshold = self._next_threshold()
            self.ledger = Ledger.open(np.sqrt(variances), self.problem.tolerance, threshold)
        planner = Planner(self.problem, self.stats, variances, self.rivals)
        plan = planner.plan(_VERIFYING, self.usable) if self.held_at else self._explore(planner)
        costs, open_arms = self.problem.costs, ~self.rivals.settled
        nats = round_nats(plan.pulls, costs, self.stats, open_arms, self.growth, self.min_round)
        pulls = np.maximum(np.rint(nats * plan.pulls), 1).astype(np.int64)
        self._place_stakes(self.ledger.edges, plan, nats, variances / pulls)
        return np.where(self.rivals.settled, 0, pulls)

    def tell(self, batch: Stats) -> None:
        before, rivals = self.stats, self.rivals
        super().tell(batch)
        if self.ledger is None:
            return
        pulled = ~rivals.settled
        evidence = self.noise[pulled].evidence(
            self.stakes, rivals.signs[pulled], before[pulled], batch[pulled]
        )
        self.ledger.record(self.stakes, rivals.leader, pulled, evidence)
        tolerance = self.problem.tolerance if self.held_at else 0.0
        self._certificate(self.ledger, tolerance).settle(self.stats.counts, self.bettors)
        if not self.held_at:
            self.proven = rivals.settled
        self.certified = bool(rivals.settled.all())

    def retarget(self, tolerance: float) -> bool:
        if self.held_at and tolerance < self.problem.tolerance:
            self._let_go()
        self.problem = replace(self.problem, tolerance=tolerance)
        self.certified = bool(self.rivals.settled.all())
        return True

    def best(self, seen: Stats) -> Mask:
        return self.rivals.leader if self.held_at else self._empirical_best(seen)

    def radii(self, seen: Stats) -> Floats:
        return self.noise.radii(seen, _RADII_SHARE * self.problem.delta)

    def gap_bound(self, decision: Mask, seen: Stats) -> float:
        bound = super().gap_bound(decision, seen)
        if self.ledger is None or (decision != self.rivals.leader).any():
            return bound
        granted = self.problem.tolerance if (self.rivals.settled != self.proven).any() else 0.0
        if self.rivals.settled.all():
            return min(bound, granted)
        return min(bound, granted + self._certificate(self.ledger, granted).further_tolerance())

    def in_doubt(self, decision: Mask, seen: Stats) -> Mask:
        return ~self.rivals.settled & (not self.certified)

    def forecast(self) -> int | None:
        rivals, stats, tolerance = self.rivals, self.stats, self.problem.tolerance
        if self.certified:
            return 0
        if self.ledger is None or not len(rivals.masks):
            return None
        gaps, errors = self._known_gaps(tolerance)
        capitals = self._certificate(self.ledger, tolerance).capitals(rivals.masks)
        lacking = np.maximum(self.ledger.threshold - log_total(capitals), 0)
        open_pulls = int(stats.counts[~rivals.settled].sum())
        return further_pulls(lacking, gaps, errors, open_pulls, self.growth)

    def state(self) -> dict[str, Any]:
        return {
            "rivals": self.rivals.snapshot(),
            "ledger": self.ledger and self.ledger.snapshot(),
            "proven": self.proven,
            "held_at": self.held_at,
            "regret": self.regret,
            "usable": self.usable,
            "stakes": self.stakes,
            "bettors": self.bettors,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.rivals = Rivals.restored(state["rivals"])
        self.ledger = state["ledger"] and Ledger.restored(state["ledger"])
        self.proven, self.held_at = state["proven"], state["held_at"]
        self.regret, self.usable = state["regret"], state["usable"]
        self.stakes, self.bettors = state["stakes"], state["bettors"]

    def __copy__(self) -> Self:
        """Keep the settled arms as they are now, for a result that names its doubts later."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if hasattr(self, "rivals"):
            twin.rivals = replace(self.rivals)
        return twin

    def _variances(self) -> Floats:
        variances = self.noise.variances(self.stats, self.rivals.signs)
        return off_zero(variances, self.stats, self.problem.tolerance)

    def _known_gaps(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return each known rival's estimated gap plus `tolerance`, and its standard error."""
        flips, stats = self.rivals.flips, self.stats
        gaps = flips @ (self.rivals.signs * stats.means) + tolerance
        return gaps, np.sqrt(flips @ (self._variances() / stats.counts))

    def _certificate(self, ledger: Ledger, tolerance: float) -> Certificate:
        return Certificate(self.problem.oracle, ledger, self.rivals, tolerance)

    def _empirical_best(self, seen: Stats) -> Mask:
        best = self.problem.oracle.argmax_forced(seen.means, *self.rivals.forcing)
        return self.rivals.leader if best is None else best

    def _choose_leader(self) -> None:
        """Follow the empirical best, unless a held leader still has a fair chance."""
        rivals, stats = self.rivals, self.stats
        best = self._empirical_best(stats)
        if self.held_at:
            behind = lead(stats.means, best, rivals.leader) > _LET_GO * self.problem.tolerance
            if not behind and stats.pulls < _PATIENCE * self.held_at:
                return
            self._let_go()
            best = self._empirical_best(stats)
        if (best != rivals.leader).any():
            rivals.follow(best)
            if self.ledger is not None:
                self.ledger.streaks[:] = 0

    def _let_go(self) -> None:
        """Open the arms that were settled during the hold, and give up the ledger."""
        self.held_at, self.regret, self.ledger = 0, np.inf, None
        self.rivals.settle(self.proven)

    def _next_threshold(self) -> float:
        """Spend a share of delta on a new ledger, and return the log-evidence that refutes."""
        first = _FIRST_LEDGER if self.problem.tolerance else _ONLY_LEDGER
        part = _LATER_LEDGER if self.delta_spent else first
        share = (1 - _RADII_SHARE - self.delta_spent) * part
        share = max(share, np.finfo(float).tiny)
        self.delta_spent += share
        return float(-np.log(self.problem.delta) - np.log(share))

    def _explore(self, planner: Planner) -> Plan:
        """Plan for a leader that may change. Hold it if it looks good enough, and that pays."""
        tolerance, regret = self.problem.tolerance, planner.regret()
        smoothed = (_REGRET_DECAY * self.regret + regret) / 2
        self.regret = regret if np.isinf(self.regret) else smoothed
        # A rival can differ in many separate places, which then share the one tolerance.
        error = planner.finest_error()
        self.usable = tolerance * min(1.0, _USABLE_ERRORS * error / max(self.regret, 1e-300))
        caution = _EXPLORING if error < _IN_REACH * tolerance else _VERIFYING
        plan = planner.plan(caution, self.usable)
        if self.regret <= _HOLD * tolerance and plan.finest <= _IN_REACH * tolerance:
            self.held_at = self.stats.pulls
        return plan

    def _place_stakes(self, edges: Floats, plan: Plan, nats: float, spreads: Floats) -> None:
        """Fix the stakes of a round, in which each arm's mean has the variance `spreads`."""
        gains = edges if self.held_at else edges - self.problem.tolerance - self.regret
        gaps, errors = self._known_gaps(self.usable)
        self.stakes = np.minimum(
            planned_stakes(edges, gains, plan.finest, nats),
            safe_stakes(edges, gaps, errors, self.rivals.flips @ spreads),
        )
        least = min(plan.finest / _BETTORS_BELOW, edges[-1])
        most = _BETTORS_ABOVE * plan.widest + _BETTORS_TOLERANCES * self.problem.tolerance
        self.bettors = np.flatnonzero((least <= edges) & (edges <= most))[::-1]
