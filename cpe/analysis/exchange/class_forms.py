"""Narrowest exchange classes, as collections that make their members on demand."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator
from itertools import permutations

import numpy as np

from cpe.analysis.common.timing import or_refuse
from cpe.analysis.exchange.covers import Covers, exchange_keys
from cpe.analysis.exchange.neighbours import nearest_first
from cpe.analysis.exchange.pair_search import is_difference
from cpe.analysis.exchange.sets import ExchangeSet, exchange_between
from cpe.core.arrays import Ints, Mask
from cpe.core.errors import TooLargeError
from cpe.deadlines import Deadline
from cpe.spaces.derived import forcing
from cpe.spaces.oracle import Oracle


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
        free = forcing(oracle.size, None, None)
        for source in oracle.decisions():
            for target in nearest_first(oracle, source, *free, reach=self.width):
                exchange = exchange_between(oracle.arms, source, target)
                if exchange.width and exchange not in seen:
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
