"""The store in memory."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Mapping

import numpy as np

from cpe.core.arrays import Ints
from cpe.studies.engine.leases import Retry
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.storage.protocol import Store

MOST_KEPT = 1 << 16
"""A study of single arms keeps about this many of its latest values."""

_KEPT_AFTER_A_LOSS = 1 << 21
"""Or this many once a value was lost, so that they can be counted again under other `failures`."""

_PIECES = 64


class MemoryStore(Store):
    """Keeps values to check repeats and to count again. One that `forgets` keeps the latest.

    History is never forgotten, since a later import is compared with it.
    """

    def __init__(self, forgets: bool) -> None:
        self._forgets = forgets
        self._retries: dict[int, Retry] = {}
        self._answers: dict[int, dict[int, Rows]] = {}
        self._history: list[Rows] = []
        self._older: deque[Rows] = deque()
        self._latest: list[Rows] = []
        self._kept, self._most = 0, MOST_KEPT

    def __copy__(self) -> MemoryStore:
        """Return a store that later changes do not reach. Rows are never changed in place."""
        twin = MemoryStore(self._forgets)
        vars(twin).update({name: copy.copy(part) for name, part in vars(self).items()})
        twin._answers = {pull: dict(rows) for pull, rows in self._answers.items()}
        return twin

    def append(self, rows: Rows) -> None:
        self._latest.append(rows)
        self._kept += rows.size
        if rows.lost is not None:
            self._most = _KEPT_AFTER_A_LOSS
        if self._retries:
            for at, request in enumerate(rows.ids.tolist()):
                if retry := self._retries.get(request):
                    self._answers.setdefault(retry.pull, {})[request] = rows.only([at])
        if len(self._latest) >= _PIECES or rows.size > _PIECES**2:
            self._older.append(Rows.joined(self._latest))
            self._latest = []
            while self._forgets and self._kept - self._older[0].size >= self._most:
                oldest = self._older.popleft()
                self._kept -= oldest.size
                if (history := oldest.only(oldest.pulls == IMPORTED)).size:
                    self._history.append(history)
                self.has_all_values = False

    def overwrite(self, row: Rows) -> None:
        def corrected(rows: Rows) -> Rows:
            for at in np.flatnonzero(rows.ids == row.ids[0]).tolist():
                return Rows.joined([rows.only(slice(at)), row, rows.only(slice(at + 1, None))])
            return rows

        self._older = deque(map(corrected, self._older))
        self._latest = list(map(corrected, self._latest))
        answers = self._answers.get(int(row.pulls[0]), {})
        answers.update({request: corrected(rows) for request, rows in answers.items()})

    def count(self) -> int:
        return self._kept + sum(rows.size for rows in self._history)

    def rows(self, start: int, stop: int) -> Rows:
        return Rows.joined([*self._history, *self._older, *self._latest]).only(
            np.arange(start, stop)
        )

    def told(self, requests: Ints) -> Rows:
        if not len(requests):
            return Rows.joined([])
        found = [self._retries[id] for id in requests.tolist() if id in self._retries]
        reissued = [row for retry in found for row in self._answers.get(retry.pull, {}).values()]
        rows = Rows.joined([*reissued, *self._older, *self._latest])
        rows = rows.only(np.isin(rows.ids, requests))
        return rows.only(np.unique(rows.ids, return_index=True)[1])

    def answered(self, pull: int | None = None) -> list[tuple[int, int]]:
        pulls = self._answers if pull is None else [pull]
        return sorted((each, request) for each in pulls for request in self._answers.get(each, ()))

    def retries(self, requests: Ints) -> Mapping[int, Retry]:
        return self._retries

    def add_retries(self, retries: Mapping[int, Retry]) -> None:
        self._retries.update(retries)
