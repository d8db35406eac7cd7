"""The log of cases: a sparse table of known values, and each arm's place in its list's order."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import Error
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.feedback import GIVEN_WORTH, CaseLists, CaseValues
from cpe.studies.cases import SEEDS
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.cases.orders import extended
from cpe.studies.feedback.log import Log, LogSettings, Opening, Totals

_NONE = np.empty(0, np.int64)
_PICKED = (
    "The estimates of arms with few fresh values lean on the imported cases, and are off if those "
    "are not typical. The guarantee does not rest on that."
)


class ListStart(NamedTuple):
    """How the order of one list begins.

    Attributes:
        front: The cases that go first.
        given: How many of those were not drawn at random, and so allow no bet.
        skipped: The cases that get no place.
    """

    front: Ints
    given: int
    skipped: Ints


@dataclass(eq=False)
class CaseOrdering:
    """What fixes the lists' orders.

    Attributes:
        shuffle: Seeds them. A learner that may not reuse an order gets the next one.
        at_random: Whether the user has promised that history's cases were picked at random.
        starts: For each list. There are none until a learner has begun.
    """

    shuffle: tuple[int, int]
    at_random: bool = False
    starts: tuple[ListStart, ...] = ()


class CaseLog(Log):
    """It serves every request whose (arm, case) it knows, so none is measured twice.

    Attributes:
        table: A row for each known cell.
        spare: The values that no round wanted.
        orders: As much of each list's order as has been needed.
        dealt: How many cases of its order each arm has told the learner.
        asked: How many more the open round is for.
    """

    by_cell = True
    ordering: CaseOrdering

    table: Saved[Rows]
    spare: Saved[Rows]
    orders: Saved[list[Ints]]
    dealt: Saved[Ints]
    asked: Saved[Ints]
    refund: Saved[float]

    def __init__(self, settings: LogSettings, lists: Lists) -> None:
        super().__init__(settings)
        self._lists, self.can_replay = lists, True
        seed = secrets.randbits(63) if settings.seed is None else settings.seed
        self.ordering = CaseOrdering((seed, 0))
        self.table, self.spare, self.orders = Rows.joined([]), Rows.joined([]), []
        self.dealt = self.asked = np.zeros(self.size, np.int64)
        self._new: list[Rows] = []
        self._keys, self._sorted = _NONE, _NONE

    @property
    def unserved(self) -> bool:
        return bool(self._known().size > self.dealt.sum())

    def _find(self, arms: Ints, cases: Ints) -> Ints:
        """Return the row of the table that has each cell, or -1."""
        self._known()
        keys = _keys(arms, cases)
        at = np.searchsorted(self._keys, keys)
        found = np.append(self._keys, -1)[at] == keys
        return np.where(found, np.append(self._sorted, -1)[at], -1)

    def known_values(self, rows: Rows, open_round: OpenRound) -> Floats:
        every = Rows.joined([self._known(), open_round.rows(), rows])
        keys = _keys(every.targets, every.cases)
        _, earliest, cells = np.unique(keys, return_index=True, return_inverse=True)
        first, own = earliest[cells], np.arange(every.size)
        return np.where(first < own, every.values[first], np.nan)[every.size - rows.size :]

    def mark_random(self, random: bool, open_round: OpenRound) -> bool:
        before = self.ordering.at_random
        self.ordering.at_random = random and (before or not self.totals(open_round).imported)
        return self.ordering.at_random != before

    def add_history(self, rows: Rows) -> None:
        self._new.append(rows._replace(sources=None))

    def add_spare(self, rows: Rows) -> None:
        self.spare = Rows.joined([self.spare, rows])

    def recall(self, rows: Rows, replay: bool) -> None:
        self._new.append(rows)

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        ordering = self.ordering
        if spent and not (replay and ordering.starts):
            ordering.shuffle = ordering.shuffle[0], ordering.shuffle[1] + 1
            ordering.starts = self._planned_starts(first=False)
        elif not ordering.starts:
            ordering.starts = self._planned_starts(first=True)
        self.orders = [start.front for start in ordering.starts]
        self.dealt = np.zeros(self.size, np.int64)
        known = self._known()
        prepaid = float(self.costs[known.targets[known.pulls != IMPORTED]].sum())
        return Opening(None, self.learner_lists(), prepaid * (replay or not spent))

    def preview(self, totals: Stats) -> Opening:
        return Opening(None, self.learner_lists())

    def learner_lists(self) -> CaseLists:
        lists, starts = self._lists, self.ordering.starts or self._planned_starts(first=True)
        sizes = lists.sizes - [len(start.skipped) for start in starts]
        given = np.array([start.given for start in starts], np.int64)
        return CaseLists(lists.of_arm, sizes, given, lists.sample)

    def rewind(self) -> None:
        self.ordering.starts = ()

    def plan(self, first: int, asked: Ints) -> RoundPlan:
        lists = self.learner_lists()
        room = lists.sizes[lists.of_arm] - self.dealt
        if (asked > room)[self.shown].any():
            raise Error("the learner asked for more cases than an arm's list has left")
        self.asked = np.minimum(asked, room).astype(np.int64)
        arms, cases = self._cells(self.asked)
        rows, known = self._find(arms, cases), self._known()
        ranks = np.arange(len(arms)) - (np.cumsum(self.asked) - self.asked - self.dealt)[arms]
        given = lists.given[lists.of_arm[arms]]
        free = (np.append(known.pulls, 1)[rows] == IMPORTED) & (ranks >= given)
        self.refund = float(self.costs[arms[free]].sum())
        counts = np.bincount(arms[rows < 0], minlength=self.size)
        return RoundPlan.with_cases(first, counts, cases[rows < 0])

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        self._new.append(open_round.rows())
        if not asked:
            return None, None
        values = self._known().values[self._find(*self._cells(self.asked))]
        self.dealt = self.dealt + self.asked
        return CaseValues.grouped(self.asked, values), None

    def totals(self, open_round: OpenRound) -> Totals:
        known, fresh = self._known(), open_round.rows()
        cells = Rows.joined([known, fresh.only(self._find(fresh.targets, fresh.cases) < 0)])
        stats = Stats.of(self.size, cells.targets, cells.values)
        paid = Rows.joined([known.only(known.pulls != IMPORTED), fresh, self.spare])
        history = known.only(known.pulls == IMPORTED)
        every = (
            stats if self.ordering.at_random or not history.size else self._weighted(stats, history)
        )
        return Totals(every, stats, paid.size, history.size, float(self.costs[paid.targets].sum()))

    def remarks(self, seen: Stats) -> list[str]:
        known = self._known()
        picked = np.bincount(known.targets[known.pulls == IMPORTED], minlength=self.size)
        few = seen.counts - picked < np.minimum(picked, GIVEN_WORTH) * (not self.ordering.at_random)
        unfinished = seen.counts < self._lists.sizes[self._lists.of_arm]
        return [_PICKED] if (few & unfinished & self.shown).any() else []

    def left_to_measure(self, seen: Stats, open_round: OpenRound) -> tuple[float, float]:
        unknown = self._lists.sizes[self._lists.of_arm] - seen.counts
        cells = np.where(self.shown, unknown, np.minimum(open_round.plan.counts, unknown))
        return float(cells.sum()), float(cells @ self.costs)

    def snapshot(self) -> dict[str, Any]:
        self._known()
        return super().snapshot()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._new, self.table = [self.table], Rows.joined([])

    def _weighted(self, stats: Stats, history: Rows) -> Stats:
        """Return `stats` with means in which picked cases stand only for their share of a list."""
        picked = Stats.of(self.size, history.targets, history.values)
        worth = np.minimum(picked.counts, GIVEN_WORTH)
        drawn = np.maximum(stats.counts - picked.counts + worth, 1)
        guesses = (stats.sums - picked.sums + worth * picked.means) / drawn
        unseen = 1 - stats.counts / self._lists.sizes[self._lists.of_arm]
        shifts = unseen * (guesses - stats.means) * (picked.counts > 0)
        return Stats(stats.counts, stats.sums + shifts * stats.counts, stats.squares)

    def _known(self) -> Rows:
        """Return the table. Of two values of a cell, one asked for outranks one imported."""
        if new := [rows for rows in self._new if rows.size]:
            rows = Rows.joined([self.table, *new])
            keys = _keys(rows.targets, rows.cases)
            order = np.argsort(2 * keys + (rows.pulls == IMPORTED), kind="stable")
            kept = np.zeros(rows.size, bool)
            kept[order[np.diff(keys[order], prepend=-1) != 0]] = True
            order = order[kept[order]]
            self.table = rows.only(kept)
            self._keys, self._sorted = keys[order], (np.cumsum(kept) - 1)[order]
        self._new = []
        return self.table

    def _cells(self, counts: Ints) -> tuple[Ints, Ints]:
        """Return the arm and the case of each arm's next pulls, arm after arm."""
        cases = [_NONE]
        for arm in np.flatnonzero(counts).tolist():
            number, start = int(self._lists.of_arm[arm]), self.dealt[arm]
            stop, size = int(start + counts[arm]), float(self._lists.sizes[number])
            seed, skipped = [*self.ordering.shuffle, number], self.ordering.starts[number].skipped
            self.orders[number] = extended(self.orders[number], size, skipped, stop, seed)
            cases.append(self.orders[number][start:stop])
        return np.repeat(np.arange(self.size), counts), np.concatenate(cases)

    def _planned_starts(self, first: bool) -> tuple[ListStart, ...]:
        """Return how each list begins for the `first` learner, or for a later one.

        A later learner must not bet on values that may have decided its start. A finite list is
        shuffled anew for it, and a sample goes on with the cases that no arm has seen.
        """
        lists, known, starts = self._lists, self._known(), []
        matters: Mask = self.shown[known.targets]
        numbers = lists.of_arm[known.targets[matters]]
        arms = np.bincount(lists.of_arm[self.shown], minlength=len(lists.items))
        ends = np.cumsum(np.bincount(numbers, minlength=len(arms)))[:-1]
        for number, seen in enumerate(
            np.split(known.cases[matters][np.argsort(numbers, kind="stable")], ends)
        ):
            cases, holders = np.unique(seen, return_counts=True)
            common = holders == arms[number]
            if first and self.ordering.at_random:
                rng = np.random.default_rng([*self.ordering.shuffle, number])
                front = cases[np.lexsort((rng.random(len(cases)), -holders))]
                starts.append(ListStart(front, 0, _NONE))
            elif lists.sample:
                starts.append(ListStart(_NONE, 0, _NONE if first else cases))
            else:
                starts.append(ListStart(cases[common], int(common.sum()), _NONE))
        return tuple(starts)


def _keys(arms: Ints, cases: Ints) -> Ints:
    return arms * len(SEEDS) + cases
