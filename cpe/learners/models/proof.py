"""The bets of one run, and what they have proven. docs/explanation/proof-arms.md has the proof."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved, Stateful
from cpe.core.stats import Stats
from cpe.learners.base import Problem, worst_ends
from cpe.learners.betting.certificate import Certificate
from cpe.learners.betting.ledger import Ledger
from cpe.learners.betting.losses import safe_stakes
from cpe.learners.betting.shares import FIRST_LEDGER, LATER_LEDGER, ONLY_LEDGER, RADII_SHARE
from cpe.learners.feedback import Probes
from cpe.learners.models.base import Model
from cpe.learners.planning.allocation import Plan, Planner
from cpe.learners.planning.forecast import further_share
from cpe.learners.planning.pacing import Pacing, lenience, smoothed
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import HOLDING
from cpe.spaces.derived import lead
from cpe.spaces.oracle import FEW_ARMS

_BETTORS_BELOW, _BETTORS_ABOVE, _BETTORS_TOLERANCES = 4, 2, 4
"""The bettors worth a sweep: from a part of the finest gap to a multiple of the widest."""


class Proof(Stateful, ABC):
    """The evidence against the leader's rivals. A subclass bets on one kind of feedback.

    `Verify` chooses the leader. For each round it calls `warm_up`, `next_round` and `tell`.

    Attributes:
        model: The measurements.
        rivals: The leader, the settled arms and the known rivals.
        pacing: How large a round should be.
        delta_spent: The part of delta that has gone to tests.
        ledger: The bettors' accounts, unless there are none at present.
        ledgers: How many ledgers have been opened.
        proven: The arms that were settled without the tolerance, and so for every later leader.
        held_at: The pulls at which the leader was held, or 0 if it is free to change.
        regret: How far the leader is expected to be from the best.
        usable: The part of the tolerance that the plans count on.
        stakes: Each bettor's stake on the round under way.
        bettors: Those whose bounds are worth trying on all arms at once.
    """

    ledger: Saved[Ledger | None]
    ledgers: Saved[int]
    proven: Saved[Mask]
    held_at: Saved[int]
    regret: Saved[float]
    usable: Saved[float]
    stakes: Saved[Floats]
    bettors: Saved[Ints]

    def __init__(self, model: Model, rivals: Rivals, pacing: Pacing) -> None:
        self.model, self.rivals, self.pacing = model, rivals, pacing
        self.delta_spent, model.share = model.problem.delta_spent, RADII_SHARE
        self.ledger, self.ledgers, self.proven = None, 0, rivals.settled
        self.held_at, self.regret, self.usable = 0, np.inf, 0.0
        self.stakes, self.bettors = np.zeros(0), np.zeros(0, np.int64)

    @abstractmethod
    def warm_up(self) -> Ints | Probes | None:
        """Return the pulls that must come before any further bet, if there are some."""

    @abstractmethod
    def next_round(self) -> Ints | Probes | None:
        """Fix a round and its stakes. Return None if it is over without a new measurement."""

    @abstractmethod
    def tell(self, batch: Stats) -> None:
        """Add a round to the model, enter its evidence, and settle the arms that this allows."""

    def absorb(self, history: Stats) -> None:
        """Take measurements that were not asked for."""
        self.model.add(history)

    def needs_check(self) -> bool:
        """Whether a certificate that is otherwise ready must wait for `check`."""
        return False

    def check(self) -> Ints | Probes | None:
        """Return pulls that test an assumption, or else reopen the search and return None."""
        raise NotImplementedError

    @property
    def problem(self) -> Problem:
        """What the bets are to solve."""
        return self.model.problem

    @property
    def allowance(self) -> float:
        """The tolerance that counts in the leader's favour: all of it while the leader is held."""
        return self.problem.tolerance if self.held_at else 0.0

    @property
    def exhausted(self) -> bool:
        """Whether the open arms have no measurement left to give."""
        return False

    def spend(self, part: float) -> float:
        """Take `part` of the delta that is left, and return the share of all delta that this is."""
        share = max((1 - RADII_SHARE - self.delta_spent) * part, float(np.finfo(float).tiny))
        self.delta_spent += share
        return share

    def threshold(self, part: float) -> float:
        """Spend `part` of the delta that is left, and return the log-evidence that refutes."""
        return float(-np.log(self.problem.delta) - np.log(self.spend(part)))

    def open_ledger(self, variances: Floats) -> Ledger:
        """Start a ledger, at a level of its own, for arms whose pulls have these variances."""
        problem = self.problem
        first = FIRST_LEDGER if problem.tolerance else ONLY_LEDGER
        threshold = self.threshold(LATER_LEDGER if self.ledgers or problem.delta_spent else first)
        self.ledger = Ledger.open(np.sqrt(variances), problem.tolerance, threshold)
        self.ledgers += 1
        return self.ledger

    def follow(self, leader: Mask) -> None:
        """Change the leader. The stakes on an earlier one do not earn the tolerance."""
        if (leader != self.rivals.leader).any():
            self.rivals.follow(leader)
            if self.ledger is not None:
                self.ledger.streaks[:] = 0

    def let_go(self) -> None:
        """Open the arms that were settled during the hold, and give up the ledger."""
        self.held_at, self.regret, self.ledger = 0, np.inf, None
        self.rivals.settle(self.proven)

    def against(self, decision: Mask, seen: Stats) -> Floats | None:
        """Return what `Model.against` does, with any help from the arms that are proven."""
        return self.model.against(decision, seen)

    def intervals_suffice(self) -> bool:
        """Whether the intervals alone, on their own share of delta, certify the leader.

        Known rivals are tried first, since one counterexample avoids an exact solve.
        """
        oracle, leader, tolerance = self.problem.oracle, self.rivals.leader, self.problem.tolerance
        weights = self.against(leader, self.model.stats)
        if weights is None or (self.rivals.gaps(weights) < -tolerance).any():
            return False
        if oracle.exact_is_slow and lead(weights, oracle.good_leader(weights), leader) > tolerance:
            return False
        return oracle.lead_bound(weights, leader) <= tolerance

    def settle_if_exact(self) -> bool:
        """If every open arm is known exactly, settle on their best decision, which ends any tie."""
        rivals = self.rivals
        if not (self.model.exact() | rivals.settled).all():
            return False
        best = self.problem.oracle.argmax_forced(self.model.means, *rivals.forcing)
        assert best is not None, "the leader respects the forcing"
        rivals.follow(best)
        if (rivals.settled == self.proven).all():
            self.proven = np.ones_like(best)
        rivals.settle(np.ones_like(best))
        return True

    def certificate(self, ledger: Ledger, tolerance: float) -> Certificate:
        """Return what `ledger` proves about the rivals, if the leader is allowed `tolerance`."""
        return Certificate(self.problem.oracle, ledger, self.rivals, tolerance)

    def settle(self, ledger: Ledger, ranks: Ints) -> None:
        """Settle the arms that the ledger is enough for, trying those of low `ranks` first."""
        certificate = self.certificate(ledger, self.allowance)
        certificate.last_resort = self.problem.oracle.exact_is_slow and self._bounds_too_loose()
        certificate.steady = not self.problem.tolerance
        certificate.settle(ranks, self.bettors)
        if not self.held_at:
            self.proven = self.rivals.settled

    def gap_bound(self, seen: Stats) -> float:
        """Return how far the leader can be from the best, by the bets."""
        if self.ledger is None:
            return np.inf
        granted = self.problem.tolerance if (self.rivals.settled != self.proven).any() else 0.0
        if self.rivals.settled.all():
            return granted
        return granted + self.certificate(self.ledger, granted).further_tolerance()

    def forecast(self) -> int | None:
        """Return a rough guess at the pulls still needed, or None."""
        if self.ledger is None or not self.rivals.count:
            return None
        tolerance, counts = self.problem.tolerance, self.model.stats.counts
        capitals = self.certificate(self.ledger, tolerance).known_capitals()
        shares = further_share(self.ledger.lacking(capitals), *self.gaps(tolerance), tolerance)
        open_pulls = int(counts[~self.rivals.settled].sum())
        return math.ceil(max(float(shares.max()), self.pacing.growth) * open_pulls)

    def gaps(self, tolerance: float) -> tuple[Floats, Floats]:
        """Return each known rival's estimated gap plus `tolerance`, and its standard error."""
        errors = np.sqrt(self.model.gap_variances(self.rivals))
        return self.rivals.gaps(self.model.means) + tolerance, errors

    def is_diffuse(self, error: float) -> bool:
        """Whether the leader's regret is a sum over many places, and so moves slowly and surely."""
        return self.rivals.large and HOLDING.diffuse * error < self.regret

    def plan(self, planner: Planner) -> Plan:
        """Plan a round. Hold a free leader if it looks good enough, and that pays."""
        tolerance = self.problem.tolerance
        if self.held_at:
            diffuse = self.is_diffuse(planner.finest_error())
            return planner.plan(HOLDING.exploring if diffuse else HOLDING.verifying, self.usable)
        regret, error = planner.regret(), planner.finest_error()
        length = self.pacing.length(self.model.pulls)
        if not np.isinf(self.regret) and not self.is_diffuse(error):
            regret = smoothed(self.regret, regret, length)
        self.regret = regret
        # A rival can differ in many separate places, which then share the one tolerance.
        self.usable = tolerance * min(1.0, HOLDING.usable * error / max(regret, 1e-300))
        rule = HOLDING.exploring if error < HOLDING.in_reach * tolerance else HOLDING.verifying
        plan, lenient = planner.plan(rule, self.usable), tolerance * lenience(length)
        if regret <= HOLDING.hold * lenient and plan.finest <= HOLDING.in_reach * lenient:
            self.held_at = self.model.pulls
        return plan

    def gains(self, edges: Floats) -> Floats:
        """Return the part of each bettor's edge that it can count on."""
        return edges if self.held_at else edges - self.problem.tolerance - self.regret

    def place_stakes(
        self, edges: Floats, plan: Plan, nats: Floats | float, variances: Floats
    ) -> None:
        """Fix the stakes of a round, which measures each known rival's gap with `variances`."""
        # This is each bettor's gain, over the variance that the round leaves a rival at its edge.
        planned = 2 * nats * np.maximum(self.gains(edges), 0) / np.maximum(edges, plan.finest) ** 2
        self.stakes = np.minimum(planned, safe_stakes(edges, *self.gaps(self.usable), variances))
        least = min(plan.finest / _BETTORS_BELOW, edges[-1])
        most = _BETTORS_ABOVE * plan.widest + _BETTORS_TOLERANCES * self.problem.tolerance
        self.bettors = np.flatnonzero((least <= edges) & (edges <= most))[::-1]

    def _bounds_too_loose(self) -> bool:
        """Whether the cheap bounds would fail the leader under any means within the intervals."""
        rivals = self.rivals
        if np.count_nonzero(~rivals.settled) <= FEW_ARMS:
            return False
        low, high = self.model.intervals(self.model.stats)
        if (best_case := worst_ends(~rivals.leader, low, high)) is None:
            return False
        slack = self.problem.oracle.lead_bound(best_case, rivals.leader, *rivals.forcing)
        return bool(slack > self.problem.tolerance + (high - low).min() / 2)
