"""The width of a space (Definition 2): in closed form, from a listing, or between bounds."""

from __future__ import annotations

from cpe.analysis.common.timing import GRACE
from cpe.analysis.complexities.facts import SpaceFacts
from cpe.analysis.exchange.width_search import bound_width
from cpe.core.errors import TooLargeError
from cpe.deadlines import Deadline
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle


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
