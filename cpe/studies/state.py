"""A study as one process has it: the engine, the requests that are out, and the store."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.state import restore
from cpe.deadlines import OutOfTimeError, time_left
from cpe.studies.engine import advancing
from cpe.studies.engine.adapter import answer_of
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Leases
from cpe.studies.engine.rounds import RoundPlan
from cpe.studies.engine.rows import IMPORTED, SUPERSEDED, Rows
from cpe.studies.storage.memory import MemoryStore
from cpe.studies.storage.protocol import Store, new_identity

_MARGIN = 20
"""The engine is copied before a round if a deadline is within this many of its longest so far."""


class State:
    """All of it is used inside `transaction`. As it stands, it serves a store in memory.

    Attributes:
        engine: The study's engine.
        leases: Who holds which requests of the open round.
        store: Keeps the measurements.
        slots: How many requests this process's run can measure at once. Rounds should fill them.
        shared: Whether other processes may use the store, and it outlasts this one.
    """

    shared, slots = False, 1

    def __init__(self, engine: Engine, store: Store | None = None) -> None:
        self.engine, self.leases = engine, Leases()
        self.store = store or MemoryStore(forgets=engine.feedback.summable)
        self._identities = [(0, new_identity(), "")]
        self.first_settings = engine.settings
        self._longest = 0.1

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._identities = [*self._identities, (self.store.count(), new_identity(), "")]

    def identities(self) -> list[tuple[int, int, str]]:
        """Return what tells this study's values from others', wherever they are carried.

        A copy of a study takes a new identity for its further values. So each entry has the number
        of rows that came before it, the identity, and a name for the place of the copy.
        """
        return self._identities

    def traced_rows(self) -> Rows:
        """Return the rows with their origins: history first, and then in the order of the pulls."""
        rows = self.rows(0, self.store.count())
        starts, identities = np.array([each[:2] for each in self.identities()]).T
        own = identities[np.searchsorted(starts, np.arange(rows.size), "right") - 1]
        source, imported = rows.source, rows.pulls == IMPORTED
        # The history in a file of an earlier release has no origin.
        numbers = np.where(imported, imported.cumsum(), rows.pulls)
        rows = rows.traced_to(
            np.where(source.origins, source.origins, np.where(imported, -own, own)),
            np.where(source.origins, source.origin_ids, numbers),
        )
        rows = rows.only(np.lexsort((rows.ids, rows.pulls)))
        return rows if self.engine.log.repeatable else rows.every_try()

    def transaction(self, write: bool) -> AbstractContextManager[Any]:
        """Bring `engine` and `leases` up to date, and keep what happens to them in the block."""
        return nullcontext()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo the block if anything ends it. It may replace the learner, but not step it."""
        before = (*self._copied(self.engine.adapter), copy.copy(self.store))
        try:
            yield
        except BaseException:
            self.engine, self.leases, self.store = before
            raise

    def close_rounds(self) -> None:
        """Close each complete round, while writing."""
        while self.engine.due:
            self._advance()

    def preview(self) -> None:
        """Go to the next round without writing that, for a reader who may not write."""
        plan = self.engine.open_round.plan
        if self.engine.adapter is not None:
            self.engine.adapter.learner.slots = self.slots
        try:
            advancing.advance(self.engine)
        finally:
            if self.engine.open_round.plan is not plan:
                self.leases.clear()

    def keep(self, rows: Rows) -> None:
        """Store new values, and give them to the engine."""
        self.store.append(rows)
        self.engine.record(rows)

    def sweep(self, draw: Callable[[int, Ints], Floats], most: float) -> int:
        """Fill the next block from a simulation, with no requests, and return its pulls.

        That is 0 if the block cannot be done whole, and must go the ordinary way.
        """
        engine, start, open_round = self.engine, self.leases.cursor, self.engine.open_round
        if engine.done or not start == open_round.summed == open_round.told:
            return 0
        arms = open_round.plan.block(start)
        if len(arms) > min(most, engine.limit - start):
            return 0
        values = engine.feedback.in_range(arms, draw(open_round.plan.first + start, arms))
        if math.isnan(values.sum()):
            return 0
        rows = open_round.plan.requests(np.arange(start, start + len(arms)), arms).valued(values)
        for each, own in zip(engine.logs.rounds, rows.by_metric(), strict=True):
            each.record_block(arms, own.values)
        self.store.append(rows)
        self.leases.cursor += rows.size
        return rows.size

    def answered(self, pull: int) -> list[int]:
        """Return the requests of a reissued pull that have a value, the earliest first."""
        return [request for _, request in self.store.answered(pull)]

    def recount(self) -> None:
        """Build the engine anew from the values, after its learner was told to restart."""
        self._count_all(self._engine_at(self.engine.snapshot(), self.engine.log.decisions))

    def rows(self, start: int, stop: int) -> Rows:
        """Return a slice of the measurements, in order of arrival."""
        return self.store.rows(start, stop)

    def _advance(self) -> None:
        """Go to the next round. If a deadline cuts that short, the learner stays as it was."""
        began = time.monotonic()
        before = self._copied() if time_left() < _MARGIN * self._longest else None
        try:
            self.preview()
        except OutOfTimeError:
            self.engine, self.leases = before or (self.engine, self.leases)
            raise
        finally:
            self._longest = max(self._longest, time.monotonic() - began)

    def _engine_at(self, snapshot: Mapping[str, Any], decisions: list[Ints]) -> Engine:
        """Return an engine with no values, at the start of the round of an `Engine.snapshot`."""
        first, now, plan = self.first_settings, self.engine.settings, snapshot["round"]
        engine = restore(Engine(first), snapshot["engine"])
        engine.revision, engine.delta_spent = snapshot["revision"], snapshot["delta_spent"]
        engine.refused, engine.budget = snapshot["refused"], snapshot["budget"]
        if now.dropped and now.dropped == engine.edits.dropped:
            # That saves solves. Its other edits may be from a transaction that was undone.
            engine.settings = replace(now, tolerances=first.tolerances, failures=first.failures)
        engine.apply_edits()
        if plan["answer"] is not None:
            named, verdict = plan["answer"]
            engine.answer = answer_of(map(first.mask, named), len(first.arms), verdict)
        if plan["ordering"] is not None:
            engine.log.ordering = restore(engine.log.ordering, plan["ordering"])
            engine.logs.share_ordering()
        engine.log.number(decisions)
        counts = np.zeros(len(engine.log.prices), np.int64)
        counts[list(plan["arms"])] = plan["counts"]
        engine.open(RoundPlan(plan["first"], counts, plan["cases"]))
        return engine

    def _count_all(self, engine: Engine) -> None:
        """Give such an engine every value, and go on with it."""
        engine.note_lost_learner()
        rows = self._marked(self.rows(0, self.store.count()))
        engine.logs.recall(rows, engine.edits.restart == "replay")
        engine.cancel_dropped()
        self.engine = engine

    def _marked(self, rows: Rows) -> Rows:
        """Mark the values whose pull an earlier request has answered."""
        later = [two[1] for one, two in pairwise(self.store.answered()) if one[0] == two[0]]
        if not later:
            return rows
        return rows._replace(pulls=np.where(np.isin(rows.ids, later), SUPERSEDED, rows.pulls))

    def _copied(self, *shared: Any) -> tuple[Engine, Leases]:
        """Return a copy of the engine and the leases, but for `shared` and what never changes."""
        settings = self.engine.settings
        shared += (settings, *vars(settings).values(), self.engine.open_round.plan)
        return copy.deepcopy((self.engine, self.leases), {id(part): part for part in shared})
