"""The log of a study's measurements: what the engine asks of it, whatever a pull gives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved, restore, snapshot
from cpe.core.stats import Stats
from cpe.learners.feedback import CaseLists
from cpe.noise import ArmNoise
from cpe.studies.engine.monitor import Monitor
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback.lost import LossRule


class LogSettings(NamedTuple):
    """What a log needs of the settings.

    Attributes:
        serves_history: The learner's.
        certifying: Whether the goal is a certificate.
        noise: The noise model in the user's units, if there is one.
        losses: What becomes of lost values.
        deciding: The noise model of each metric that has a role.
        most_arms: Finds about the most arms that one decision has.
    """

    costs: Floats
    priced: bool
    shown: Mask
    seed: int | None
    serves_history: bool
    certifying: bool
    noise: ArmNoise | None
    losses: LossRule
    deciding: list[ArmNoise | None]
    most_arms: Callable[[], int]

    @property
    def quantile(self) -> float | None:
        """The quantile that an arm is worth, if it is not worth its mean."""
        return None if self.noise is None else self.noise.quantile


class Opening(NamedTuple):
    """What a fresh learner starts from.

    Attributes:
        absorbed: The values to absorb.
        lists: Its lists of cases.
        prepaid: The cost of the pulls that it can replay free.
        calls: How many of the study's pulls make one of the learner's.
    """

    absorbed: Stats | None = None
    lists: CaseLists | None = None
    prepaid: float = 0.0
    calls: int = 1


class Revision(NamedTuple):
    """What must change when the values call for a fresh learner.

    Attributes:
        delta_spent: The part of delta that counts as used.
        cap: The budget for a study that has none.
    """

    delta_spent: float
    cap: float | None


class Totals(NamedTuple):
    """All the values so far, by arm and in the user's units.

    Attributes:
        every: All of them.
        trusted: Those that a bound may use: each arm's up to its first unanswered request. Later
            ones would over-represent fast measurements.
        pulls: How many measurements were asked for.
        imported: How many were not.
        spent: The cost of the first kind.
        repeatable: With cases, whether a cell has one value, as far as is known.
    """

    every: Stats
    trusted: Stats
    pulls: int
    imported: int
    spent: float
    repeatable: bool | None = None


class Log(ABC):
    """Holds the rows of closed rounds and of history, whole or as statistics.

    It turns what a learner asks for into a round, and the round's values into what the learner is
    told. History fills requests where it can, so a round holds only the pulls that are left.

    Attributes:
        shown: The arms that still matter.
        dropped: The arms that the study does without.
        budget: The study's, which the engine keeps up to date. It is 0 if nothing can be measured.
        decisions: The arms of each whole decision that has a number, which is its target.
        ordering: State that cannot be recounted from the rows, and so is kept outside the cache.
        can_replay: Whether a fresh learner can be served the earlier values as its pulls.
        lost: How many tries have lost their value.
        monitor: The checks of single arms' values.
        refund: The cost that history saved in the open round.
    """

    keeps_rows: ClassVar[bool] = True
    """Whether `close` needs a round's values, and not only their statistics."""

    by_cell: ClassVar[bool] = False
    """Whether a row names the very measurement, so that the log can tell if it has it already."""

    lost: Saved[int]

    def __init__(self, settings: LogSettings) -> None:
        self.size, self.costs, self.shown = len(settings.costs), settings.costs, settings.shown
        self.dropped = np.zeros(self.size, bool)
        self.noise, self.quantile = settings.noise, settings.quantile
        self.decisions: list[Ints] = []
        self.ordering: Any = None
        self.can_replay = False
        self.lost = 0
        self.losses = settings.losses
        self.monitor = Monitor(self.size)
        self.refund = 0.0
        self.budget: float | None = None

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

    @property
    def repeatable(self) -> bool:
        """Whether a later try gives the very value that a failure lost, as far as is known."""
        return False

    def admitted(self, rows: Rows) -> Rows:
        """Return stored rows as the log and the open round hold them, with no NaN."""
        return self.losses.applied(rows, self.decisions)

    def usable(self, rows: Rows) -> Rows:
        """As `admitted`, for rows that no round waits for, so that gaps can be left out."""
        if rows.lost is not None and self.losses.failures == "unrelated" and not self.by_cell:
            rows = rows.only(~np.isnan(rows.values))._replace(lost=None)
        return self.admitted(rows)

    def measures_again(self, history: Rows) -> Mask:
        """Return the gaps of some history that the study can fill."""
        return np.zeros(history.size, bool)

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

    @property
    def single_valued(self) -> bool:
        """Whether the user has promised that a cell has one value."""
        return False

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

    @property
    def reuses_values(self) -> bool:
        """Whether the learner may bet on values that were known when its arms were chosen."""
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

    # Checks of the data

    @abstractmethod
    def alarms(self, open_round: OpenRound) -> dict[str, Mask]:
        """Return the arms whose values surely contradict an assumption, by the concern's code."""

    @abstractmethod
    def plan_check(self, open_round: OpenRound, certified: bool, money: float) -> RoundPlan:
        """Return the pulls that the checks want before the study may end. No learner asks for them.

        Args:
            open_round: The round whose place these pulls take.
            certified: Whether there is an answer to certify.
            money: What is left of the budget.
        """

    def paired(self, arms: Mask, trusted: Stats) -> Stats:
        """Return the values by which some arms are compared, given all that a bound may use."""
        return trusted

    def revise(
        self, delta_spent: float, ended: bool, certified: bool, peers: Sequence[Self]
    ) -> Revision | None:
        """Adapt to what the values have shown, and say so if a fresh learner must take over.

        Args:
            delta_spent: The part of delta that learners have used.
            ended: Whether the learner has just finished.
            certified: Whether it did so with an answer to certify.
            peers: The logs of the other metrics that have a role.
        """
        return None

    # Reporting

    @abstractmethod
    def totals(self, open_round: OpenRound) -> Totals:
        """Return all the values, with those of the open round."""

    @property
    @abstractmethod
    def independent(self) -> bool:
        """Whether an interval may take the errors of a decision's arms to be independent."""

    def plan_more(self, open_round: OpenRound, arms: Mask, pulls: Ints) -> RoundPlan:
        """Return a round with that many further pulls of each arm of a decision, if there are."""
        return RoundPlan(open_round.plan.first, pulls)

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
