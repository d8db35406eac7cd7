"""The search for rivals that few pulls tell from the best decision.

See docs/explanation/oracle-methods.md.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.deadlines import check_time
from cpe.spaces.derived import flip, lead
from cpe.spaces.oracle import Oracle

PRECISION = 1e-9
"""A divergence that is lower by less than this part does not count as lower."""

TANGENTS = 6
"""The calls that may try to rule out a cell before it is split."""

CALLS_PER_ARM = 20
"""A search that is made again and again gives up its proof after this many calls for each arm."""

BULK_STEP = 1.3
"""All arms are tested at once again when the tangent point has moved by this factor."""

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
        variances: The finite variance of each mean's estimate, in squares of `unit`.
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
        self._variances, self._tolerance, self._unit = variances, tolerance, unit
        # The paths of a wide graph may take minutes over one call once costs turn into gains.
        self._caps = np.where(oracle.exact_is_dear & (means <= 0), 0.0, np.inf)
        self._level = math.inf
        self.complete = True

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

    def _search(self, cell: _Cell, point: float) -> Generator[Mask, None, list[_Cell]]:
        """Yield ever nearer rivals of a cell. Return its halves, unless a tangent rules it out."""
        sides: dict[bool, _FoundRival] = {}
        tries = 0
        while tries < TANGENTS and self._level > 0:
            check_time()
            mask = self._oracle.argmax_forced(self._tilted(point), *cell)
            if mask is None:
                return []
            gap = (max(lead(self._means, self._best, mask), 0.0) + self._tolerance) / self._unit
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
