"""Rounds in which the open arms of each list answer the same cases."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.betting.certificate import Certificate
from cpe.learners.betting.ledger import Ledger, log_total
from cpe.learners.betting.search import QuadraticCertificate
from cpe.learners.betting.shares import CASE_INTERVALS, DUELS, ONLY_RACES, RACES
from cpe.learners.models.cases.bets import Bets
from cpe.learners.models.cases.duels import Duels, decided
from cpe.learners.models.cases.model import CaseModel
from cpe.learners.models.cases.races import Races
from cpe.learners.models.cases.tally import CaseRound, CaseTally
from cpe.learners.models.proof import Proof
from cpe.learners.planning.allocation import Planner, steering_costs
from cpe.learners.planning.pacing import Pacing
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.span import spanning
from cpe.learners.planning.tuning import ROUNDS, STAKES
from cpe.spaces.derived import lead

_MOST_PULLS = 2**20
"""A round has about this many pulls at most, unless `min_round` is more. That bounds the memory."""


class CaseProof(Proof):
    """The open arms of a list answer the same cases, in step, and the bets are on differences.

    A mean over a finite list is known exactly once the list is used up, and the bets grow as that
    comes near.

    Attributes:
        races: The races, if any one arm of each list makes a decision.
        duels: The duels, if the space is another matroid.
    """

    model: CaseModel
    races: Saved[Races | None]
    duels: Saved[Duels | None]

    def __init__(self, model: CaseModel, rivals: Rivals, pacing: Pacing) -> None:
        super().__init__(model, rivals, pacing)
        problem, layout = model.problem, model.layout
        model.share = self.spend(CASE_INTERVALS)
        self.layout, self.races, self.duels = layout, None, None
        # An arm that is in no decision could beat the best one in a race.
        if layout.single.all() and layout.matroid and problem.oracle.varying().all():
            alone = not (problem.delta_spent or self._pools_tolerance())
            self.races = Races.open(model.tally, self.threshold(ONLY_RACES if alone else RACES))
        elif any(len(members) > 1 for members in layout.members) and layout.matroid:
            self.duels = Duels.open(layout, self.threshold(DUELS))

    @property
    def exhausted(self) -> bool:
        return not self._room().any()

    def warm_up(self) -> Ints | None:
        """Return the pulls that bring each open arm level with its list, and far enough to bet."""
        stats, given = self.model.stats, self.model.tally.given
        warm = stats.counts + self.model.noise.warm_up(stats) * ~self.rivals.settled
        wanted = np.maximum(self.layout.largest(warm), np.maximum(given, ROUNDS.least))
        lagging: Ints = np.minimum(wanted - stats.counts, self._room()).astype(np.int64)
        return lagging if lagging.any() else None

    def next_round(self) -> Ints:
        model, rivals = self.model, self.rivals
        # Races need no plan, but making one decides whether the leader is held.
        if self._keeps_ledger() or (self.problem.tolerance and not self.held_at):
            variances, counts = model.variances(rivals), model.stats.counts
            if self._keeps_ledger() and self.ledger is None:
                self.open_ledger(variances)
            stats = Stats(counts, model.means * counts, model.stats.squares)
            plan = self.plan(Planner(self.problem, stats, variances, rivals))
            if self._keeps_ledger():
                return self._next_cases(self.layout.largest(plan.pulls * ~rivals.settled))
        return self._next_cases(np.maximum(model.tally.drawn, 1.0))

    def tell(self, batch: Stats) -> None:
        before, betting = self.model.tally, self.warm_up() is None
        taken = self.model.take(batch)
        if not betting:
            return
        stranded = before.lists.sampled and (~self.rivals.settled & (batch.counts == 0)).any()
        if self.ledger and not stranded:
            self._bet(self.ledger, before, taken)
        if self.races:
            self._race(self.races, before, taken)
        if self.duels:
            self._duel(self.duels, before, taken)
        if self.ledger:
            self._check(self.ledger)

    def open_ledger(self, variances: Floats) -> Ledger:
        ledger = super().open_ledger(variances)
        finest = STAKES.finest * np.sqrt(variances / self.model.tally.population).min()
        priors = ledger.priors - np.log1p((finest / ledger.edges) ** 4)
        ledger.priors = priors - log_total(priors)
        return ledger

    def follow(self, leader: Mask) -> None:
        super().follow(leader)
        self.races = self.races and self.races.following(self.layout, leader)

    def intervals_suffice(self) -> bool:
        by_races = self._race_bound(self.model.stats) <= self.problem.tolerance
        return (
            by_races or super().intervals_suffice() or (self.exhausted and self._leads_the_rest())
        )

    def settle_if_exact(self) -> bool:
        if settled := super().settle_if_exact():
            self.follow(self.rivals.leader)
            self.proven = self._implied(self.proven)
        return settled

    def certificate(self, ledger: Ledger, tolerance: float) -> Certificate:
        oracle, rivals = self.problem.oracle, self.rivals
        if not len(ledger.arms):
            return super().certificate(ledger, tolerance)
        return QuadraticCertificate(
            oracle, ledger, rivals, tolerance, lambda: spanning(oracle, rivals)
        )

    def gap_bound(self, seen: Stats) -> float:
        return 0.0 if self.proven.all() else min(super().gap_bound(seen), self._race_bound(seen))

    def forecast(self) -> int | None:
        if self.exhausted:
            return 0
        if self.races and self.races.leader.any() and self.warm_up() is None:
            share, racing = self.problem.tolerance / len(self.layout.members), ~self.rivals.settled
            pulls = self.races.further_pulls(self.layout, self.model.tally, racing, share)
            return int(np.ceil(pulls))
        guess = super().forecast()
        return guess and int(min(guess, self._room().sum()))

    def _leads_the_rest(self) -> bool:
        """Whether the intervals certify the leader against rivals that keep the proven arms."""
        leader, proven = self.rivals.leader, self.proven
        if (weights := self.against(leader, self.model.stats)) is None:
            return False
        rival = self.problem.oracle.argmax_forced(weights, leader & proven, ~leader & proven)
        return rival is not None and lead(weights, rival, leader) <= self.problem.tolerance

    def _room(self) -> Floats:
        return self.model.tally.room(~self.rivals.settled)

    def _pools_tolerance(self) -> bool:
        """Whether several lists share a tolerance, which a ledger uses better than races do."""
        return self.problem.tolerance > 0 and len(self.layout.members) > 1

    def _keeps_ledger(self) -> bool:
        return self.races is None or self._pools_tolerance()

    def _next_cases(self, wanted: Floats) -> Ints:
        """Return a round in the proportions `wanted`, which are equal within each list."""
        room, drawn = self._room(), self.model.tally.drawn
        costs = steering_costs(self.problem.costs, room > 0) * (room > 0)
        pace = ROUNDS.on_cases * self.pacing.growth
        wanted = np.maximum(wanted / wanted.max(initial=1e-300), 1e-12)
        price = max(pace * float(drawn @ costs), ROUNDS.least * float(costs.sum()))
        cases = np.maximum(
            wanted * (price / float(wanted @ costs)), ROUNDS.slowest_list * pace * drawn
        )
        pulls = float(cases[room > 0].sum())
        cases *= max(min(pulls, _MOST_PULLS), self.pacing.min_round) / pulls
        cases = self.pacing.filled(cases, self.model.pulls, room)
        return np.asarray(np.minimum(np.maximum(np.rint(cases), 1), room), np.int64)

    def _bet(self, ledger: Ledger, before: CaseTally, taken: CaseRound) -> None:
        before, taken = before.conceded(taken, self.rivals.signs)
        edges, bets = ledger.edges, Bets(self.layout, before, self.rivals, taken)
        bets.record(ledger, bets.stakes(edges, self.gains(edges), self.usable), self.model.slack)

    def _check(self, ledger: Ledger) -> None:
        """Settle the arms whose rivals the ledger refutes."""
        rivals = self.rivals
        ledger.narrow(rivals.leader, rivals.settled)
        bettors = np.unique(ledger.capitals(rivals.masks, self.allowance).argmax(axis=1))
        self.certificate(ledger, self.allowance).settle(self.model.stats.counts, bettors)
        self._close(rivals.settled, self.proven if self.held_at else rivals.settled)

    def _race(self, races: Races, before: CaseTally, taken: CaseRound) -> None:
        allowance = 0.0 if self._keeps_ledger() else self.allowance
        self.races, beaten, outrun = races.after(
            self.layout, before, taken, allowance, self.model.slack
        )
        others = ~self.rivals.leader
        proven = self.proven | (
            others & (beaten | (self._excess(self.model.stats) < -self.model.tally.rounding))
        )
        self._close(others & outrun, proven)

    def _excess(self, seen: Stats) -> Floats:
        """Return how far each arm can be above the leader's arm of its list, by the intervals."""
        low, high = self.model.intervals(seen)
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

    def _duel(self, duels: Duels, before: CaseTally, taken: CaseRound) -> None:
        leader, proven = self.rivals.leader, self.proven
        self.duels = duels = duels.after(self.layout, before, taken, proven)
        inside, outside = np.flatnonzero(leader & ~proven), np.flatnonzero(~leader & ~proven)
        low, high = self.model.intervals(self.model.stats)
        wins = (
            duels.evidence(self.model.tally, inside, outside, self.model.slack) >= duels.threshold
        )
        wins |= low[inside, None] > (high + self.model.tally.rounding)[outside]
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
