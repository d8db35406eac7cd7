"""Estimates and intervals from pulls of whole decisions, and the first rounds."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError, TooLargeError
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Problem, least_favourable, worst_ends
from cpe.learners.betting.dominance import dominating
from cpe.learners.feedback import Probes, Readings
from cpe.learners.models.base import Model
from cpe.learners.models.decisions.backlog import Backlog
from cpe.learners.models.decisions.misfit import about_parts, about_totals
from cpe.learners.models.decisions.planner import ProbePool
from cpe.learners.models.decisions.records import PartRecord, Record, TotalRecord
from cpe.learners.models.decisions.tally import distinct, with_constant
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.span import directions

_LARGEST_OFFSET = 1e12
"""As a multiple of the noise, which a larger one would round away."""

_SPARE_PULLS = 5
"""Totals with no noise get this many pulls more than they need, to show whether they add up."""


class DecisionModel(Model):
    """A pull is a whole decision.

    Attributes:
        record: The pulls that may steer.
        backlog: History that waits to be bet on. It counts in the reports, but must not steer.
        pool: The decisions that are worth pulling.
    """

    most_arms: ClassVar[int]
    """The most arms on which decisions may differ."""

    record: Saved[Record]
    backlog: Saved[Backlog]
    pool: Saved[ProbePool]

    def __init__(self, problem: Problem, record: Record) -> None:
        if problem.oracle.size > self.most_arms:
            raise TooLargeError(
                f"feedback={problem.feedback!r} takes at most {self.most_arms:,} arms on which "
                f"decisions differ; this space has {problem.oracle.size:,}. Leave out arms that no "
                "good decision uses, or measure single arms"
            )
        super().__init__(problem)
        self.record, self.backlog = record, Backlog.empty(problem)
        self.pool = ProbePool.empty(problem.oracle.size)

    @cached_property
    def essentials(self) -> Mask:
        """A few decisions whose pulls are enough to compare all."""
        rivals = Rivals.none(self.problem.oracle.size)
        rivals.follow(self.problem.oracle.good_leader(-self.problem.costs))
        return self.record.essentials(rivals, rivals.masks)

    @cached_property
    def unusable(self) -> Mask:
        """The arms that are in no decision. They are never measured, and never count."""
        return np.asarray(~self.essentials.any(axis=0))

    @property
    def means(self) -> Floats:
        return self.record.means

    @property
    def pulls(self) -> int:
        return self.record.pulls

    def add(self, batch: Stats) -> None:
        assert isinstance(batch, Readings), "the feedback is whole decisions"
        super().add(batch)
        self.record = self.record.plus(batch)

    def exact(self) -> Mask:
        """Totals are left to their region, which also sees whether they cover every decision."""
        measured = self.record.stats.counts > 0
        return np.asarray(
            measured & (self.hidden() == 0) & (self.noise.sigmas(self.record.noisy) == 0)
        )

    def gap_variances(self, rivals: Rivals) -> Floats:
        return self.record.errors(rivals)

    def price(self, batch: Stats) -> float:
        assert isinstance(batch, Readings), "the feedback is whole decisions"
        return float(self.problem.prices(batch.decisions)[batch.rows].sum())

    def first_pulls(self) -> Probes | None:
        """Return the essential decisions that the record lacks, if any."""
        none = np.zeros(self.problem.oracle.size, bool)
        lacking = self.record.lacking(self.record.tally.decisions, self.essentials, none)
        if not lacking.any():
            return None
        return Probes(self.essentials[lacking], np.ones(lacking.sum(), np.int64))

    @abstractmethod
    def pulls_for_noise(self) -> Probes | None:
        """Return the pulls that it takes to estimate the noise, or to see that there is none."""


class PartModel(DecisionModel):
    """A pull gives a value for each arm of the decision, so the reports are as for single arms."""

    most_arms = 20_000
    record: Saved[PartRecord]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, PartRecord.empty(problem))
        if problem.noise is None or problem.offsets is None:
            return
        offsets, sigmas = np.abs(problem.offsets), problem.noise.sigmas(self.stats)
        for at in np.flatnonzero((offsets > _LARGEST_OFFSET * sigmas) & (sigmas > 0))[:1].tolist():
            raise InputError(
                f"an offset may be up to {_LARGEST_OFFSET:g} times its arm's noise of "
                f"{sigmas[at]:g}; got {offsets[at]:g} for {problem.oracle.arms[at]!r}. To forbid "
                "an arm, leave it out of the space"
            )

    def pulls_for_noise(self) -> Probes | None:
        needs = self.noise.warm_up(self.record.noisy) * self.noise.approximate
        counts = (self.essentials * needs).max(axis=1)
        return Probes(self.essentials[counts > 0], counts[counts > 0]) if counts.any() else None

    def against(self, decision: Mask, seen: Stats) -> Floats | None:
        return worst_ends(decision, *np.where(self.unusable, 0.0, self.intervals(seen)))

    def concerns(self) -> dict[str, str]:
        backlog = self.backlog
        return about_parts(self.record.plus(backlog.readings()) if backlog else self.record)


class TotalModel(DecisionModel):
    """A pull gives one number. Reports rest on a least-squares fit, and a region around it."""

    most_arms = 500
    record: Saved[TotalRecord]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, TotalRecord.empty(problem))

    def pulls_for_noise(self) -> Probes | None:
        record, noise, oracle = self.record, self.noise, self.problem.oracle
        needs = noise.warm_up(record.noisy) * noise.approximate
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

    def estimates(self, seen: Stats) -> Floats:
        return self.known().means

    def hidden(self) -> Floats:
        known = self.known()
        return known.hidden(known.fit)

    def best_case(self, decision: Mask, lost: Floats) -> Floats | None:
        """A lost total moves the fit of all arms."""
        return super().best_case(decision, np.full_like(lost, lost.max()))

    def identified(self, seen: Stats) -> Mask:
        return self.known().fit.covers(with_constant(np.eye(self.problem.oracle.size), 0.0))

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        known = self.known()
        radii = self._radii(known, with_constant(np.eye(len(known.means)), 0.0))
        return known.means - radii, known.means + radii

    def value(self, decision: Mask, seen: Stats) -> float:
        fit = self.known().fit
        covered = fit.covers(with_constant(decision[None]))[0]
        return fit.constant + float(fit.means[decision].sum()) if covered else np.nan

    def value_interval(self, decision: Mask, seen: Stats) -> tuple[float, float]:
        value = self.value(decision, seen)
        radius = float(self._radii(self.known(), with_constant(decision[None]))[0])
        return (-np.inf, np.inf) if np.isnan(value) else (value - radius, value + radius)

    def against(self, decision: Mask, seen: Stats) -> Floats | None:
        region = self.region(known := self.known())
        apart = self.essentials[1:] - self.essentials[0].astype(float)
        if region is None or not known.fit.covers(with_constant(apart, 0.0)).all():
            return None
        diagonal = dominating((region[:-1] @ region[:-1].T)[None], directions(apart))[0]
        radii = np.sqrt(diagonal) * region.any() + known.hidden(known.fit)
        return least_favourable(decision, known.means, radii)

    def concerns(self) -> dict[str, str]:
        return about_totals(self.known(), self.problem.tolerance)

    def known(self) -> TotalRecord:
        """Return all the pulls that were told or absorbed."""
        return self.record.plus(self.backlog.readings()) if self.backlog else self.record

    def region(self, known: TotalRecord) -> Floats | None:
        """Return R, so that a covered row z is off by at most |z·R|; None until sigma is known."""
        if self.noise.approximate and self.noise.warm_up(known.noisy).any():
            return None
        level = self.share * self.problem.delta
        region: Floats = self.noise.sigmas(known.noisy) * known.fit.region(level)
        return region

    def _radii(self, known: TotalRecord, rows: Floats) -> Floats:
        """Return how far each row's value can be from its estimate."""
        if (region := self.region(known)) is None:
            return np.full(len(rows), np.inf)
        radii = np.linalg.norm(rows @ region, axis=1) + known.hidden(known.fit, rows)
        return np.where(known.fit.covers(rows), radii, np.inf)
