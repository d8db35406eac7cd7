"""The log of cases: a sparse table of known values, and each arm's place in its list's order."""

from __future__ import annotations

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask, occurrences
from cpe.core.errors import Error
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.feedback import GIVEN_WORTH, CaseLists, CaseValues
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.cases.cells import CellTable, cell_keys, split_keys
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.cases.orders import extended, redrawn
from cpe.studies.feedback.cases.repeats import Reading, RepeatRule
from cpe.studies.feedback.log import Log, LogSettings, Opening, Revision, Totals

_NONE = np.empty(0, np.int64)
_PICKED = (
    "The estimates of arms with few fresh values lean on the imported cases, and are off if those "
    "are not typical. The guarantee does not rest on that."
)
_AGREED = "Repeated calls agreed, so all values count as fixed. A cache can hide randomness."

_CONTENDING = 0.8
"""The arms that have answered this part of the most cases of any in their list get the repeats."""

_NEARLY_SPENT = 0.75
"""Repeats wait no longer than for this part of a budget, since a bound may have to rest on them."""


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
        reading: How the learner reads the cells.
        at_random: Whether the user has promised that history's cases were picked at random.
        starts: For each list. There are none until a learner has begun.
        spent_pulls: The pulls up to this number may have steered the study, so they cannot serve as
            fresh draws.
        spent_imports: Nor can this many of the first imported values.
        reused: Whether a later learner has all of a sample, with the cases that were known.
        holes: The cells that were gaps in history, and are to be measured again.
    """

    shuffle: tuple[int, int]
    reading: Reading
    at_random: bool = False
    starts: tuple[ListStart, ...] = ()
    spent_pulls: int = 0
    spent_imports: int = 0
    reused: bool = False
    holes: Ints | None = field(default=None, kw_only=True)


class CaseLog(Log):
    """It serves every request from the values that it knows, so none is paid for twice.

    Attributes:
        table: The values. A cell has several if it is random, or was repeated to find that out.
        spare: The values that no round wanted.
        orders: As much of each list's order as has been needed.
        dealt: How many cases each arm has told the learner.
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
        self._lists, self._rule, self.can_replay = lists, RepeatRule(settings, lists), True
        seed = secrets.randbits(63) if settings.seed is None else settings.seed
        self.ordering = CaseOrdering((seed, 0), Reading(lists.repeatable))
        self.table, self.spare, self.orders = Rows.joined([]), Rows.joined([]), []
        self.dealt = self.asked = np.zeros(self.size, np.int64)
        self._new: list[Rows] = []
        self._cells = CellTable(self.table)

    # Taking rows

    @property
    def single_valued(self) -> bool:
        return bool(self.ordering.reading.repeatable)

    @property
    def repeatable(self) -> bool:
        return bool(self._repeatable()) and not self.ordering.reading.flaky

    def admitted(self, rows: Rows) -> Rows:
        """What a second try is worth may yet change, so only gaps are marked here, by -1."""
        if rows.lost is None:
            return rows
        values = self.losses.applied(rows, (), repeatable=True).values
        return rows._replace(values=values, lost=np.where(np.isnan(rows.values), -1, rows.lost))

    def measures_again(self, history: Rows) -> Mask:
        fills = self.budget != 0 and self._lists.repeatable is not False
        return np.isnan(history.values) & fills

    def usable(self, rows: Rows) -> Rows:
        """A gap in history is a first try that failed. The cell's next value is its second."""
        if (gaps := self.measures_again(rows) & (rows.pulls == IMPORTED)).any():
            ordering, keys = self.ordering, cell_keys(rows.targets, rows.cases)[gaps]
            ordering.holes = np.union1d(_NONE if ordering.holes is None else ordering.holes, keys)
            rows = rows.only(~gaps)
        return self.admitted(rows)

    def known_values(self, rows: Rows, open_round: OpenRound) -> Floats:
        if not self.single_valued:
            return self._known(open_round.rows()).matching(rows)
        cells = CellTable(Rows.joined([self._known().rows, open_round.rows(), rows]))
        first = cells.find(cell_keys(rows.targets, rows.cases), np.zeros(rows.size, np.int64))
        own = np.arange(rows.size) + cells.rows.size - rows.size
        return np.where(first < own, cells.rows.values[first], np.nan)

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

    def watch(self, targets: Ints, values: Floats) -> None:
        """Only the values on random cases are independent, and `close` tells which those are."""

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
            ordering.reused = self._lists.sample and imports > 0 and not ordering.at_random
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
        lists, reading = self._lists, self.ordering.reading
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

    def alarms(self, open_round: OpenRound) -> dict[str, Mask]:
        found = self.monitor.alarms(paired=True)
        return {"correlated": found.correlated, "drift": found.drift}

    def plan_check(self, open_round: OpenRound, certified: bool, money: float) -> RoundPlan:
        rule, reading, of_arm = self._rule, self.ordering.reading, self._lists.of_arm
        most = np.zeros(len(self._lists.items))
        np.maximum.at(most, of_arm, self.dealt)
        contenders = self.shown & (self.dealt >= _CONTENDING * most[of_arm])
        keys = self._repeats(contenders, early=False, open_round=open_round)
        if not rule.certifying:
            keys = keys if self._price(keys) <= money else _NONE
        elif not (certified or len(keys) or reading.jitter is None or self.budget == 0):
            keys = rule.lacking(self._known(), self._finishers(), 2 * reading.calls)
            keys = self._rng().permutation(keys)
        return self._round(open_round.plan.first, keys)

    def paired(self, arms: Mask, trusted: Stats) -> Stats:
        cells, of_arm = self._known(), self._lists.of_arm
        ours = arms[cells.firsts.targets]
        rows, values = cells.firsts.only(ours), cells.means(1 if self.quantile else None)[ours]
        lists = of_arm[rows.targets]
        _, back, holders = np.unique(
            cell_keys(lists, rows.cases), return_inverse=True, return_counts=True
        )
        shared = holders[back] == np.bincount(of_arm[arms])[lists]
        return Stats.of(self.size, rows.targets[shared], values[shared], self.quantile)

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
        return Revision(delta_spent, None if self._lists.sample else rule.cap())

    # Reporting

    def totals(self, open_round: OpenRound) -> Totals:
        reading, fresh = self.ordering.reading, open_round.rows()
        known, cells = self._known().rows, self._known(fresh)
        if cells.rows.lost is not None or self.ordering.holes is not None:
            cells = CellTable(self._judged(cells.rows))
        arms, full = cells.firsts.targets, cells.counts >= reading.calls
        every = Stats.of(self.size, arms, cells.means(1 if self.quantile else None), self.quantile)
        trusted = every
        if cells.repeats or reading.calls > 1:
            trusted = Stats.of(
                self.size, arms[full], cells.means(reading.calls)[full], self.quantile
            )
        if cells.rows.lost is not None:
            missing = CellTable(cells.rows._replace(values=cells.rows.lost.astype(float)))
            every = every.losing(arms, missing.means(1 if self.quantile else None))
            trusted = trusted.losing(arms[full], missing.means(reading.calls)[full])
        picked = cells.firsts.pulls == IMPORTED
        if picked.any() and not (self.ordering.at_random or self.quantile):
            every = self._weighted(every, Stats.of(self.size, arms[picked], cells.means()[picked]))
        paid = Rows.joined([known.only(known.pulls != IMPORTED), fresh, self.spare]).targets
        imported, spent = int((known.pulls == IMPORTED).sum()), float(self.costs[paid].sum())
        return Totals(every, trusted, len(paid), imported, spent, self._repeatable())

    @property
    def independent(self) -> bool:
        return len(self._lists.items) > 1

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

    def remarks(self, seen: Stats) -> list[str]:
        firsts = self._known().firsts
        picked = np.bincount(firsts.targets[firsts.pulls == IMPORTED], minlength=self.size)
        few = seen.counts - picked < np.minimum(picked, GIVEN_WORTH) * (not self.ordering.at_random)
        unfinished = seen.counts < self._lists.sizes[self._lists.of_arm]
        tested = self._lists.repeatable is None and self._repeatable() and self._known().repeats
        return [_PICKED] * bool((few & unfinished & self.shown).any()) + [_AGREED] * bool(tested)

    def left_to_measure(self, seen: Stats, open_round: OpenRound) -> tuple[float, float]:
        reading = self.ordering.reading
        if reading.drawn or (reading.repeatable is False and not self._lists.sample):
            return math.inf, math.inf
        unknown = (self._lists.sizes[self._lists.of_arm] - seen.counts) * reading.calls
        cells = np.where(self.shown, unknown, np.minimum(open_round.plan.counts, unknown))
        known = self._known(open_round.rows())
        repeats = self._rule.wanted(reading, known, self.shown, None, early=False)
        return float(cells.sum() + repeats), float(cells @ self.costs + repeats * self.costs.max())

    # Saving

    def snapshot(self) -> dict[str, Any]:
        self._known()
        return super().snapshot()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._new, self.table = [self.table], Rows.joined([])

    def _repeatable(self) -> bool | None:
        """Return whether a cell has one value, or None if bounds allow for either."""
        reading = self.ordering.reading
        if reading.repeatable is not None:
            return reading.repeatable
        if self._known().varies:  # A metric with no role does not change the reading.
            return False
        return None if self._lists.sample or reading.drawn or reading.jitter is not None else True

    def _weighted(self, stats: Stats, picked: Stats) -> Stats:
        """Return `stats` with means in which picked cases stand only for their share of a list."""
        worth = np.minimum(picked.counts, GIVEN_WORTH)
        drawn = np.maximum(stats.counts - picked.counts + worth, 1)
        guesses = (stats.sums - picked.sums + worth * picked.means) / drawn
        unseen = 1 - stats.counts / self._lists.sizes[self._lists.of_arm]
        shifts = unseen * (guesses - stats.means) * (picked.counts > 0)
        return replace(stats, sums=stats.sums + shifts * stats.counts)

    def _as_values(self, counts: Ints, rows: Rows) -> CaseValues:
        """Return judged rows, which are in the order of `_requests`, as one value for each case."""
        calls = self.ordering.reading.calls
        values, missing = (each.reshape(-1, calls).mean(1) for each in (rows.values, rows.losses))
        return CaseValues.grouped(counts, values, self.quantile).marked(missing)

    def _judged(self, rows: Rows) -> Rows:
        """Return rows of the table as `Log.admitted` does, by what is known of the cells now."""
        if self.ordering.holes is not None:
            keys = cell_keys(rows.targets, rows.cases)
            refilled = np.isin(keys, self.ordering.holes) & (occurrences(keys) == 0)
            rows = rows._replace(lost=np.where(rows.losses == 0, refilled, rows.losses))
        if rows.lost is None:
            return rows
        values = np.where(rows.lost < 0, np.nan, rows.values)
        rows = rows._replace(values=values, lost=np.abs(rows.lost))
        return self.losses.applied(rows, (), self.repeatable)

    def _known(self, *more: Rows) -> CellTable:
        """Return the table, or a copy of it with `more` rows."""
        if any(rows.size for rows in self._new):
            self._cells = self._indexed(self.table, *self._new)
            self.table = self._cells.rows
        self._new = []
        return self._indexed(self.table, *more) if any(rows.size for rows in more) else self._cells

    def _indexed(self, *pieces: Rows) -> CellTable:
        cells = CellTable(Rows.joined(pieces))
        return cells.single_valued() if self.single_valued else cells

    def _usable(self, *more: Rows) -> CellTable:
        """Return the values that a learner may be served."""
        ordering, known = self.ordering, self._known(*more)
        if not (ordering.reading.drawn and (ordering.spent_pulls or ordering.spent_imports)):
            return known
        rows = known.rows
        imported = rows.pulls == IMPORTED
        later = np.cumsum(imported) > ordering.spent_imports
        return CellTable(rows.only(np.where(imported, later, rows.pulls > ordering.spent_pulls)))

    def _requests(self, dealt: Ints, asked: Ints) -> tuple[Ints, Ints]:
        """Return the cell of each value that `asked` stands for, arm after arm, and its rank."""
        ordering, lists, calls = self.ordering, self._lists, self.ordering.reading.calls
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
        return np.asarray(self.shown & (self.dealt >= self._lists.sizes[self._lists.of_arm]))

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
        lists, known, starts = self._lists, self._known().firsts, []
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
