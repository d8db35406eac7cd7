"""Rounds in which the open arms of each list answer the same cases."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.common.allocation import Planner, off_zero, steering_costs
from cpe.learners.common.cases import CaseLearner
from cpe.learners.common.span import spanning
from cpe.learners.common.tally import Round, Tally
from cpe.learners.feedback import CaseValues
from cpe.learners.verify.cases.bets import Bets
from cpe.learners.verify.cases.duels import Duels, decided
from cpe.learners.verify.cases.races import Races
from cpe.learners.verify.certificate import Certificate
from cpe.learners.verify.learner import FIRST_LEDGER, LATER_LEDGER, ONLY_LEDGER, Verify
from cpe.learners.verify.ledger import Ledger, log_total
from cpe.learners.verify.quadratic import QuadraticCertificate, QuadraticLedger

_INTERVALS, _DUELS, _ONLY_RACES, _RACES = 0.01, 0.4, 0.99, 0.5
"""The part that each test takes of the delta that is left."""

# No guarantee depends on the constants below.
_FIRST_CASES, _LEAST_CASES = 2, 2
_PACE = 2 / 3
"""A round adds this part of `growth` to the cost of the open arms."""

_MOST_PULLS = 2**20
"""A round has about this many pulls at most, unless `min_round` is more. That bounds the memory."""

_FINEST = 2.0
"""A ledger gives little capital to gaps under this many standard errors of a whole list."""

_SLOWEST = 0.3
"""No list grows at less than this part of the pace, since its range limits every stake."""


class CaseVerify(CaseLearner, Verify):
    """Certify the best decision from arms that answer shared cases.

    The open arms of a list answer the same cases, in step, and the bets are on each case's
    difference, so the arms may be correlated in any way. A mean over a finite list is known
    exactly once the list is used up, and the bets grow as that comes near.

    Args:
        growth: The most that a round adds to the cost so far, as a share of it, unless that is
            under two cases for each open arm. A larger value gives fewer rounds and more pulls.
        min_round: About the fewest pulls in a round, so that many workers all have work.
    """

    def start(self, problem: Problem) -> None:
        super().start(problem)
        layout = self.layout
        self.interval_threshold = self._spend(_INTERVALS)
        self.races: Races | None = None
        self.duels: Duels | None = None
        self.ledgers = 0
        # An arm that is in no decision could beat the best one in a race.
        if layout.single.all() and layout.matroid and problem.oracle.varying().all():
            alone = not (problem.delta_spent or self._pools_tolerance())
            part = _ONLY_RACES if alone else _RACES
            self.races = Races.open(self.tally, self._spend(part))
        elif any(len(members) > 1 for members in layout.members) and layout.matroid:
            self.duels = Duels.open(layout, self._spend(_DUELS))

    def ask(self) -> Ints | None:
        if self.certified:
            return None
        if not self._lagging().any():
            self._review()
        if self.certified or not self._room(~self.rivals.settled).any():
            return None
        if (lagging := self._lagging()).any():
            return lagging
        wanted = np.maximum(self.tally.drawn, 1.0)
        if self._keeps_ledger():
            wanted = self._proportions()
        elif self.problem.tolerance and not self.held_at:
            self._explore(self._planner())
        return self._next_cases(wanted)

    def tell(self, batch: Stats) -> None:
        assert isinstance(batch, CaseValues), "the feedback is cases"
        before, betting, taken = self.tally, not self._lagging().any(), self.tally.read(batch)
        self.tally = before.after(taken)
        self.stats = self.tally.stats
        if not betting:
            return
        stranded = before.lists.sampled and (~self.rivals.settled & (batch.counts == 0)).any()
        if isinstance(self.ledger, QuadraticLedger) and not stranded:
            self._bet(self.ledger, before, taken)
        if self.races:
            self._race(self.races, before, taken)
        if self.duels:
            self._duel(self.duels, before, taken)
        if isinstance(self.ledger, QuadraticLedger):
            self._check(self.ledger)
        self.certified = bool(self.rivals.settled.all())

    def best(self, seen: Stats) -> Mask:
        if self.certified or self.held_at:
            return self.rivals.leader
        return self._empirical_best(self._ranking(seen))

    def gap_bound(self, decision: Mask, seen: Stats) -> float:
        bound = super().gap_bound(decision, seen)
        if (decision != self.rivals.leader).any():
            return bound
        return 0.0 if self.proven.all() else min(bound, self._race_bound(seen))

    def forecast(self) -> int | None:
        racing, tolerance = ~self.rivals.settled, self.problem.tolerance
        if self.certified or not self._room(racing).any():
            return 0
        if self.races and self.races.leader.any() and not self._lagging().any():
            share = tolerance / len(self.layout.members)
            return int(np.ceil(self.races.further_pulls(self.layout, self.tally, racing, share)))
        guess = super().forecast()
        return guess and int(min(guess, self._room(racing).sum()))

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "tally": self.tally.snapshot(),
            "interval_threshold": self.interval_threshold,
            "races": self.races and self.races.snapshot(),
            "duels": self.duels and self.duels.snapshot(),
            "ledgers": self.ledgers,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({**state, "ledger": None})
        self.ledger = state["ledger"] and QuadraticLedger.restored(state["ledger"])
        self.tally = self.tally.restored(state["tally"], self.stats)
        self.interval_threshold = state["interval_threshold"]
        self.races = state["races"] and Races.restored(state["races"])
        self.duels = state["duels"] and Duels.restored(state["duels"])
        self.ledgers = state["ledgers"]

    def __copy__(self) -> Self:
        twin = super().__copy__()
        if hasattr(self, "ledger"):
            twin.ledger = deepcopy(self.ledger)
        return twin

    def _pools_tolerance(self) -> bool:
        """Whether several lists share a tolerance, which a ledger uses better than races do."""
        return self.problem.tolerance > 0 and len(self.layout.members) > 1

    def _keeps_ledger(self) -> bool:
        return self.races is None or self._pools_tolerance()

    def _lagging(self) -> Ints:
        """Return the pulls that bring each open arm level with its list, and far enough to bet."""
        tally, counts, layout = self.tally, self.stats.counts, self.layout
        warm = counts + self.noise.warm_up(self.stats) * ~self.rivals.settled
        wanted = np.maximum(layout.largest(warm), np.maximum(tally.given, _FIRST_CASES))
        return np.minimum(wanted - counts, self._room(~self.rivals.settled)).astype(np.int64)

    def _review(self) -> None:
        """Choose the leader, and certify it if the means are known well enough by themselves."""
        rivals = self.rivals
        if self._settle_if_known():
            self.proven = self._implied(self.proven)
        else:
            self._choose_leader()
        self.races = self.races and self.races.following(self.layout, rivals.leader)
        self.certified = bool(
            rivals.settled.all()
            or self._race_bound(self.stats) <= self.problem.tolerance
            or self._radii_suffice()
        )

    def _noiseless(self) -> Mask:
        return np.asarray((self.tally.unseen == 0) | super()._noiseless())

    def _steering(self) -> tuple[Floats, int]:
        return self.tally.means, int(self.tally.drawn.sum()) + 1

    def _variances(self) -> Floats:
        """Return variances for which independent arms would be as hard to compare as these."""
        tally, layout, arms = self.tally, self.layout, np.flatnonzero(~self.rivals.settled)
        variances = np.zeros(len(tally.sizes))
        variances[arms] = tally.own_variances(arms, layout.least == layout.most)
        if tally.bounded:
            variances += np.where(self.rivals.leader, *tally.leeways) ** 2 / self.stats.counts
        return off_zero(variances * tally.unseen, self.stats, self.problem.tolerance)

    def _planner(self) -> Planner:
        counts = self.stats.counts
        stats = Stats(counts, self.tally.means * counts, self.stats.squares)
        return Planner(self.problem, stats, self._variances(), self.rivals)

    def _open_ledger(self) -> QuadraticLedger:
        tolerance, variances = self.problem.tolerance, self._variances()
        first = FIRST_LEDGER if tolerance else ONLY_LEDGER
        threshold = self._spend(LATER_LEDGER if self.ledgers or self.problem.delta_spent else first)
        self.ledgers += 1
        ledger = Ledger.open(np.sqrt(variances), tolerance, threshold)
        finest = _FINEST * np.sqrt(variances / self.tally.population).min()
        priors = ledger.priors - np.log1p((finest / ledger.edges) ** 4)
        ledger.priors = priors - log_total(priors)
        return QuadraticLedger.over(ledger)

    def _proportions(self) -> Floats:
        """Open a ledger if there is none, and return the proportions for the lists to grow in."""
        self.ledger = self.ledger or self._open_ledger()
        plan = self._plan(self._planner())
        return self.layout.largest(plan.pulls * ~self.rivals.settled)

    def _next_cases(self, wanted: Floats) -> Ints:
        """Return a round in the proportions `wanted`, which are equal within each list."""
        room, drawn = self._room(~self.rivals.settled), self.tally.drawn
        costs, pace = steering_costs(self.problem.costs, room > 0) * (room > 0), _PACE * self.growth
        wanted = np.maximum(wanted / wanted.max(initial=1e-300), 1e-12)
        price = max(pace * float(drawn @ costs), _LEAST_CASES * float(costs.sum()))
        cases = np.maximum(wanted * (price / float(wanted @ costs)), _SLOWEST * pace * drawn)
        pulls = float(cases[room > 0].sum())
        cases *= max(min(pulls, _MOST_PULLS), self.min_round) / pulls
        return np.asarray(np.minimum(np.maximum(np.rint(cases), 1), room), np.int64)

    def _allowance(self) -> float:
        return self.problem.tolerance if self.held_at else 0.0

    def _bet(self, ledger: QuadraticLedger, before: Tally, taken: Round) -> None:
        edges, bets = ledger.edges, Bets(self.layout, before, self.rivals, taken)
        gains = edges if self.held_at else edges - self.problem.tolerance - self.regret
        bets.record(ledger, bets.stakes(edges, gains, self.usable))

    def _check(self, ledger: QuadraticLedger) -> None:
        """Settle the arms whose rivals the ledger refutes."""
        rivals = self.rivals
        ledger.narrow(rivals.leader, rivals.settled)
        bettors = np.unique(ledger.capitals(rivals.masks, self._allowance()).argmax(axis=1))
        self._certificate(ledger, self._allowance()).settle(self.stats.counts, bettors)
        self._close(rivals.settled, self.proven if self.held_at else rivals.settled)

    def _certificate(self, ledger: Ledger, tolerance: float) -> Certificate:
        assert isinstance(ledger, QuadraticLedger)
        oracle = self.problem.oracle
        if not len(ledger.arms):
            return super()._certificate(ledger, tolerance)
        return QuadraticCertificate(
            oracle, ledger, self.rivals, tolerance, lambda: spanning(oracle, self.rivals)
        )

    def _race(self, races: Races, before: Tally, taken: Round) -> None:
        allowance = 0.0 if self._keeps_ledger() else self._allowance()
        self.races, beaten, outrun = races.after(self.layout, before, taken, allowance)
        others = ~self.rivals.leader
        proven = self.proven | (
            others & (beaten | (self._excess(self.stats) < -self.tally.rounding))
        )
        self._close(others & outrun, proven)

    def _excess(self, seen: Stats) -> Floats:
        """Return how far each arm can be above the leader's arm of its list, by the intervals."""
        low, high = self.intervals(seen)
        leading = np.zeros(len(self.layout.members))
        leading[self.layout.of_arm[self.rivals.leader]] = low[self.rivals.leader]
        return high - leading[self.layout.of_arm]

    def _race_bound(self, seen: Stats) -> float:
        """Return the leader's gap at most, as the sum of a bound for each list."""
        leader = self.rivals.leader
        if self.races is None or not leader.any():
            return np.inf
        gaps = np.minimum(self.races.allowances(), self._excess(seen))
        return float(self.layout.largest(np.where(leader | self.proven, 0, gaps))[leader].sum())

    def _duel(self, duels: Duels, before: Tally, taken: Round) -> None:
        leader, proven = self.rivals.leader, self.proven
        self.duels = duels = duels.after(self.layout, before, taken, proven)
        inside, outside = np.flatnonzero(leader & ~proven), np.flatnonzero(~leader & ~proven)
        low, high = self.intervals(self.stats)
        wins = duels.evidence(self.tally, inside, outside) >= duels.threshold
        wins |= low[inside, None] > (high + self.tally.rounding)[outside]
        self._close(proven, proven | decided(self.problem.oracle, leader, proven, wins))

    def _close(self, settled: Mask, proven: Mask) -> None:
        """Settle more arms, of which those `proven` stay settled for every later leader."""
        self.proven = self._implied(proven)
        self.rivals.settle(self._implied(self.rivals.settled | settled | proven))

    def _implied(self, settled: Mask) -> Mask:
        """Add the arms that follow, in the lists of which no decision holds two."""
        layout, leader = self.layout, self.rivals.leader
        taken = (layout.most == 1)[layout.of_arm] & (layout.count(settled & leader) > 0)
        last = layout.single & (layout.count(~settled & ~leader) == 0)
        return np.asarray(settled | taken | last)
