"""The cheapest pulls that separate the best decision from all its rivals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.bracket import rounding_in
from cpe.analysis.complexities.facts import FEW, SpaceFacts
from cpe.analysis.complexities.search import chen_gaps
from cpe.analysis.lower_bounds.designs import ArmPulls, DecisionPulls, PullShares
from cpe.analysis.lower_bounds.near_rivals import CALLS_PER_ARM, NearRivals
from cpe.analysis.lower_bounds.rivals import WeightedRivals
from cpe.analysis.lower_bounds.tolerances import detectable_gaps
from cpe.analysis.lower_bounds.totals import ListedTotals, RelaxedTotals, TotalPulls
from cpe.core.arrays import Floats, Mask
from cpe.deadlines import Deadline, check_time
from cpe.spaces.oracle import Oracle

OVERSHOOTS = (1.05, 1.5, 3.0)
"""With totals, new rivals are sought this many times as far off as the known ones take over."""

PATIENCE = 10
"""The work ends after this many searches for rivals in a row that barely raise the floor."""

LEADS = 16
"""The known rivals that such a search starts from."""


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
        relaxed = task.oracle.exact_is_dear and task.feedback == "decision"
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
        gaps = detectable_gaps(self._costs[arms], task.tolerance, task.delta)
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
        if isinstance(design, TotalPulls):
            return known.add_needy(self._beyond(known, design)), False
        variances = design.variances * known.movable
        search = NearRivals(oracle, known.means, known.best, variances, known.tolerance, known.unit)
        found = search.below(1 / (1 + design.slack), CALLS_PER_ARM * oracle.size, nearest=False)
        return known.add_needy(found), search.complete

    def _beyond(self, known: WeightedRivals, design: TotalPulls) -> Iterator[Mask]:
        """Yield the best decisions a little beyond the means at which known rivals take over."""
        for arms, gap in known.heaviest(LEADS):
            for factor in OVERSHOOTS:
                yield self._task.oracle.good_leader(known.means + design.shift(arms, factor * gap))
