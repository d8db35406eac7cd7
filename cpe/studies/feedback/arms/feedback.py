"""A pull gives a fresh value of one arm."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cpe.core.arguments import listed
from cpe.core.arrays import Floats
from cpe.core.errors import InputError
from cpe.core.labels import as_number
from cpe.data.scores import Scores
from cpe.studies.engine.rows import EVIDENCE, NO_CASE, UNORDERED_GUIDE, Rows
from cpe.studies.feedback.arms.log import ArmLog
from cpe.studies.feedback.base import STEADY, Carried, Feedback
from cpe.studies.feedback.log import Log, LogSettings

_BY_CHANCE = 1e-6
"""A list counts as sorted if values in their own order would be so less often than this."""

_SUMMARY_KEYS = frozenset({"successes", "trials", "count", "mean", "deviation"})


class ArmFeedback(Feedback):
    """History is a mapping of arms to lists of values or to summaries, or a `Replay`."""

    name = "arm"
    gives = "fresh values of single arms"
    summable = True

    def new_log(self, settings: LogSettings) -> Log:
        return ArmLog(settings)

    def assumptions(self) -> list[str]:
        independent = "All measurements are independent, also those of different arms."
        return [independent, STEADY, self.sum_assumption()]

    def read_history(self, log: Log, history: Any, random: bool) -> Rows:
        by_arm = history if hasattr(history, "items") else getattr(history, "logged", None)
        if by_arm is None or not hasattr(by_arm, "items"):
            raise InputError(
                "history must be a mapping of arms to lists of values, or a cpe.Replay; "
                f"got {type(history).__name__}"
            )
        if by_arm is not history:
            # A table may cover more than the space, but one that misses it whole is a mistake.
            ours = {arm: values for arm, values in by_arm.items() if arm in self.arms.positions}
            by_arm = ours or by_arm
        # A table's arms share their cases, so they are not independent as pulls must be.
        paired = isinstance(history, Scores)
        return Rows.joined([self._of_arm(log, arm, given, paired) for arm, given in by_arm.items()])

    def carry_over(self, log: Log, old: Self, old_log: Log, rows: Rows) -> Carried:
        rows, places = self._own_positions(old, rows)
        singles = rows.singles()
        answers = old.answers(old_log, singles)
        checked = self.imported(log, singles.targets, singles.cases, answers, singles.source.uses)
        if singles.size < rows.size:
            self._require_means()
        summary = rows.source.counts > 0
        places = np.append(places[~summary], places[summary])
        return Carried(Rows.joined([checked, rows.only(summary)]), places)

    def _of_arm(self, log: Log, label: Any, given: Any, paired: bool) -> Rows:
        arm = self.arms.position(label)
        is_series = hasattr(given, "index") and hasattr(given, "to_dict")
        if is_series and _SUMMARY_KEYS.intersection(given.index):
            given = given.dropna().to_dict()
        if isinstance(given, Mapping):
            return self._summary(arm, given)
        given = listed(label, given)
        arms, cases = np.full(len(given), arm), np.full(len(given), NO_CASE)
        rows = self.imported(log, arms, cases, given, EVIDENCE)
        unordered = paired or any(_is_sorted(each[~np.isnan(each)]) for each in rows.by_row.T)
        return rows.used_as(UNORDERED_GUIDE) if unordered else rows

    def _require_means(self) -> None:
        if self.range.noise.quantile is not None:
            raise InputError("cpe.Quantile needs the values themselves, and history has a summary")

    def _summary(self, arm: int, given: Mapping[Any, Any]) -> Rows:
        self._require_means()
        numbers = {key: as_number(value) for key, value in given.items()}
        label, (low, high) = self.arms[arm], self.range.ends(arm)
        if len(self.metrics) > 1:
            raise InputError(
                f"with several metrics, arm {label!r} needs a list with a dict for each "
                f"measurement; got {given!r:.120}"
            )
        if numbers.keys() == {"successes", "trials"}:
            count, total = numbers["trials"], numbers["successes"]
            squares = total * (1 - total / max(count, 1))
            fits = total.is_integer() and 0 <= total <= count and low <= 0 and high >= 1
        elif numbers.keys() == {"count", "mean", "deviation"}:
            count, mean, deviation = numbers["count"], numbers["mean"], numbers["deviation"]
            total, squares = count * mean, max(count - 1, 0) * deviation * deviation
            fits = low <= mean <= high and 0 <= deviation <= high - low
        else:
            raise InputError(
                f"arm {label!r} needs a list of values, or a summary with the keys successes and "
                f"trials, or count, mean and deviation; got {given!r:.120}"
            )
        if not (fits and count.is_integer() and 0 <= count < 2**53):
            raise InputError(
                f"the summary of arm {label!r} needs whole counts, and must fit values from "
                f"{low:g} to {high:g}; got {dict(given)!r}"
            )
        return Rows.summary(arm, int(count), total, squares)


def _is_sorted(values: Floats) -> bool:
    """Whether all of a list, or a stretch of it, is in an order that chance would hardly give."""
    if len(values) < 2:
        return False
    steps, logs = np.diff(values), np.r_[0, np.log(np.arange(1, len(values) + 1)).cumsum()]
    ties = np.flatnonzero(np.r_[True, steps != 0])
    repeats = logs[np.diff(ties, append=len(values))]
    for turns in steps < 0, steps > 0:
        stretches = np.r_[0, turns.cumsum()]
        orders = logs[np.bincount(stretches)] - np.bincount(stretches[ties], repeats)
        # A stretch could have begun and ended anywhere.
        if orders.max() > math.log(2 * (len(values) ** 2 if turns.any() else 1) / _BY_CHANCE):
            return True
    return False
