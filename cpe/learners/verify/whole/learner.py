"""The rounds of `Verify`, when a pull is a whole decision."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.common.allocation import Plan
from cpe.learners.common.span import spanning
from cpe.learners.common.whole.learner import WholeLearner
from cpe.learners.common.whole.planner import Pool, ProbePlanner
from cpe.learners.common.whole.records import Record, Totals
from cpe.learners.common.whole.tally import Tally
from cpe.learners.feedback import Probes, Readings
from cpe.learners.verify.forecast import further_share
from cpe.learners.verify.learner import RADII_SHARE, Verify
from cpe.learners.verify.ledger import Ledger
from cpe.learners.verify.quadratic import QuadraticCertificate, QuadraticLedger
from cpe.learners.verify.whole.backlog import Backlog
from cpe.learners.verify.whole.evidence import covariance, evidence

# No guarantee depends on these constants.
_NATS_PER_GROWTH = 1.0, 7.5
"""The evidence to plan for in one round: just short of the threshold, and at the most. In between
it is the square of what lacks, so that the last round overshoots little."""

_LEAST_ROUND, _LEAST_HISTORY = 2, 4
"""The least round, in pulls of each essential decision: planned, and as a log happens to be."""

_FADING = 3
"""A rival holds down a bettor's stake less, by this power, as its gap passes the bettor's edge."""

_REGION_ERRORS = 3.0
"""The radii are wider than this many standard errors, so a nearer rival saves trying them."""


class WholeVerify(Verify, WholeLearner):
    """Certify the best decision from pulls of whole decisions: their totals, or each arm's value.

    It follows, holds and bets as `Verify` does. Each round pulls decisions that measure every
    difference that is still open, and is fitted by itself. It assumes that pulls are independent,
    and that a total is a constant plus a sum over the arms.

    Args:
        growth: The most that a round adds to the cost so far, as a share of it, unless that is
            too little to measure every open difference twice.
        min_round: About the fewest pulls in a round, so that many workers all have work.
        adaptive_history: Say that the decisions of the history were chosen by looking at its
            values, as by a search. It then steers, and counts only toward a wider bound.
    """

    feedbacks = WholeLearner.feedbacks
    serves_history = False
    region_share = RADII_SHARE

    def __init__(
        self, growth: float = 0.15, min_round: int = 0, adaptive_history: bool = False
    ) -> None:
        super().__init__(growth, min_round)
        self.adaptive_history = bool(adaptive_history)

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.backlog = Backlog.empty(problem)
        # How many of the backlog's first pulls belong to the round under way.
        self.serving = 0
        # The essentials among the decisions that were left when that round began.
        self.open_essentials = self.rivals.masks

    def ask(self) -> Probes | None:
        while not self.certified:
            probes = self._warm_up() if self.ledger is None else None
            if probes := probes or self._next_round():
                return probes
        return None

    def tell(self, batch: Stats) -> None:
        assert isinstance(batch, Readings)
        self.stats += batch
        self._play(self._serve().plus(batch).readings() if self.serving else batch)

    def absorb(self, history: Stats) -> None:
        assert isinstance(history, Readings)
        super().absorb(history)
        if self.adaptive_history or self.problem.delta_spent:
            self.record = self.record.plus(history)
            return
        # In a random order, a part of even a sorted log measures what all of it does.
        backlog = self.backlog.plus(history)
        order = np.arange(len(backlog))
        np.random.default_rng([self.problem.seed, len(order)]).shuffle(order[self.serving :])
        self.backlog = backlog[order]

    def best(self, seen: Stats) -> Mask:
        return self.rivals.leader if self.certified else super().best(seen)

    def forecast(self) -> int | None:
        if self.certified:
            return 0
        if self.ledger is None or not self.rivals.count:
            return None
        record, tolerance = self.record, self.problem.tolerance
        gaps, errors = self._known_gaps(tolerance)[0], np.sqrt(self._gap_variances(record.tally))
        shares = further_share(self._lacking(tolerance), gaps, errors, tolerance)
        return math.ceil(max(shares.max(), self.growth) * record.pulls)

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "record": self.record.snapshot(),
            "pool": self.pool.snapshot(),
            "backlog": self.backlog.snapshot(),
            "serving": self.serving,
            "open_essentials": self.open_essentials,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({**state, "ledger": None})
        self.ledger = state["ledger"] and QuadraticLedger.restored(state["ledger"])
        self.record, self.pool = self.record.restored(state["record"]), Pool.restored(state["pool"])
        self.backlog = self.backlog.restored(state["backlog"])
        self.serving, self.open_essentials = state["serving"], state["open_essentials"]

    def __copy__(self) -> Self:
        twin = super().__copy__()
        if isinstance(ledger := getattr(self, "ledger", None), QuadraticLedger):
            # The forms are large, and are replaced, never written to.
            twin.ledger = copy.deepcopy(ledger, {id(ledger.forms): ledger.forms})
        return twin

    def _known(self) -> Record:
        return self.record.plus(self.backlog.readings()) if self.backlog else self.record

    def _steering(self) -> tuple[Floats, int]:
        return self.record.means, self.record.pulls

    def _known_gaps(self, tolerance: float) -> tuple[Floats, Floats]:
        errors = self.record.errors(self.rivals)
        return self.rivals.gaps(self.record.means) + tolerance, np.sqrt(errors)

    def _lacking(self, tolerance: float) -> Floats:
        """Return the log-evidence that is still needed against each known rival."""
        assert isinstance(self.ledger, QuadraticLedger)
        return self.ledger.lacking(self.ledger.capitals(self.rivals.masks, tolerance))

    def _gap_variances(self, design: Tally) -> Floats:
        """Return the variance that the ledger charges for each known rival's gap, in a design."""
        rivals = self.rivals
        apart = (rivals.flips * rivals.signs)[:, ~rivals.settled]
        return np.asarray(((apart @ covariance(self.record, design, rivals)) * apart).sum(axis=1))

    def _against(self, decision: Mask, seen: Stats) -> Floats | None:
        """The best decision agrees on the proven arms, whose wide radii therefore do not count."""
        if (weights := super()._against(decision, seen)) is None:
            return None
        return np.where(self.proven, 2 * np.abs(weights).sum() * self.rivals.signs, weights)

    def _radii_suffice(self) -> bool:
        gaps, errors = self._known_gaps(self.problem.tolerance)
        near = (gaps < _REGION_ERRORS * errors).any() and self.noise.sigmas(self.record.noisy).all()
        return not (self.backlog or near) and super()._radii_suffice()

    def _noiseless(self) -> Mask:
        """Totals are left to their region, which also sees whether they cover every decision."""
        measured = self.record.stats.counts > 0
        return np.asarray(measured & (self.noise.sigmas(self.record.noisy) == 0))

    def _certificate(self, ledger: Ledger, tolerance: float) -> QuadraticCertificate:
        assert isinstance(ledger, QuadraticLedger)
        oracle = self.problem.oracle
        return QuadraticCertificate(oracle, ledger, self.rivals, tolerance, self._span)

    def _span(self) -> Mask:
        if isinstance(self.record, Totals):
            return self.open_essentials
        return spanning(self.problem.oracle, self.rivals, self.pool.decisions)

    def _warm_up(self) -> Probes | None:
        """Return pulls on which nothing is bet, until there is a leader and a scale of noise."""
        while probes := self._first_pulls() or self._pulls_for_noise():
            self.serving, enough = self._portion(self.essentials)
            if not enough:
                break
            self._play(self._serve().readings())
        return probes

    def _next_round(self) -> Probes | None:
        """Fix a round and its stakes. Return None if history was enough for it, or none is due."""
        problem, record, rivals = self.problem, self.record, self.rivals
        self._choose_leader()
        # The radii have their own share of delta, and can use any history and noiseless values.
        if self._radii_suffice() or self._settle_if_known():
            self.certified = True
            return None
        if self.ledger is None:
            sigmas = np.broadcast_to(np.sqrt(record.variances), problem.oracle.size)
            opened = Ledger.open(sigmas, problem.tolerance, self._next_threshold())
            self.ledger, self.open_essentials = QuadraticLedger.over(opened), self.essentials
        if rivals.settled.any():
            known = np.vstack([self.open_essentials, self.pool.decisions])
            self.open_essentials = record.essentials(rivals, known)
        planner = ProbePlanner(record, rivals, self.pool, self.open_essentials)
        if not rivals.count:
            self._settle(self.ledger, record.stats.counts)
            return None
        plan = self._plan(planner)
        self.pool = planner.pool

        self.serving, enough = self._portion(self.open_essentials)
        design, probes = self.backlog.design(self.serving), None
        if not enough:
            fresh = self._fresh_pulls(planner, plan, design)
            design, probes = design + fresh, Probes(fresh.decisions, fresh.totals.counts)
        self._stake(self.ledger.edges, plan, planner.gaps, design)
        if enough:
            self._play(self._serve().readings())
        return probes

    def _fresh_pulls(self, planner: ProbePlanner, plan: Plan, history: Tally) -> Tally:
        """Return a round by the plan, which with `history` measures every open difference."""
        essentials, unit = self.open_essentials, float(plan.pulls @ planner.prices)
        # If no known rival stands in the way, an unknown one does, by an unknown margin.
        lacking = self._lacking(self.problem.tolerance if self.held_at else 0.0).max() or np.inf
        nats = np.clip(lacking**2, *_NATS_PER_GROWTH)
        wanted = 0.0 if self.serving else self.growth * min(self.record.spent, float(nats) * unit)
        mean_price = unit / float(plan.pulls.sum())
        price = max(wanted, mean_price * max(_LEAST_ROUND * len(essentials), self.min_round))
        fresh = Tally.planned(self.pool.decisions, planner.counts(price * (1 + 1e-9)))
        pulled = np.vstack([fresh.decisions, history.decisions])
        more = self.record.lacking(pulled, essentials, self.rivals.settled)
        return fresh + Tally.planned(essentials, more.astype(np.int64))

    def _stake(self, edges: Floats, plan: Plan, gaps: Floats, design: Tally) -> None:
        """Size each bettor's stake for how well the round measures the rivals near its edge."""
        variances, aims = self._gap_variances(design), np.maximum(edges, plan.finest)
        felt = (variances * np.minimum(aims[:, None] / gaps, 1) ** _FADING).max(axis=1)
        self._place_stakes(edges, plan, aims**2 / (2 * felt), variances)

    def _portion(self, essentials: Mask) -> tuple[int, bool]:
        due = max(int(self.growth * self.record.pulls), _LEAST_HISTORY * len(essentials))
        lacking, settled = self.record.lacking, self.rivals.settled
        return self.backlog.portion(due, lambda pulled: lacking(pulled, essentials, settled))

    def _serve(self) -> Backlog:
        """Take the round's part out of the backlog."""
        served, self.backlog = self.backlog[: self.serving], self.backlog[self.serving :]
        self.serving = 0
        return served

    def _play(self, batch: Readings) -> None:
        """Enter a round in the ledger, and settle what it allows, from the clearest arms on."""
        ledger, rivals, before = self.ledger, self.rivals, self.record
        self.record = before.plus(batch)
        if not isinstance(ledger, QuadraticLedger):
            return
        gains, forms = evidence(before, batch, self.stakes, rivals)
        ledger.record(self.stakes, rivals.leader, ~rivals.settled, gains)
        if forms is not None:
            ledger.charge(rivals.leader, ~rivals.settled, forms)
        nearest = rivals.least(rivals.gaps(self.record.means))
        self._settle(ledger, np.argsort(np.argsort(-nearest, kind="stable")))
        ledger.narrow(rivals.leader, rivals.settled)
