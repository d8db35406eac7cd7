"""Bounds on the width: from the space, from a listing, or from sizes and a climb."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cpe.analysis.common.timing import until
from cpe.analysis.complexities.facts import FEW, SpaceFacts
from cpe.analysis.exchange.climbing import widths_needed
from cpe.analysis.exchange.covers import Covers
from cpe.core.arrays import Mask
from cpe.deadlines import Deadline
from cpe.spaces.oracle import Oracle

LISTED = 5 * FEW
"""The most decisions whose pairs are compared."""

_LONGEST = 86_400.0
"""A space gets a finite time limit, since solvers may refuse an infinite one."""

_TRIAL_TIME, _TRIAL_ROWS = 0.1, 0.02
"""A comparison of all pairs gives up if that part of its time covers less of the listing."""


def bound_width(
    facts: SpaceFacts, deadline: Deadline, grace: Deadline, known: tuple[int, int] | None = None
) -> tuple[int, int]:
    """Return proven bounds on the width.

    Args:
        facts: The space.
        deadline: When the searches stop.
        grace: When even a closed form, or the first few calls, are cut short.
        known: Bounds from an earlier try.
    """
    oracle, bounds = facts.oracle, _Bounds(*(known or (0, facts.oracle.size)))
    if bounds.low == bounds.high:
        return bounds.low, bounds.high
    own = None
    with until(grace):
        if (width := oracle.width()) is not None:
            return width, width
        own = oracle.width_bounds(min(deadline.left * 7 / 8, _LONGEST))
        if own and bounds.meet([own]):
            return bounds.low, bounds.high
    if listing := facts.listing(deadline.share(1 / 2), LISTED):
        with until(deadline):
            bounds.meet(_from_listing(listing.rows, bounds.low, deadline))
    elif not own:
        # These calls seek far and large decisions, such as longest paths, which can be far
        # harder than any that the space's own search made within its time.
        with until(grace):
            bounds.meet([_by_sizes(_radius(oracle), oracle.argmax(np.ones(oracle.size)))])
        with until(deadline):
            bounds.meet((needed, oracle.size) for needed in widths_needed(oracle))
    return bounds.low, bounds.high


@dataclass
class _Bounds:
    """Bounds that keep what a search has found when it is cut short."""

    low: int
    high: int

    def meet(self, found: Iterable[tuple[int, int]]) -> bool:
        """Take in more bounds until these meet, and return whether they have."""
        more = iter(found)
        while self.low < self.high and (bounds := next(more, None)):
            self.low, self.high = max(self.low, bounds[0]), min(self.high, bounds[1])
        return self.low == self.high


def _radius(oracle: Oracle) -> int:
    centre = oracle.argmax(np.zeros(oracle.size))
    return int((oracle.argmax(np.where(centre, -1.0, 1.0)) != centre).sum())


def _by_sizes(radius: int, largest: Mask) -> tuple[int, int]:
    """Bound the width by the greatest distance from some decision, and a largest one."""
    return min(radius, 1), 2 * min(radius, int(largest.sum()))


def _from_listing(rows: Mask, low: int, deadline: Deadline) -> Iterator[tuple[int, int]]:
    """Cover every pair that is farther apart than the widest exchange needed so far."""
    covers, sizes = Covers(rows), rows.sum(axis=1)
    varying = int((rows != rows[0]).any(axis=0).sum())
    yield _by_sizes(int(covers.distances(0).max()), rows[sizes.argmax()])
    yield low, varying
    allowed = deadline.left
    for done, origin in enumerate(np.argsort(-sizes, kind="stable").tolist()):
        tried = deadline.left < (1 - _TRIAL_TIME) * allowed
        if deadline.passed or (tried and done < _TRIAL_ROWS * len(sizes)):
            return
        distances = covers.distances(origin)
        for needed in covers.narrowest(origin, np.flatnonzero(distances > low)):
            low = max(low, int(distances[needed[0]]))
            yield low, varying
    yield low, low
