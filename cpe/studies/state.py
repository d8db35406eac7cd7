"""A study as one process has it: the engine, the requests that are out, and the store."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import pairwise
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.deadlines import OutOfTimeError, time_left
from cpe.studies.engine import advancing, saving
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Leases
from cpe.studies.engine.rows import IMPORTED, SUPERSEDED, Rows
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

    def __init__(self, store: Store, engine: Engine) -> None:
        self.store, self.engine, self.leases = store, engine, Leases()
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

    def advance(self) -> None:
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

    def sweep(self, draw: Callable[[int, Ints], Floats], most: float) -> int:
        """Fill the next block from a simulation, if it can be done whole. Return its pulls."""
        rows = self.engine.sweep(draw, self.leases.cursor, most)
        if rows is None:
            return 0
        self.store.append(rows)
        self.leases.cursor += rows.size
        return rows.size

    def answered(self, pull: int) -> list[int]:
        """Return the requests of a reissued pull that have a value, the earliest first."""
        return [request for _, request in self.store.answered(pull)]

    def recount(self) -> None:
        """Build the engine anew from the values, after its learner was told to restart."""
        self._count_all(self._engine_at(saving.snapshot(self.engine), self.engine.log.decisions))

    def rows(self, start: int, stop: int) -> Rows:
        """Return a slice of the measurements, in order of arrival."""
        return self.store.rows(start, stop)

    def _engine_at(self, snapshot: Mapping[str, Any], decisions: list[Ints]) -> Engine:
        """Return an engine with no values, at the start of a snapshot's round."""
        return saving.restored(self.first_settings, snapshot, decisions, like=self.engine.settings)

    def _count_all(self, engine: Engine) -> None:
        """Give such an engine every value, and go on with it."""
        saving.note_lost_learner(engine)
        saving.recall(engine, self._marked(self.rows(0, self.store.count())))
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
