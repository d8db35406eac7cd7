"""What any learner of whole decisions reports, and its first rounds."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import TooLargeError
from cpe.core.stats import Stats
from cpe.learners.base import Learner, Problem, least_favourable
from cpe.learners.common.dominance import dominating
from cpe.learners.common.rivals import Rivals
from cpe.learners.common.span import directions
from cpe.learners.common.whole.concerns import about_parts, about_totals
from cpe.learners.common.whole.fit import with_constant
from cpe.learners.common.whole.planner import Pool
from cpe.learners.common.whole.records import Parts, Record, Totals
from cpe.learners.common.whole.tally import distinct
from cpe.learners.feedback import Probes

MOST_ARMS = 500
"""A round takes time in the cube of the arms, and a ledger memory in their square."""

_SPARE_PULLS = 5
"""Totals with no noise get this many pulls more than they need, to show whether they add up."""


class WholeLearner(Learner):
    """A learner that pulls whole decisions.

    With a value for each arm, it reports as any learner does. For totals it reports from a
    least-squares fit, and from a region around that which holds at all times.

    Attributes:
        record: The pulls that may steer.
        pool: The decisions that are worth pulling.
    """

    feedbacks = ("decision", "total")

    region_share: ClassVar[float] = 1.0
    """The part of delta that the region may use."""

    def start(self, problem: Problem) -> None:
        if problem.oracle.size > MOST_ARMS:
            raise TooLargeError(
                f"feedback={problem.feedback!r} takes at most {MOST_ARMS} arms on which decisions "
                f"differ; this space has {problem.oracle.size:,}. Leave out arms that no good "
                "decision uses, or measure single arms"
            )
        super().start(problem)
        self.record = Record.empty(problem)
        self.pool = Pool.empty(problem.oracle.size)
        vars(self).pop("essentials", None)

    @cached_property
    def essentials(self) -> Mask:
        """A few decisions whose pulls are enough to compare all."""
        rivals = Rivals.none(self.problem.oracle.size)
        rivals.follow(self.problem.oracle.good_leader(-self.problem.costs))
        return self.record.essentials(rivals, rivals.masks)

    def estimates(self, seen: Stats) -> Floats:
        known = self._known()
        return known.means if isinstance(known, Totals) else seen.means

    def best(self, seen: Stats) -> Mask:
        return self.problem.oracle.good_leader(self.estimates(seen))

    def identified(self, seen: Stats) -> Mask:
        if not isinstance(known := self._known(), Totals):
            return super().identified(seen)
        return known.fit.covers(with_constant(np.eye(len(known.means)), 0.0))

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        if not isinstance(known := self._known(), Totals):
            return super().intervals(seen)
        radii = self._reach(known, with_constant(np.eye(len(known.means)), 0.0))
        return known.means - radii, known.means + radii

    def value(self, decision: Mask, seen: Stats) -> float:
        if not isinstance(known := self._known(), Totals):
            return super().value(decision, seen)
        covered = known.fit.covers(with_constant(decision[None]))[0]
        return known.fit.constant + float(known.means[decision].sum()) if covered else np.nan

    def value_interval(self, decision: Mask, seen: Stats) -> tuple[float, float]:
        if not isinstance(known := self._known(), Totals):
            return super().value_interval(decision, seen)
        value = self.value(decision, seen)
        radius = float(self._reach(known, with_constant(decision[None]))[0])
        return (-np.inf, np.inf) if np.isnan(value) else (value - radius, value + radius)

    def concerns(self) -> dict[str, str]:
        if isinstance(known := self._known(), Parts):
            return about_parts(known)
        assert isinstance(known, Totals)
        return about_totals(known)

    def _known(self) -> Record:
        """Return all the pulls that were told or absorbed."""
        return self.record

    def _first_pulls(self) -> Probes | None:
        """Return the essential decisions that the record lacks, if any."""
        none = np.zeros(self.problem.oracle.size, bool)
        lacking = self.record.lacking(self.record.tally.decisions, self.essentials, none)
        if not lacking.any():
            return None
        return Probes(self.essentials[lacking], np.ones(lacking.sum(), np.int64))

    def _pulls_for_noise(self) -> Probes | None:
        """Return the pulls that it takes to estimate the noise, or to see that there is none."""
        record, noise, oracle = self.record, self.noise, self.problem.oracle
        needs = noise.warm_up(record.noisy) * noise.approximate
        if isinstance(record, Parts):
            counts = (self.essentials * needs).max(axis=1)
            return Probes(self.essentials[counts > 0], counts[counts > 0]) if counts.any() else None
        draws, repeats = -(-int(needs[0]) // 2), 2
        if not noise.approximate and not noise.sigmas(record.noisy).any():
            draws, repeats = _SPARE_PULLS + 1 - int(record.noisy.counts[0]), 1
        if draws <= 0:
            return None
        # A fit passes through the essentials whatever their totals, so misfit shows only elsewhere.
        rng = np.random.default_rng([self.problem.seed, record.pulls])
        drawn = [oracle.good_leader(weights) for weights in rng.normal(size=(draws, oracle.size))]
        decisions, rows = distinct(np.array(drawn))
        return Probes(decisions, repeats * np.bincount(rows))

    def _region(self, known: Totals) -> Floats | None:
        """Return R, so that a covered row z is off by at most |z·R|; None until sigma is known."""
        if self.noise.approximate and self.noise.warm_up(known.noisy).any():
            return None
        level = self.region_share * self.problem.delta
        region: Floats = self.noise.sigmas(known.noisy) * known.fit.region(level)
        return region

    def _reach(self, known: Totals, rows: Floats) -> Floats:
        """Return how far each row's value can be from its estimate."""
        if (region := self._region(known)) is None:
            return np.full(len(rows), np.inf)
        return np.where(known.fit.covers(rows), np.linalg.norm(rows @ region, axis=1), np.inf)

    def _against(self, decision: Mask, seen: Stats) -> Floats | None:
        if not isinstance(known := self._known(), Totals):
            # An arm that is in no decision is never measured, and never counts.
            radii = np.where(self.essentials.any(axis=0), self.radii(seen), 0.0)
            if not np.isfinite(radii).all():
                return None
            return self.noise.confine(least_favourable(decision, seen.means, radii))
        region = self._region(known)
        apart = self.essentials[1:] - self.essentials[0].astype(float)
        if region is None or not known.fit.covers(with_constant(apart, 0.0)).all():
            return None
        diagonal = dominating((region[:-1] @ region[:-1].T)[None], directions(apart))[0]
        return least_favourable(decision, known.means, np.sqrt(diagonal) * region.any())
