"""A round's pulls in request order, and their values. Memory does not grow with a round's size."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.studies.engine.rows import NO_CASE, Rows, ragged
from cpe.studies.engine.sums import RunningStats

BLOCK = 1 << 15
"""A round's values are summed, and then forgotten, in blocks of this many."""

_CANCELLED = np.inf

Watcher = Callable[[Ints, Floats], None]


class RoundPlan:
    """The order of a round's pulls. It is part of the file format.

    The arms are sorted by falling count, and take turns: each pass visits every arm that
    still has a pull to come. A pull's *place* is its position in that order. Whole decisions
    go by their numbers, in place of the arms.

    Args:
        first: The number of the round's first pull. A study numbers its pulls from 1.
        counts: How often to pull each arm.
        cases: The case of the pull at each place, if there are cases.
    """

    def __init__(self, first: int, counts: Ints, cases: Ints | None = None) -> None:
        self.cases = cases
        self.first = first
        self.counts = counts
        self._order = counts.nonzero()[0]
        self.size = int(counts.sum())
        self._one_pass = self.size == len(self._order)
        if not self._one_pass:
            self._order = self._order[np.argsort(-counts[self._order], kind="stable")]

    @classmethod
    def with_cases(cls, first: int, counts: Ints, cases: Ints) -> RoundPlan:
        """Return a round, given the first arm's cases in order, then the second's, and on."""
        plan = cls(first, counts, np.empty_like(cases))
        assert plan.cases is not None
        plan.cases[np.argsort(plan.arms(np.arange(plan.size)), kind="stable")] = cases
        return plan

    def requests(self, places: Ints, arms: Ints | None = None) -> Rows:
        """Return the first request of the pull at each place, whose `arms` may be known."""
        cases = np.full(len(places), NO_CASE) if self.cases is None else self.cases[places]
        pulls, arms = places + self.first, self.arms(places) if arms is None else arms
        return Rows(pulls, pulls, arms, cases, np.full(len(places), np.nan))

    def arms(self, places: Ints) -> Ints:
        """Return the arm of the pull at each place."""
        if self._one_pass:
            return self._order[places]
        starts, widths, _ = self._stretches
        stretch = starts.searchsorted(places, "right") - 1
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
        turn = self._order[skip : min(width, skip + stop - start)]
        passes, rest = divmod(stop - start - len(turn), width)
        return np.concatenate([turn, np.tile(self._order[:width], passes), self._order[:rest]])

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
        rising = np.concatenate([[0], self.counts[self._order[::-1]]])
        steps = rising[1:] - rising[:-1]
        at = steps.nonzero()[0]
        widths = len(steps) - at
        return np.concatenate([[0], (widths * steps[at]).cumsum()]), widths, rising[at]


class OpenRound:
    """The values of one round. Whole blocks are summed in order, whenever they arrive.

    A pull that is no longer wanted is *cancelled*: it counts as told, and has no value.

    Attributes:
        plan: The round's pulls.
        told: How many of its pulls have a value.
        summed: How many of its first pulls are in `stats`.
        stats: Their statistics.
        keeps: Whether summed values are kept. Those of a round of one block always are.
    """

    def __init__(self, plan: RoundPlan, keeps: bool = False, quantile: float | None = None) -> None:
        self.plan, self._quantile = plan, quantile
        self.keeps = keeps
        self.told = self.summed = 0
        self._blocks: dict[int, Floats] = {}
        # For each block that is not summed yet, by its first place: how many values it lacks.
        self._missing: dict[int, int] = {}
        self._parts: dict[int, Floats] = {}
        self._lost: dict[int, int] = {}
        self._cancelled = np.empty(0, np.int64)
        self._sums = RunningStats(len(plan.counts), quantile)
        self._stats: Stats | None = None

    @property
    def stats(self) -> Stats:
        stats = self._stats or self._sums.stats() or Stats.empty(len(self.plan.counts))
        if not self._lost:
            return stats
        places = np.fromiter(self._lost, np.int64)
        return stats.losing(self.plan.arms(places), places < self.summed)

    def lacks(self, pulls: Ints) -> Mask:
        """Return which of the pulls, given by number, belong to this round and have no value."""
        places = pulls - self.plan.first
        lacking = (places >= self.summed) & (places < self.plan.size)
        for start in self._missing:
            values = self._blocks[start]
            inside = (places >= start) & (places < start + len(values))
            lacking[inside] = np.isnan(values[places[inside] - start])
        return lacking

    def record(self, pulls: Ints, values: Floats, watch: Watcher) -> None:
        """Take the values of distinct pulls that lack one. `watch` sees them in request order."""
        places = pulls - self.plan.first
        starts = places - places % BLOCK
        in_one = len(starts) == 1 or self.plan.size <= BLOCK
        for start in (starts[:1] if in_one else np.unique(starts)).tolist():
            if start not in self._blocks:
                self._missing[start] = min(BLOCK, self.plan.size - start)
                self._blocks[start] = np.full(self._missing[start], np.nan)
            inside = starts == start
            self._blocks[start][places[inside] - start] = values[inside]
            self._missing[start] -= int(np.count_nonzero(inside))
        self.told += len(places)
        while self._missing.get(self.summed) == 0:
            del self._missing[self.summed]
            arms, block = self.plan.block(self.summed), self._blocks.pop(self.summed)
            watch(*self._sum(arms, block))

    def record_parts(self, rows: Rows) -> None:
        """Keep what `record` does not take: which values are lost, and a decision's parts."""
        if rows.lost is not None:
            lost = rows.only(rows.lost != 0)
            places = (lost.pulls - self.plan.first).tolist()
            self._lost.update(zip(places, lost.losses.tolist(), strict=True))
        if rows.parts is not None:
            self._parts.update(zip(rows.pulls.tolist(), rows.parts, strict=True))

    def is_cancelled(self, pulls: Ints) -> Mask:
        """Return which of the pulls, given by number, are cancelled."""
        return np.isin(pulls - self.plan.first, self._cancelled)

    def amend(self, row: Rows) -> bool:
        """Give a told or cancelled pull a value, and return True, unless it has been forgotten."""
        place = int(row.pulls[0]) - self.plan.first
        start = place - place % BLOCK
        block = self._blocks.get(start)
        can_sum_again = start in self._missing or self.plan.size <= BLOCK
        if block is None or not can_sum_again or np.isnan(block[place % BLOCK]):
            return False
        self._cancelled = self._cancelled[self._cancelled != place]
        block[place % BLOCK] = row.values[0]
        self._lost.pop(place, None)
        self.record_parts(row)
        if start < self.summed:
            self.summed = 0
            self._sum(self.plan.block(0), block)
        return True

    def cancel(self, targets: Mask, watch: Watcher) -> None:
        """Stop waiting for the pulls of some arms."""
        places = np.arange(self.summed, self.plan.size)
        places = places[targets[self.plan.arms(places)] & self.lacks(places + self.plan.first)]
        self._cancelled = np.concatenate([self._cancelled, places])
        self.record(places + self.plan.first, np.full(len(places), _CANCELLED), watch)

    def has_first(self, limit: int) -> bool:
        """Whether that many pulls are told, when no later one has gone out."""
        beyond = np.count_nonzero(self._cancelled >= limit) if len(self._cancelled) else 0
        return bool(self.told - beyond >= limit)

    def rows(self) -> Rows:
        """Return the values that have arrived, in the order of their requests, if it `keeps`."""
        starts = sorted(self._blocks)
        places = [np.arange(0), *(start + np.arange(len(self._blocks[start])) for start in starts)]
        values = np.concatenate([np.empty(0), *map(self._blocks.__getitem__, starts)])
        told = np.isfinite(values)
        rows = self.plan.requests(np.concatenate(places)[told])._replace(values=values[told])
        rows = rows._replace(lost=self._losses(rows.pulls - self.plan.first))
        if self._parts:
            rows = rows._replace(parts=ragged([self._parts[pull] for pull in rows.pulls.tolist()]))
        return rows

    def record_block(self, arms: Ints, values: Floats) -> None:
        """Take the whole next block, when no later pull has a value."""
        self.told += len(values)
        self._sum(arms, values)

    def summary(self) -> tuple[Stats, Stats]:
        """Return the statistics of all values, and of each arm's unbroken prefix."""
        size = len(self.plan.counts)
        every = unbroken = self.stats
        first_gap = np.full(size, self.plan.size)
        for start in range(self.summed, max(self._missing, default=-1) + 1, BLOCK):
            arms = self.plan.block(start)
            values = self._blocks.get(start, np.full(len(arms), np.nan))
            places, told = start + np.arange(len(arms)), np.isfinite(values)
            np.minimum.at(first_gap, arms[~told], places[~told])
            early = places < first_gap[arms]
            every, unbroken = (
                stats
                + Stats.of(size, arms[some], values[some], self._quantile).losing(
                    arms[some], self._losses(places[some])
                )
                for stats, some in ((every, told), (unbroken, early))
            )
        return every, unbroken

    def unsummed(self) -> tuple[Ints, Floats]:
        """Return the arms and values of the next block, as far as they have arrived."""
        values = self._blocks.get(self.summed, np.empty(0))
        places = np.flatnonzero(self._is_real(self.summed, values))
        return self.plan.arms(self.summed + places), values[places]

    def _losses(self, places: Ints) -> Ints | None:
        """Return the column `lost` of the pulls at some places."""
        if not self._lost:
            return None
        return np.array([self._lost.get(place, 0) for place in places.tolist()], np.int64)

    def _is_real(self, start: int, values: Floats) -> Mask:
        """Return which of a block's values were measured, and so may be checked."""
        lost = self._losses(start + np.arange(len(values)))
        return np.isfinite(values) & (lost is None or lost == 0)

    def _sum(self, arms: Ints, values: Floats) -> tuple[Ints, Floats]:
        """Count the next block in, and return the arms and values that it really has."""
        is_whole_round = len(values) == self.plan.size
        if self.keeps or is_whole_round:
            self._blocks[self.summed] = values
        checked = arms, values
        if self._lost or len(self._cancelled):
            real = self._is_real(self.summed, values)
            checked = arms[real], values[real]
        self.summed += len(values)
        if len(self._cancelled):
            arms, values = arms[values != _CANCELLED], values[values != _CANCELLED]
        if is_whole_round:
            self._stats = Stats.of(len(self.plan.counts), arms, values, self._quantile)
        else:
            self._sums.add(arms, values)
        return checked
