"""A study's course from round to round. It does no I/O, and keeps running statistics only."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cpe.arrays import Floats, Ints, Mask
from cpe.errors import InputError
from cpe.stats import Stats
from cpe.studies.dispatch.leases import Desk
from cpe.studies.engine.adapter import Adapter, Idle
from cpe.studies.engine.monitor import Monitor
from cpe.studies.engine.rounds import Inbox, Round, Tally
from cpe.studies.engine.trace import Trace
from cpe.studies.settings import Settings

_SURVEY_PULLS = 5
"""The pulls of an arm that is in every decision. They only serve the estimate of the total."""

_SURVEY_SHARE = 0.05
"""Beyond one pull each, such arms get at most this part of a budget."""


class Engine:
    """Plans rounds and collects their values, over all arms and in the user's units.

    Attributes:
        adapter: The learner, or None if the next round must start a fresh one.
        inbox: The open round and its values.
        desk: Who holds which of its requests.
        asked: Whether a learner planned the open round.
        finished: Whether the learner wants no more pulls.
        answer: The certified decision, over the arms that the learner sees.
        totals: The values from before the open round.
        extra: Imported and late values since, which the learner absorbs between rounds.
        imported: Each arm's number of imported values.
        imports: A digest of each history that was imported.
        refused: The arms that gave a finite value which the noise model rules out.
        charged: The cost of the closed rounds.
        allotted: The budget as it was when the learner started.
        delta_spent: The part of delta that learners have used up.
        revision: How often `advance` has run.
    """

    def __init__(self, settings: Settings) -> None:
        size = len(settings.arms)
        self.settings = settings
        self.adapter: Adapter | None = None
        self.desk = Desk()
        self.asked = self.finished = False
        self.answer: Mask | None = None
        self.totals = Stats.empty(size)
        self.extra = Tally(size)
        self.imported = np.zeros(size, np.int64)
        self.imports: tuple[str, ...] = ()
        self.refused: tuple[int, ...] = ()
        self.budget = self.allotted = settings.budget
        self.charged = self.delta_spent = 0.0
        self.rounds = self.oracle_calls = self.revision = 0
        self.monitor = Monitor(size)
        self.trace = Trace()
        self._nothing = np.zeros(size, np.int64)
        self._unsurveyed = True
        self.open(Round(1, self._nothing))

    @property
    def due(self) -> bool:
        """Whether the open round is complete, and `advance` has work to do."""
        complete = self.inbox.told == self.inbox.round.size
        return complete and (not self.finished or self._has_new_budget)

    @property
    def done(self) -> bool:
        """Whether every pull that is wanted and paid for has its value. Nothing may be due."""
        return self.inbox.told >= self.limit

    def open(self, plan: Round) -> None:
        """Make `plan` the open round."""
        self.inbox = Inbox(plan)
        self.desk.clear()
        self.set_budget(self.budget)

    def set_budget(self, budget: float | None) -> None:
        """Set the budget, and with it `limit`: how many of the round's pulls may go out."""
        self.budget, plan = budget, self.inbox.round
        if budget is None:
            self.limit = plan.size
        elif self.settings.priced:
            self.limit = plan.affordable(self.settings.costs, budget * (1 + 1e-12) - self.charged)
        else:
            self.limit = min(plan.size, int(budget - self.charged))

    def raise_budget(self, budget: float) -> None:
        """Set a larger budget, unless a fixed-budget learner could not use the difference."""
        floor = self.budget
        if floor is None:
            plan = self.inbox.round
            handed = plan.before(self.desk.cursor) if self.desk.cursor < plan.size else plan.counts
            floor = self.charged + float(handed @ self.settings.costs)
        if budget < floor:
            raise InputError(f"the budget can only rise, from {floor:.15g}; got {budget:.15g}")
        if self.settings.goal == "budget" and self.allotted is not None and budget > floor:
            used = self.charged if self.finished or not self.revision else self.allotted
            try:
                Adapter(self.settings, self.settings.learner, budget - used, self.delta_spent)
            except InputError as error:
                raise InputError(
                    f"a budget of {budget:.15g} leaves {budget - used:.15g} for a fresh learner, "
                    f"which is too little: {error}"
                ) from None
        self.set_budget(budget)

    def begin(self) -> None:
        """Start the first learner now, so that it can refuse the problem at once."""
        before = self.settings.oracle.calls
        self.adapter = self.fresh_adapter()
        self.oracle_calls += self.settings.oracle.calls - before

    def fresh_adapter(self) -> Adapter:
        """Start a learner on what is left of delta and of a fixed budget."""
        settings = self.settings
        if settings.goal == "confidence" or self.budget is None:
            return Adapter(settings, settings.learner, None, self.delta_spent)
        left = self.budget - self.charged
        if reserve := float(self._survey(left) @ settings.costs):
            with suppress(InputError):
                return self._budgeted(left - reserve)
        try:
            return self._budgeted(left)
        except InputError:
            if not self.charged:
                raise
            return Adapter(settings, Idle(), left, self.delta_spent)

    def advance(self) -> None:
        """Close the complete round, and open the next."""
        plan, batch, calls = self.inbox.round, self.inbox.stats, self.settings.oracle.calls
        told = batch if self.asked else None
        absorbed = batch if plan.size and not self.asked else None
        self.totals += batch
        if self.extra.count:
            extra, self.extra = self.extra.stats, Tally(len(self._nothing))
            self.totals += extra
            absorbed = extra if absorbed is None else absorbed + extra
        self.charged += (
            float(plan.counts @ self.settings.costs) if self.settings.priced else plan.size
        )
        self.rounds += self.asked
        self.revision += 1
        first = plan.first + plan.size
        # A learner that raises or is interrupted is in no known state, so it is not kept.
        adapter, self.adapter, self.asked = self.adapter, None, False
        try:
            counts = self._plan(adapter, told, absorbed)
        except BaseException:
            self.open(Round(first, self._nothing))
            raise
        self.open(Round(first, counts))
        self.oracle_calls += self.settings.oracle.calls - calls
        self.trace.note(first - 1, self.totals, self.adapter)

    def record(self, pulls: Ints, arms: Ints, values: Floats) -> None:
        """Take values by pull number. Number 0 is imported; a pull's second value is late."""
        wanted = self.inbox.lacks(pulls)
        if len(pulls) > 1 and not (pulls[1:] > pulls[:-1]).all():
            earliest = np.zeros_like(wanted)
            earliest[np.unique(pulls, return_index=True)[1]] = True
            wanted &= earliest
        if wanted.all():
            self.inbox.record(pulls, values, self.monitor.watch)
            return
        self.extra.add(arms[~wanted], values[~wanted])
        self.monitor.watch(arms[~wanted], values[~wanted])
        self.imported = self.imported + np.bincount(arms[pulls == 0], minlength=len(self.imported))
        self.inbox.record(pulls[wanted], values[wanted], self.monitor.watch)

    def note_refusals(self, arms: Ints, values: Floats) -> None:
        """Remember the arms of those raw `values` that are finite, yet were not admitted."""
        outside = np.isfinite(values) & np.isnan(self.settings.admit(arms, values))
        self.refused = tuple(sorted({*self.refused, *arms[outside].tolist()}))

    def sweep(self, draw: Callable[[int, Ints], Floats], most: float) -> int:
        """Fill the next block from a simulation with no requests, if it can be done whole.

        Returns:
            The number of pulls, which is 0 if the block must go the ordinary way.
        """
        inbox, start = self.inbox, self.desk.cursor
        if start != inbox.summed or start >= self.limit:
            return 0
        arms = inbox.round.block(start)
        if len(arms) > min(most, self.limit - start):
            return 0
        values = self.settings.admit(arms, draw(inbox.round.first + start, arms))
        if math.isnan(values.sum()):
            return 0
        inbox.record_block(arms, values)
        self.desk.cursor += len(arms)
        return len(arms)

    @property
    def _has_new_budget(self) -> bool:
        return self.settings.goal == "budget" and self.budget != self.allotted

    @property
    def _unseen(self) -> Mask:
        """The arms that are in every decision and have no value."""
        return np.asarray(self.settings.oracle.always & (self.totals.counts == 0))

    def _plan(self, adapter: Adapter | None, told: Stats | None, absorbed: Stats | None) -> Ints:
        counts = None
        if (
            adapter is not None
            and not self.finished
            and (adapter.steps or not self._has_new_budget)
        ):
            counts = adapter.step(told, absorbed)
        if adapter is None or (counts is None and self._has_new_budget):
            adapter = self.fresh_adapter()
            self.allotted = self.budget
            counts = adapter.step(None, self.totals if self.totals.pulls else None)
        learner = adapter.learner
        if counts is None and learner.certified:
            self.answer = np.array(learner.best(adapter.view(self.totals)), bool)
        self.delta_spent = max(self.delta_spent, float(learner.delta_spent))
        self.adapter, self.asked, self.finished = adapter, counts is not None, counts is None
        counts = self._nothing if counts is None else counts
        self._unsurveyed = self._unsurveyed and bool(self._unseen.any())
        if self._unsurveyed:
            left = math.inf if self.budget is None else self.budget - self.charged
            set_aside = adapter.steps == 1 and adapter.problem.budget != left
            if set_aside or self.settings.goal == "confidence":
                counts = counts + self._survey(left)
        return counts

    def _budgeted(self, budget: float) -> Adapter:
        budget = budget if self.settings.priced else int(budget)
        return Adapter(self.settings, self.settings.learner, budget, self.delta_spent)

    def _survey(self, money: float) -> Ints:
        """Return the pulls of the arms in every decision that `money` has room for."""
        oracle, costs = self.settings.oracle, self.settings.costs
        unseen = self._unseen
        price, spare = costs[unseen].sum(), money - costs[oracle.shown].sum()
        if not 0 < price <= spare:
            return self._nothing
        share = _SURVEY_SHARE if oracle.size else 1.0
        each = int(np.clip(min(share * money, spare) / price, 1, _SURVEY_PULLS))
        return np.where(unseen, each, 0)
