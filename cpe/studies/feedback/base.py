"""What the engine asks of the books, whatever a pull gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.stats import Stats
from cpe.learners.feedback import CaseLists
from cpe.studies.engine.monitor import Monitor
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import Rows
from cpe.studies.settings import Settings


class Opening(NamedTuple):
    """What a fresh learner starts from: values to absorb, its lists, and pulls to replay free."""

    absorbed: Stats | None = None
    lists: CaseLists | None = None
    prepaid: float = 0.0


class Totals(NamedTuple):
    """All the values so far, by arm and in the user's units.

    Attributes:
        every: All of them.
        trusted: Those on which a bound may rest, since their speed did not get them in.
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
    """Turns what a learner asks for into a round, and the round's values into what it is told.

    History fills a learner's requests where it can, so a round holds only the pulls that are left.

    Attributes:
        monitor: The checks of single arms' values.
        refund: The cost that history saved in the open round.
    """

    keeps_rows = True
    """Whether `close` needs a round's values, and not only their statistics."""

    def __init__(self, settings: Settings) -> None:
        self.size = len(settings.arms)
        self.costs = settings.costs
        self.monitor = Monitor(self.size)
        self.refund = 0.0

    @property
    def prices(self) -> Floats:
        """The price of one pull of each target."""
        return self.costs

    @property
    def unserved(self) -> bool:
        """Whether there is history that the learner has not been told."""
        return False

    def watch(self, targets: Ints, values: Floats) -> None:
        """See fresh values, in the order of their requests."""
        self.monitor.watch(targets, values)

    def empty_round(self, first: int) -> RoundPlan:
        """Return a round with no pull."""
        return RoundPlan(first, np.zeros(len(self.prices), np.int64))

    @abstractmethod
    def add_history(self, rows: Rows) -> None:
        """Take values that were not asked for."""

    @abstractmethod
    def add_spare(self, rows: Rows) -> None:
        """Take values that no round wants. They count in the means, and in no bound."""

    @abstractmethod
    def recall(self, rows: Rows, replay: bool) -> None:
        """Take the values of closed rounds, when the study is counted again."""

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

    @abstractmethod
    def plan(self, first: int, asked: Any) -> RoundPlan:
        """Return the round of those pulls of `asked` that history does not fill."""

    @abstractmethod
    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        """Count a complete round in. Return what to tell, if it was `asked`, and what to absorb."""

    @abstractmethod
    def totals(self, open_round: OpenRound) -> Totals:
        """Return all the values, with those of the open round."""

    @abstractmethod
    def snapshot(self) -> dict[str, Any]:
        """Return the books as plain data, just after `plan`."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from what `snapshot` described."""
