"""Following a leader, holding it and letting it go, on single arms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.core.stats import Stats
from cpe.learners.base import Learner, Problem, least_favourable
from cpe.learners.common.allocation import Caution, Plan, Planner, off_zero
from cpe.learners.common.rivals import Rivals
from cpe.learners.feedback import Probes
from cpe.learners.verify import pacing
from cpe.learners.verify.certificate import Certificate
from cpe.learners.verify.forecast import further_share
from cpe.learners.verify.ledger import Ledger
from cpe.learners.verify.stakes import planned_stakes, safe_stakes
from cpe.spaces.derived import lead
from cpe.spaces.oracle import FEW_ARMS

RADII_SHARE = 0.03
"""The part of delta that is kept for per-arm radii, which bound the gap of a run cut short."""

ONLY_LEDGER, FIRST_LEDGER, LATER_LEDGER = 0.95, 0.75, 0.5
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

_DIFFUSE_ERRORS, _LONGEST_STRIDE = 10.0, 6.0
"""On many arms, a regret of over so many standard errors shows that the end is far off. A round
then adds more to the cost than one nat would, and up to so many times `growth`."""

_NEGLIGIBLE = 0.25
"""Among many arms, one that needs fewer pulls for a nat does not count toward the least round."""

_USABLE_ERRORS = 1.5
"""The whole tolerance is planned on once the regret is within this many standard errors."""

_BETTORS_BELOW, _BETTORS_ABOVE, _BETTORS_TOLERANCES = 4, 2, 4
"""The bettors worth a sweep: from a part of the finest gap to a multiple of the widest."""

_EVIDENCE_AT_ONCE = 500_000
"""The bettors are taken in groups, so that no more numbers than these are in the air."""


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
            On over 200 open arms, a round that is far from the end adds up to six times as much.
        min_round: About the fewest pulls in a round, so that many workers all have work.
    """

    goals = ("confidence",)
    serves_history = True
    min_round = 0
    state_version = 2

    def __init__(self, growth: float = pacing.GROWTH, min_round: int = 0) -> None:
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
        if self._radii_suffice() or self._settle_if_known():
            self.certified = True
            return None
        variances = self._variances()
        if self.ledger is None:
            threshold = self._next_threshold()
            self.ledger = Ledger.open(np.sqrt(variances), self.problem.tolerance, threshold)
        planner = Planner(self.problem, self.stats, variances, self.rivals)
        plan = self._plan(planner)
        nats = self._nats(self.ledger, plan.pulls, planner.costs, variances)
        spent = float((self.stats.counts * planner.costs)[~self.rivals.settled].sum())
        price = self._stride(planner.finest_error()) * spent
        # A stride keeps the stakes of a plain round: larger ones would lose on the far arms.
        scale = max(nats, price / float(plan.pulls @ planner.costs))
        pulls = np.maximum(np.rint(scale * plan.pulls), 1).astype(np.int64)
        self._place_stakes(self.ledger.edges, plan, nats, self.rivals.sums(variances / pulls))
        return np.where(self.rivals.settled, 0, pulls)

    def tell(self, batch: Stats) -> None:
        before, rivals = self.stats, self.rivals
        super().tell(batch)
        if self.ledger is None:
            return
        pulled = ~rivals.settled
        noise, seen = self.noise[pulled], (rivals.signs[pulled], before[pulled], batch[pulled])
        step = max(_EVIDENCE_AT_ONCE // len(pulled), 1)
        for first in range(0, len(self.stakes), step):
            if (stakes := self.stakes[first : first + step]).any():
                evidence = noise.evidence(stakes, *seen)
                self.ledger.record(stakes, rivals.leader, pulled, evidence, first)
        self._settle(self.ledger, self.stats.counts)
        self.ledger.close(rivals.leader, pulled & rivals.settled)

    def retarget(self, tolerance: float) -> bool:
        if self.held_at and tolerance < self.problem.tolerance:
            self._let_go()
        self.problem = replace(self.problem, tolerance=tolerance)
        self.certified = bool(self.rivals.settled.all())
        return True

    def best(self, seen: Stats) -> Mask:
        if self.held_at or self.certified:
            return self.rivals.leader
        return self._empirical_best(self.estimates(seen))

    def radii(self, seen: Stats) -> Floats:
        return self.noise.radii(seen, RADII_SHARE * self.problem.delta)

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
        if self.ledger is None or not rivals.count:
            return None
        gaps, errors = self._known_gaps(tolerance)
        capitals = self._certificate(self.ledger, tolerance).known_capitals()
        shares = further_share(self.ledger.lacking(capitals), gaps, errors, tolerance)
        open_pulls = int(stats.counts[~rivals.settled].sum())
        return math.ceil(max(float(shares.max()), self.growth) * open_pulls)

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
        errors = self.rivals.sums(self._variances() / self.stats.counts)
        return self.rivals.gaps(self.stats.means) + tolerance, np.sqrt(errors)

    def _steering(self) -> tuple[Floats, int]:
        """Return the estimates that choose the leader, and the pulls that they rest on."""
        return self.stats.means, self.stats.pulls

    def _radii_suffice(self) -> bool:
        """Whether the radii certify the leader. Any decision that says no saves the proof."""
        oracle, leader, tolerance = self.problem.oracle, self.rivals.leader, self.problem.tolerance
        weights = self._against(leader, self.stats)
        if weights is None or (self.rivals.gaps(weights) < -tolerance).any():
            return False
        if oracle.exact_is_dear and lead(weights, oracle.good_leader(weights), leader) > tolerance:
            return False
        return oracle.lead_bound(weights, leader) <= tolerance

    def _noiseless(self) -> Mask:
        """Return the arms whose means are known exactly."""
        return np.asarray(
            (self.noise.sigmas(self.stats) == 0) & (self.noise.warm_up(self.stats) == 0)
        )

    def _settle_if_known(self) -> bool:
        """If no open arm has noise, take the best of their decisions, which ends any tie."""
        rivals = self.rivals
        if not (self._noiseless() | rivals.settled).all():
            return False
        best = self.problem.oracle.argmax_forced(self._steering()[0], *rivals.forcing)
        assert best is not None, "the leader respects the forcing"
        rivals.follow(best)
        if (rivals.settled == self.proven).all():
            self.proven = np.ones_like(best)
        rivals.settle(np.ones_like(best))
        return True

    def _bounds_too_loose(self) -> bool:
        """Whether the cheap bounds would fail the leader under any means within the radii."""
        rivals, radii = self.rivals, self.radii(self.stats)
        if np.count_nonzero(~rivals.settled) <= FEW_ARMS or not np.isfinite(radii).all():
            return False
        kindest = least_favourable(rivals.leader, self.stats.means, -radii)
        slack = self.problem.oracle.lead_bound(kindest, rivals.leader, *rivals.forcing)
        return bool(slack > self.problem.tolerance + radii.min())

    def _settle(self, ledger: Ledger, counts: Ints) -> None:
        """Settle the arms that the ledger is enough for, and certify once all are."""
        tolerance = self.problem.tolerance if self.held_at else 0.0
        certificate = self._certificate(ledger, tolerance)
        certificate.last_resort = self.problem.oracle.exact_is_dear and self._bounds_too_loose()
        certificate.steady = not self.problem.tolerance
        certificate.settle(counts, self.bettors)
        if not self.held_at:
            self.proven = self.rivals.settled
        self.certified = bool(self.rivals.settled.all())

    def _certificate(self, ledger: Ledger, tolerance: float) -> Certificate:
        return Certificate(self.problem.oracle, ledger, self.rivals, tolerance)

    def _empirical_best(self, means: Floats) -> Mask:
        return self.rivals.best(self.problem.oracle, means)

    def _choose_leader(self) -> None:
        """Follow the empirical best, unless a held leader still has a fair chance."""
        rivals, (means, pulls) = self.rivals, self._steering()
        best = self._empirical_best(means)
        if self.held_at:
            behind = lead(means, best, rivals.leader) > _LET_GO * self.problem.tolerance
            if not behind and pulls < _PATIENCE * self.held_at:
                return
            self._let_go()
            best = self._empirical_best(means)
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
        first = FIRST_LEDGER if self.problem.tolerance else ONLY_LEDGER
        return self._spend(LATER_LEDGER if self.delta_spent else first)

    def _spend(self, part: float) -> float:
        """Take `part` of the delta that is left, and return minus the log of that level."""
        share = (1 - RADII_SHARE - self.delta_spent) * part
        share = max(share, np.finfo(float).tiny)
        self.delta_spent += share
        return float(-np.log(self.problem.delta) - np.log(share))

    def _plan(self, planner: Planner) -> Plan:
        if not self.held_at:
            return self._explore(planner)
        diffuse = self._is_diffuse(planner.finest_error())
        return planner.plan(_EXPLORING if diffuse else _VERIFYING, self.usable)

    def _nats(self, ledger: Ledger, pulls: Floats, costs: Floats, variances: Floats) -> float:
        """Return the evidence to plan for. A long round stops short at a hold, or at the end."""
        open_arms, tolerance = ~self.rivals.settled, self.problem.tolerance
        if self.rivals.large:
            open_arms &= pulls >= _NEGLIGIBLE
        sizes = pulls, costs, self.stats
        nats = pacing.round_nats(*sizes, open_arms, self.growth, self.min_round)
        if self.growth <= pacing.GROWTH:
            return nats
        granted = tolerance if self.held_at else 0.0
        certificate, gaps = self._certificate(ledger, granted), self._known_gaps(granted)[0]
        nats = min(nats, pacing.enough_nats(certificate, pulls, gaps, variances))
        if tolerance and not self.held_at:
            nats = min(nats, pacing.nats_to_hold(*sizes, self.regret / tolerance))
        return max(nats, pacing.round_nats(*sizes, open_arms, pacing.GROWTH, self.min_round))

    def _stride(self, error: float) -> float:
        """Return the least that a round adds to the cost so far, as a share of it."""
        if not self._is_diffuse(error):
            return 0.0
        distance = self.regret / (_HOLD * self.problem.tolerance + _DIFFUSE_ERRORS * error)
        return float(np.clip(np.sqrt(distance) - 1, self.growth, _LONGEST_STRIDE * self.growth))

    def _is_diffuse(self, error: float) -> bool:
        """Whether the leader's regret is a sum over many places, and so moves slowly and surely."""
        return self.rivals.large and _DIFFUSE_ERRORS * error < self.regret

    def _explore(self, planner: Planner) -> Plan:
        """Plan for a leader that may change. Hold it if it looks good enough, and that pays."""
        tolerance, regret = self.problem.tolerance, planner.regret()
        error = planner.finest_error()
        length = pacing.length(self.growth, self.min_round, self._steering()[1])
        if not np.isinf(self.regret) and not self._is_diffuse(error):
            regret = pacing.smoothed(self.regret, regret, length)
        self.regret = regret
        # A rival can differ in many separate places, which then share the one tolerance.
        self.usable = tolerance * min(1.0, _USABLE_ERRORS * error / max(self.regret, 1e-300))
        caution = _EXPLORING if error < _IN_REACH * tolerance else _VERIFYING
        plan = planner.plan(caution, self.usable)
        lenient = tolerance * pacing.lenience(length)
        if self.regret <= _HOLD * lenient and plan.finest <= _IN_REACH * lenient:
            self.held_at = self._steering()[1]
        return plan

    def _place_stakes(self, edges: Floats, plan: Plan, nats: float, variances: Floats) -> None:
        """Fix the stakes of a round, which measures each known rival's gap with `variances`."""
        gains = edges if self.held_at else edges - self.problem.tolerance - self.regret
        gaps, errors = self._known_gaps(self.usable)
        self.stakes = np.minimum(
            planned_stakes(edges, gains, plan.finest, nats),
            safe_stakes(edges, gaps, errors, variances),
        )
        least = min(plan.finest / _BETTORS_BELOW, edges[-1])
        most = _BETTORS_ABOVE * plan.widest + _BETTORS_TOLERANCES * self.problem.tolerance
        self.bettors = np.flatnonzero((least <= edges) & (edges <= most))[::-1]
