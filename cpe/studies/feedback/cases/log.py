"""The log of cases: each arm's place in its list's order, and the cells that a round measures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask, occurrences
from cpe.core.errors import Error
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.feedback import CaseLists, CaseValues
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.cases.cells import cell_keys, split_keys
from cpe.studies.feedback.cases.known import CellLog
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.cases.orders import ListStart, extended, redrawn
from cpe.studies.feedback.cases.repeats import RepeatRule
from cpe.studies.feedback.log import LogSettings, Opening, Revision

_NONE = np.empty(0, np.int64)

_CONTENDING = 0.8
"""The arms that have answered this part of the most cases of any in their list get the repeats."""

_NEARLY_SPENT = 0.75
"""Repeats wait no longer than for this part of a budget, since a bound may have to rest on them."""


class CaseLog(CellLog):
    """It serves every request from the values that it knows, so none is paid for twice.

    Attributes:
        orders: As much of each list's order as has been needed.
        dealt: How many cases each arm has told the learner.
        asked: How many more the open round is for.
    """

    orders: Saved[list[Ints]]
    dealt: Saved[Ints]
    asked: Saved[Ints]
    refund: Saved[float]

    def __init__(self, settings: LogSettings, lists: Lists) -> None:
        super().__init__(settings, lists)
        self._rule, self.can_replay, self.orders = RepeatRule(settings, lists), True, []
        self.dealt = self.asked = np.zeros(self.size, np.int64)

    # Rounds

    @property
    def unserved(self) -> bool:
        return bool(len(self._known().keys) > self.dealt.sum())

    @property
    def reuses_values(self) -> bool:
        return self.ordering.reused

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        ordering, known = self.ordering, self._known().rows
        if spent and not (replay and ordering.starts):
            ordering.spent_imports = imports = int((known.pulls == IMPORTED).sum())
            # History may come from a study with this seed, whose later shuffles are used up too.
            ordering.shuffle = ordering.shuffle[0], ordering.shuffle[1] + 1 + imports
            ordering.reused = self.lists.sample and imports > 0 and not ordering.at_random
            ordering.starts = self._planned_starts(first=False)
            ordering.spent_pulls = int(known.pulls.max(initial=0))
        elif not ordering.starts:
            ordering.starts = self._planned_starts(first=True)
        self.orders = [start.front for start in ordering.starts]
        self.dealt = np.zeros(self.size, np.int64)
        prepaid = float(self.costs[known.targets[known.pulls != IMPORTED]].sum())
        prepaid *= replay or not spent
        return Opening(None, self.learner_lists(), prepaid, ordering.reading.calls)

    def preview(self, totals: Stats) -> Opening:
        return Opening(None, self.learner_lists())

    def learner_lists(self) -> CaseLists:
        lists, reading = self.lists, self.ordering.reading
        starts = self.ordering.starts or self._planned_starts(first=True)
        sizes = lists.lengths - [len(start.skipped) for start in starts]
        given = np.array([start.given for start in starts], np.int64)
        skips = self.losses.failures == "unrelated" and not lists.sample
        if reading.drawn:
            return CaseLists(lists.of_arm, sizes + np.inf, given, sampled=True, redrawn=True)
        return CaseLists(lists.of_arm, sizes, given, lists.sample, reading.jitter, skips_gaps=skips)

    def rewind(self) -> None:
        self.ordering.starts, self.ordering.reused = (), False

    def plan(self, first: int, asked: Ints) -> RoundPlan:
        lists, calls = self.learner_lists(), self.ordering.reading.calls
        room = lists.sizes[lists.of_arm] - self.dealt
        if (asked > room)[self.shown].any():
            raise Error("the learner asked for more cases than an arm's list has left")
        self.asked = np.minimum(asked, room).astype(np.int64)
        usable, (keys, ranks) = self._usable(), self._requests(self.dealt, self.asked)
        rows, arms = usable.find(keys, ranks), split_keys(keys)[0]
        starts = np.cumsum(self.asked) - self.asked - self.dealt
        given = np.arange(len(arms)) // calls - starts[arms] < lists.given[lists.of_arm[arms]]
        # The learner takes the given cases to be free, and pays for all others.
        free = np.append(usable.rows.pulls, 1)[rows] == IMPORTED
        self.refund = float(self.costs[arms] @ np.where(given, -1 * (rows < 0), free)) / calls
        fresh = keys[rows < 0]
        if len(fresh) and self._rule.certifying:
            early = not self._is_late(fresh)
            fresh = np.append(fresh, self._repeats(self.asked > 0, early, fresh))
        return self._round(first, fresh)

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        self._new.append(open_round.rows())
        if not asked:
            return None, None
        usable = self._usable()
        rows = self._judged(usable.rows).only(usable.find(*self._requests(self.dealt, self.asked)))
        told = self._as_values(self.asked, rows)
        firsts = rows.only(slice(0, None, self.ordering.reading.calls))
        fresh = firsts.pulls >= open_round.plan.first
        fresh &= told.missing is None or told.missing == 0
        self.monitor.watch(firsts.targets[fresh], told.values[fresh])
        self.dealt = self.dealt + self.asked
        return told, None

    # Checks of the data

    def watch(self, targets: Ints, values: Floats) -> None:
        """Only the values on random cases are independent, and `close` tells which those are."""

    def alarms(self, open_round: OpenRound) -> dict[str, Mask]:
        found = self.monitor.alarms(paired=True)
        return {"correlated": found.correlated, "drift": found.drift}

    def plan_check(self, open_round: OpenRound, certified: bool, money: float) -> RoundPlan:
        rule, reading, of_arm = self._rule, self.ordering.reading, self.lists.of_arm
        most = np.zeros(len(self.lists.items))
        np.maximum.at(most, of_arm, self.dealt)
        contenders = self.shown & (self.dealt >= _CONTENDING * most[of_arm])
        keys = self._repeats(contenders, early=False, open_round=open_round)
        if not rule.certifying:
            keys = keys if self._price(keys) <= money else _NONE
        elif not (certified or len(keys) or reading.jitter is None or self.budget == 0):
            keys = rule.lacking(self._known(), self._finishers(), 2 * reading.calls)
            keys = self._rng().permutation(keys)
        return self._round(open_round.plan.first, keys)

    def revise(
        self, delta_spent: float, ended: bool, certified: bool, peers: Sequence[Self]
    ) -> Revision | None:
        ordering, rule = self.ordering, self._rule
        finishers = self._finishers() & (not certified) if ended else None
        old = ordering.reading
        tables = [log._known() for log in (self, *peers)]
        new, flaky = rule.revised(old, tables, self.shown, self.budget, finishers), old.flaky
        if self.lost and new.repeatable is None and self.losses.failures != "unrelated":
            flaky = flaky or (self.repeatable and rule.fails_often(tables[0])) or None
        ordering.reading = new = replace(new, flaky=flaky)
        if new.same_as(old):
            return None
        if redrawing := new.drawn and not old.drawn:
            ordering.starts = ()
        if redrawing or not rule.proven:  # No proof has rested on this reading of the values.
            delta_spent = 0.0
        elif new.calls != old.calls and ordering.starts:
            delta_spent += (1 - delta_spent) / 2
        return Revision(delta_spent, None if self.lists.sample else rule.cap())

    # Reporting

    def in_order(self, open_round: OpenRound) -> CaseValues:
        """Return each arm's values in its list's order, up to the first case that it lacks."""
        usable, calls = self._usable(open_round.rows()), self.ordering.reading.calls
        none, lists = np.zeros(self.size, np.int64), self.learner_lists()
        most = np.bincount(usable.rows.targets, minlength=self.size) // calls
        most = np.minimum(most, lists.sizes[lists.of_arm]).astype(np.int64)
        most *= bool(self.ordering.starts)  # No learner has begun, so there is no order yet.
        self.orders = self.orders or [start.front for start in self.ordering.starts]
        found = usable.find(*self._requests(none, most))
        arms = np.repeat(np.arange(self.size), most * calls)
        places = occurrences(arms) // calls
        np.minimum.at(most, arms[found < 0], places[found < 0])
        return self._as_values(most, self._judged(usable.rows).only(found[places < most[arms]]))

    def plan_more(self, open_round: OpenRound, arms: Mask, pulls: Ints) -> RoundPlan:
        lists, known = self.learner_lists(), self.in_order(open_round).counts
        pulls = np.minimum(pulls, lists.sizes[lists.of_arm] - known).astype(np.int64)
        keys, ranks = self._requests(known, pulls)
        fresh = self._usable(open_round.rows()).find(keys, ranks) < 0
        return self._round(open_round.plan.first, keys[fresh])

    def left_to_measure(self, seen: Stats, open_round: OpenRound) -> tuple[float, float]:
        reading = self.ordering.reading
        if reading.drawn or (reading.repeatable is False and not self.lists.sample):
            return math.inf, math.inf
        unknown = (self.lists.sizes[self.lists.of_arm] - seen.counts) * reading.calls
        cells = np.where(self.shown, unknown, np.minimum(open_round.plan.counts, unknown))
        known = self._known(open_round.rows())
        repeats = self._rule.wanted(reading, known, self.shown, None, early=False)
        return float(cells.sum() + repeats), float(cells @ self.costs + repeats * self.costs.max())

    def _as_values(self, counts: Ints, rows: Rows) -> CaseValues:
        """Return judged rows, which are in the order of `_requests`, as one value for each case."""
        calls = self.ordering.reading.calls
        values, missing = (each.reshape(-1, calls).mean(1) for each in (rows.values, rows.losses))
        return CaseValues.grouped(counts, values, self.quantile).marked(missing)

    def _requests(self, dealt: Ints, asked: Ints) -> tuple[Ints, Ints]:
        """Return the cell of each value that `asked` stands for, arm after arm, and its rank."""
        ordering, lists, calls = self.ordering, self.lists, self.ordering.reading.calls
        keys, ranks, stops = [_NONE], [_NONE], dealt + asked
        draws: dict[int, tuple[Ints, Ints]] = {}
        for arm in np.flatnonzero(asked).tolist():
            number, wanted = int(lists.of_arm[arm]), slice(dealt[arm], stops[arm])
            seed, skipped = [*ordering.shuffle, number], ordering.starts[number].skipped
            places = np.repeat(np.arange(wanted.start, wanted.stop), calls)
            ranks.append(np.arange(len(places)) % calls)
            length = float(lists.lengths[number])
            if ordering.reading.drawn:
                if number not in draws:
                    most = int(stops[lists.of_arm == number].max())
                    draws[number] = redrawn(int(length) - len(skipped), most, [*seed, 0, 1])
                places, ranks[-1] = (column[wanted] for column in draws[number])
            order = extended(self.orders[number], length, skipped, int(places.max()) + 1, seed)
            self.orders[number] = order
            keys.append(cell_keys(np.array(arm), order[places]))
        return np.concatenate(keys), np.concatenate(ranks)

    def _round(self, first: int, keys: Ints) -> RoundPlan:
        arms, cases = split_keys(keys)
        counts = np.bincount(arms, minlength=self.size)
        return RoundPlan.with_cases(first, counts, cases[np.argsort(arms, kind="stable")])

    def _price(self, keys: Ints) -> float:
        return float(self.costs[split_keys(keys)[0]].sum())

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([*self.ordering.shuffle, 0, self._known().rows.size, 2])

    def _finishers(self) -> Mask:
        """Return the arms that have told the learner all of their lists."""
        return np.asarray(self.shown & (self.dealt >= self.lists.sizes[self.lists.of_arm]))

    def _is_late(self, fresh: Ints) -> bool:
        """Whether a bound may end the study before the learner does, after those pulls."""
        rows = self._known().rows
        spent = self.costs[rows.targets[rows.pulls != IMPORTED]].sum() + self._price(fresh)
        return bool(self.budget is not None and spent > _NEARLY_SPENT * self.budget)

    def _repeats(
        self, arms: Mask, early: bool, fresh: Ints = _NONE, open_round: OpenRound | None = None
    ) -> Ints:
        """Return the cells of `arms` to repeat now, among those that are known or `fresh`."""
        known = self._known() if open_round is None else self._known(open_round.rows())
        wanted = self._rule.wanted(self.ordering.reading, known, self.shown, self.budget, early)
        if not wanted:
            return _NONE
        once = (known.counts == 1) & (known.firsts.losses >= 0)
        imported = known.firsts.pulls == IMPORTED
        groups = [np.append(known.keys[once & ~imported], fresh[known.count(fresh) == 0])]
        if not early:  # History comes last, since it may differ from a repeat by mere rounding.
            groups.append(known.keys[once & imported])
        able, rng = arms & self.shown, self._rng()
        shuffled = [rng.permutation(keys[able[split_keys(keys)[0]]]) for keys in groups]
        return np.concatenate(shuffled)[:wanted]

    def _planned_starts(self, first: bool) -> tuple[ListStart, ...]:
        """Return how each list begins for the `first` learner, or for a later one.

        A later learner must not bet on values that may have decided its start. A finite list is
        shuffled anew for it, and a sample goes on with the cases that no arm has seen. But if
        imported cases may have been picked, the rest is no random sample, and all are `reused`.
        """
        lists, known, starts = self.lists, self._known().firsts, []
        reading = self.ordering.reading
        matters: Mask = self.shown[known.targets] & ((known.pulls == IMPORTED) | (not first))
        # Known cells are constants only in a mean over fixed values, or with `slack` beside it.
        constant = not (reading.drawn or self._rule.quantile) and (first or reading.jitter is None)
        numbers = lists.of_arm[known.targets[matters]]
        arms = np.bincount(lists.of_arm[self.shown], minlength=len(lists.items))
        ends = np.cumsum(np.bincount(numbers, minlength=len(arms)))[:-1]
        for number, seen in enumerate(
            np.split(known.cases[matters][np.argsort(numbers, kind="stable")], ends)
        ):
            cases, holders = np.unique(seen, return_counts=True)
            common, copies = (holders == arms[number]) & constant, lists.copies(number)
            if first and self.ordering.at_random:
                rng = np.random.default_rng([*self.ordering.shuffle, number])
                front = cases[np.lexsort((rng.random(len(cases)), -holders))]
                starts.append(ListStart(front, 0, copies))
            elif lists.sample:
                whole = first or self.ordering.reused
                starts.append(ListStart(_NONE, 0, copies if whole else np.union1d(copies, cases)))
            else:
                starts.append(ListStart(cases[common], int(common.sum()), copies))
        return tuple(starts)
