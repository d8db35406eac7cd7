"""The engine: a study's course, the ways to steer it, and its state as plain data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import name_some
from cpe.core.stats import Stats
from cpe.studies.engine.adapter import Adapter, Step
from cpe.studies.engine.course import Course
from cpe.studies.engine.edits import Edits, Restart
from cpe.studies.engine.rounds import RoundPlan
from cpe.studies.engine.rows import Rows
from cpe.studies.engine.trace import Trace
from cpe.studies.feedback import ArmLog, CaseLog, DecisionLog
from cpe.studies.settings import Settings

_CACHE_VERSION = 1
_TOKEN_SHARE = 1e-9


class Engine(Course):
    """All of a study's state but its requests. It does no I/O, and only it changes that state.

    The state comes in two parts. The `snapshot` is part of the file format. The `cache` only saves
    work: without it, the values are counted again, and a fresh learner takes over.
    """

    @property
    def decisions(self) -> list[Ints]:
        """The arms of each whole decision that has a number."""
        return self.log.decisions if isinstance(self.log, DecisionLog) else []

    def learn(self, decisions: list[Ints]) -> None:
        """Take the next numbered decisions, from a store."""
        if decisions:
            self.number(decisions)

    def number(self, decisions: Iterable[Ints]) -> Ints:
        """Return the numbers of whole decisions, given the positions of their arms."""
        assert isinstance(self.log, DecisionLog)
        return self.log.number(decisions)

    def set_tolerance(self, tolerance: float) -> None:
        """Aim at another tolerance, from the next round on, or certify at once if a bound can."""
        before = self.settings.tolerance
        self.settings = replace(self.settings, tolerance=tolerance)
        self._edit(self.edits.noted("tolerance", old=before, new=tolerance), tolerance=tolerance)
        if self.edits.restart:
            self._edit(self.edits, restart="absorb")
        if tolerance < before and self.settings.oracle.size:
            self.answer, self.finished = None, False
        if self.answer is None:
            self._certify_by_bound()

    def drop(self, arms: Ints) -> None:
        """Go on among the decisions without some arms. A certified answer that has none stays."""
        settings, dropped = self.settings, tuple(sorted({*self.settings.dropped, *arms.tolist()}))
        if dropped == settings.dropped:
            return
        gone, labels = settings.mask(dropped), [settings.arms[arm] for arm in arms.tolist()]
        oracle = settings.oracle
        weights, forcing = np.zeros(oracle.size), (np.zeros(oracle.size, bool), gone[oracle.shown])
        if (gone & oracle.always).any() or oracle.argmax_forced(weights, *forcing) is None:
            raise InputError(f"no decision does without {name_some(labels)}; nothing was dropped")
        answer = None if self.answer is None else oracle.whole(self.answer)
        self._edit(self.edits.noted("drop", arms=tuple(arms.tolist())), dropped=dropped)
        self._apply_steering()
        self.restart("absorb")
        if self.totals().every.pulls:  # They may have chosen the drop.
            self.take_as_seen()
        if answer is not None and not (answer & gone).any():
            self.answer = answer[self.settings.oracle.shown]
        self.cancel()

    def take_as_seen(self) -> None:
        """Let no learner take the values so far for fresh ones, since they steered a choice."""
        if self.settings.goal == "confidence":
            self.restart("absorb")
            self.delta_spent = max(self.delta_spent, _TOKEN_SHARE)

    def cancel(self) -> None:
        """Stop waiting for the open round's pulls of dropped arms."""
        if self.settings.dropped and self.open_round.plan.size:
            targets = np.arange(len(self.open_round.plan.counts))
            self.open_round.cancel(self.is_dropped(targets), self.log.watch)

    def is_dropped(self, targets: Ints) -> Mask:
        """Return which of some arms are dropped, or which whole decisions hold a dropped arm."""
        if self.settings.whole:
            gone = set(self.settings.dropped)
            return np.array([not gone.isdisjoint(self.decisions[at]) for at in targets], bool)
        return np.isin(targets, self.settings.dropped)

    def amend(self, row: Rows) -> bool:
        """Give a pull another value, and return True, if no learner has been told the first."""
        self._edit(self.edits)
        return self.answer is None and self.open_round.amend(row)

    def note(self, kind: str, **detail: Any) -> None:
        """Add to the record of changes."""
        self._edit(self.edits.noted(kind, **detail), late=self.edits.late + (kind == "late"))

    def restart(self, how: Restart) -> None:
        """Withdraw any certificate, and have a fresh learner take over after the open round.

        A replay is only valid for a search whose aim was fixed before its values were seen.
        """
        settings, steering = self.settings, self.edits
        steered = steering.tolerance is not None or steering.dropped or steering.restart == "absorb"
        serves = (settings.learner.serves_history and not settings.whole) or bool(settings.lists)
        self._edit(steering, restart=how if serves and not steered else "absorb")
        self.adapter, self.answer, self.finished = None, None, False

    def exclude_from_bounds(self) -> None:
        """Keep the values of closed rounds out of every bound, since they cannot be recounted."""
        assert isinstance(self.log, ArmLog)
        self.log.exclude_from_bounds()

    def rewind(self) -> None:
        """Forget a first round that was planned with no value in sight and has not gone out."""
        self.adapter, self.asked, self.delta_spent = None, False, 0.0
        self._open(self.log.empty_round(1))
        if isinstance(self.log, CaseLog):
            self.log.deal_as({**self.log.dealing(), "heads": ()})
        self._edit(self.edits, restart="absorb")

    def mark_random(self, at_random: bool) -> None:
        """Hear whether the cases of the next import were picked at random. All must have been."""
        if isinstance(self.log, CaseLog):
            at_random = at_random and (self.log.at_random or not self.totals().imported)
            if at_random != self.log.at_random:
                self.log.deal_as({**self.log.dealing(), "at_random": at_random})
                self._edit(self.edits)

    def add_summary(self, stats: Stats) -> None:
        """Take history of which only the statistics are known."""
        arms = np.flatnonzero(stats.counts)
        entry = {"arms": arms, **stats[arms].snapshot()}
        self._edit(self.edits, summaries=(*self.edits.summaries, entry))
        self._count_summaries(len(self.edits.summaries) - 1)

    def snapshot(self, whole: bool = True) -> dict[str, Any]:
        """Return the state as plain data, or only the part that an ask or a tell can change."""
        state: dict[str, Any] = {
            "revision": self.revision,
            "budget": self.budget,
            "checks": (self.imports, self.refused),
            "edits": self.edits.count,
        }
        if not whole:
            return state
        plan = self.open_round.plan
        answer = None if self.answer is None else self.settings.oracle.whole(self.answer)
        arms = np.flatnonzero(plan.counts)
        state["delta_spent"], state["steering"] = self.delta_spent, self.edits.snapshot()
        state["round"] = {
            "first": plan.first,
            "arms": tuple(arms.tolist()),
            "counts": tuple(plan.counts[arms].tolist()),
            "answer": None if answer is None else tuple(np.flatnonzero(answer).tolist()),
            "asked": self.asked,
            "finished": self.finished,
            "charged": self.charged,
            "allotted": self.allotted,
            "rounds": self.rounds,
            "oracle_calls": self.oracle_calls,
        }
        if isinstance(self.log, CaseLog):
            state["round"] |= {"cases": plan.cases, "dealing": self.log.dealing()}
        return state

    def restore(self, state: Mapping[str, Any], like: Settings | None = None) -> None:
        """Take over a `snapshot`. A whole one puts a new engine at the start of its round.

        Args:
            state: The snapshot.
            like: The settings of an earlier engine, which may have dropped the same arms.
        """
        self.imports, self.refused = state["checks"]
        if "round" not in state:
            if state["budget"] != self.budget:
                self.set_budget(state["budget"])
            return
        stored, self.budget = state["round"], state["budget"]
        self.revision, self.delta_spent = state["revision"], state["delta_spent"]
        self.edits = Edits.restored(state["steering"])
        if like and like.dropped and like.dropped == self.edits.dropped:
            self.settings = like
        self._apply_steering()
        self.asked, self.finished = stored["asked"], stored["finished"]
        self.charged, self.allotted = stored["charged"], stored["allotted"]
        self.rounds, self.oracle_calls = stored["rounds"], stored["oracle_calls"]
        if stored["answer"] is not None:
            self.answer = self.settings.mask(stored["answer"])[self.settings.oracle.shown]
        if isinstance(self.log, CaseLog):
            self.log.deal_as(stored["dealing"])
        counts = np.zeros(len(self.log.prices), np.int64)
        counts[list(stored["arms"])] = stored["counts"]
        self._open(RoundPlan(stored["first"], counts, stored.get("cases")))

    def cache(self) -> dict[str, Any]:
        """Return the books and the learner as plain data, just after `advance`."""
        assert self.adapter is not None
        return {
            "version": _CACHE_VERSION,
            "trace": tuple(self.trace),
            "summaries": len(self.edits.summaries),
            "learner": self.adapter.snapshot(),
            **self.log.snapshot(),
        }

    def restore_log(self, cache: Mapping[str, Any] | None) -> None:
        """Take the books from a `cache`, or raise. With None, `recall` must bring the values."""
        if cache is not None:
            if cache["version"] != _CACHE_VERSION:
                raise ValueError("another release wrote the cache")
            self.log.restore(cache)
            self.trace = Trace(*cache["trace"])
        self._count_summaries(0 if cache is None else cache["summaries"])

    def restore_learner(
        self,
        cache: Mapping[str, Any],
        earlier: Engine | None,
        steps_after: Callable[[int], Iterable[Step]],
    ) -> None:
        """Take the learner from a `cache`, by its state or by replaying its rounds, or raise.

        Args:
            cache: The cache, whose books are restored.
            earlier: This process's engine at an earlier revision, whose learner may only lag.
            steps_after: Gives the arguments of `Adapter.step` since a revision.
        """
        stored = cache["learner"]
        born, stateless = self.revision - stored["steps"], stored["state"] is None
        adapter = earlier.adapter if earlier and stateless else None
        if not (earlier and adapter and adapter.steps and earlier.revision - adapter.steps == born):
            lists = self.log.preview(Stats.empty(0)).lists if self.settings.lists else None
            adapter = Adapter.restored(self.settings, stored, lists)
        if stateless:
            planned = np.where(self.settings.oracle.shown, self.open_round.plan.counts, 0)
            steps = steps_after(born + adapter.steps)
            adapter.replay(steps, stored["steps"], planned if self.asked else None)
        self.adapter = adapter

    def recall(self, rows: Rows) -> None:
        """Take all stored values again. Those of closed rounds count in their requests' order."""
        closed = (rows.pulls > 0) & (rows.pulls < self.open_round.plan.first)
        if closed.any():
            order = np.flatnonzero(closed)[np.argsort(rows.pulls[closed], kind="stable")]
            self.log.recall(rows.only(order), self.edits.restart == "replay")
        self.record(rows.only(~closed))

    def note_lost_learner(self) -> None:
        """Record that a stored learner is missing, unless it was meant to go or is not needed."""
        if self.revision and not (self.edits.restart or self.finished):
            self.edits = replace(self.edits.noted("restart"), restart="absorb")

    def _edit(self, steering: Edits, **changes: Any) -> None:
        self.edits = replace(steering, count=steering.count + 1, **changes)

    def _apply_steering(self) -> None:
        self.settings, self._unseen = self.settings.without(self.edits.dropped), None
        if self.edits.tolerance is not None:
            self.settings = replace(self.settings, tolerance=self.edits.tolerance)
        if isinstance(self.log, CaseLog):
            self.log.show(self.settings.oracle.shown)

    def _count_summaries(self, start: int) -> None:
        for entry in self.edits.summaries[start:]:
            assert isinstance(self.log, ArmLog)
            self.log.add_summary(Stats.restored(entry).spread(entry["arms"], self.log.size))
