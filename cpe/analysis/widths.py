"""The width of a space (Definition 2): in closed form, from a listing, or between bounds."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from cpe.analysis.exchange.covers import Covers, OutOfTime
from cpe.analysis.exchange.neighbours import nearest
from cpe.analysis.exchange.pair_search import swappable_part
from cpe.analysis.simplicity.survey import FEW, Survey
from cpe.arrays import Mask
from cpe.deadlines import Deadline
from cpe.derived import flip
from cpe.errors import TooLargeError
from cpe.oracle import Oracle
from cpe.space import DecisionSpace

PATIENCE = 100
"""Sampling stops after this many pairs in a row that show no wider exchange."""

LISTED = 5 * FEW
"""The most decisions whose pairs are compared."""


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
    return bound_width(Survey(Oracle(space)), Deadline(time_limit))


def bound_width(survey: Survey, deadline: Deadline, sample: bool = True) -> tuple[int, int]:
    """Return bounds on the width. Without `sample`, only the high one is worth any effort."""
    oracle = survey.oracle
    if (known := oracle.width()) is not None:
        return known, known
    own = oracle.width_bounds(min(deadline.left * 3 / 4, _LONGEST))
    low, high = own or (0, oracle.size)
    if low == high:
        return low, high
    if listing := survey.listing(deadline.share(1 / 2), LISTED):
        return _from_listing(listing.rows, low, high, deadline)
    if own:
        # The calls below seek far and large decisions, such as longest paths, which can be
        # far harder than any that the space's own search made within its time.
        return low, high
    centre = oracle.argmax(np.zeros(oracle.size))
    radius = int((oracle.argmax(np.where(centre, -1.0, 1.0)) != centre).sum())
    low, high = _by_sizes(low, high, radius, int(oracle.argmax(np.ones(oracle.size)).sum()))
    return (_sampled(oracle, low, high, deadline) if sample else low), high


_LONGEST = 86_400.0
"""A space gets a finite time limit, since solvers may refuse an infinite one."""


def _by_sizes(low: int, high: int, radius: int, largest: int) -> tuple[int, int]:
    """Narrow the bounds by the greatest distance from some decision, and the greatest size."""
    return max(low, min(radius, 1)), min(high, 2 * radius, 2 * largest)


def _from_listing(rows: Mask, low: int, high: int, deadline: Deadline) -> tuple[int, int]:
    """Cover every pair that is farther apart than the widest exchange needed so far."""
    covers, sizes = Covers(rows, deadline), rows.sum(axis=1)
    varying = int((rows != rows[0]).any(axis=0).sum())
    low, high = _by_sizes(low, min(high, varying), int(covers.distances(0).max()), int(sizes.max()))
    allowed = deadline.left
    with suppress(OutOfTime):
        for done, origin in enumerate(np.argsort(-sizes, kind="stable").tolist()):
            hopeless = deadline.left < 0.9 * allowed and done < 0.02 * len(sizes)
            if low == high or hopeless or deadline.passed:
                return low, high
            distances = covers.distances(origin)
            for needed in covers.narrowest(origin, np.flatnonzero(distances > low)):
                low = max(low, int(distances[needed[0]]))
        high = low
    return low, high


def _sampled(oracle: Oracle, low: int, high: int, deadline: Deadline) -> int:
    """Raise a lower bound by what the pairs of some random decisions need."""
    generator = np.random.default_rng(0)
    idle = 0
    with suppress(TooLargeError):
        while low < high and idle < PATIENCE and not deadline.passed:
            first = oracle.argmax(generator.normal(size=oracle.size))
            away = generator.normal(size=oracle.size) - generator.exponential(2) * (2 * first - 1)
            needed = _needed(oracle, first, oracle.argmax(away), generator, deadline)
            low, idle = max(low, needed), 0 if needed > low else idle + 1
    return low


def _needed(
    oracle: Oracle, first: Mask, second: Mask, generator: np.random.Generator, deadline: Deadline
) -> int:
    """Return a width that any exchange class needs for these two decisions."""
    differs = first != second
    if not differs.any():
        return 0
    if (
        oracle.provides("split")
        and (swappable_part(oracle, first, second, deadline) == differs).all()
    ):
        return int(differs.sum())
    arm = int(generator.choice(np.flatnonzero(differs)))
    between = nearest(oracle, first, *flip(first, arm, first & second, ~(first | second)))
    return 0 if between is None else int((between != first).sum())
