"""The engine: a study's rounds, values and learner. It does no I/O."""

from __future__ import annotations

import copy
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.state import Saved, snapshot
from cpe.questions import Answer
from cpe.studies.engine.adapter import Adapter, Idle
from cpe.studies.engine.edits import TOKEN_SHARE, Edits, Restart
from cpe.studies.engine.logs import MetricLogs
from cpe.studies.engine.rounds import RoundPlan
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback import Opening, Totals
from cpe.studies.feedback.estimates import ArmEstimates, Standing
from cpe.studies.settings import Settings

_MOST_FIXED_PULLS, _FIXED_SHARE = 5, 0.05
"""An arm that is in every decision gets so many pulls. Beyond one each, they get so much budget."""


class Trace(NamedTuple):
    """Pulls and gap bounds at geometrically spaced rounds, and the pulls at the last of those."""

    points: tuple[tuple[int, float], ...] = ()
    last: int = 0


class Engine:
    """All of a study's state but its leases.

    `advancing` plans its rounds, `certifying` ends it, and `editing` changes it.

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
        return complete and (self.has_new_budget or not (self.finished or self._certified_early))

    @property
    def done(self) -> bool:
        """Whether every pull that is wanted and paid for has its value. Nothing may be due."""
        return self._certified_early or self.open_round.has_first(self.limit)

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
        return proven and not self.plan_check(certified=True).size

    @property
    def pulls_told(self) -> int:
        """The pulls of the closed rounds, and those of the open one that have a value."""
        return self.open_round.plan.first - 1 + self.open_round.told

    @property
    def budget_left(self) -> float:
        """What the closed rounds have left of the budget."""
        return math.inf if self.budget is None else self.budget - self.charged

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

    @property
    def _certified_early(self) -> bool:
        """Whether a bound has certified an answer, while the learner would have gone on."""
        return self.answer is not None and not self.finished

    @property
    def has_new_budget(self) -> bool:
        """Whether a fixed budget has been raised since the learner started."""
        return self.settings.goal == "budget" and self.budget != self.allotted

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
        adapter = self.fresh_adapter(opening)
        if opening.absorbed is not None and self.totals().trusted.pulls:
            adapter.absorb(opening.absorbed)
        adapter.learner.certified = self.answer is not None
        return adapter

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
            dropped = self.is_dropped(np.arange(len(self.open_round.plan.counts)))
            for log, open_round in self.logs:
                open_round.cancel(dropped, log.watch)

    def note_refusals(self, arms: Ints, values: Floats) -> None:
        """Remember the arms of those raw `values` that are finite, yet were not admitted."""
        outside = np.isfinite(values) & np.isnan(self.feedback.in_range(arms, values))
        self.refused = tuple(sorted({*self.refused, *arms[outside.nonzero()[0]].tolist()}))

    def plan_check(self, certified: bool) -> RoundPlan:
        """Return the pulls that the checks of the data want before the study may end."""
        if not self.settings.oracle.size or self.answer is not None:
            return self.log.empty_round(self.open_round.plan.first)
        return self.logs.plan_check(certified, self.budget_left)

    def restart(self, how: Restart) -> None:
        """Withdraw any certificate, and have a fresh learner take over after the open round."""
        self.edits = replace(self.edits, restart=how)
        self.adapter, self.answer, self.finished = None, None, False

    def set_evidence_aside(self) -> None:
        """Restart with a learner that only plans and bounds with the values so far."""
        self.restart("absorb")
        self.delta_spent = max(self.delta_spent, TOKEN_SHARE)

    def revised(self, ended: bool = False, certified: bool = False) -> bool:
        """Let the log adapt to its values. Return whether a fresh learner is to take over."""
        revision = self.logs.revise(self.delta_spent, ended, certified)
        if revision is None:
            return False
        replay = self.edits.allow_replay
        self.restart("replay" if replay else "absorb")
        token = 0.0 if replay else min(self.delta_spent, TOKEN_SHARE)
        self.delta_spent = max(revision.delta_spent, token)
        if self.budget is None and revision.cap is not None:
            self.set_budget(revision.cap if self.settings.priced else int(revision.cap))
        return True

    def unseen_fixed_arms(self) -> Mask:
        """Return the arms that are in every decision, and still need a value of their own."""
        if self._unseen is None:
            self._unseen = self.feedback.fixed_arms(self.settings.oracle.always)
        if self._unseen.any():
            self._unseen = self._unseen & (self.totals().every.counts == 0)
        return self._unseen

    def fixed_arm_pulls(self, money: float) -> Ints:
        """Return a few pulls of the `unseen_fixed_arms`, for the answer's total."""
        oracle, costs, unseen = self.settings.oracle, self.settings.costs, self.unseen_fixed_arms()
        price, spare = costs[unseen].sum(), money - costs[oracle.shown].sum()
        if not 0 < price <= spare:
            return np.zeros(len(costs), np.int64)
        share = _FIXED_SHARE if oracle.size else 1.0
        each = int(np.clip(min(share * money, spare) / price, 1, _MOST_FIXED_PULLS))
        return np.where(unseen, each, 0)

    def start_learner(self, budget: float | None, opening: Opening) -> Adapter:
        """Start the study's learner on what is left of delta. It may refuse the problem."""
        settings = self.learner_settings
        budget = budget if budget is None or settings.priced else int(budget)
        return Adapter(settings, settings.learner, budget, self.delta_spent, opening.lists)

    def fresh_adapter(self, opening: Opening) -> Adapter:
        """Start a learner on the rest of any fixed budget, less the fixed arms' pulls if it can."""
        if self.settings.goal == "confidence" or self.budget is None:
            return self.start_learner(None, opening)
        left = (self.budget_left + opening.prepaid) / opening.calls
        if reserved := float(self.fixed_arm_pulls(left) @ self.settings.costs):
            with suppress(InputError):
                return self.start_learner(left - reserved, opening)
        try:
            return self.start_learner(left, opening)
        except InputError:
            if not self.charged:
                raise
            # A rest that is too small ends the study, and is no error.
            return Adapter(self.learner_settings, Idle(), left, self.delta_spent, opening.lists)

    def snapshot(self) -> dict[str, Any]:
        """Return what cannot be recounted from the values. The keys are part of the file format."""
        plan, answer = self.open_round.plan, self.answer
        targets = np.flatnonzero(plan.counts)
        return {
            "revision": self.revision,
            "budget": self.budget,
            "refused": self.refused,
            "delta_spent": self.delta_spent,
            "engine": snapshot(self),
            "round": {
                "first": plan.first,
                "arms": tuple(targets.tolist()),
                "counts": tuple(plan.counts[targets].tolist()),
                "cases": plan.cases,
                "ordering": snapshot(self.log.ordering),
                "answer": answer and (tuple(map(_positions, answer.decisions)), answer.verdict),
            },
        }

    def note_lost_learner(self) -> None:
        """Record that a stored learner is missing, unless it was meant to go or is not needed."""
        if self.revision and not (self.edits.restart or self.finished):
            self.edits = replace(self.edits.noted("restart"), restart="absorb")


def _positions(arms: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(arms).tolist())
