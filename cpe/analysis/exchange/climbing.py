"""Lower bounds on the width, from pairs of decisions that need a wide exchange."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Mask
from cpe.spaces.oracle import Oracle

DRAWS = 30
"""The random pairs from which a climb chooses its start."""

PATIENCE = 10
"""A climb ends after this many moves for each arm in a row that find no wider exchange."""

RESTARTS = 3
"""The search ends after this many climbs in a row that find none."""

AIMED = 0.7
"""The part of the moves that spoil the narrowest exchange. The others change any arm."""

_APART, _JITTER = 0.3, 0.5
"""What a mended decision gains by leaving the other, and at random, where a change costs 1."""


class _Demand(NamedTuple):
    """Two decisions, an arm of their difference, and arms as many as any exchange of it holds."""

    pair: tuple[Mask, Mask]
    arm: int
    change: Mask

    @property
    def size(self) -> int:
        """A width that any exchange class needs."""
        return int(np.count_nonzero(self.change))


def widths_needed(oracle: Oracle) -> Iterator[int]:
    """Yield proven lower bounds on the width, until more are unlikely to be higher."""
    climber, widest, fruitless = _Climber(oracle), 0, 0
    while fruitless < RESTARTS:
        fruitless += 1
        for size in climber.climb():
            if size > widest:
                widest, fruitless = size, 0
                yield size


class _Climber:
    """Changes one decision of a pair at a time, and keeps each change that needs no less."""

    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._generator = np.random.default_rng(0)

    def climb(self) -> Iterator[int]:
        """Yield the needs met on one climb, from the best of some random pairs."""
        current = None
        for _ in range(DRAWS):
            if drawn := self._draw():
                yield self._sharpened(drawn)
                current = drawn if current is None or drawn.size > current.size else current
        idle = 0
        while current and idle < PATIENCE * self._oracle.size:
            moved, idle = self._move(current), idle + 1
            if moved and moved.size > current.size:
                idle = 0
                yield self._sharpened(moved)
            if moved and moved.size >= current.size:
                current = moved

    def _draw(self) -> _Demand | None:
        oracle, generator = self._oracle, self._generator
        first = oracle.argmax(generator.normal(size=oracle.size))
        away = generator.normal(size=oracle.size) - generator.exponential(2) * (2 * first - 1)
        second = oracle.argmax(away)
        arms = np.flatnonzero(first != second)
        return self._demand(first, second, int(generator.choice(arms))) if arms.size else None

    def _move(self, demand: _Demand) -> _Demand | None:
        """Flip an arm in one decision, and mend that one with few changes, away from the other."""
        size, generator = self._oracle.size, self._generator
        if generator.random() < AIMED:
            arm = int(generator.choice(np.flatnonzero(demand.change)))
            side = int(demand.pair[1][arm])
        else:
            arm, side = int(generator.integers(size)), int(generator.integers(2))
        own, other = demand.pair[side], demand.pair[1 - side]
        weights = 2.0 * own - 1 - _APART * (2.0 * other - 1) + _JITTER * generator.random(size)
        moved = self._oracle.argmax_flipping(weights, own, arm)
        if moved is None or (differs := moved != other).sum() < demand.size:
            return None
        target = demand.arm if differs[demand.arm] else generator.choice(np.flatnonzero(differs))
        return self._demand(*((other, moved) if side else (moved, other)), int(target))

    def _demand(self, first: Mask, second: Mask, arm: int) -> _Demand:
        """Grow the arms that any valid exchange with `arm` must hold, from each side in turn."""
        needed = np.arange(len(first)) == arm
        widest, pair, stalled = needed, (first, second), 0
        while stalled < len(pair):
            change = self._least_change(pair, needed, np.ones_like(needed))
            widest = max(widest, change, key=np.count_nonzero)
            if self._oracle.contains(pair[1] ^ change):
                break
            # An arm is implied if no change between the two decisions can do without it.
            while (change > needed).any():
                if ((fewer := change & self._least_change(pair, needed, change)) == change).all():
                    break
                change = fewer
            stalled = 0 if (change > needed).any() else stalled + 1
            needed, pair = change, pair[::-1]
        return _Demand((first, second), arm, widest)

    def _least_change(self, pair: tuple[Mask, Mask], needed: Mask, counted: Mask) -> Mask:
        """Take the first decision toward the second, with all `needed` and few `counted` arms."""
        first, second = pair
        fixed = needed | (first == second)
        weights = np.where(first, 1.0, -1.0) * counted
        between = self._oracle.argmax_forced(weights, fixed & second, fixed & ~second)
        assert between is not None, "the second decision respects the forcing"
        return np.asarray(between != first)

    def _sharpened(self, demand: _Demand) -> int:
        """Return the whole distance of a pair that the space can tell is independent."""
        differs, part = np.not_equal(*demand.pair), self._oracle.split(*demand.pair)
        return int(differs.sum()) if part is not None and (part == differs).all() else demand.size
