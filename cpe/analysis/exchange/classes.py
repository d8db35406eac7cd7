"""Exchange classes (Definition 2): building a narrowest one, and checking one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from cpe.analysis.common.timing import GRACE, until
from cpe.analysis.complexities.facts import FEW, SpaceFacts
from cpe.analysis.exchange.class_forms import (
    AllDifferences,
    ExchangeClass,
    ListedClass,
    SingleSwaps,
)
from cpe.analysis.exchange.covers import Covers, exchange_keys
from cpe.analysis.exchange.sets import ExchangeSet
from cpe.analysis.exchange.width_search import bound_width
from cpe.core.arrays import Ints
from cpe.core.errors import InputError, TooLargeError
from cpe.core.labels import Decision
from cpe.deadlines import Deadline, check_time
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle

BUILT_IN_FULL = 1_000
"""The class of a space with up to this many decisions is built in full."""


class Uncovered(NamedTuple):
    """Decisions U and V, and an arm of U∖V that no valid exchange set on offer removes."""

    U: Decision
    V: Decision
    arm: Any


def exchange_class(space: DecisionSpace, time_limit: float | None = 10) -> ExchangeClass:
    """Return an exchange class of the least width: Definition 2 of Gabillon et al. (2016).

    For a space of up to 1,000 decisions it holds the exchange sets that are the narrowest choice
    for some U, V and arm. For a larger matroid it holds the single swaps. For any other space,
    or if the time is too short for those, it holds the differences between all decisions that
    are at most the width apart. These can be tested with `in` and iterated, but not counted.

    Args:
        space: The space.
        time_limit: The seconds to spend, here and in each later `in`; or None for no limit.

    Raises:
        TooLargeError: The width is out of reach.

    Examples:
        >>> import cpe
        >>> swaps = cpe.exchange_class(cpe.make_space("top_k", arms=range(100), k=50))
        >>> len(swaps), cpe.ExchangeSet([3], [7]) in swaps
        (9900, True)
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    facts, grace = SpaceFacts(oracle), deadline.at_least(GRACE)
    if listing := facts.listing(deadline.share(1 / 4), BUILT_IN_FULL):
        with until(deadline.share(3 / 4)):
            return ListedClass(oracle, Covers(listing.rows))
    low, high = bound_width(facts, deadline, grace)
    if low < high:
        raise TooLargeError(
            "a narrowest exchange class needs the exact width, which is out of reach; "
            "cpe.width_bounds(space) bounds it, and cpe.partial_exchange splits any one pair"
        )
    ones = np.ones(oracle.size)
    with until(deadline):
        if low == 2 and oracle.argmax(ones).sum() == oracle.argmax(-ones).sum():
            return SingleSwaps(oracle)
    return AllDifferences(oracle, low, time_limit)


def is_exchange_class(
    space: DecisionSpace, sets: Iterable[ExchangeSet], time_limit: float | None = 10
) -> bool:
    """Whether `sets` meets Definition 2 of Gabillon et al. (2016) for every U, V and arm.

    `uncovered_pair` gives the witness for a no.

    Args:
        space: The space.
        sets: Exchange sets, or pairs (add, remove).
        time_limit: The seconds to spend, or None for no limit.

    Raises:
        TooLargeError: The space has too many decisions to check all their pairs.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=range(4), k=2)
        >>> cpe.is_exchange_class(space, cpe.exchange_class(space))
        True
    """
    return uncovered_pair(space, sets, time_limit) is None


def uncovered_pair(
    space: DecisionSpace, sets: Iterable[ExchangeSet], time_limit: float | None = 10
) -> Uncovered | None:
    """Return the witness (U, V, arm) that `sets` is no exchange class, or None if it is one.

    The arguments and errors are those of `is_exchange_class`.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b"], k=1)
        >>> cpe.uncovered_pair(space, [cpe.ExchangeSet(add=["b"], remove=["a"])])
        Uncovered(U=frozenset({'b'}), V=frozenset({'a'}), arm='b')
    """
    oracle, deadline = Oracle(space), Deadline(time_limit)
    if isinstance(sets, ExchangeClass) and sets.space is space:
        return None
    if listing := SpaceFacts(oracle).listing(deadline, FEW):
        with until(deadline):
            return _first_uncovered(oracle, Covers(listing.rows), _offered(oracle, sets))
    raise TooLargeError(
        f"checking an exchange class takes all pairs of up to {FEW:,} decisions, and this space "
        "has too many for the time limit; check a smaller one, or take cpe.exchange_class(space)"
    )


def _first_uncovered(oracle: Oracle, covers: Covers, offered: set[Hashable]) -> Uncovered | None:
    rows, arms = covers.rows, oracle.arms
    for origin, source in enumerate(rows):
        steps: Ints = np.flatnonzero([key in offered for key in exchange_keys(source, rows)])
        if found := covers.uncovered(origin, steps):
            return Uncovered(arms.labels(source), arms.labels(rows[found[0]]), arms[found[1]])
    return None


def _offered(oracle: Oracle, sets: Iterable[Any]) -> set[Hashable]:
    if not isinstance(sets, Iterable):
        raise InputError(f"sets must be a collection of exchange sets, as in [{sets!r}]")
    keys = set()
    for given in sets:
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        exchange = ExchangeSet(*given) if is_pair else given
        if not isinstance(exchange, ExchangeSet):
            raise InputError(f"sets holds {given!r}; give cpe.ExchangeSet(add, remove) objects")
        check_time()
        keys.update(exchange_keys(*map(oracle.arms.mask, (exchange.remove, exchange.add))))
    return keys
