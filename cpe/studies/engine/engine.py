"""The engine: it plans rounds and collects their values, and does no I/O."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.questions import Answer
from cpe.spaces.crosscheck import cross_check
from cpe.studies.engine.adapter import Adapter, Idle, Step, answer_of
from cpe.studies.engine.edits import TOKEN_SHARE, Edits
from cpe.studies.engine.logs import MetricLogs
from cpe.studies.engine.overtaking import is_overtaken
from cpe.studies.engine.rounds import RoundPlan
from cpe.studies.engine.rows import Rows
from cpe.studies.engine.starting import fixed_arm_pulls, start_learner, start_on_the_rest
from cpe.studies.engine.trace import Trace
from cpe.studies.feedback import Opening, Totals
from cpe.studies.feedback.estimates import ArmEstimates, Standing
from cpe.studies.settings import Settings

_MOST_RESTARTS = 5
"""If so many learners in a row end on an answer that is overtaken, with no pull, none is given."""


class Engine:
    """All of a study's state but its leases. `editing` changes it, and `saving` stores it.

    Attributes:
        settings: The settings, as they are after any edits.
        adapter: The learner, or None if the next round must start a fresh one.
        logs: For each metric, the values from before the open round, and the open round.
        log: The first metric's log.
        open_round: Its open round.
        limit: How many of the round's pulls may go out.
        asked: Whether a learner planned the open round.
        finished: Whether the learner wants no more pulls.
        answer: The certified answer, with decisions over all arms and no claims.
        refused: The arms that gave a finite value which the noise model rules out.
        charged: The cost of the closed rounds.
        allotted: The budget as it was when the learner started.
        delta_spent: The part of delta that learners have used up.
        revision: How often `advance` has run.
    """

    edits: Saved[Edits]
    asked: Saved[bool]
    finished: Saved[bool]
    charged: Saved[float]
    allotted: Saved[float | None]
    rounds: Saved[int]
    oracle_calls: Saved[int]

    def __init__(self, settings: Settings) -> None:
        self.settings, self.feedback, self.edits = settings, settings.feedback, Edits()
        self.logs = MetricLogs(settings)
        self.log = self.logs.each[0]
        self.adapter: Adapter | None = None
        self.asked = self.finished = False
        self.answer: Answer | None = None
        self.refused: tuple[int, ...] = ()
        self.budget = self.allotted = settings.budget
        self.charged = self.delta_spent = 0.0
        self.rounds = self.oracle_calls = self.revision = 0
        self.trace = Trace()
        self._unseen: Mask | None = None
        self.open(self.log.empty_round(1))

    @property
    def due(self) -> bool:
        """Whether the open round is complete, and `advance` has work to do."""
        complete = self.open_round.told == self.open_round.plan.size
        return complete and (self._has_new_budget or not (self.finished or self._answered))

    @property
    def done(self) -> bool:
        """Whether every pull that is wanted and paid for has its value. Nothing may be due."""
        return self._answered or self.open_round.has_first(self.limit)

    @property
    def checking(self) -> bool:
        """Whether a learner has its answer, and the open round is for checks or `precision`."""
        has_answer = self.adapter is not None and self.adapter.learner.certified
        return has_answer and self.answer is None and not (self.asked or self.finished)

    @property
    def only_imprecise(self) -> bool:
        """Whether the answer is proven and checked, and the open round is for `precision` alone."""
        if not (self.checking and self.adapter and self.settings.precision):
            return False
        proven = self.adapter.problem.tolerance <= self.settings.tolerance
        return proven and not self._plan_check(certified=True).size

    @property
    def prices(self) -> Floats:
        """The price of a pull of each target that the open round counts."""
        return self.log.prices[: len(self.open_round.plan.counts)]

    @property
    def learner_settings(self) -> Settings:
        """The settings, with the part of delta that is left if the values chose the arms."""
        left_out = self.edits.left_out
        jointly = self.log.reuses_values or (left_out > 0 and not self.feedback.reveals_arms)
        return self.settings.chosen_among(left_out, jointly)

    def totals(self) -> Totals:
        """Return all the values so far."""
        return self.logs.totals()

    def estimates(self, adapter: Adapter, bounds: bool = True) -> ArmEstimates:
        """Return the means and intervals as they are now, if need be with no learner's `bounds`."""
        settings, totals, open_round = self.settings, self.totals(), self.open_round
        bounds = bounds and settings.plain and bool(settings.oracle.size)
        standing = Standing(
            oracle=settings.oracle,
            objective=settings.objective,
            noise=self.feedback.range.noise,
            centred=settings.losses.centred,
            delta=settings.delta,
            totals=totals,
            log=self.log,
            open_round=open_round,
            whole_rounds=not open_round.told or open_round.has_first(self.limit),
            code_length=settings.space.code_length,
            left_out=self.edits.left_out,
            learner=copy.copy(adapter.learner) if bounds else None,
            idle=isinstance(adapter.learner, Idle),
            seen=adapter.view(totals.every),
            trusted=adapter.view(totals.trusted),
        )
        return self.feedback.estimates(standing)

    def set_budget(self, budget: float | None) -> None:
        """Set the budget, and with it `limit`."""
        self.budget, plan = budget, self.open_round.plan
        for log in self.logs.each:
            log.budget = budget
        if budget is None:
            self.limit = plan.size
        elif self.settings.priced:
            self.limit = plan.affordable(self.prices, budget * (1 + 1e-12) - self.charged)
        else:
            self.limit = min(plan.size, int(budget - self.charged))

    def open(self, plan: RoundPlan) -> None:
        """Make `plan` the round under way."""
        self.logs.open(plan, self.edits.restart == "replay")
        self.open_round = self.logs.rounds[0]
        self.set_budget(self.budget)

    def begin(self) -> None:
        """Start the first learner now, so that it can refuse the problem at once."""
        before = self.settings.oracle.calls
        adapter = self.stand_in()
        # The order of cases depends on the history, which may yet come.
        self.adapter = None if self.log.by_cell else adapter
        self.oracle_calls += self.settings.oracle.calls - before

    def stand_in(self) -> Adapter:
        """Return a learner that knows the values, for a report between two learners."""
        opening = self.logs.preview()
        adapter = self._fresh_adapter(opening)
        if opening.absorbed is not None and self.totals().trusted.pulls:
            adapter.absorb(opening.absorbed)
        adapter.learner.certified = self.answer is not None
        return adapter

    def advance(self) -> None:
        """Close the complete round, and open the next."""
        plan, calls = self.open_round.plan, self.settings.oracle.calls
        first = plan.first + plan.size
        # A learner that raises or is interrupted is in no known state, so it is not kept.
        adapter, self.adapter = self.adapter, None
        step = self._close(self.asked and adapter is not None, adapter)
        self.charged += float(self.open_round.stats.counts @ self.prices)
        self.rounds += self.asked
        self.revision += 1
        self.asked = False
        self.open(self.log.empty_round(first))
        plan = self._plan(adapter, step, first)
        self.edits = replace(self.edits, restart=None)
        self.open(plan)
        self.oracle_calls += self.settings.oracle.calls - calls
        if plan.size and self.log.unserved and not self._awaits_fixed_arms():
            self.certify_by_bound()
        self.trace = self.trace.noted(
            first - 1, lambda: None if self.finished else self._bound()[1]
        )

    def record(self, rows: Rows) -> None:
        """Take history, values of the open round, and values that no round wants."""
        self.logs.record(rows)

    def apply_edits(self) -> None:
        """Bring the settings in line with `edits`."""
        self.settings, self._unseen = self.settings.without(self.edits.dropped), None
        if self.edits.tolerance is not None:
            self.settings = replace(self.settings, tolerances=self.edits.tolerance)
        if self.edits.failures is not None:
            self.settings = replace(self.settings, failures=self.edits.failures)
        self.logs.follow(self.settings)

    def is_dropped(self, targets: Ints) -> Mask:
        """Return which of the targets measure a dropped arm."""
        return self.log.involves(targets, self.log.dropped)

    def cancel_dropped(self) -> None:
        """Stop waiting for the open round's pulls of dropped arms."""
        if self.settings.dropped and self.open_round.plan.size:
            targets = np.arange(len(self.open_round.plan.counts))
            self.logs.cancel(self.is_dropped(targets))

    def note_refusals(self, arms: Ints, values: Floats) -> None:
        """Remember the arms of those raw `values` that are finite, yet were not admitted."""
        outside = np.isfinite(values) & np.isnan(self.feedback.in_range(arms, values))
        self.refused = tuple(sorted({*self.refused, *arms[outside.nonzero()[0]].tolist()}))

    def sweep(self, draw: Callable[[int, Ints], Floats], start: int, most: float) -> Rows | None:
        """Fill the block at place `start` from a simulation, with no requests.

        Returns:
            The values, or None if the block must go the ordinary way.
        """
        open_round = self.open_round
        if not (start == open_round.summed == open_round.told < self.limit) or self._answered:
            return None
        arms = open_round.plan.block(start)
        if len(arms) > min(most, self.limit - start):
            return None
        values = self.feedback.in_range(arms, draw(open_round.plan.first + start, arms))
        if math.isnan(values.sum()):
            return None
        rows = open_round.plan.requests(np.arange(start, start + len(arms)), arms).valued(values)
        self.logs.record_block(arms, rows)
        return rows

    def certify_by_bound(self) -> None:
        """Certify the answer if its gap bound, which holds at all times, is small enough."""
        best, bound = self._bound() if self.settings.goal == "confidence" else (None, None)
        enough = best is not None and bound is not None and bound <= self.settings.tolerance
        if best is None or not enough or self.is_overtaken(best):
            return
        if self._plan_check(certified=True).size:
            return
        if not self._narrowing(self.adapter or self.stand_in(), best).any():
            self._certify(best)

    def is_overtaken(self, answer: Answer, adapter: Adapter | None = None) -> bool:
        """Whether all the values so far contradict an answer, which must then be withheld."""
        return is_overtaken(answer, self.settings, self.logs, adapter or self.stand_in())

    def revised(self, ended: bool = False, certified: bool = False) -> bool:
        """Let the log adapt to its values. Return whether a fresh learner is to take over."""
        revision = self.logs.revise(self.delta_spent, ended, certified)
        if revision is None:
            return False
        replay = self.edits.allow_replay
        self.edits = replace(self.edits, restart="replay" if replay else "absorb")
        self.delta_spent = max(
            revision.delta_spent, min(self.delta_spent, TOKEN_SHARE * (not replay))
        )
        self.adapter, self.answer, self.finished = None, None, False
        if self.budget is None and revision.cap is not None:
            self.set_budget(revision.cap if self.settings.priced else int(revision.cap))
        return True

    @property
    def _answered(self) -> bool:
        """Whether a bound has certified an answer, while the learner would have gone on."""
        return self.answer is not None and not self.finished

    @property
    def _has_new_budget(self) -> bool:
        return self.settings.goal == "budget" and self.budget != self.allotted

    def _close(self, asked: bool, adapter: Adapter | None) -> Step:
        if asked and adapter is not None and self.log.refund:
            adapter.learner.refund(self.log.refund)
        return self.logs.close(asked)

    def _plan(self, adapter: Adapter | None, step: Step, first: int) -> RoundPlan:
        """Step the learner, and serve it from history, until it needs fresh pulls or ends."""
        (told, absorbed), asked, restarts = step, None, 0
        adapter = None if self.revised() else adapter
        if adapter is not None and adapter.tolerances != self.settings.tolerances:
            adapter = adapter if adapter.retarget(told, self.settings) else None
            told = None
        if (
            adapter is not None
            and not self.finished
            and (adapter.steps or not self._has_new_budget)
        ):
            asked = adapter.step(told, absorbed)
        while True:
            if adapter is None or (asked is None and self._has_new_budget):
                untouched = first == 1 and not self.delta_spent and not self.rounds
                replay = untouched or self.edits.restart == "replay"
                opening = self.logs.begin(absorbed, replay, self.delta_spent > 0)
                adapter, self.allotted = self._fresh_adapter(opening), self.budget
                asked = adapter.step(None, opening.absorbed)
            self.delta_spent = max(self.delta_spent, float(adapter.learner.delta_spent))
            wanted = self._with_fixed_arms(asked, adapter)
            plan = self.log.empty_round(first) if wanted is None else self.logs.plan(first, wanted)
            if asked is None and self.revised(True, adapter.learner.certified):
                adapter = None
            elif asked is None and self._ends_overtaken(adapter):
                if (restarts := restarts + 1) > _MOST_RESTARTS:
                    adapter.learner.certified = False
                    break
                self.edits = replace(self.edits, restart="absorb")
                adapter, self.delta_spent = None, max(self.delta_spent, TOKEN_SHARE)
            elif asked is None or plan.size:
                break
            else:
                asked = adapter.step(*self._close(True, adapter))
        if asked is None and (check := self._plan_ending(adapter)).size:
            # Any check of the data may delay the end. That costs pulls, and no part of delta.
            self.adapter, self.finished = adapter, False
            return check
        if asked is None and adapter.learner.certified:
            self._certify(adapter.proven(self.totals().trusted))
        self.adapter, self.asked, self.finished = adapter, asked is not None, asked is None
        return plan

    def _ends_overtaken(self, adapter: Adapter) -> bool:
        certified = bool(adapter.learner.certified)
        return certified and self.is_overtaken(adapter.proven(self.totals().trusted), adapter)

    def _plan_check(self, certified: bool) -> RoundPlan:
        """Return the pulls that the checks of the data want before the study may end."""
        if not self.settings.oracle.size or self.answer is not None:
            return self.log.empty_round(self.open_round.plan.first)
        money = math.inf if self.budget is None else self.budget - self.charged
        return self.logs.plan_check(certified, money)

    def _narrowing(self, adapter: Adapter, answer: Answer) -> Ints:
        """Return the pulls of each arm that `precision` wants next."""
        settings = self.settings
        alarms = self.log.alarms(self.open_round).values() if settings.precision else ()
        if settings.precision is None or any(arms[settings.oracle.shown].any() for arms in alarms):
            return np.zeros(len(settings.arms), np.int64)
        estimates = self.estimates(adapter)
        return estimates.narrowing(answer.decisions[0], settings.precision, settings.costs)

    def _plan_ending(self, adapter: Adapter) -> RoundPlan:
        """Return the pulls that must come before the end: the checks', and then `precision`'s."""
        plan = self._plan_check(certified := adapter.learner.certified)
        if plan.size or not certified or self.settings.precision is None:
            return plan
        answer = adapter.proven(self.totals().trusted)
        pulls, arms = self._narrowing(adapter, answer), self.settings.oracle.whole
        return self.logs.plan_more(arms(answer.decisions[0]), pulls) if pulls.any() else plan

    def _with_fixed_arms(self, asked: Any, adapter: Adapter) -> Any:
        """Add pulls of the arms that are in every decision, until they have a value."""
        if not self._unseen_fixed_arms().any():
            return asked
        left = math.inf if self.budget is None else self.budget - self.charged
        set_aside = adapter.steps == 1 and (adapter.problem.budget or 0) < left
        if not (set_aside or self.settings.goal == "confidence"):
            return asked
        pulls = fixed_arm_pulls(self.settings, self._unseen_fixed_arms(), left)
        return pulls if asked is None else asked + pulls

    def _awaits_fixed_arms(self) -> bool:
        unseen = self._unseen_fixed_arms()
        return bool(unseen.any() and self.limit and self.open_round.plan.counts[unseen].any())

    def _unseen_fixed_arms(self) -> Mask:
        if self._unseen is None:
            self._unseen = self.feedback.fixed_arms(self.settings.oracle.always)
        if self._unseen.any():
            self._unseen = self._unseen & (self.totals().every.counts == 0)
        return self._unseen

    def _fresh_adapter(self, opening: Opening) -> Adapter:
        """Start a learner on what is left of delta and of a fixed budget."""
        if self.settings.goal == "confidence" or self.budget is None:
            return start_learner(self.learner_settings, None, self.delta_spent, opening)
        left = (self.budget - self.charged + opening.prepaid) / opening.calls
        unseen = self._unseen_fixed_arms()
        return start_on_the_rest(
            self.learner_settings,
            left,
            self.delta_spent,
            opening,
            unseen,
            may_idle=self.charged > 0,
        )

    def _bound(self) -> tuple[Answer | None, float | None]:
        """Return the learner's answer as things stand, and its gap bound, if there are any."""
        if self.settings.noise is None or not self.settings.oracle.size:
            return None, None
        return (self.adapter or self.stand_in()).bound(self.totals().trusted)

    def _certify(self, answer: Answer) -> None:
        """Check the space's shortcuts, and take the answer. Every certificate ends here."""
        settings, oracle = self.settings, self.settings.oracle
        means = settings.objective.scores(self.totals().every.means)[oracle.shown]
        for best in answer.decisions[:1]:
            cross_check(oracle, means, best)
        self.answer = answer_of(
            map(oracle.whole, answer.decisions), len(oracle.shown), answer.verdict
        )
