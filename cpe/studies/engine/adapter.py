"""One learner's run, as the engine steps, stores and restores it."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import Error
from cpe.core.objective import Objective
from cpe.core.state import restore, snapshot
from cpe.core.stats import Stats
from cpe.learners.base import Learner, Problem
from cpe.learners.feedback import CaseLists, Probes
from cpe.learners.questions import Conclusions, Inquirer, answering
from cpe.learners.questions.joint import apart, joined
from cpe.questions import Answer
from cpe.studies.feedback import KINDS
from cpe.studies.settings import Settings

Step = tuple[Stats | None, Stats | None]

_CONFIRMING_GROWTH = 0.1


class Idle(Learner):
    """Asks for nothing, and certifies what the values at hand are enough for."""

    serves_quantiles = allows_for_losses = True

    def ask(self) -> None:
        problem = self.problem
        if not problem.oracle.size:
            self.certified = True
        elif problem.goal == "confidence" and problem.noise and self.stats.counts.all():
            self.certified = self.gap_bound(self.best(self.stats), self.stats) <= problem.tolerance

    def state(self) -> dict[str, Any] | None:
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:
        pass


def gap_bound(learner: Learner, decision: Mask, seen: Stats) -> float:
    """Return a learner's gap bound, or that of its radii if it does not allow for lost values."""
    if seen.lost is None or learner.allows_for_losses:
        return float(learner.gap_bound(decision, seen))
    return Learner.gap_bound(learner, decision, seen) if _has_radii(learner) else math.inf


class Adapter:
    """A started learner. It takes and gives arrays over all arms, in the user's units.

    Attributes:
        learner: The learner.
        idle: Whether it asks for nothing.
        steps: How often `step` has returned.
        last: The arguments of the last `step`, from which a stored study replays it.
        confirming: Whether the learner has ended with no regard for lost values, and the rounds
            that follow narrow its radii until they bear its answer out.
    """

    def __init__(
        self,
        settings: Settings,
        learner: Learner,
        budget: float | None,
        delta_spent: float,
        lists: CaseLists | None = None,
    ) -> None:
        oracle, feedback = settings.oracle, settings.feedback
        self.tolerances, self._can_answer = settings.tolerances, feedback.can_answer
        # A question's learner gives each metric its weights and sign itself.
        inquiry = None if settings.plain else settings.inquiry
        objective = (
            Objective.of(settings.arms, None, None, False) if inquiry else settings.objective
        )
        self._translation = translation = feedback.translation(oracle, objective)
        self._certifying = settings.goal == "confidence" and settings.noise is not None
        self._needs_state = not feedback.summable or learner.serves_history
        noise = None if inquiry or not settings.noise else translation.noise(feedback.range.noise)
        costs, base_cost = translation.costs(settings.costs, settings.priced)
        shown = translation.shown_objective
        self.problem = Problem(
            oracle=oracle,
            goal=settings.goal,
            noise=-noise if noise is not None and settings.minimize else noise,
            # Each arm keeps its part of delta, since the drop may have been chosen by the data.
            delta=settings.delta * settings.kept_share,
            tolerance=settings.tolerance,
            budget=budget,
            costs=costs,
            seed=settings.seed or 0,
            delta_spent=delta_spent,
            feedback=feedback.name,
            cases=lists and lists[oracle.shown],
            base_cost=base_cost,
            offsets=shown.sign * shown.offsets if shown.offsets.any() else None,
            weights=None if shown.plain else shown.weights,
            centred=settings.losses.centred,
            inquiry=inquiry,
        )
        self.steps, self.confirming = 0, False
        self.last: Step = None, None
        self.idle = isinstance(learner, Idle) or not oracle.size
        self.learner: Learner
        if inquiry:
            self.learner = Inquirer(idle=True) if self.idle else answering(learner)
        else:
            self.learner = Idle() if self.idle else copy.deepcopy(learner)
        self.learner.start(self.problem)

    def view(self, stats: Stats) -> Stats:
        """Return statistics by arm as the learner sees them."""
        return joined([*map(self._translation.view, apart(stats))])

    def conclusions(self, every: Stats, trusted: Stats, proven: Mask | None = None) -> Conclusions:
        """Return what the learner says of its answer, whatever the question.

        Args:
            every: All the values, by which the answer is chosen.
            trusted: Those on which a bound may rest.
            proven: The best decision, if the study has certified one.
        """
        learner, seen, trusted = self.learner, self.view(every), self.view(trusted)
        if isinstance(learner, Inquirer):
            return learner.conclusions(trusted)
        if proven is None and not (learner.certified or self._can_answer(seen.counts)):
            return Conclusions(None, lambda: math.inf, lambda: np.ones(len(seen.counts), bool))
        best = learner.best(seen) if proven is None else proven
        return Conclusions(
            Answer(best[None], ()),
            partial(gap_bound, learner, best, trusted),
            partial(learner.in_doubt, best, trusted),
        )

    def proven(self, trusted: Stats) -> Answer:
        """Return the answer of a learner that has certified one."""
        answer = self.conclusions(trusted, trusted).answer
        assert answer is not None
        return answer

    def bound(self, trusted: Stats) -> tuple[Answer | None, float | None]:
        """Return the answer as things stand, and its gap bound, if there is an answer."""
        found = self.conclusions(trusted, trusted)
        return found.answer, found.gap_bound() if found.answer else None

    def absorb(self, history: Stats) -> None:
        """Pass on values that the learner did not ask for."""
        if usable := [*filter(None, map(self._translation.history, apart(history)))]:
            self.learner.absorb(joined(usable))

    def step(self, told: Stats | None, absorbed: Stats | None) -> Ints | Probes | None:
        """Tell the last round, absorb other values, and return what the next round is to pull."""
        self._tell(told)
        if absorbed is not None:
            self.absorb(absorbed)
        asked = self._ask()
        self.steps += 1
        self.last = told, absorbed
        return asked

    def retarget(self, told: Stats | None, settings: Settings) -> bool:
        """Tell the last round, and return whether the learner goes on toward a new tolerance."""
        self._tell(told)
        by_metric = any(
            isinstance(each, Mapping) for each in (self.tolerances, settings.tolerances)
        )
        tolerance, self.tolerances = settings.tolerance, settings.tolerances
        self.problem = replace(self.problem, tolerance=tolerance)
        return (
            not by_metric and self.learner.retarget(tolerance) and self.learner.state() is not None
        )

    def _tell(self, told: Stats | None) -> None:
        if told is not None:
            take = self.learner.absorb if self.confirming else self.learner.tell
            take(joined([*map(self._translation.batch, apart(told))]))

    def _start_confirming(self) -> None:
        self.confirming = True
        vars(self.learner)["allows_for_losses"] = False

    def _ask(self) -> Ints | Probes | None:
        """Return the next round, or None if the learner has ended or lost values block it."""
        learner = self.learner
        lossy = self._certifying and learner.stats.lost is not None
        # Gaps that count for nothing at the end of a list only delay the answer.
        may_go_on = learner.certified or (self.problem.cases and self.problem.cases.skips_gaps)
        if lossy and not may_go_on and learner.is_blocked():
            return None
        asked: Ints | Probes | None = None if self.confirming else self._translation.ask(learner)
        if lossy and asked is None and learner.certified and not learner.allows_for_losses:
            self._start_confirming()
        if not self.confirming:
            return asked
        learner.certified, stats = False, learner.stats
        best = learner.best(stats)
        learner.certified = gap_bound(learner, best, stats) <= self.problem.tolerance
        if learner.certified or not _has_radii(learner):
            return None
        pulls = np.ceil(_CONFIRMING_GROWTH * np.maximum(stats.counts, 1)).astype(np.int64)
        in_doubt = Learner.in_doubt(learner, best, stats)
        wide: Ints = self._translation.widened(pulls * (in_doubt | ~in_doubt.any()))
        return wide

    def snapshot(self) -> dict[str, Any]:
        """Return the learner as plain data."""
        learner, problem = self.learner, self.problem
        state = learner.state()
        if state is None and self._needs_state:
            raise Error(f"{type(learner).__name__} needs state() and restore() in a stored study")
        return {
            "idle": self.idle,
            "version": learner.state_version,
            "started_with": (problem.budget, problem.delta_spent),
            "tolerance": self.tolerances,
            "steps": self.steps,
            "stats": snapshot(learner.stats),
            "certified": bool(learner.certified),
            "delta_spent": float(learner.delta_spent),
            "state": state,
            "confirming": self.confirming,
        }

    @classmethod
    def restored(
        cls, settings: Settings, stored: Mapping[str, Any], lists: CaseLists | None
    ) -> Adapter:
        """Return the learner of a `snapshot`, or raise. One with no state needs `replay` next."""
        settings = replace(settings, tolerances=stored["tolerance"])
        template = Idle() if stored["idle"] else settings.learner
        budget, delta_spent = stored["started_with"]
        adapter, state = cls(settings, template, budget, delta_spent, lists), stored["state"]
        learner = adapter.learner
        if stored["version"] != learner.state_version:
            raise ValueError("another release wrote the learner's state")
        if state is not None:
            expected = _outline(state)
            learner.stats, adapter.steps = restore(learner.stats, stored["stats"]), stored["steps"]
            learner.certified, learner.delta_spent = stored["certified"], stored["delta_spent"]
            learner.restore(state)
            if stored.get("confirming"):
                adapter._start_confirming()
            if _outline(learner.state()) != expected:
                raise ValueError("the learner keeps other state now")
        return adapter

    def replay(self, steps: Iterable[Step], total: int, planned: Ints | None) -> None:
        """Take the steps again, and raise unless there are `total` and they end as `planned`."""
        counts = None
        for told, absorbed in steps:
            counts = self.step(told, absorbed)
        same = planned is None if counts is None else np.array_equal(counts, planned)  # type: ignore[arg-type]
        if not same or self.steps != total:
            raise ValueError("the learner does not repeat its rounds")


def answer_of(decisions: Iterable[Any], size: int, verdict: bool | None = None) -> Answer:
    """Return an answer with no claims, given a mask over `size` arms for each decision."""
    rows = list(decisions)
    return Answer(np.array(rows, bool).reshape(len(rows), size), (), verdict)


def _has_radii(learner: Learner) -> bool:
    """Whether more pulls of single arms are known to narrow a learner's bounds."""
    return KINDS[learner.problem.feedback].summable


def _outline(state: Any) -> Any:
    """Return the names in a state, at every depth."""
    if not isinstance(state, Mapping):
        return None
    return {name: _outline(part) for name, part in state.items()}
