"""The cheapest pulls that separate the best decision from all its rivals."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.bracket import rounding_in
from cpe.analysis.complexities.facts import FEW, SpaceFacts
from cpe.analysis.complexities.ratios import measure_rival
from cpe.analysis.complexities.search import chen_gaps
from cpe.analysis.lower_bounds.alternatives import CALLS_PER_ARM, NearRivals
from cpe.analysis.lower_bounds.designs import (
    ArmPulls,
    ArmSets,
    DecisionPulls,
    ListedTotals,
    PullShares,
    RelaxedTotals,
)
from cpe.core.arrays import Floats, Ints, Mask
from cpe.deadlines import Deadline, check_time
from cpe.spaces.oracle import Oracle

PATIENCE = 10
"""The work ends after this many searches for rivals in a row that barely raise the floor."""

STEPS = 20
"""The updates of the weights between two searches for a decision to pull."""

ROUNDS = 15
"""Such searches between two searches for rivals."""

_FAR = 1e30
"""A rival with a gap over this many times the least is left out, since it could overflow."""

_NEGLIGIBLE = 1e-9
"""No weight falls below this part of its first value, so that it can recover."""

_HALVINGS = 50
"""The steps of a bisection that uses nearly all the digits of a float."""


@dataclass(frozen=True, eq=False)
class TimeBound:
    """A lower bound on T*, with the design that proves it.

    Attributes:
        time: The bound.
        design: The design, or None if there is none to give.
        tied: The arms on which best decisions differ, if that makes the bound infinite.
        converged: Whether the work ended by itself.
        tight: Whether the bound is proven to be within 1% of T*.
    """

    time: float
    design: PullShares | None = None
    tied: Mask | None = None
    converged: bool = False
    tight: bool = False


@dataclass(frozen=True, eq=False)
class BoundProblem:
    """What a learner must do: find a decision within `tolerance` of the best, from such pulls."""

    oracle: Oracle
    means: Floats
    sigmas: Floats
    feedback: str
    tolerance: float
    delta: float


def least_pulls(task: BoundProblem, deadline: Deadline) -> TimeBound:
    """Return a proven floor on T*, which is 0 if not even the best decision is found in time."""
    best, grace = None, deadline.at_least(GRACE)
    with until(grace):
        best = task.oracle.argmax(task.means)
    return TimeBound(0.0) if best is None else _Allocation(task, best, deadline, grace).floor()


class _Allocation:
    """Takes turns to improve a design and to seek the rivals that it neglects."""

    def __init__(self, task: BoundProblem, best: Mask, deadline: Deadline, grace: Deadline) -> None:
        self._task, self._best, self._deadline, self._grace = task, best, deadline, grace
        oracle, means = task.oracle, task.means
        listing = SpaceFacts(oracle).listing(deadline.share(1 / 5), FEW)
        self._listed = listing.rows if listing else None
        costs = listing.gaps(means) if listing else chen_gaps(oracle, means, grace.share(1 / 3))
        self._costs, self._sigma_unit = costs, float(task.sigmas.max(initial=0.0)) or 1.0
        self._sigmas = task.sigmas / self._sigma_unit
        # The arms on which every good enough decision agrees with the best one.
        self._agreed = costs > task.tolerance + rounding_in(means)
        self._agreed |= task.tolerance == 0

    def floor(self) -> TimeBound:
        """Return the best floor that the time allows."""
        task, best = self._task, self._best
        if task.feedback == "arm":
            return self._solve(ArmPulls(self._sigmas), singles=True, rivals=True)
        parts = DecisionPulls(self._sigmas, task.oracle, best)
        if task.feedback == "decision":
            return self._solve(parts, singles=True, rivals=True)
        # A change of one mean shows in a total just as it does in that arm's own value.
        alone = self._solve(parts, singles=True, rivals=False)
        problem = self._sigmas * self._agreed, task.oracle, best
        listed = self._listed
        totals = RelaxedTotals(*problem) if listed is None else ListedTotals(*problem, listed)
        together = self._solve(totals, singles=False, rivals=True)
        if alone.time > together.time:
            return replace(alone, converged=together.converged)
        return together

    def _solve(self, design: PullShares, singles: bool, rivals: bool) -> TimeBound:
        """Find the floor from the rivals, or from the arms within the tolerance, or from both."""
        task, deadline = self._task, self._deadline
        movable = self._agreed & (self._sigmas > 0) & rivals
        known = WeightedRivals(design, task.means, self._best, task.tolerance, movable)
        covered = converged = complete = False
        with until(self._grace.share(2 / 3)):
            if singles:
                self._add_singles(known)
            if rivals:
                self._add_witnesses(known)
            covered = True
        if known.tied.any():
            return TimeBound(np.inf, tied=known.tied, converged=True, tight=True)
        # A design is balanced once even if the time is up, which gives a first floor.
        with until(self._grace):
            balanced = known.balance(deadline.share(2 / 3))
            with until(deadline):
                complete, converged = self._alternate(known, balanced), True
        with np.errstate(over="ignore", under="ignore"):
            time = float((np.sqrt(design.floor) * self._sigma_unit / known.unit) ** 2)
        unknown = task.tolerance > 0 and np.isnan(self._costs).any()
        converged &= covered and not (deadline.passed or unknown)
        relaxed = task.oracle.exact_is_slow and task.feedback == "decision"
        tight = converged and complete and task.tolerance == 0 and not relaxed
        return TimeBound(time, design, None, converged, tight)

    def _alternate(self, known: WeightedRivals, balanced: bool) -> bool:
        """Add rivals and balance them while that helps. Return whether none can need more."""
        idle, floor = 0, 0.0
        while idle < PATIENCE:
            check_time()
            added, complete = self._add_needy(known)
            if balanced and not added:
                return complete
            balanced = known.balance(self._deadline)
            risen = known.design.floor > floor * (1 + known.design.slack / 100)
            idle, floor = (0, known.design.floor) if risen else (idle + 1, floor)
        return False

    def _add_singles(self, known: WeightedRivals) -> None:
        """Demand enough pulls of each arm on which good enough decisions differ."""
        task = self._task
        arms = np.flatnonzero(~self._agreed & (self._sigmas > 0) & np.isfinite(self._costs))
        if not arms.size or task.delta >= 0.5:
            return
        gaps = _detectable_gaps(self._costs[arms], task.tolerance, task.delta)
        for arm, gap in zip(arms.tolist(), gaps.tolist(), strict=True):
            holder: Mask | None = self._best
            if task.feedback != "arm" and not self._best[arm]:
                holder = task.oracle.argmax_flipping(task.means, self._best, arm)
            known.require(np.array([arm]), gap, holder)

    def _add_witnesses(self, known: WeightedRivals) -> None:
        """Add the best rival that flips each arm, the cheapest first."""
        oracle, costs = self._task.oracle, self._costs
        for arm in np.argsort(costs, kind="stable").tolist():
            fresh = self._listed is not None or not known.flipped[arm]
            if fresh and self._agreed[arm] and not np.isinf(costs[arm]):
                known.add(oracle.argmax_flipping(known.means, self._best, arm))

    def _add_needy(self, known: WeightedRivals) -> tuple[int, bool]:
        """Add rivals that need more pulls. Return their number, and if none can be missed."""
        oracle, design = self._task.oracle, known.design
        if self._listed is not None:
            return known.add_needy(known.neediest(self._listed)), True
        if isinstance(design, RelaxedTotals):
            return 0, False
        variances = design.variances * known.movable
        search = NearRivals(oracle, known.means, known.best, variances, known.tolerance, known.unit)
        found = search.below(1 / (1 + design.slack), CALLS_PER_ARM * oracle.size, nearest=False)
        return known.add_needy(found), search.complete


class WeightedRivals:
    """The rivals that a design must tell from the best decision.

    Args:
        design: The design, which `balance` improves.
        means: The means.
        best: A best decision.
        tolerance: Added to every gap.
        movable: The arms whose means may change to make a rival lead.

    Attributes:
        unit: The first gap, in which all others are kept.
        tied: The arms on which a rival without a gap differs.
        flipped: The arms on which any rival differs.
    """

    def __init__(
        self, design: PullShares, means: Floats, best: Mask, tolerance: float, movable: Mask
    ) -> None:
        self.design, self.means, self.best = design, means, best
        self.tolerance, self.movable = tolerance, movable
        self.unit = 1.0
        self.tied = np.zeros_like(best)
        self.flipped = np.zeros_like(best)
        self._known: set[bytes] = set()
        self._arms: list[Ints] = []
        self._gaps: list[float] = []
        self._weights = np.zeros(0)

    def add(self, rival: Mask | None) -> bool:
        """Add a rival, and return whether it is new and needs any pulls."""
        if rival is None or (arms := np.flatnonzero(rival != self.best)).tobytes() in self._known:
            return False
        self._known.add(arms.tobytes())
        self.flipped[arms] = True
        gap = max(measure_rival(self.means, rival, self.best).simplicity, 0.0) * len(arms)
        if gap + self.tolerance == 0:
            self.tied[arms] = True
            return False
        return self.require(arms[self.movable[arms]], gap + self.tolerance, rival)

    def require(self, arms: Ints, gap: float, rival: Mask | None) -> bool:
        """Demand that the pulls detect a change of `gap`, spread over `arms` as suits `rival`."""
        if not len(arms) or rival is None or (self._gaps and gap / _FAR > self.unit):
            return False
        self.design.offer(rival)
        self.unit = self.unit if self._gaps else gap
        self._arms.append(arms)
        self._gaps.append(max(gap / self.unit, 1 / _FAR))
        return True

    def add_needy(self, candidates: Iterable[Mask]) -> int:
        """Add the candidates that need more pulls than the design gives, and count them."""
        enough = 1 + self.design.slack
        return sum(self.add(rival) for rival in candidates if self._needs(rival[None])[0] > enough)

    def neediest(self, rows: Mask) -> Mask:
        """Return the listed decisions that are shortest of pulls."""
        return rows[np.argsort(-self._needs(rows))[: len(self.means)]]

    def balance(self, deadline: Deadline) -> bool:
        """Move weight to the rivals that need it, and return whether the design is final."""
        if not self._gaps:
            return True
        flips = ArmSets(self._arms, len(self.best))
        scales = 2 / np.array(self._gaps) ** 2
        fresh = scales[len(self._weights) :] / scales.sum()
        weights, design = np.concatenate([self._weights, fresh / 10]), self.design
        for step in range(1, STEPS * ROUNDS + 1):
            self._weights = weights = np.maximum(weights, _NEGLIGIBLE * scales / scales.sum())
            weights /= weights.sum()
            needs = scales * design.improve(flips, weights * scales)
            enough, late = needs.max() <= 1 + design.slack, deadline.passed
            extended = (enough or late or step % STEPS == 1) and design.extend()
            if late or (enough and not extended):
                return not late
            weights = weights * needs**design.step_power
        return False

    def _needs(self, rivals: Mask) -> Floats:
        """Return the factor by which each rival needs the pulls to grow."""
        flips = rivals != self.best
        with np.errstate(over="ignore"):
            gaps = flips @ np.where(self.best, self.means, -self.means) + self.tolerance
            gaps /= self.unit
            gaps[gaps <= 1 / _FAR] = np.inf
            return np.asarray(2 * self.design.spreads(flips & self.movable) / gaps**2)


def divergence(chance: Floats | float, delta: float) -> Floats:
    """Return kl(chance, δ), or 0 where the chance is at most δ."""
    odds = np.maximum(chance, delta)
    misses = (1 - odds) * (np.log1p(-np.minimum(odds, 1 - 2.0**-53)) - np.log1p(-delta))
    return np.asarray(odds * (np.log(odds) - np.log(delta)) + misses)


def _detectable_gaps(costs: Floats, tolerance: float, delta: float) -> Floats:
    """Return the change of each arm's mean that its own pulls must detect.

    Moving the mean by tolerance + cost makes every decision on the best one's side of the arm
    wrong. Moving it back by tolerance − cost does so for the other side. A learner answers on
    one side or the other often enough that it must rule out one of these.

    Args:
        costs: The arms' flip costs, each at most the tolerance.
        tolerance: The tolerance, above 0.
        delta: The error probability, below 1/2.
    """
    low, high = np.full(len(costs), 0.5), np.full(len(costs), 1 - delta)
    ratios = ((tolerance - costs) / (tolerance + costs)) ** 2
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weaker = divergence(middle, delta) * ratios < divergence(1 - middle, delta)
        low, high = np.where(weaker, middle, low), np.where(weaker, high, middle)
    with np.errstate(divide="ignore"):
        return (tolerance + costs) * np.sqrt(divergence(1 - delta, delta) / divergence(low, delta))
