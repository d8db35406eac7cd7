"""What is known of each score, and which claims that leaves in doubt."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.questions.bets import ClaimBets
from cpe.learners.questions.scores import ScoreBounds
from cpe.questions.base import Answer, Claim, Estimates, Lead
from cpe.questions.search import RivalSearch

_ENDLESS = 1e150
"""Stands in for an infinite end, so that sums and products stay finite."""

_HUGE = _ENDLESS / 1e10
"""A number above this came from such an end, and counts as infinite."""

_TRIES = 8
"""The searches for a worse rival, after which no bound on the gap is given."""


class OpenRivals(NamedTuple):
    """The rivals that each arm's own bounds do not refute, each with its easiest condition.

    Attributes:
        scores: That condition's score.
        gaps: How far the rival seems to be from meeting it.
        errors: The standard error of that gap.
        widths: How far the proven bound is above the estimate.
        rows: The rival of each of `arms`.
        arms: The arms that enter each gap.
        proven: Whether the trial refutes them all, if there are any.
        tolerance: The least tolerance with which all rivals are refuted.
    """

    scores: Ints
    gaps: Floats
    errors: Floats
    widths: Floats
    rows: Ints
    arms: Ints
    proven: bool
    tolerance: float

    @property
    def clearness(self) -> float:
        """The smallest gap, in standard errors."""
        return float((self.gaps / self.errors).min(initial=np.inf))

    def sums(self, values: Floats) -> Floats:
        """Return each doubt's sum over its arms, of values by score and arm."""
        return np.bincount(self.rows, values[self.scores[self.rows], self.arms]).astype(float)


class _Weighing(NamedTuple):
    """One condition against some rivals. `excess` is by bound and rival, and refutes at 0."""

    rows: Ints
    arms: Ints
    gaps: Floats
    errors: Floats
    excess: Floats
    weights: Floats
    bars: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    """The estimates and bounds of one moment.

    Attributes:
        estimates: The means, the tolerances and the decisions at hand.
        listed: Whether those are all the decisions that matter.
        variances: By score and arm, the variance of the estimate. It only steers.
        bounds: Each score's bounds.
        layout: How the lists of cases meet the space, if there are any.
        trial: The bets on the held answer. They may only be used for its claims.
        met: The decisions that searches have met.
    """

    estimates: Estimates
    listed: bool
    variances: Floats
    bounds: list[ScoreBounds]
    layout: ListLayout | None
    trial: ClaimBets | None = None
    met: list[Mask] = field(default_factory=list)

    def doubts(self, answer: Answer, all_rivals: bool = False) -> OpenRivals:
        """Return what is in doubt about the rivals at hand, or with `all_rivals` every one."""
        parts: list[tuple[np.ndarray, ...]] = [(*np.zeros((4, 0)), *np.zeros((2, 0), np.int64))]
        count, proven, tolerance = 0, True, 0.0
        for claim in answer.claims:
            weighed = self._weigh(claim, self.estimates.rivals(claim))
            least = np.array([each.excess.min(axis=0) for each in weighed])
            proven &= bool((least <= 0).any(axis=0).all())
            tolerance = max(tolerance, self._tolerance(claim, least))
            unrefuted = all_rivals | np.all([each.excess[0] > 0 for each in weighed], axis=0)
            easiest = _easiest(weighed)
            for at, (condition, each) in enumerate(zip(claim.conditions, weighed, strict=True)):
                kept = unrefuted & (easiest == at) & (each.errors > 0) & np.isfinite(each.gaps)
                rows, entries = count + kept.cumsum() - 1, kept[each.rows]
                gaps, count = each.gaps[kept], count + int(kept.sum())
                sizes = np.full(len(gaps), condition.score), gaps, each.errors[kept]
                places = rows[each.rows[entries]], each.arms[entries]
                parts.append((*sizes, each.excess[0, kept] + gaps, *places))
        scores, gaps, errors, widths, rows, arms = map(np.concatenate, zip(*parts, strict=True))
        return OpenRivals(
            scores.astype(np.int64), gaps, errors, widths, rows, arms, proven, tolerance
        )

    def rules_out_others(self, answer: Answer, most_calls: float) -> bool:
        """Whether the rivals that are not at hand are refuted too."""
        return all(self._rules_out(claim, most_calls) for claim in self._unlisted(answer))

    def look_for_rivals(self, answer: Answer, means: Floats, most_calls: int) -> None:
        """Meet the strongest rivals of each claim under some means."""
        for claim in self._unlisted(answer):
            search = RivalSearch(self.estimates.oracle, most_calls)
            bars = [-np.inf, *map(self.estimates.bar, claim.conditions[1:])]
            search.rules_out(claim, [means[each.score] for each in claim.conditions], bars)
            self.met.extend(search.met)

    def gap_bound(self, answer: Answer, most_calls: int) -> float:
        """Return a tolerance with which an answer is proven, or infinity."""
        evidence = self
        for _ in range(_TRIES):
            tolerance = evidence.doubts(answer).tolerance
            tolerances = np.full(len(self.bounds), tolerance)
            evidence = replace(
                evidence, estimates=replace(evidence.estimates, tolerances=tolerances)
            )
            if np.isinf(tolerance) or evidence.rules_out_others(answer, most_calls):
                return tolerance
            known = np.vstack([evidence.estimates.decisions, *self.met])
            evidence = replace(evidence, estimates=replace(evidence.estimates, decisions=known))
        return np.inf

    def lead(self, rival: Mask, over: Mask) -> float:
        """Return a bound on how far one set of arms leads another in the first score."""
        condition = Lead(over, tolerant=False)
        (weighed,) = self._weigh(Claim((condition,), rival[None]), rival[None])
        bound = float(weighed.excess.min()) + self.estimates.bar(condition)
        return bound if bound < _HUGE else np.inf

    def _unlisted(self, answer: Answer) -> list[Claim]:
        return [claim for claim in answer.claims if claim.among is None and not self.listed]

    def _rules_out(self, claim: Claim, most_calls: float) -> bool:
        """Search under one bound for each condition: that which best refutes the known rivals."""
        weighed = self._weigh(claim, self.estimates.rivals(claim))
        easiest, weights, bars = _easiest(weighed), [], []
        for at, each in enumerate(weighed):
            rivals = (easiest == at) & (each.excess[0] > 0)
            row = int(each.excess[:, rivals].max(axis=1, initial=-np.inf).argmin())
            if at == 0 or np.abs(each.weights[row]).max() < _HUGE:
                weights.append(each.weights[row])
                bars.append(float(each.bars[row]))
            else:
                weights.append(0 * each.weights[row])
                bars.append(-1.0)
        if np.abs(weights[0]).max() >= _HUGE:
            weights[0], bars[0] = 0 * weights[0], -np.inf

        def refuted(rival: Mask) -> bool:
            return any(each.excess.min() <= 0 for each in self._weigh(claim, rival[None]))

        search = RivalSearch(self.estimates.oracle, most_calls)
        proven = search.rules_out(claim, weights, bars, refuted)
        self.met.extend(search.met)
        return proven

    def _weigh(self, claim: Claim, rivals: Mask) -> list[_Weighing]:
        weighed, count = [], len(rivals)
        for condition in claim.conditions:
            over, score, bar = condition.over, condition.score, self.estimates.bar(condition)
            rows, arms = np.nonzero(rivals != over)
            weights, margins = self._linear_bounds(condition, claim, rivals)
            terms = np.vstack([self.estimates.means[score], weights])[:, arms] * (
                1 - 2 * over[arms]
            )
            leads = np.array([np.bincount(rows, row, count) for row in terms])
            errors = np.sqrt(np.bincount(rows, self.variances[score, arms], count))
            excess = leads[1:] - (bar - margins)[:, None]
            weighed.append(
                _Weighing(rows, arms, bar - leads[0], errors, excess, weights, bar - margins)
            )
        return weighed

    def _linear_bounds(self, condition: Lead, claim: Claim, rivals: Mask) -> tuple[Floats, Floats]:
        """Return rows of weights, and margins: a lead is at most its total plus the margin."""
        over, bounds = condition.over, self.bounds[condition.score]
        ends = np.clip(np.where(over, bounds.low, bounds.high), -_ENDLESS, _ENDLESS)
        if self.layout and bounds.excess:
            for arm, members in self._swaps(self.layout, over, claim, rivals):
                paired = ends[arm] + bounds.excess(arm)
                ends = np.where(members, np.minimum(ends, paired), ends)
        if self.trial is None or not self.trial.totals[condition.score]:
            return ends[None], np.zeros(1)
        weights, margins = self.trial.bounds(condition.score, over, ends)
        return np.vstack([ends, weights]), np.append(0.0, margins)

    def _swaps(
        self, layout: ListLayout, over: Mask, claim: Claim, rivals: Mask
    ) -> list[tuple[int, Mask]]:
        """Return the arms of `over` that each rival keeps or swaps for one other of their list."""
        swaps = []
        at_hand = self.listed or claim.among is not None
        shared = over & rivals.all(axis=0) & at_hand
        for arm in np.flatnonzero(over & ~shared & (layout.count(over & ~shared) == 1)).tolist():
            members = (layout.of_arm == layout.of_arm[arm]) & ~shared
            if (rivals[:, members].sum(axis=1) == 1).all() if at_hand else layout.single[arm]:
                swaps.append((arm, members & ~over))
        return swaps

    def _tolerance(self, claim: Claim, excess: Floats) -> float:
        """Return the least tolerance that refutes all rivals, given each condition's excess."""
        needed = [
            row + self.estimates.tolerances[each.score]
            if each.tolerant
            else np.where(row <= 0, 0.0, np.inf)
            for each, row in zip(claim.conditions, excess, strict=True)
        ]
        tolerance = float(np.min(needed, axis=0).max(initial=0.0))
        return tolerance if tolerance < _HUGE else np.inf


def _easiest(weighed: list[_Weighing]) -> Ints:
    """Return for each rival the condition that it misses by the most standard errors."""
    with np.errstate(over="ignore"):
        clearness = [each.gaps / np.maximum(each.errors, 1e-300) for each in weighed]
    return np.asarray(np.argmax(clearness, axis=0))
