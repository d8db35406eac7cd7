"""The width of a space (Definition 2): in closed form, from a listing, or between bounds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.facts import FEW, SpaceFacts
from cpe.analysis.exchange.climbing import widths_needed
from cpe.analysis.exchange.covers import Covers
from cpe.core.arrays import Mask
from cpe.core.errors import TooLargeError
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle

LISTED = 5 * FEW
"""The most decisions whose pairs are compared."""

_LONGEST = 86_400.0
"""A space gets a finite time limit, since solvers may refuse an infinite one."""

_TRIAL_TIME, _TRIAL_ROWS = 0.1, 0.02
"""A comparison of all pairs gives up if that part of its time covers less of the listing."""


def width(space: DecisionSpace, time_limit: float | None = 10) -> int:
    """Return the least width of an exchange class of the space.

    By Definition 2 of Gabillon et al. (2016), that is the maximum, over decisions U and V and
    arms k of U∖V, of the size of the smallest valid exchange set that removes k. It can
    exceed the largest distance between independent decisions.

    Args:
        space: The space.
        time_limit: The seconds to spend, or None for no limit.

    Raises:
        TooLargeError: The width is out of reach. `width_bounds` still answers.

    Examples:
        >>> import cpe
        >>> pairs = [(row, column) for row in range(30) for column in range(30)]
        >>> cpe.width(cpe.make_space("assignment", pairs=pairs))
        60
    """
    low, high = width_bounds(space, time_limit)
    if low < high:
        raise TooLargeError(
            f"the exact width is out of reach, but it is from {low:,} to {high:,}; "
            "cpe.width_bounds(space) returns such bounds"
        )
    return low


def width_bounds(space: DecisionSpace, time_limit: float | None = 10) -> tuple[int, int]:
    """Return proven bounds (low, high) on the width, which are equal when it is known.

    It returns early once more time is unlikely to help. The arguments are those of `width`.

    Examples:
        >>> import cpe
        >>> cpe.width_bounds(cpe.make_space("top_k", arms=range(100), k=50))
        (2, 2)
    """
    facts, deadline = SpaceFacts(Oracle(space)), Deadline(time_limit)
    return bound_width(facts, deadline, deadline.at_least(GRACE))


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
    oracle, own = facts.oracle, None
    low, high = known or (0, oracle.size)
    with until(grace):
        if low < high and (exact := oracle.width()) is not None:
            low = high = exact
        if low < high and (own := oracle.width_bounds(min(deadline.left * 7 / 8, _LONGEST))):
            low, high = max(low, own[0]), min(high, own[1])
    searches = []
    if low < high and (listing := facts.listing(deadline.share(1 / 2), LISTED)):
        searches = [(_from_listing(listing.rows, low, deadline), deadline)]
    elif not own:
        # These calls seek far and large decisions, such as longest paths, which can be far
        # harder than any that the space's own search made within its time.
        climb = ((needed, oracle.size) for needed in widths_needed(oracle))
        searches = [(_from_sizes(oracle), grace), (climb, deadline)]
    for search, end in searches:
        with until(end):
            while low < high and (found := next(search, None)):
                low, high = max(low, found[0]), min(high, found[1])
    return low, high


def _from_sizes(oracle: Oracle) -> Iterator[tuple[int, int]]:
    """Bound the width by the greatest distance from some decision, and by the largest one."""
    centre = oracle.argmax(np.zeros(oracle.size))
    radius = int((oracle.argmax(np.where(centre, -1.0, 1.0)) != centre).sum())
    yield min(radius, 1), 2 * min(radius, int(oracle.argmax(np.ones(oracle.size)).sum()))


def _from_listing(rows: Mask, low: int, deadline: Deadline) -> Iterator[tuple[int, int]]:
    """Cover every pair that is farther apart than the widest exchange needed so far."""
    covers, sizes = Covers(rows), rows.sum(axis=1)
    varying, radius = int((rows != rows[0]).any(axis=0).sum()), int(covers.distances(0).max())
    high, allowed = min(varying, 2 * radius, 2 * int(sizes.max())), deadline.left
    yield min(radius, 1), high
    for done, origin in enumerate(np.argsort(-sizes, kind="stable").tolist()):
        tried = deadline.left < (1 - _TRIAL_TIME) * allowed
        if deadline.passed or (tried and done < _TRIAL_ROWS * len(sizes)):
            return
        low = covers.width_from(origin, low)
        yield low, high
    yield low, low
