"""The store in memory."""

from __future__ import annotations

import copy
import time
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.errors import InputError
from cpe.deadlines import OutOfTimeError, time_left
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Leases, Retry
from cpe.studies.engine.rows import SUPERSEDED, Rows
from cpe.studies.storage.protocol import Store, new_identity

MOST_KEPT = 1 << 16
"""A study of single arms keeps about this many of its latest values."""

_PIECES = 64
_CAUTION = 20
"""The engine is copied before a round if a deadline is within this many of its longest so far."""

_NOT_KEPT = (
    "a study in memory keeps running statistics only; pass path= to keep every measurement, "
    "or see result().to_frame() for each arm's count and mean"
)


class MemoryStore(Store):
    """Keeps the latest measurements, to check a repeat against and to count again."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.leases = engine, Leases()
        self._settings, self.identity = engine.settings, new_identity()
        self._retries: dict[int, Retry] = {}
        self._answers: dict[int, dict[int, Rows]] = {}
        self._older: deque[Rows] = deque()
        self._latest: list[Rows] = []
        self._kept, self._complete, self._longest = 0, True, 0.1

    def transaction(self, write: bool) -> AbstractContextManager[Any]:
        return nullcontext()

    def advance(self) -> None:
        """Go to the next round. If a deadline cuts that short, the learner stays as it was."""
        began, engine, spare = time.monotonic(), self.engine, None
        if time_left() < _CAUTION * self._longest:
            settings, plan = engine.settings, engine.open_round.plan
            shared = (settings, settings.oracle, settings.lists, plan)
            spare = copy.deepcopy((engine, self.leases), {id(part): part for part in shared})
        try:
            super().advance()
        except OutOfTimeError:
            self.engine, self.leases = spare or (engine, self.leases)
            raise
        finally:
            self._longest = max(self._longest, time.monotonic() - began)

    def append(self, rows: Rows) -> None:
        self._latest.append(rows)
        self._kept += rows.size
        if self._retries:
            for at, request in enumerate(rows.ids.tolist()):
                if retry := self._retries.get(request):
                    self._answers.setdefault(retry.pull, {})[request] = rows.only([at])
        if len(self._latest) >= _PIECES or rows.size > _PIECES**2:
            self._older.append(Rows.joined(self._latest))
            self._latest = []
            forgets = self._settings.feedback == "arm"
            while forgets and self._kept - self._older[0].size >= MOST_KEPT:
                self._kept, self._complete = self._kept - self._older.popleft().size, False

    def overwrite(self, row: Rows) -> None:
        request = int(row.ids[0])
        for rows in (
            *self._older,
            *self._latest,
            *self._answers.get(int(row.pulls[0]), {}).values(),
        ):
            for at in np.flatnonzero(rows.ids == request).tolist():
                rows.values[at] = row.values[0]
                if rows.parts is not None and row.parts is not None:
                    rows.parts[at] = row.parts[0]

    def told(self, requests: Ints) -> Rows:
        if not len(requests):
            return Rows.joined([])
        found = [self._retries[id] for id in requests.tolist() if id in self._retries]
        reissued = [row for retry in found for row in self._answers.get(retry.pull, {}).values()]
        rows = Rows.joined([*reissued, *self._older, *self._latest])
        rows = rows.only(np.isin(rows.ids, requests))
        return rows.only(np.unique(rows.ids, return_index=True)[1])

    def answered(self, pull: int) -> list[int]:
        return sorted(self._answers.get(pull, ()))

    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        return self._retries

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        self._retries.update(retries)

    def stored(self) -> int:
        raise InputError(_NOT_KEPT)

    def rows(self, start: int, stop: int) -> Rows:
        raise InputError(_NOT_KEPT)

    @property
    def has_all_values(self) -> bool:
        return self._complete

    def recount(self) -> None:
        rows, engine = Rows.joined([*self._older, *self._latest]), Engine(self._settings)
        later = [request for pull in self._answers for request in self.answered(pull)[1:]]
        engine.learn(self.engine.decisions)
        engine.restore(self.engine.snapshot(), like=self.engine.settings)
        engine.restore_log(None)
        engine.recall(
            rows._replace(pulls=np.where(np.isin(rows.ids, later), SUPERSEDED, rows.pulls))
        )
        engine.cancel()
        self.engine = engine

    def close(self) -> None:
        pass
