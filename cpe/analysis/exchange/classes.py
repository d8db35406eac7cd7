"""Exchange classes (Definition 2): building a narrowest one, and checking one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from cpe.analysis.common.timing import GRACE, or_refuse, until
from cpe.analysis.complexities.facts import FEW, SpaceFacts
from cpe.analysis.exchange.covers import Covers, exchange_keys
from cpe.analysis.exchange.pair_search import is_difference, nearest_others
from cpe.analysis.exchange.sets import ExchangeSet, exchange_between
from cpe.analysis.exchange.widths import bound_width
from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError, TooLargeError
from cpe.core.labels import Decision
from cpe.deadlines import Deadline, check_time
from cpe.spaces.base import DecisionSpace
from cpe.spaces.oracle import Oracle

BUILT_IN_FULL = 1_000
"""The class of a space with up to this many decisions is built in full."""


class ExchangeClass(Collection[ExchangeSet]):
    """A narrowest exchange class, as `exchange_class` returns it: a collection of `ExchangeSet`.

    Attributes:
        space: The space.
        width: The width of the class, which is that of the space.
    """

    def __init__(self, oracle: Oracle, width: int) -> None:
        self.space = oracle.space
        self.width = width
        self._oracle = oracle

    def __contains__(self, exchange: object) -> bool:
        if not isinstance(exchange, ExchangeSet) or not 0 < exchange.width <= self.width:
            return False
        arms = self._oracle.arms
        if any(arm not in arms.positions for arm in exchange.add | exchange.remove):
            return False
        return self._holds(arms.mask(exchange.add), arms.mask(exchange.remove))

    def __bool__(self) -> bool:
        return self.width > 0

    def __repr__(self) -> str:
        return f"<exchange class of width {self.width:,} for {self.space!r}>"

    @abstractmethod
    def _holds(self, add: Mask, remove: Mask) -> bool:
        """Whether the class holds an exchange that is not too wide."""


class ListedClass(ExchangeClass):
    """The exchanges of a listed space that are the narrowest choice for some U, V and arm."""

    def __init__(self, oracle: Oracle, covers: Covers) -> None:
        self._rows = rows = covers.rows
        self._pairs: dict[Hashable, tuple[int, int]] = {}
        width = 0
        for origin, source in enumerate(rows):
            for steps in covers.narrowest(origin, np.arange(len(rows))):
                pairs = [(origin, step) for step in steps.tolist()]
                self._pairs.update(zip(exchange_keys(source, rows[steps]), pairs, strict=True))
                width = max(width, int((source != rows[steps[0]]).sum()))
        super().__init__(oracle, width)

    def __iter__(self) -> Iterator[ExchangeSet]:
        for origin, step in self._pairs.values():
            yield exchange_between(self._oracle.arms, self._rows[origin], self._rows[step])

    def __len__(self) -> int:
        return len(self._pairs)

    def _holds(self, add: Mask, remove: Mask) -> bool:
        return exchange_keys(remove, add)[0] in self._pairs


class SingleSwaps(ExchangeClass):
    """The class of a matroid's bases: one arm for another of the same connected component."""

    def __init__(self, oracle: Oracle) -> None:
        super().__init__(oracle, 2)
        self._components = _components(oracle)

    def __iter__(self) -> Iterator[ExchangeSet]:
        for component in np.flatnonzero(np.bincount(self._components) > 1):
            arms = self._oracle.arms.pick(self._components == component)
            for add, remove in permutations(arms, 2):
                yield ExchangeSet([add], [remove])

    def __len__(self) -> int:
        sizes = np.bincount(self._components)
        return int(sizes @ (sizes - 1))

    def _holds(self, add: Mask, remove: Mask) -> bool:
        if add.sum() != 1 or remove.sum() != 1:
            return False
        return bool(self._components[add] == self._components[remove])


def _components(oracle: Oracle) -> Ints:
    """Mark each arm of a matroid with the first arm of its component.

    If the arms on one side of a basis pay their marks to change sides, the flip cost of an arm
    on the other side is the least mark among those that it can be swapped with.
    """
    basis, marks = oracle.argmax(np.zeros(oracle.size)), np.arange(oracle.size)
    while True:
        before = marks
        for signs in (1.0 * basis, -1.0 * ~basis):
            costs = oracle.flip_costs(signs * (marks + 1))
            marks = np.rint(np.minimum(marks, costs - 1)).astype(np.int64)
        # Arms that shared a mark pool what they found, so that long chains take few rounds.
        np.minimum.at(marks, before, marks.copy())
        while (marks[marks] < marks).any():
            marks = marks[marks]
        if (marks == before).all():
            return marks


class AllDifferences(ExchangeClass):
    """Every (V∖U, U∖V) for decisions U and V that are at most the width apart."""

    def __init__(self, oracle: Oracle, width: int, time_limit: float | None) -> None:
        super().__init__(oracle, width)
        self._time_limit = time_limit

    def __iter__(self) -> Iterator[ExchangeSet]:
        oracle, seen = self._oracle, set()
        nothing = np.zeros(oracle.size, bool)
        for source in oracle.decisions():
            for target in nearest_others(oracle, source, self.width, nothing, nothing):
                if (exchange := exchange_between(oracle.arms, source, target)) not in seen:
                    seen.add(exchange)
                    yield exchange

    def __len__(self) -> int:
        raise TooLargeError(
            "this exchange class is too large to count or list; test members with `in`, or "
            "take a few with itertools.islice"
        )

    def _holds(self, add: Mask, remove: Mask) -> bool:
        with or_refuse(Deadline(self._time_limit), "whether the exchange set fits any decision"):
            return is_difference(self._oracle, add, remove)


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
