"""A round's pulls in request order, and their values. Memory does not grow with a round's size."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property

import numpy as np

from cpe.arrays import Floats, Ints, Mask
from cpe.stats import Stats

BLOCK = 1 << 15
"""Values are summed in blocks of this many, so sums do not depend on the order of arrival."""

Watcher = Callable[[Ints, Floats], None]


class Round:
    """The order of a round's pulls. It is part of the file format.

    The arms are sorted by falling count, and take turns: each pass visits every arm that
    still has a pull to come. A pull's *place* is its position in that order.

    Args:
        first: The number of the round's first pull. A study numbers its pulls from 1.
        counts: How often to pull each arm.
    """

    def __init__(self, first: int, counts: Ints) -> None:
        self.first = first
        self.counts = counts
        self._order = counts.nonzero()[0]
        self.size = int(counts.sum())
        self._one_pass = self.size == len(self._order)
        if not self._one_pass:
            self._order = self._order[np.argsort(-counts[self._order], kind="stable")]

    def arms(self, places: Ints) -> Ints:
        """Return the arm of the pull at each place."""
        if self._one_pass:
            return self._order[places]
        starts, widths, _ = self._stretches
        stretch = np.searchsorted(starts, places, "right") - 1
        return np.asarray(self._order[(places - starts[stretch]) % widths[stretch]])

    def block(self, start: int) -> Ints:
        """Return the arms of the block that begins at place `start`."""
        if self._one_pass:
            return self._order[start : start + BLOCK]
        stop = min(start + BLOCK, self.size)
        starts, widths, _ = self._stretches
        stretch = int(np.searchsorted(starts, start, "right")) - 1
        if stop > starts[stretch + 1]:
            return self.arms(np.arange(start, stop))
        width = int(widths[stretch])
        skip = (start - int(starts[stretch])) % width
        return np.tile(self._order[:width], (stop - start) // width + 2)[skip : skip + stop - start]

    def affordable(self, costs: Floats, money: float) -> int:
        """Return how many of the first pulls `money` pays for."""
        if self.counts @ costs <= money:
            return self.size
        paid = bisect_right(range(self.size), money, key=lambda at: float(self.before(at) @ costs))
        return max(paid - 1, 0)

    def before(self, place: int) -> Ints:
        """Count each arm's pulls before `place`, which is below the size."""
        starts, widths, passes = self._stretches
        stretch = np.searchsorted(starts, place, "right") - 1
        more, turn = divmod(place - starts[stretch], widths[stretch])
        counts: Ints = np.minimum(self.counts, passes[stretch] + more)
        counts[self._order[:turn]] += 1
        return counts

    @cached_property
    def _stretches(self) -> tuple[Ints, Ints, Ints]:
        """For each run of equal passes: its first place, its arms a pass, and earlier passes."""
        rising = self.counts[self._order[::-1]]
        steps = np.diff(rising, prepend=0)
        at = steps.nonzero()[0]
        widths = len(rising) - at
        return np.append(0, np.cumsum(widths * steps[at])), widths, rising[at] - steps[at]


class Inbox:
    """The values of one round. Whole blocks are summed, in order, and then forgotten.

    Attributes:
        round: The round.
        told: How many of its pulls have a value.
        summed: How many of its first pulls are in `stats`.
        stats: Their statistics.
    """

    def __init__(self, plan: Round) -> None:
        self.round = plan
        self.told = 0
        self.summed = 0
        self._stats: Stats | None = None
        self._open: dict[int, Floats] = {}
        self._missing: dict[int, int] = {}

    @property
    def stats(self) -> Stats:
        return self._stats or Stats.empty(len(self.round.counts))

    def lacks(self, pulls: Ints) -> Mask:
        """Return which of the pulls, given by number, belong to this round and have no value."""
        places = pulls - self.round.first
        lacking = (places >= self.summed) & (places < self.round.size)
        for start, values in self._open.items():
            inside = (places >= start) & (places < start + len(values))
            lacking[inside] = np.isnan(values[places[inside] - start])
        return lacking

    def record(self, pulls: Ints, values: Floats, watch: Watcher) -> None:
        """Take the values of distinct pulls that lack one. `watch` sees them in request order."""
        places = pulls - self.round.first
        starts = places - places % BLOCK
        for start in (starts if len(starts) == 1 else np.unique(starts)).tolist():
            if start not in self._open:
                self._missing[start] = min(BLOCK, self.round.size - start)
                self._open[start] = np.full(self._missing[start], np.nan)
            inside = starts == start
            self._open[start][places[inside] - start] = values[inside]
            self._missing[start] -= int(np.count_nonzero(inside))
        self.told += len(places)
        while self._missing.get(self.summed) == 0:
            del self._missing[self.summed]
            arms, block = self.round.block(self.summed), self._open.pop(self.summed)
            self._sum(arms, block)
            watch(arms, block)

    def record_block(self, arms: Ints, values: Floats) -> None:
        """Take the whole next block, when no later pull has a value."""
        self.told += len(values)
        self._sum(arms, values)

    def summary(self) -> tuple[Stats, Stats]:
        """Return the statistics of all values, and of each arm's unbroken prefix."""
        size = len(self.round.counts)
        every = unbroken = self.stats
        first_gap = np.full(size, self.round.size)
        for start in range(self.summed, max(self._open, default=-1) + 1, BLOCK):
            arms = self.round.block(start)
            values = self._open.get(start, np.full(len(arms), np.nan))
            places, told = start + np.arange(len(arms)), ~np.isnan(values)
            np.minimum.at(first_gap, arms[~told], places[~told])
            early = places < first_gap[arms]
            every += Stats.of(size, arms[told], values[told])
            unbroken += Stats.of(size, arms[early], values[early])
        return every, unbroken

    def unsummed(self) -> tuple[Ints, Floats]:
        """Return the arms and values of the next block, as far as they have arrived."""
        values = self._open.get(self.summed, np.empty(0))
        places = np.flatnonzero(~np.isnan(values))
        return self.round.arms(self.summed + places), values[places]

    def _sum(self, arms: Ints, values: Floats) -> None:
        block = Stats.of(len(self.round.counts), arms, values)
        self._stats = block if self._stats is None else self._stats + block
        self.summed += len(values)


class Tally:
    """Statistics of values that belong to no round, however their sequence is cut into calls."""

    def __init__(self, size: int) -> None:
        self.count = 0
        self._summed = Stats.empty(size)
        self._arms: Ints = np.empty(0, np.int64)
        self._values: Floats = np.empty(0)

    def add(self, arms: Ints, values: Floats) -> None:
        """Append values, given each one's arm."""
        self.count += len(values)
        arms, values = np.append(self._arms, arms), np.append(self._values, values)
        whole = len(values) - len(values) % BLOCK
        for start in range(0, whole, BLOCK):
            self._summed = self._plus(arms[start : start + BLOCK], values[start : start + BLOCK])
        self._arms, self._values = arms[whole:].copy(), values[whole:].copy()

    @property
    def stats(self) -> Stats:
        """The statistics of all values so far."""
        return self._plus(self._arms, self._values)

    def _plus(self, arms: Ints, values: Floats) -> Stats:
        return self._summed + Stats.of(len(self._summed.counts), arms, values)
