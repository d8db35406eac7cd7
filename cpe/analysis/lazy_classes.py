"""Narrowest exchange classes of spaces that are too large to list."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import permutations

import numpy as np

from cpe.analysis.clock import Deadline
from cpe.analysis.exchanges import ExchangeSet, exchange_between
from cpe.analysis.neighbours import nearest_first
from cpe.analysis.twins import is_difference
from cpe.arrays import Ints, Mask
from cpe.derived import forcing
from cpe.errors import TooLargeError
from cpe.oracle import Oracle


class LazyClass(Collection[ExchangeSet]):
    """An exchange class that is defined by a rule, and is never held in memory.

    Attributes:
        space: The space.
        width: The width of the class, which is that of the space.
    """

    def __init__(self, oracle: Oracle, width: int, time_limit: float | None) -> None:
        self.space = oracle.space
        self.width = width
        self._oracle = oracle
        self._time_limit = time_limit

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
        return f"<lazy exchange class of width {self.width:,} for {self.space!r}>"

    @abstractmethod
    def _holds(self, add: Mask, remove: Mask) -> bool:
        """Whether the class holds an exchange that is not too wide."""


class Swaps(LazyClass):
    """The class of a matroid's bases: one arm for another of the same connected component."""

    def __iter__(self) -> Iterator[ExchangeSet]:
        for component in np.unique(self._components):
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

    @cached_property
    def _components(self) -> Ints:
        """Join each arm of one basis with all the arms that can take its place."""
        oracle = self._oracle
        basis, components = oracle.argmax(np.zeros(oracle.size)), np.arange(oracle.size)
        for arm in np.flatnonzero(basis):
            others = basis.copy()
            others[arm] = False
            joined = np.isfinite(oracle.flip_costs(np.zeros(oracle.size), others))
            components[np.isin(components, components[joined])] = components[arm]
        return components


class Differences(LazyClass):
    """Every (V∖U, U∖V) for decisions U and V that are at most the width apart."""

    def __iter__(self) -> Iterator[ExchangeSet]:
        oracle, seen = self._oracle, set()
        free = forcing(oracle.size, None, None)
        for source in oracle.decisions():
            for target in nearest_first(oracle, source, *free, reach=self.width):
                if target is None:
                    continue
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
        return is_difference(self._oracle, add, remove, Deadline(self._time_limit))
