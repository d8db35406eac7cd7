"""The nearest means under which another decision is best.

docs/explanation/oracle-methods.md gives the argument.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cpe.analysis.common.inputs import read_means, read_sizes, read_tolerance
from cpe.analysis.common.timing import GRACE, or_refuse, until
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.core.arrays import Floats, Mask
from cpe.core.labels import ByArm, Decision
from cpe.core.objective import Objective
from cpe.deadlines import Deadline, check_time
from cpe.spaces.base import DecisionSpace
from cpe.spaces.derived import flip, lead
from cpe.spaces.oracle import Oracle

LISTED = 2_000
"""A search that is used many times lists a space of up to this many decisions."""

PRECISION = 1e-9
"""A divergence that is lower by less than this part does not count as lower."""

TANGENTS = 6
"""The calls that may try to rule out a cell before it is split."""

CALLS_PER_ARM = 20
"""A search that is made again and again gives up its proof after this many calls for each arm."""

BULK_STEP = 1.3
"""All arms are tested at once again when the tangent point has moved by this factor."""


@dataclass(frozen=True, eq=False)
class Alternative:
    """The means that are hardest to tell from given ones, among those with another answer.

    Attributes:
        best: The best decision under the given means.
        rival: The decision that catches up with it, or None if none can.
        means: The nearest means by arm under which the rival leads by the tolerance.
        divergence: Σ n_i·(change of mean i)²/(2σ_i²), in nats; infinite without a rival.
        exact: Whether no other rival is nearer. If not, `divergence` is an upper bound.
    """

    best: Decision
    rival: Decision | None
    means: ByArm
    divergence: float
    exact: bool


class Nearest(NamedTuple):
    """An `Alternative` in arrays."""

    best: Mask
    rival: Mask | None
    means: Floats
    divergence: float
    exact: bool


def nearest_alternative(
    space: DecisionSpace,
    means: Any,
    sigma: Any,
    counts: Any = 1,
    *,
    tolerance: float = 0.0,
    minimize: bool = False,
    weights: Any = None,
    offsets: Any = None,
    time_limit: float | None = 10,
) -> Alternative:
    """Return the nearest means under which another decision is best, for Gaussian noise.

    With the empirical means and the pulls so far, the divergence is the generalised likelihood
    ratio by which Track-and-Stop stops. The space is not listed.

    Args:
        space: The space.
        means: A mapping by arm, or a sequence in the order of `space.arms`.
        sigma: The standard deviation of one pull: a number, or one for each arm.
        counts: The pulls of each arm, or their shares.
        tolerance: By how much the other decision must lead.
        minimize: Whether a smaller total is better.
        weights: What each mean counts for in a decision's value: a mapping by arm.
        offsets: A known amount that each arm adds to that value.
        time_limit: The seconds to spend, or None for no limit.

    Raises:
        TooLargeError: The time ran out before even the best decision was known.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> found = cpe.analysis.nearest_alternative(space, [1, 0.5, 0], sigma=1, counts=16)
        >>> found.rival, found.means, found.divergence
        (frozenset({'b'}), {'a': 0.75, 'b': 0.75, 'c': 0.0}, 1.0)
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    objective, arms = Objective.of(oracle.arms, weights, offsets, minimize), oracle.arms
    given, margin = arms.vector(means, "means"), read_tolerance(tolerance)
    scores, pulls = read_means(oracle, given, objective), read_sizes(oracle, counts, "counts")
    sigmas = read_sizes(oracle, sigma, "sigma") * np.abs(objective.weights)
    unit = float(sigmas.max(initial=0.0)) or 1.0
    with np.errstate(divide="ignore", over="ignore"):
        variances = (sigmas / unit) ** 2 / np.where(sigmas > 0, pulls, 1.0)
    grace = deadline.at_least(GRACE)
    with or_refuse(grace, "which decision is best"):
        rivals = NearRivals(oracle, scores, oracle.argmax(scores), variances, margin, unit)
    found = rivals.nearest(math.inf, grace)
    moved = np.where(found.means == scores, given, objective.means(found.means))
    rival = None if found.rival is None else arms.labels(found.rival)
    best = arms.labels(found.best)
    return Alternative(best, rival, ByArm(arms, moved), found.divergence, found.exact)


class AlternativeSearch:
    """`nearest_alternative` over masks, for a learner that asks in every round.

    An answer depends on neither the clock nor earlier questions.

    Args:
        oracle: The space, such as a learner's `problem.oracle`.
    """

    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._facts = SpaceFacts(oracle)

    def nearest(self, means: Floats, variances: Floats, tolerance: float = 0.0) -> Nearest:
        """Return the nearest alternative.

        Args:
            means: The means, to be maximised.
            variances: σ_i²/n_i, which is infinite for an arm without pulls.
            tolerance: By how much the other decision must lead.
        """
        oracle, never = self._oracle, Deadline(None)
        rivals = NearRivals(oracle, means, oracle.argmax(means), variances, tolerance)
        listing = self._facts.listing(never, LISTED)
        if listing and np.isfinite(variances).all():
            return rivals.nearest_of(listing.rows)
        return rivals.nearest(CALLS_PER_ARM * oracle.size, never)


_Cell: TypeAlias = tuple[Mask, Mask]


class _FoundRival(NamedTuple):
    """A rival, with its gap and the variance of that gap's estimate."""

    mask: Mask
    gap: float
    variance: float

    def slack(self, point: float, level: float) -> float:
        """Return gap² − 2·level·variance, with gap² replaced by its tangent at `point`."""
        return point * (2 * self.gap - point * (1 - PRECISION)) - 2 * level * self.variance


class NearRivals:
    """Branch and bound on a rival's divergence, (gap + tolerance)² / (2·variance).

    Args:
        oracle: The space.
        means: The means.
        best: A best decision.
        variances: The variance of each mean's estimate, in squares of `unit`. It is infinite
            for an arm without pulls.
        tolerance: Added to every gap.
        unit: The scale of the gaps that matter, so that their squares stay in range.

    Attributes:
        complete: Whether the search so far has passed over no rival.
    """

    def __init__(
        self,
        oracle: Oracle,
        means: Floats,
        best: Mask,
        variances: Floats,
        tolerance: float = 0.0,
        unit: float = 1.0,
    ) -> None:
        self._oracle, self._means, self._best = oracle, means, best
        self._tolerance, self._unit, self._unpulled = tolerance, unit, np.isinf(variances)
        self._variances = np.where(self._unpulled, 0.0, variances)
        # The paths of a wide graph may take minutes over one call once costs turn into gains.
        self._caps = np.where(oracle.exact_is_slow & (means <= 0), 0.0, np.inf)
        self._level = math.inf
        self.complete = True

    def nearest(self, calls: float, deadline: Deadline) -> Nearest:
        """Return the nearest alternative that the oracle finds within the calls and the time."""
        rival, exact, unpulled = None, False, self._unpulled
        with until(deadline):
            if unpulled.any():
                free = self._oracle.argmax(np.where(self._best, -1.0, 1.0) * unpulled)
                if (free != self._best)[unpulled].any():
                    return self._alternative(free, exact=True)
            for nearer in self.below(math.inf, calls, nearest=True):
                rival = nearer
            exact = self.complete
        return self._alternative(rival, exact)

    def nearest_of(self, rows: Mask) -> Nearest:
        """Return the nearest alternative from all the decisions, if every arm has pulls."""
        flips = rows != self._best
        gaps = flips @ np.where(self._best, self._means, -self._means) + self._tolerance
        deviations = np.sqrt(flips @ self._variances)
        noisy = np.flatnonzero(deviations)
        rival = rows[noisy[(gaps[noisy] / deviations[noisy]).argmin()]] if noisy.size else None
        return self._alternative(rival, exact=True)

    def below(self, level: float, calls: float, nearest: bool) -> Iterator[Mask]:
        """Yield rivals of a divergence below `level`: some, unless there is none.

        Args:
            level: The divergence to beat.
            calls: The calls to the space after which no cell is split.
            nearest: Whether each rival must beat the one before, so that the last is nearest.
        """
        self._level, last_call = level, self._oracle.calls + calls
        best, cleared, tested = self._best, np.zeros_like(self._best), math.inf
        # Once the noisier arms are held still, the rivals that are left have like variances.
        for arm in np.argsort(-self._variances, kind="stable").tolist():
            self._level = self._level if nearest else level
            if not (self._variances[arm] > 0 and self._level > 0):
                return
            point = 2 * math.sqrt(self._level) * math.sqrt(self._variances[arm])
            if self._oracle.bounds_in_bulk and point * BULK_STEP < tested and not cleared[arm]:
                cleared, tested = cleared | self._far_arms(point, cleared), point
            cells = [] if cleared[arm] else [flip(best, arm, cleared & best, cleared & ~best)]
            while cells and self._level > 0:
                parts = yield from self._search(cells.pop(), point)
                satisfied = self._level < level and not nearest
                if parts and (satisfied or self._oracle.calls > last_call):
                    self.complete = False
                    break
                cells += parts
            cleared[arm] = True

    def _gap(self, rival: Mask) -> float:
        return max(lead(self._means, self._best, rival), 0.0) + self._tolerance

    def _alternative(self, rival: Mask | None, exact: bool) -> Nearest:
        """Move the means toward the rival, each in proportion to its variance."""
        best = self._best
        if rival is None:
            return Nearest(best, None, self._means, math.inf, exact)
        gap, free = self._gap(rival), self._unpulled & (rival != best)
        shares = free if free.any() else self._variances * (rival != best)
        means = self._means + np.where(best, -gap, gap) * (shares / shares.sum())
        scaled, variance = gap / self._unit, math.inf if free.any() else float(shares.sum())
        return Nearest(best, rival, means, scaled / variance * scaled / 2, exact)

    def _search(self, cell: _Cell, point: float) -> Generator[Mask, None, list[_Cell]]:
        """Yield ever nearer rivals of a cell. Return its halves, unless a tangent rules it out."""
        sides: dict[bool, _FoundRival] = {}
        tries = 0
        while tries < TANGENTS and self._level > 0:
            check_time()
            mask = self._oracle.argmax_forced(self._tilted(point), *cell)
            if mask is None:
                return []
            gap = self._gap(mask) / self._unit
            met = _FoundRival(mask, gap, float(self._variances[mask != self._best].sum()))
            if gap * gap < 2 * self._level * met.variance * (1 - PRECISION):
                self._level, point, sides = gap * gap / (2 * met.variance), gap, {}
                yield mask
                continue
            if not met.slack(point, self._level) < 0:
                return []
            sides[gap > point], point, tries = met, gap, tries + 1
            if len(sides) == 2:
                near, far = sides[False], sides[True]
                if not near.gap < far.gap:
                    break
                point = self._level * (far.variance - near.variance) / (far.gap - near.gap)
                point = min(max(point, near.gap), far.gap)
                if min(near.slack(point, self._level), far.slack(point, self._level)) < 0:
                    break
        if len(sides) == 2 and (differs := sides[False].mask != sides[True].mask).any():
            arm = int(np.where(differs, self._variances, -1.0).argmax())
            return [flip(side.mask, arm, *cell) for side in sides.values()]
        if self._level > 0:
            self.complete = False
        return []

    def _far_arms(self, point: float, cleared: Mask) -> Mask:
        """Return arms that no rival below the level flips, by one tangent."""
        best, weights = self._best, self._tilted(point)
        inside, outside = self._oracle.value_bounds(weights, cleared & best, cleared & ~best)
        losses = weights[best].sum() - np.where(best, outside, inside)
        return np.asarray(2 * (losses + self._tolerance) >= point * self._unit)

    def _tilted(self, point: float) -> Floats:
        """Return the weights whose best decision has the least slack at `point`."""
        if not math.isfinite(point):
            return self._means
        tilts = self._unit * (self._level / point * self._variances)
        weights = self._means + np.where(self._best, -tilts, tilts)
        self.complete &= bool((weights <= self._caps).all())
        return np.minimum(weights, self._caps)
