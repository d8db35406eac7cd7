"""The log of a study's measurements: what the engine asks of it, whatever a pull gives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import restore, snapshot
from cpe.core.stats import Stats
from cpe.learners.feedback import CaseLists
from cpe.studies.engine.monitor import Monitor
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import Rows


class LogSettings(NamedTuple):
    """What a log needs of the settings. `serves_history` is the learner's."""

    costs: Floats
    priced: bool
    shown: Mask
    seed: int | None
    serves_history: bool


class Opening(NamedTuple):
    """What a fresh learner starts from: values to absorb, its lists, and pulls to replay free."""

    absorbed: Stats | None = None
    lists: CaseLists | None = None
    prepaid: float = 0.0


class Totals(NamedTuple):
    """All the values so far, by arm and in the user's units.

    Attributes:
        every: All of them.
        trusted: Those that a bound may use: each arm's up to its first unanswered request. Later
            ones would over-represent fast measurements.
        pulls: How many measurements were asked for.
        imported: How many were not.
        spent: The cost of the first kind.
    """

    every: Stats
    trusted: Stats
    pulls: int
    imported: int
    spent: float


class Log(ABC):
    """Holds the rows of closed rounds and of history, whole or as statistics.

    It turns what a learner asks for into a round, and the round's values into what the learner is
    told. History fills requests where it can, so a round holds only the pulls that are left.

    Attributes:
        shown: The arms that still matter.
        decisions: The arms of each whole decision that has a number, which is its target.
        ordering: State that cannot be recounted from the rows, and so is kept outside the cache.
        can_replay: Whether a fresh learner can be served the earlier values as its pulls.
        summaries: How many of the rows are summaries.
        monitor: The checks of single arms' values.
        refund: The cost that history saved in the open round.
    """

    keeps_rows: ClassVar[bool] = True
    """Whether `close` needs a round's values, and not only their statistics."""

    by_cell: ClassVar[bool] = False
    """Whether a row names the very measurement, so that the log can tell if it has it already."""

    def __init__(self, settings: LogSettings) -> None:
        self.size, self.costs, self.shown = len(settings.costs), settings.costs, settings.shown
        self.decisions: list[Ints] = []
        self.ordering: Any = None
        self.can_replay = False
        self.summaries = 0
        self.monitor = Monitor(self.size)
        self.refund = 0.0

    # Targets

    @property
    def target_count(self) -> int:
        """The number of targets so far."""
        return self.size

    @property
    def prices(self) -> Floats:
        """The price of one pull of each target."""
        return self.costs

    def number(self, decisions: Iterable[Ints]) -> Ints:
        """Return the target of each whole decision, and give one to those that have none."""
        if any(True for _ in decisions):
            raise ValueError("this study does not measure whole decisions")
        return np.empty(0, np.int64)

    def involves(self, targets: Ints, arms: Mask) -> Mask:
        """Return which of the targets measure any of `arms`."""
        return arms[targets]

    # Taking rows

    @abstractmethod
    def add_history(self, rows: Rows) -> None:
        """Take values that were not asked for."""

    @abstractmethod
    def add_spare(self, rows: Rows) -> None:
        """Take values that no round wants. They count in the means, and in no bound."""

    @abstractmethod
    def recall(self, rows: Rows, replay: bool) -> None:
        """Take the values of closed rounds, when the study is counted again."""

    def watch(self, targets: Ints, values: Floats) -> None:
        """See fresh values, in the order of their requests."""
        self.monitor.watch(targets, values)

    def known_values(self, rows: Rows, open_round: OpenRound) -> Floats:
        """Return the value that the log or an earlier row has for each row's cell, or NaN."""
        return np.full(rows.size, np.nan)

    def mark_random(self, random: bool, open_round: OpenRound) -> bool:
        """Hear whether the next history was picked at random. Return if `ordering` has changed."""
        return False

    def voids_evidence(self, history: Rows) -> bool:
        """Whether `history` may depend on values that a learner has yet to bet on."""
        return False

    def exclude_from_bounds(self) -> None:
        """Keep all values of closed rounds out of every bound. Only a log that forgets needs it."""
        raise NotImplementedError

    # Rounds

    @property
    def unserved(self) -> bool:
        """Whether there is history that the learner has not been told."""
        return False

    def empty_round(self, first: int) -> RoundPlan:
        """Return a round with no pull."""
        return RoundPlan(first, np.zeros(self.target_count, np.int64))

    @abstractmethod
    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        """Make ready for a fresh learner.

        Args:
            news: What `close` has just returned to absorb.
            replay: Whether the learner may bet on the earlier values, in their order.
            spent: Whether an earlier learner has used up a share of delta on them.
        """

    def preview(self, totals: Stats) -> Opening:
        """Return what `begin` would, near enough for a learner that only reports."""
        return Opening(totals)

    def learner_lists(self) -> CaseLists | None:
        """Return the lists that the present learner began with, if there are any."""
        return None

    def rewind(self) -> None:  # noqa: B027
        """Forget what was fixed for a first round that has not gone out."""

    @abstractmethod
    def plan(self, first: int, asked: Any) -> RoundPlan:
        """Return the round of those pulls of `asked` that history does not fill."""

    @abstractmethod
    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        """Count a complete round in. Return what to tell, if it was `asked`, and what to absorb."""

    # Reporting

    @abstractmethod
    def totals(self, open_round: OpenRound) -> Totals:
        """Return all the values, with those of the open round."""

    def alarms(self, open_round: OpenRound) -> tuple[Mask, Mask]:
        """Return the arms that drift, and those that are autocorrelated."""
        return self.monitor.alarms(*open_round.unsummed())

    def remarks(self, seen: Stats) -> list[str]:
        """Return what a result should say about the values."""
        return []

    def left_to_measure(self, seen: Stats, open_round: OpenRound) -> tuple[float, float]:
        """Return the number and the cost of the pulls that may yet be asked for."""
        return math.inf, math.inf

    # Saving

    def snapshot(self) -> dict[str, Any]:
        """Return the log as plain data, just after `plan`."""
        return {"values": snapshot(self), "monitor": self.monitor.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from what `snapshot` described."""
        restore(self, state["values"])
        self.monitor.restore(state["monitor"])
