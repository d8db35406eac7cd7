"""Planning rounds and collecting their values."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.spaces.crosscheck import cross_check
from cpe.studies.engine.adapter import Adapter, Idle, Step
from cpe.studies.engine.edits import Edits
from cpe.studies.engine.fixed_arms import fixed_arm_pulls
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.engine.trace import Trace
from cpe.studies.feedback import Opening, Totals, books_for
from cpe.studies.settings import Settings


class Course:
    """The part of the engine that plans rounds and collects their values.

    Attributes:
        settings: The settings, as they are after any steering.
        adapter: The learner, or None if the next round must start a fresh one.
        books: The values from before the open round, and history.
        open_round: The open round and its values.
        limit: How many of the round's pulls may go out.
        asked: Whether a learner planned the open round.
        finished: Whether the learner wants no more pulls.
        answer: The certified decision, over the arms that the learner sees.
        imports: A digest of each history that was imported.
        refused: The arms that gave a finite value which the noise model rules out.
        charged: The cost of the closed rounds.
        allotted: The budget as it was when the learner started.
        delta_spent: The part of delta that learners have used up.
        revision: How often `advance` has run.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.edits = Edits()
        self.adapter: Adapter | None = None
        self.log = books_for(settings)
        self.asked = self.finished = False
        self.answer: Mask | None = None
        self.imports: tuple[str, ...] = ()
        self.refused: tuple[int, ...] = ()
        self.budget = self.allotted = settings.budget
        self.charged = self.delta_spent = 0.0
        self.rounds = self.oracle_calls = self.revision = 0
        self.trace = Trace()
        self._unseen: Mask | None = None
        self._open(self.log.empty_round(1))

    @property
    def due(self) -> bool:
        """Whether the open round is complete, and `advance` has work to do."""
        complete = self.open_round.told == self.open_round.plan.size
        return complete and (self._has_new_budget or not (self.finished or self._answered))

    @property
    def done(self) -> bool:
        """Whether every pull that is wanted and paid for has its value. Nothing may be due."""
        return self._answered or self.open_round.has_first(self.limit)

    def totals(self) -> Totals:
        """Return all the values so far."""
        return self.log.totals(self.open_round)

    def set_budget(self, budget: float | None) -> None:
        """Set the budget, and with it `limit`."""
        self.budget, plan = budget, self.open_round.plan
        if budget is None:
            self.limit = plan.size
        elif self.settings.priced:
            self.limit = plan.affordable(self._prices, budget * (1 + 1e-12) - self.charged)
        else:
            self.limit = min(plan.size, int(budget - self.charged))

    def raise_budget(self, budget: float, handed_out: int) -> None:
        """Set a larger budget, unless a fixed-budget learner could not use the difference."""
        floor = self.budget
        if floor is None:
            plan = self.open_round.plan
            handed = plan.before(handed_out) if handed_out < plan.size else plan.counts
            floor = self.charged + float(handed @ self._prices)
        if budget < floor:
            raise InputError(f"the budget can only rise, from {floor:.15g}; got {budget:.15g}")
        fresh = self.settings.goal == "budget" and self.settings.lists is None
        if fresh and self.allotted is not None and budget > floor:
            used = self.charged if self.finished or not self.revision else self.allotted
            try:
                self._start(budget - used, Opening())
            except InputError as error:
                if self.settings.whole:  # The values so far may be all that it lacks.
                    return self.set_budget(budget)
                raise InputError(
                    f"a budget of {budget:.15g} leaves {budget - used:.15g} for a fresh learner, "
                    f"which is too little: {error}"
                ) from None
        return self.set_budget(budget)

    def begin(self) -> None:
        """Start the first learner now, so that it can refuse the problem at once."""
        before = self.settings.oracle.calls
        adapter = self.stand_in()
        # The order of cases depends on the history, which may yet come.
        self.adapter = adapter if self.settings.lists is None else None
        self.oracle_calls += self.settings.oracle.calls - before

    def stand_in(self) -> Adapter:
        """Return a learner that knows the values, for a report between two learners."""
        trusted = self.totals().trusted
        opening = self.log.preview(trusted)
        adapter = self._fresh_adapter(opening)
        if opening.absorbed is not None and trusted.pulls:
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
        self.charged += float(self.open_round.stats.counts @ self._prices)
        self.rounds += self.asked
        self.revision += 1
        self.asked = False
        self._open(self.log.empty_round(first))
        plan = self._plan(adapter, step, first)
        self.edits = replace(self.edits, restart=None)
        self._open(plan)
        self.oracle_calls += self.settings.oracle.calls - calls
        if plan.size and self.log.unserved and not self._awaits_fixed_arms():
            self._certify_by_bound()
        self.trace = self.trace.noted(
            first - 1, lambda: None if self.finished else self._bound()[1]
        )

    def record(self, rows: Rows) -> None:
        """Take history, values of the open round, and values that no round wants."""
        wanted = self.open_round.lacks(rows.pulls)
        if rows.size > 1 and not (rows.pulls[1:] > rows.pulls[:-1]).all():
            earliest = np.zeros_like(wanted)
            earliest[np.unique(rows.pulls, return_index=True)[1]] = True
            wanted &= earliest
        if not wanted.all():
            imported = rows.pulls == IMPORTED
            if imported.any():
                self.log.add_history(rows.only(imported))
            spare = ~wanted & ~imported
            for at in np.flatnonzero(self.open_round.is_cancelled(rows.pulls)).tolist():
                row = rows.only([at])
                spare[at] = not (
                    self.open_round.is_cancelled(row.pulls)[0] and self.open_round.amend(row)
                )
            if spare.any():
                self.log.add_spare(rows.only(spare))
            rows = rows.only(wanted)
        self.open_round.record_parts(rows)
        self.open_round.record(rows.pulls, rows.values, self.log.watch)

    def note_import(self, digest: str) -> None:
        """Remember a history, so that it is not taken twice by mistake."""
        self.imports += (digest,)

    def note_refusals(self, arms: Ints, values: Floats) -> None:
        """Remember the arms of those raw `values` that are finite, yet were not admitted."""
        outside = np.isfinite(values) & np.isnan(self.settings.admit(arms, values))
        self.refused = tuple(sorted({*self.refused, *arms[outside].tolist()}))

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
        values = self.settings.admit(arms, draw(open_round.plan.first + start, arms))
        if math.isnan(values.sum()):
            return None
        open_round.record_block(arms, values)
        return open_round.plan.requests(np.arange(start, start + len(arms)), arms)._replace(
            values=values
        )

    @property
    def _answered(self) -> bool:
        """Whether a bound has certified an answer, while the learner would have gone on."""
        return self.answer is not None and not self.finished

    @property
    def _has_new_budget(self) -> bool:
        return self.settings.goal == "budget" and self.budget != self.allotted

    @property
    def _prices(self) -> Floats:
        return self.log.prices[: len(self.open_round.plan.counts)]

    def _open(self, plan: RoundPlan) -> None:
        self.open_round = OpenRound(plan, self.log.keeps_rows or self.edits.restart == "replay")
        self.set_budget(self.budget)

    def _close(self, asked: bool, adapter: Adapter | None) -> Step:
        if asked and adapter is not None and self.log.refund:
            adapter.learner.refund(self.log.refund)
        return self.log.close(self.open_round, asked)

    def _plan(self, adapter: Adapter | None, step: Step, first: int) -> RoundPlan:
        """Step the learner, and serve it from history, until it needs fresh pulls or ends."""
        (told, absorbed), asked = step, None
        if adapter is not None and adapter.problem.tolerance != self.settings.tolerance:
            adapter = adapter if adapter.retarget(told, self.settings.tolerance) else None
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
                opening = self.log.begin(absorbed, replay, self.delta_spent > 0)
                adapter, self.allotted = self._fresh_adapter(opening), self.budget
                asked = adapter.step(None, opening.absorbed)
            self.delta_spent = max(self.delta_spent, float(adapter.learner.delta_spent))
            wanted = self._with_fixed_arms(asked, adapter)
            plan = self.log.empty_round(first) if wanted is None else self.log.plan(first, wanted)
            if plan.size or asked is None:
                break
            asked = adapter.step(*self._close(True, adapter))
        if asked is None and adapter.learner.certified:
            self._certify(adapter.learner.best(adapter.view(self.totals().trusted)))
        self.adapter, self.asked, self.finished = adapter, asked is not None, asked is None
        return plan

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
            self._unseen = self.settings.oracle.always & (not self.settings.whole)
        if self._unseen.any():
            self._unseen = self._unseen & (self.totals().every.counts == 0)
        return self._unseen

    def _fresh_adapter(self, opening: Opening) -> Adapter:
        """Start a learner on what is left of delta and of a fixed budget."""
        settings = self.settings
        if settings.goal == "confidence" or self.budget is None:
            return self._start(None, opening)
        left = self.budget - self.charged + opening.prepaid
        pulls = fixed_arm_pulls(settings, self._unseen_fixed_arms(), left)
        if reserve := float(pulls @ settings.costs):
            with suppress(InputError):
                return self._start(left - reserve, opening)
        try:
            return self._start(left, opening)
        except InputError:
            if not self.charged:
                raise
            return Adapter(settings, Idle(), left, self.delta_spent, opening.lists)

    def _start(self, budget: float | None, opening: Opening) -> Adapter:
        settings = self.settings
        budget = budget if budget is None or settings.priced else int(budget)
        return Adapter(settings, settings.learner, budget, self.delta_spent, opening.lists)

    def _bound(self) -> tuple[Mask | None, float | None]:
        """Return the learner's answer as things stand, and its gap bound, if there are any."""
        if self.settings.noise is None or not self.settings.oracle.size:
            return None, None
        adapter = self.adapter or self.stand_in()
        seen = adapter.view(self.totals().trusted)
        if not (seen.counts.any() if self.settings.whole else seen.counts.all()):
            return None, None
        best = adapter.learner.best(seen)
        return best, float(adapter.learner.gap_bound(best, seen))

    def _certify_by_bound(self) -> None:
        """Certify the answer if its gap bound, which holds at all times, is small enough."""
        best, bound = self._bound() if self.settings.goal == "confidence" else (None, None)
        if best is not None and bound is not None and bound <= self.settings.tolerance:
            self._certify(best)

    def _certify(self, best: Mask) -> None:
        """Make `best` the answer, once the space's shortcuts have been seen to fit its argmax."""
        settings = self.settings
        if settings.oracle.size:
            means = settings.objective.scores(self.totals().every.means)[settings.oracle.shown]
            cross_check(settings.oracle, means, best)
        self.answer = np.array(best, bool)
