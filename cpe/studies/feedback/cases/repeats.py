"""Finding out whether cells repeat, and how a learner is to read them if they do not.

docs/explanation/proof-cases.md, "Random cells", has the arguments.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.studies.engine.rows import IMPORTED
from cpe.studies.feedback.cases.cells import CellTable, split_keys
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.log import LogSettings

MOST_REPEATS = 60
"""So many notice, 19 times in 20, a measure that changes one answer in 20."""

_OF_THE_TABLE, _OF_THE_BUDGET = 0.5, 0.2
"""The repeats take no more than these parts."""

_TINY_TABLE = 12
"""But this many cells are repeated in any table that has them, since fewer would miss too much."""

_EARLY = 1 / 3
"""This part of them goes with the first rounds. The rest waits for the contenders to emerge."""

_STRAY_FAILURES, _STRAY_SHARE = 2, 0.05
"""More failures of an arm than both of these, on cells that later answer, show that calls vary."""

_BORROWED_REPEATS = 10
"""An arm's jitter is estimated as if it also had this many repeats like those of all arms."""


@dataclass(frozen=True, eq=False)
class Reading:
    """What is known of the cells, and what a learner is told for each case that it asks for.

    Attributes:
        repeatable: True if the user has promised that a cell has one value. False if cells are
            random, as the user said or as repeats showed. Otherwise None.
        drawn: Whether cases are drawn with replacement, each for a value not used before.
        calls: Otherwise, the number of a cell's values whose mean the learner is told.
        jitter: As in `CaseLists`, for all arms.
        repeats: The number of repeats that `jitter` was estimated from.
        flaky: Whether so many cells failed and then answered that a second try proves nothing.
    """

    repeatable: bool | None
    drawn: bool = False
    calls: int = 1
    jitter: Floats | None = None
    repeats: int = 0
    flaky: bool | None = field(default=None, kw_only=True)

    def same_as(self, other: Reading) -> bool:
        """Whether a learner would see no difference."""
        ours, theirs = (
            (each.drawn, each.calls, None if each.jitter is None else each.jitter.tolist())
            for each in (self, other)
        )
        return ours == theirs and self.flaky == other.flaky


class RepeatRule:
    """The rules of one study. A `budget` of 0 means that nothing can be measured.

    Attributes:
        proven: Whether the noise models give a proof.
        quantile: Whether one of them is about a quantile.
        certifying: Whether the goal is a certificate.
    """

    def __init__(self, settings: LogSettings, lists: Lists) -> None:
        self._lists, self._costs, self.certifying = lists, settings.costs, settings.certifying
        noises = [noise for noise in settings.deciding if noise is not None]
        self._modelled = bool(noises)
        self.proven = self._modelled and not any(noise.approximate for noise in noises)
        self.quantile = any(noise.quantile is not None for noise in noises)

    def cap(self) -> float:
        """Return what a study of random cells may spend if it has no budget."""
        table = self._lists.listed_sizes[self._lists.of_arm] @ self._costs
        return float(table + self._quota(None) * self._costs.max())

    def wanted(
        self, reading: Reading, table: CellTable, shown: Mask, budget: float | None, early: bool
    ) -> int:
        """Return how many more cells are to be repeated: for now if `early`, or else in all."""
        settled = (
            reading.repeatable or reading.drawn or (reading.repeatable is False and self.proven)
        )
        if settled or self._lists.sample or not self._modelled:
            return 0
        quota, made = self._quota(budget), table.repeats
        if reading.repeatable is None:
            # Those of dropped arms, or of an earlier study, say nothing of what is measured now.
            own = (table.rows.pulls != IMPORTED).any()
            rows, firsts = (
                int((shown[each.targets] & ((each.pulls != IMPORTED) | ~own)).sum())
                for each in (table.rows, table.firsts)
            )
            made = rows - firsts
        return max(math.ceil(_EARLY * quota if early else quota) - made, 0)

    @staticmethod
    def fails_often(table: CellTable) -> bool:
        """Whether some arm's cells needed a second try more often than stray failures explain."""
        retried = np.bincount(table.rows.targets, table.rows.losses > 0)
        often = retried - np.sqrt(retried) > _STRAY_SHARE * np.bincount(table.rows.targets)
        return bool((often & (retried > _STRAY_FAILURES)).any())

    def revised(
        self,
        old: Reading,
        tables: list[CellTable],
        shown: Mask,
        budget: float | None,
        finishers: Mask | None,
    ) -> Reading:
        """Return the reading that the values so far call for.

        Args:
            old: The present one.
            tables: The values of each metric that has a role. If one is random, all are read so.
            shown: The arms that still matter.
            budget: The study's.
            finishers: If a learner has just ended, the arms whose lists it has used up in vain.
        """
        if old.repeatable:
            return old
        table, random = tables[0], old.repeatable is False or any(each.varies for each in tables)
        new = Reading(False if random else None)
        if self._lists.sample:
            return replace(new, calls=self._calls(self._lists.calls, table, budget))
        if not random:
            # A fixed budget goes to repeats only if it is left over. Until then, allow for both.
            unchecked = not self.certifying and self.wanted(new, table, shown, budget, early=False)
            if not unchecked:
                return replace(new, drawn=old.drawn)
        if self.quantile or (self.proven and self.certifying and budget != 0):
            return replace(new, drawn=True)
        calls = self._calls(math.inf, table, budget) if random else 1
        if self.certifying and budget != 0:
            calls = old.calls
            if finishers is not None and finishers.any():
                calls *= 1 if len(self.lacking(table, finishers, 2 * calls)) else 2
        if self.proven or not random:
            return replace(new, calls=calls, jitter=np.full(len(self._costs), calls**-0.5))
        settling = finishers is not None or old.repeats < _EARLY * self._quota(budget)
        news = settling and table.repeats != old.repeats
        # A metric that all the repeats of a certificate leave unchanged is read as fixed.
        checked = self.certifying and budget != 0 and self._lists.repeatable is None
        fixed = np.array([checked and not each.varies for each in tables])
        same = old.jitter is not None and (np.atleast_2d(old.jitter).any(axis=1) | fixed).all()
        if news or old.repeatable is None or not same or calls != old.calls:
            jitter = np.array([self._jitter(each, calls) for each in tables]) * ~fixed[:, None]
            jitter = jitter if len(tables) > 1 else jitter[0]
            return replace(new, calls=calls, jitter=jitter, repeats=table.repeats)
        return old

    @staticmethod
    def lacking(table: CellTable, arms: Mask, calls: int) -> Ints:
        """Return the known cells of `arms`, each once for every value that it lacks of `calls`."""
        missing = np.maximum(calls - table.counts, 0) * arms[split_keys(table.keys)[0]]
        return np.repeat(table.keys, missing)

    def _quota(self, budget: float | None) -> int:
        cells = self._lists.sizes[self._lists.of_arm].sum()
        of_the_table = max(_OF_THE_TABLE * cells, min(cells, _TINY_TABLE))
        affordable = math.inf if budget is None else _OF_THE_BUDGET * budget / self._costs.mean()
        return math.ceil(min(MOST_REPEATS, of_the_table, affordable))

    def _calls(self, most: float, table: CellTable, budget: float | None) -> int:
        """Return the values to take of each cell: as many as can be had, up to `most`."""
        if self.quantile:
            return 1
        if budget == 0:
            return int(table.counts.min()) if len(table.keys) else 1
        if self.certifying or budget is None:
            return int(most) if most < math.inf else 1
        passes = budget / (self._lists.sizes[self._lists.of_arm] @ self._costs)
        return int(min(max(math.ceil(passes), 1), most))

    def _jitter(self, table: CellTable, calls: int) -> Floats:
        """Estimate the deviation within a cell, as a part of that of the arm's values."""
        size = len(self._costs)
        squares, freedom = table.within(size)
        between = Stats.of(size, table.firsts.targets, table.means(calls)).variances * calls
        parts = np.ones(size)
        np.divide(squares, freedom * between, parts, where=freedom * between > 0)
        parts, total = np.minimum(parts, 1), freedom.sum()
        if not total:
            return parts
        typical = parts @ freedom / total
        borrowed = (freedom * parts + _BORROWED_REPEATS * typical) / (freedom + _BORROWED_REPEATS)
        # Two standard errors of a normal sample's variance, on top.
        parts = np.maximum(parts * (freedom > 0), borrowed) * (1 + 2 * np.sqrt(2 / total))
        return np.asarray(np.sqrt(np.minimum(parts, 1)))
