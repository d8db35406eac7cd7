"""The rounds of `Verify`, when a pull is a whole decision."""

from __future__ import annotations

import math

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.betting.certificate import Certificate
from cpe.learners.betting.ledger import Ledger
from cpe.learners.betting.search import QuadraticCertificate
from cpe.learners.feedback import Probes, Readings
from cpe.learners.models.decisions.backlog import Backlog
from cpe.learners.models.decisions.evidence import covariance, evidence
from cpe.learners.models.decisions.model import DecisionModel
from cpe.learners.models.decisions.planner import ProbePlanner, RoundPlanner
from cpe.learners.models.decisions.records import PartRecord, TotalRecord
from cpe.learners.models.decisions.tally import DecisionTally
from cpe.learners.models.decisions.wide import CoverPlanner
from cpe.learners.models.proof import Proof
from cpe.learners.planning.allocation import Plan
from cpe.learners.planning.forecast import further_share
from cpe.learners.planning.pacing import Pacing
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.span import spanning
from cpe.learners.planning.tuning import ROUNDS, STAKES


class DecisionProof(Proof):
    """Each round measures every difference that is still open, and is fitted by itself.

    It assumes that pulls are independent, and that a total is a constant plus a sum over the arms.

    Attributes:
        serving: How many of the backlog's first pulls belong to the round under way.
        essentials: Decisions that compare all those that were left when that round began.
    """

    model: DecisionModel
    serving: Saved[int]
    essentials: Saved[Mask]

    def __init__(self, model: DecisionModel, rivals: Rivals, pacing: Pacing) -> None:
        super().__init__(model, rivals, pacing)
        self.serving, self.essentials = 0, rivals.masks

    def warm_up(self) -> Probes | None:
        """Return pulls on which nothing is bet, until there is a leader and a scale of noise."""
        model = self.model
        if self.ledger is not None:
            return None
        while probes := model.first_pulls() or model.pulls_for_noise():
            self.serving, enough = self._portion(model.essentials)
            if not enough:
                break
            self._play(self._serve().readings())
        if (model.unusable > self.proven).any() and not self.ledgers:
            self.rivals.follow(model.essentials[0])
            self.proven = self.rivals.settled = self.proven | model.unusable
        return probes

    def next_round(self) -> Probes | None:
        model, record, rivals = self.model, self.model.record, self.rivals
        if (ledger := self.ledger) is None:
            ledger = self.open_ledger(np.broadcast_to(record.variances, len(rivals.leader)))
            self.essentials = model.essentials
        if rivals.settled.any():
            known = np.vstack([self.essentials, model.pool.decisions])
            self.essentials = record.essentials(rivals, known)
        planner: RoundPlanner
        if isinstance(record, PartRecord) and record.wide:
            planner = CoverPlanner(record, rivals, model.pool, self.essentials)
        else:
            planner = ProbePlanner(record, rivals, model.pool, self.essentials)
            if not rivals.count:
                self.settle(ledger, record.stats.counts)
                return None
        plan = self.plan(planner)
        model.pool = planner.pool
        self.serving, enough = self._portion(self.essentials)
        design, probes = self.model.backlog.design(self.serving), None
        if not enough:
            fresh = self._fresh_pulls(planner, plan, design)
            design, probes = design + fresh, Probes(fresh.decisions, fresh.totals.counts)
        self._stake(ledger.edges, plan, planner.gaps, design)
        if enough:
            self._play(self._serve().readings())
        return probes

    def tell(self, batch: Stats) -> None:
        assert isinstance(batch, Readings), "the feedback is whole decisions"
        self.model.stats += batch
        self._play(self._serve().plus(batch).readings() if self.serving else batch)

    def absorb(self, history: Stats) -> None:
        """Queue a random log to be bet on. Any other only steers, and narrows the intervals."""
        assert isinstance(history, Readings), "the feedback is whole decisions"
        model = self.model
        if self.problem.delta_spent or not history.random:
            return model.add(history)
        # In a random order, a part of even a sorted log measures what all of it does.
        backlog = model.backlog.plus(history)
        order = np.arange(len(backlog))
        np.random.default_rng([self.problem.seed, len(order)]).shuffle(order[self.serving :])
        model.stats, model.backlog = model.stats + history, backlog[order]

    def against(self, decision: Mask, seen: Stats) -> Floats | None:
        """The best decision agrees on the proven arms, whose wide radii therefore do not count."""
        if (weights := super().against(decision, seen)) is None:
            return None
        # A proven arm's own weight may be so large that it would round the others away.
        forcing = 2 * np.abs(weights[~self.proven]).sum() * self.rivals.signs
        return np.where(self.proven, forcing, weights)

    def intervals_suffice(self) -> bool:
        return not self.model.backlog and super().intervals_suffice()

    def certificate(self, ledger: Ledger, tolerance: float) -> Certificate:
        oracle = self.problem.oracle
        if self.model.record.wide:
            return super().certificate(ledger, tolerance)
        return QuadraticCertificate(oracle, ledger, self.rivals, tolerance, self._span)

    def forecast(self) -> int | None:
        if self.ledger is None or not self.rivals.count:
            return None
        record, tolerance = self.model.record, self.problem.tolerance
        gaps, errors = self.gaps(tolerance)[0], np.sqrt(self._gap_variances(record.tally))
        shares = further_share(self._lacking(tolerance), gaps, errors, tolerance)
        return math.ceil(max(shares.max(), self.pacing.growth) * record.pulls)

    def _lacking(self, tolerance: float) -> Floats:
        """Return the log-evidence that is still needed against each known rival."""
        assert self.ledger
        return self.ledger.lacking(self.ledger.capitals(self.rivals.masks, tolerance))

    def _gap_variances(self, design: DecisionTally) -> Floats:
        """Return the variance that the ledger charges for each known rival's gap, in a design."""
        rivals, free = self.rivals, ~self.rivals.settled
        matrix = covariance(self.model.record, design, rivals)
        if matrix.ndim == 1:
            variances = np.zeros(len(free))
            variances[free] = matrix
            return rivals.sums(variances)
        apart = rivals.flips[:, free] * rivals.signs[free]
        return np.asarray(((apart @ matrix) * apart).sum(axis=1))

    def _span(self) -> Mask:
        if isinstance(self.model.record, TotalRecord):
            return self.essentials
        return spanning(self.problem.oracle, self.rivals, self.model.pool.decisions)

    def _fresh_pulls(
        self, planner: RoundPlanner, plan: Plan, history: DecisionTally
    ) -> DecisionTally:
        """Return a round by the plan, which with `history` measures every open difference."""
        essentials, unit = self.essentials, float(plan.pulls @ planner.prices)
        # If no known rival stands in the way, an unknown one does, by an unknown margin.
        lacking = self._lacking(self.allowance).max(initial=0.0) or np.inf
        # Rounds shrink near the threshold, so that the last one overshoots little.
        nats = np.clip(lacking**2, 1.0, ROUNDS.most_nats)
        spent = 0.0 if self.serving else self.model.record.spent
        wanted = self.pacing.growth * min(spent, float(nats) * unit)
        mean_price = unit / float(plan.pulls.sum())
        price = max(wanted, mean_price * max(ROUNDS.least * len(essentials), self.pacing.min_round))
        price = self.pacing.filling_price(price, mean_price, self.model.pulls)
        fresh = DecisionTally.planned(self.model.pool.decisions, planner.counts(price * (1 + 1e-9)))
        pulled = np.vstack([fresh.decisions, history.decisions])
        more = self.model.record.lacking(pulled, essentials, self.rivals.settled)
        return fresh + DecisionTally.planned(essentials, more.astype(np.int64))

    def _stake(self, edges: Floats, plan: Plan, gaps: Floats, design: DecisionTally) -> None:
        """Size each bettor's stake for how well the round measures the rivals near its edge."""
        variances, aims = self._gap_variances(design), np.maximum(edges, plan.finest)
        felt = variances * np.minimum(aims[:, None] / gaps, 1) ** STAKES.fading
        nats = aims**2 / (2 * felt.max(axis=1)) if len(gaps) else np.full(len(edges), np.inf)
        if self.model.record.wide:
            # Most arms are in no known rival, and only the plan says how well those are measured.
            nats = np.minimum(nats, design.totals.pulls / plan.pulls.sum())
        self.place_stakes(edges, plan, nats, variances)

    def _portion(self, essentials: Mask) -> tuple[int, bool]:
        least = ROUNDS.least_history * len(essentials)
        due = max(int(self.pacing.growth * self.model.pulls), least)
        lacking, settled = self.model.record.lacking, self.rivals.settled
        return self.model.backlog.portion(due, lambda pulled: lacking(pulled, essentials, settled))

    def _serve(self) -> Backlog:
        """Take the round's part out of the backlog."""
        backlog, served = self.model.backlog, self.serving
        self.model.backlog, self.serving = backlog[served:], 0
        return backlog[:served]

    def _play(self, batch: Readings) -> None:
        """Enter a round in the ledger, and settle what it allows, from the clearest arms on."""
        ledger, rivals, before = self.ledger, self.rivals, self.model.record
        self.model.record = before.plus(batch)
        if ledger is None or not len(self.stakes):
            return
        gains, forms = evidence(before, batch, self.stakes, rivals)
        ledger.record(self.stakes, rivals.leader, ~rivals.settled, gains)
        if forms is not None:
            ledger.charge(rivals.leader, ~rivals.settled, forms)
        nearest = rivals.least(rivals.gaps(self.model.record.means))
        self.settle(ledger, np.argsort(np.argsort(-nearest, kind="stable")))
        ledger.narrow(rivals.leader, rivals.settled)
