"""A log and an open round for each metric, kept in step."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.questions.joint import apart, joined
from cpe.noise import ArmNoise
from cpe.spaces.oracle import Oracle
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback import Log, LogSettings, Opening, Totals
from cpe.studies.feedback.log import Revision
from cpe.studies.settings import Settings


class MetricLogs:
    """The logs of all metrics, which get the same rows and plans.

    The first log speaks for all on whatever does not depend on values. What goes to a learner is
    `joined` over the metrics that have a role.

    Attributes:
        each: The logs, in the order of `Settings.by_metric`.
        rounds: The open round of each.
    """

    def __init__(self, settings: Settings) -> None:
        self.each = [
            own.feedback.new_log(_log_settings(settings, name))
            for name, own in settings.by_metric.items()
        ]
        self.rounds: list[OpenRound] = []
        self._places = {name: at for at, name in enumerate(settings.by_metric)}
        self._deciding = len(settings.deciding)
        self.share_ordering()

    def __iter__(self) -> Iterator[tuple[Log, OpenRound]]:
        return zip(self.each, self.rounds, strict=True)

    def __getitem__(self, metric: str) -> tuple[Log, OpenRound]:
        return self.each[self._places[metric]], self.rounds[self._places[metric]]

    def follow(self, settings: Settings) -> None:
        """Take over what an edit has changed."""
        for log, metric in zip(self.each, settings.by_metric, strict=True):
            log.shown, log.dropped = settings.oracle.shown, settings.mask(settings.dropped)
            log.losses = settings.losses_of(metric)

    def share_ordering(self) -> None:
        """Give every log the first one's ordering."""
        for log in self.each[1:]:
            log.ordering = copy.copy(self.each[0].ordering)

    def open(self, plan: RoundPlan, keeps: bool) -> None:
        """Make `plan` the round under way. With `keeps`, its values are kept in any case."""
        self.rounds = [OpenRound(plan, keeps or log.keeps_rows, log.quantile) for log in self.each]

    def record(self, rows: Rows) -> None:
        """Take history, values of the open round, and values that no round wants."""
        for (log, open_round), own in zip(self, rows.by_metric(), strict=False):
            _record(log, open_round, own)

    def amend(self, row: Rows) -> bool:
        """Give a pull of the open round another value, and return whether that could be done."""
        pairs = zip(self, row.by_metric(), strict=True)
        return all(now.amend(log.admitted(own)) for (log, now), own in pairs)

    def recall(self, rows: Rows, replay: bool) -> None:
        """Take all values again. Those of closed rounds count in the order of their requests."""
        closed = (rows.pulls > 0) & (rows.pulls < self.rounds[0].plan.first)
        if closed.any():
            order = np.flatnonzero(closed)[np.argsort(rows.pulls[closed], kind="stable")]
            for log, own in zip(self.each, rows.only(order).by_metric(), strict=True):
                log.lost += int(own.losses.sum())
                log.recall(log.usable(own), replay)
        self.record(rows.only(~closed))

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        """As `Log.begin`."""
        own = [*(apart(news) if news else ()), *[None] * len(self.each)]
        return self._opening(
            [log.begin(own[at], replay, spent) for at, log in enumerate(self.each)]
        )

    def preview(self) -> Opening:
        """As `Log.preview`, for the values that a bound may use."""
        return self._opening([log.preview(log.totals(now).trusted) for log, now in self])

    def plan(self, first: int, asked: Any) -> RoundPlan:
        """As `Log.plan`."""
        plans = [log.plan(first, asked) for log in self.each]
        return plans[0]

    def close(self, asked: bool) -> tuple[Stats | None, Stats | None]:
        """As `Log.close`."""
        told, absorbed = zip(*(log.close(now, asked) for log, now in self), strict=True)
        return self._joined(told), self._joined(absorbed)

    def plan_check(self, certified: bool, money: float) -> RoundPlan:
        """Return the longest round that the checks of a metric with a role want."""
        deciding = list(self)[: self._deciding]
        plans = [log.plan_check(now, certified, money) for log, now in deciding]
        return max(plans, key=lambda plan: plan.size)

    def plan_more(self, arms: Mask, pulls: Ints) -> RoundPlan:
        """As `Log.plan_more`."""
        plans = [log.plan_more(now, arms, pulls) for log, now in self]
        return plans[0]

    def revise(self, delta_spent: float, ended: bool, certified: bool) -> Revision | None:
        """As `Log.revise`. The first log decides, by the values of all metrics that have a role."""
        revision = self.each[0].revise(delta_spent, ended, certified, self.each[1 : self._deciding])
        self.share_ordering()
        return revision

    def totals(self) -> Totals:
        """Return all the values so far of the metrics that have a role."""
        each = [log.totals(now) for log, now in list(self)[: self._deciding]]
        every, trusted = joined([one.every for one in each]), joined([one.trusted for one in each])
        return each[0]._replace(every=every, trusted=trusted)

    def _opening(self, each: Sequence[Opening]) -> Opening:
        return each[0]._replace(absorbed=self._joined([one.absorbed for one in each]))

    def _joined(self, each: Sequence[Any]) -> Stats | None:
        return None if each[0] is None else joined(each[: self._deciding])


def _log_settings(settings: Settings, metric: str) -> LogSettings:
    oracle = settings.oracle
    return LogSettings(
        costs=settings.costs,
        priced=settings.priced,
        shown=oracle.shown,
        seed=settings.seed,
        serves_history=settings.learner.serves_history,
        certifying=settings.goal == "confidence",
        noise=_noise(settings.by_metric[metric]),
        losses=settings.losses_of(metric),
        deciding=[_noise(settings.by_metric[name]) for name in settings.deciding],
        most_arms=partial(_most_arms, oracle),
    )


def _most_arms(oracle: Oracle) -> int:
    return int(oracle.good_leader(np.ones(oracle.size)).sum())


def _noise(settings: Settings) -> ArmNoise | None:
    return None if settings.noise is None else settings.arm_noise


def _record(log: Log, open_round: OpenRound, rows: Rows) -> None:
    wanted = open_round.lacks(rows.pulls)
    if rows.lost is not None:
        log.lost += int(rows.lost.sum())
    if rows.size > 1 and not (rows.pulls[1:] > rows.pulls[:-1]).all():
        earliest = np.zeros_like(wanted)
        earliest[np.unique(rows.pulls, return_index=True)[1]] = True
        wanted &= earliest
    if not wanted.all():
        imported = rows.pulls == IMPORTED
        if imported.any():
            log.add_history(log.usable(rows.only(imported)))
        spare = ~wanted & ~imported
        for at in np.flatnonzero(open_round.is_cancelled(rows.pulls)).tolist():
            row = log.admitted(rows.only([at]))
            spare[at] = not (open_round.is_cancelled(row.pulls)[0] and open_round.amend(row))
        if (spare := spare & ~np.isnan(rows.values)).any():
            log.add_spare(rows.only(spare)._replace(lost=None))
        rows = rows.only(wanted)
    rows = log.admitted(rows)
    open_round.record_parts(rows)
    open_round.record(rows.pulls, rows.values, log.watch)
