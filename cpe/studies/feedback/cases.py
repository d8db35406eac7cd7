"""The books of cases: a sparse table of known values, and each arm's place in its list's order."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import Error
from cpe.core.stats import Stats
from cpe.learners.feedback import GIVEN_WORTH, CaseLists, CaseValues
from cpe.studies.cases import SEEDS
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.base import Log, Opening, Totals
from cpe.studies.feedback.orders import extended
from cpe.studies.settings import Settings

_NONE = np.empty(0, np.int64)


class CaseLog(Log):
    """It serves every request whose (arm, case) it knows, so none is measured twice.

    Attributes:
        shuffle: Names the lists' orders. A learner that may not reuse an order gets the next one.
        at_random: Whether the user vouches that history's cases were picked at random.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        assert settings.lists is not None
        self._lists, self._shown = settings.lists, settings.oracle.shown
        self.shuffle = secrets.randbits(63) if settings.seed is None else settings.seed, 0
        self.at_random = False
        self._table, self._spare = Rows.joined([]), Rows.joined([])
        self._new: list[Rows] = []
        self._keys, self._sorted = _NONE, _NONE
        self._heads: tuple[tuple[Ints, int, Ints], ...] = ()
        self._orders: list[Ints] = []
        self._dealt = np.zeros(self.size, np.int64)
        self._asked = self._dealt

    @property
    def unserved(self) -> bool:
        return bool(self._known().size > self._dealt.sum())

    def find(self, arms: Ints, cases: Ints) -> Ints:
        """Return the row of the table that has each cell, or -1."""
        self._known()
        keys = _keys(arms, cases)
        at = np.searchsorted(self._keys, keys)
        found = np.append(self._keys, -1)[at] == keys
        return np.where(found, np.append(self._sorted, -1)[at], -1)

    def values_of(self, rows: Rows, open_round: OpenRound) -> Floats:
        """Return the value that the study or an earlier row has for each row's cell, or NaN."""
        every = Rows.joined([self._known(), open_round.rows(), rows])
        keys = _keys(every.targets, every.cases)
        _, earliest, cells = np.unique(keys, return_index=True, return_inverse=True)
        first, own = earliest[cells], np.arange(every.size)
        return np.where(first < own, every.values[first], np.nan)[every.size - rows.size :]

    def add_history(self, rows: Rows) -> None:
        self._new.append(rows)

    def add_spare(self, rows: Rows) -> None:
        self._spare = Rows.joined([self._spare, rows])

    def recall(self, rows: Rows, replay: bool) -> None:
        self._new.append(rows)

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        if spent and not (replay and self._heads):
            self.shuffle = self.shuffle[0], self.shuffle[1] + 1
            self._heads = self._planned_heads(first=False)
        elif not self._heads:
            self._heads = self._planned_heads(first=True)
        self._orders = [front for front, _, _ in self._heads]
        self._dealt = np.zeros(self.size, np.int64)
        known = self._known()
        prepaid = float(self.costs[known.targets[known.pulls != IMPORTED]].sum())
        return Opening(None, self._described(self._heads), prepaid * (replay or not spent))

    def preview(self, totals: Stats) -> Opening:
        return Opening(None, self._described(self._heads or self._planned_heads(first=True)))

    def plan(self, first: int, asked: Ints) -> RoundPlan:
        room = self._described(self._heads).sizes[self._lists.of_arm] - self._dealt
        if (asked > room)[self._shown].any():
            raise Error("the learner asked for more cases than an arm's list has left")
        self._asked = np.minimum(asked, room).astype(np.int64)
        arms, cases = self._cells(self._asked)
        rows, known = self.find(arms, cases), self._known()
        ranks = np.arange(len(arms)) - (np.cumsum(self._asked) - self._asked - self._dealt)[arms]
        given = np.array([given for _, given, _ in self._heads])[self._lists.of_arm[arms]]
        free = (np.append(known.pulls, 1)[rows] == IMPORTED) & (ranks >= given)
        self.refund = float(self.costs[arms[free]].sum())
        counts = np.bincount(arms[rows < 0], minlength=self.size)
        return RoundPlan.with_cases(first, counts, cases[rows < 0])

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        self._new.append(open_round.rows())
        if not asked:
            return None, None
        values = self._known().values[self.find(*self._cells(self._asked))]
        self._dealt = self._dealt + self._asked
        return CaseValues.grouped(self._asked, values), None

    def totals(self, open_round: OpenRound) -> Totals:
        known, fresh = self._known(), open_round.rows()
        cells = Rows.joined([known, fresh.only(self.find(fresh.targets, fresh.cases) < 0)])
        stats = Stats.of(self.size, cells.targets, cells.values)
        paid = Rows.joined([known.only(known.pulls != IMPORTED), fresh, self._spare])
        history = known.only(known.pulls == IMPORTED)
        every = stats if self.at_random or not history.size else self._weighted(stats, history)
        return Totals(every, stats, paid.size, history.size, float(self.costs[paid.targets].sum()))

    def leaning(self, seen: Stats) -> Mask:
        """Return the arms whose unseen cases are guessed at mostly from picked ones."""
        known = self._known()
        picked = np.bincount(known.targets[known.pulls == IMPORTED], minlength=self.size)
        few = seen.counts - picked < np.minimum(picked, GIVEN_WORTH) * (not self.at_random)
        return np.asarray(few & (seen.counts < self._lists.sizes[self._lists.of_arm]))

    def dealing(self) -> dict[str, Any]:
        """Return what fixes the orders, as plain data. The keys are part of the file format."""
        return {"shuffle": self.shuffle, "at_random": self.at_random, "heads": self._heads}

    def deal_as(self, state: Mapping[str, Any]) -> None:
        """Take over what `dealing` described."""
        self.shuffle, self.at_random = state["shuffle"], state["at_random"]
        self._heads = state["heads"]

    def snapshot(self) -> dict[str, Any]:
        return {
            "table": self._known().snapshot(),
            "spare": self._spare.snapshot(),
            "monitor": self.monitor.state(),
            "orders": tuple(self._orders),
            "dealt": self._dealt,
            "asked": self._asked,
            "refund": self.refund,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._new, self._spare = [Rows.restored(state["table"])], Rows.restored(state["spare"])
        self.monitor.restore(state["monitor"])
        self._orders, self.refund = list(state["orders"]), state["refund"]
        self._dealt, self._asked = state["dealt"], state["asked"]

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
            rows = Rows.joined([self._table, *new])
            keys = _keys(rows.targets, rows.cases)
            order = np.argsort(2 * keys + (rows.pulls == IMPORTED), kind="stable")
            kept = np.zeros(rows.size, bool)
            kept[order[np.diff(keys[order], prepend=-1) != 0]] = True
            order = order[kept[order]]
            self._table = rows.only(kept)
            self._keys, self._sorted = keys[order], (np.cumsum(kept) - 1)[order]
        self._new = []
        return self._table

    def _cells(self, counts: Ints) -> tuple[Ints, Ints]:
        """Return the arm and the case of each arm's next pulls, arm after arm."""
        cases = [_NONE]
        for arm in np.flatnonzero(counts).tolist():
            number, start = int(self._lists.of_arm[arm]), self._dealt[arm]
            stop, size = int(start + counts[arm]), float(self._lists.sizes[number])
            seed, skipped = [*self.shuffle, number], self._heads[number][2]
            self._orders[number] = extended(self._orders[number], size, skipped, stop, seed)
            cases.append(self._orders[number][start:stop])
        return np.repeat(np.arange(self.size), counts), np.concatenate(cases)

    def _planned_heads(self, first: bool) -> tuple[tuple[Ints, int, Ints], ...]:
        """Return for each list the cases that go first, how many allow no bet, and those left out.

        A later learner must not bet on values that may have decided its start. A finite list is
        shuffled anew for it, and a sample goes on with the cases that no arm has seen.
        """
        lists, known, heads = self._lists, self._known(), []
        matters: Mask = self._shown[known.targets]
        numbers = lists.of_arm[known.targets[matters]]
        arms = np.bincount(lists.of_arm[self._shown], minlength=len(lists.items))
        ends = np.cumsum(np.bincount(numbers, minlength=len(arms)))[:-1]
        for number, seen in enumerate(
            np.split(known.cases[matters][np.argsort(numbers, kind="stable")], ends)
        ):
            cases, holders = np.unique(seen, return_counts=True)
            common = holders == arms[number]
            if first and self.at_random:
                rng = np.random.default_rng([*self.shuffle, number])
                front = cases[np.lexsort((rng.random(len(cases)), -holders))]
                heads.append((front, 0, _NONE))
            elif lists.sample:
                heads.append((_NONE, 0, _NONE if first else cases))
            else:
                heads.append((cases[common], int(common.sum()), _NONE))
        return tuple(heads)

    def _described(self, heads: tuple[tuple[Ints, int, Ints], ...]) -> CaseLists:
        lists = self._lists
        sizes = lists.sizes - [len(skipped) for _, _, skipped in heads]
        given = np.array([given for _, given, _ in heads], np.int64)
        return CaseLists(lists.of_arm, sizes, given, lists.sample)

    def show(self, shown: Mask) -> None:
        """Hear which arms still matter, after some were dropped."""
        self._shown = shown


def _keys(arms: Ints, cases: Ints) -> Ints:
    return arms * len(SEEDS) + cases
