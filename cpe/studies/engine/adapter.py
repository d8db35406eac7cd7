"""One learner's run, behind the edge that hides fixed arms and turns values into scores."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import Error
from cpe.core.stats import Stats
from cpe.learners.base import Learner, Problem
from cpe.learners.feedback import CaseLists, CaseValues, Probes, Readings
from cpe.noise import ArmNoise
from cpe.noise.scaled import scaled
from cpe.studies.settings import Settings

_MOST_EMPTY_ROUNDS = 1000
"""Beyond one for each arm."""

Step = tuple[Stats | None, Stats | None]


def optional(learner: Learner, name: str) -> Any:
    """Return an optional method of a learner, or the default if its name serves another purpose.

    A learner that was written for version 0.1 may well have `estimates` or `intervals` of its own.
    """
    own, default = getattr(learner, name), getattr(Learner, name).__get__(learner)
    if getattr(own, "__func__", None) is default.__func__ or not inspect.ismethod(own):
        return default
    same = inspect.signature(own).parameters.keys() == inspect.signature(default).parameters.keys()
    return own if same else default


class Idle(Learner):
    """Asks for nothing, and certifies what the values at hand are enough for."""

    feedbacks = ("arm", "cases", "decision", "total")

    def ask(self) -> None:
        problem = self.problem
        if not problem.oracle.size:
            self.certified = True
        elif problem.goal == "confidence" and problem.noise and self.stats.counts.all():
            self.certified = self.gap_bound(self.best(self.stats), self.stats) <= problem.tolerance

    def state(self) -> dict[str, Any] | None:
        return None if self.problem.feedback == "arm" else {}

    def restore(self, state: Mapping[str, Any]) -> None:
        pass


class Adapter:
    """A started learner. It takes and gives arrays over all arms, in the user's units.

    Attributes:
        learner: The learner.
        steps: How often `step` has returned.
        last: The arguments of the last `step`, from which a stored study replays it.
    """

    def __init__(
        self,
        settings: Settings,
        learner: Learner,
        budget: float | None,
        delta_spent: float,
        lists: CaseLists | None = None,
    ) -> None:
        self._oracle = oracle = settings.oracle
        self._objective = settings.objective
        self._shown_objective = settings.objective[oracle.shown]
        self._hides = oracle.size < len(oracle.shown)
        calls, offsets = settings.whole and not settings.priced, self._shown_objective.offsets
        self.problem = Problem(
            oracle=oracle,
            goal=settings.goal,
            noise=self._noise(settings),
            # Each arm keeps its part of delta, since the drop may have been chosen by the data.
            delta=settings.delta * settings.kept_share,
            tolerance=settings.tolerance,
            budget=budget,
            costs=settings.costs[oracle.shown] * (not calls),
            seed=settings.seed or 0,
            delta_spent=delta_spent,
            feedback=settings.feedback,
            cases=lists and replace(lists, of_arm=lists.of_arm[oracle.shown]),
            base_cost=1.0 if calls else float(settings.costs[oracle.always].sum()),
            offsets=settings.objective.sign * offsets if offsets.any() else None,
            weights=None if self._shown_objective.plain else self._shown_objective.weights,
        )
        self.steps = 0
        self.last: Step = None, None
        self.learner = copy.deepcopy(learner) if oracle.size else Idle()
        self.learner.start(self.problem)

    def view(self, stats: Stats) -> Stats:
        """Return statistics, or a round's values, as the learner sees them."""
        shown, objective = self._oracle.shown, self._objective
        if isinstance(stats, CaseValues):
            arms = np.repeat(np.arange(len(shown)), stats.counts)
            scores = objective[arms].scores(stats.values)
            return CaseValues.grouped(stats.counts[shown], scores[shown[arms]])
        if isinstance(stats, Readings):
            decisions = stats.decisions[:, shown]
            if stats.parts is None:
                totals = stats.totals + (stats.decisions @ objective.offsets)[stats.rows]
                return Readings.of_totals(decisions, stats.rows, objective.sign * totals)
            scores = objective[arms := stats.places[1]].scores(stats.parts)
            return Readings.of_parts(decisions, stats.rows, scores[shown[arms]])
        return self._shown_objective.scored(stats[shown] if self._hides else stats)

    def absorb(self, history: Stats) -> None:
        """Pass on values that the learner did not ask for, but for those of dropped decisions."""
        if isinstance(history, Readings) and history.parts is None:
            hidden = ~self._oracle.shown
            usable = (history.decisions[:, hidden] == self._oracle.always[hidden]).all(axis=1)
            if not (kept := usable[history.rows]).any():
                return
            rows = (np.cumsum(usable) - 1)[history.rows[kept]]
            history = Readings.of_totals(history.decisions[usable], rows, history.totals[kept])
        self.learner.absorb(self.view(history))

    def step(self, told: Stats | None, absorbed: Stats | None) -> Ints | Probes | None:
        """Tell the last round, absorb other values, and return what the next round is to pull."""
        if told is not None:
            self.learner.tell(self.view(told))
        if absorbed is not None:
            self.absorb(absorbed)
        asked = self._ask_whole() if self.problem.feedback in ("decision", "total") else self._ask()
        self.steps += 1
        self.last = told, absorbed
        return asked

    def retarget(self, told: Stats | None, tolerance: float) -> bool:
        """Tell the last round, and return whether the learner goes on toward that tolerance."""
        if told is not None:
            self.learner.tell(self.view(told))
        self.problem = replace(self.problem, tolerance=tolerance)
        goes_on: bool = optional(self.learner, "retarget")(tolerance)
        return goes_on and self.learner.state() is not None

    def snapshot(self) -> dict[str, Any]:
        """Return the learner as plain data."""
        learner, problem = self.learner, self.problem
        state = learner.state()
        if state is None and (problem.feedback != "arm" or learner.serves_history):
            raise Error(f"{type(learner).__name__} needs state() and restore() in a stored study")
        return {
            "idle": isinstance(learner, Idle),
            "version": learner.state_version,
            "started_with": (problem.budget, problem.delta_spent),
            "tolerance": problem.tolerance,
            "steps": self.steps,
            "stats": learner.stats.snapshot(),
            "certified": bool(learner.certified),
            "delta_spent": float(learner.delta_spent),
            "state": state,
        }

    @classmethod
    def restored(
        cls, settings: Settings, stored: Mapping[str, Any], lists: CaseLists | None
    ) -> Adapter:
        """Return the learner of a `snapshot`, or raise. One with no state needs `replay` next."""
        settings = replace(settings, tolerance=stored["tolerance"])
        template = Idle() if stored["idle"] else settings.learner
        budget, delta_spent = stored["started_with"]
        adapter, state = cls(settings, template, budget, delta_spent, lists), stored["state"]
        learner = adapter.learner
        if stored["version"] != learner.state_version:
            raise ValueError("another release wrote the learner's state")
        if state is not None:
            expected = _outline(state)
            learner.stats, adapter.steps = Stats.restored(stored["stats"]), stored["steps"]
            learner.certified, learner.delta_spent = stored["certified"], stored["delta_spent"]
            learner.restore(state)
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

    def _noise(self, settings: Settings) -> ArmNoise | None:
        if settings.noise is None:
            return None
        noise, objective = settings.arm_noise, self._shown_objective
        if settings.feedback != "total":
            noise = noise[self._oracle.shown]
            if not objective.plain:
                noise = scaled(noise, objective.weights, objective.offsets)
        return -noise if settings.minimize else noise

    def _ask(self) -> Ints | None:
        size = self._oracle.size
        for _ in range(size + _MOST_EMPTY_ROUNDS):
            asked = self.learner.ask()
            if asked is None:
                return None
            counts = self._counts(asked, size)
            if np.count_nonzero(counts):
                return self._widened(counts) if self._hides else counts
            cases = self.problem.feedback == "cases"
            nothing = CaseValues.grouped(counts, np.empty(0)) if cases else Stats.empty(size)
            self.learner.tell(nothing)
        raise self._broken("no pull, again and again; it must return None when it has finished")

    def _ask_whole(self) -> Probes | None:
        asked = self.learner.ask()
        if asked is None:
            return None
        if not (isinstance(asked, Probes) and asked.decisions.shape[1:] == (self._oracle.size,)):
            raise self._broken(f"{asked!r:.200}, not Probes over {self._oracle.size:,} arms")
        counts = self._counts(asked.counts, len(asked.decisions))
        if not counts.any():
            raise self._broken("no pull; it must return None when it has finished")
        decisions: Mask = self._widened(asked.decisions) | self._oracle.always
        return Probes(decisions, counts)

    def _counts(self, asked: Any, size: int) -> Ints:
        counts = np.asarray(asked)
        if counts.shape != (size,) or counts.dtype.kind not in "biu" or counts.min(initial=0) < 0:
            raise self._broken(f"{asked!r}, not {size:,} whole numbers of at least 0")
        return counts.astype(np.int64)

    def _widened(self, values: Any) -> Any:
        wide = np.zeros((*values.shape[:-1], len(self._oracle.shown)), values.dtype)
        wide[..., self._oracle.shown] = values
        return wide

    def _broken(self, answer: str) -> Error:
        return Error(f"{type(self.learner).__name__}.ask returned {answer}")


def _outline(state: Any) -> Any:
    """Return the names in a state, at every depth."""
    if not isinstance(state, Mapping):
        return None
    return {name: _outline(part) for name, part in state.items()}
