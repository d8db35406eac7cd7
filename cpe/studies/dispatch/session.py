"""A study's operations on arrays, each one atomic among threads and processes."""

from __future__ import annotations

import hashlib
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cpe.arguments import as_numbers, listed
from cpe.arrays import Floats, Ints
from cpe.errors import DataWarning, InputError, MeasurementError
from cpe.studies.dispatch import requests
from cpe.studies.dispatch.leases import Holder
from cpe.studies.engine.concerns import concerns
from cpe.studies.engine.machine import Engine
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.storage.memory import Store

_IMPORTED_BEFORE = (
    "This history was skipped, because the study has imported the very same values before. If "
    "they really are new measurements, pass again=True (--again on the command line)."
)


class Session:
    """One process's access to a store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.settings = store.engine.settings
        self._lock = threading.RLock()
        self._warned: set[int] = set()
        self._checked_at = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.store,)

    @contextmanager
    def writing(self) -> Iterator[Engine]:
        """Yield the engine, to change it."""
        with self._lock, self.store.transaction(write=True):
            yield self.store.engine

    @contextmanager
    def reading(self) -> Iterator[Engine]:
        """Yield the engine with nothing due. It only writes if a round has to be closed."""
        with self._lock:
            with self.store.transaction(write=False):
                if not self.store.engine.due:
                    yield self.store.engine
                    return
            with self.writing() as engine:
                self.catch_up()
                yield engine

    def catch_up(self) -> None:
        """Close a complete round, while writing."""
        while self.store.engine.due:
            self.store.advance()

    def hand_out(self, most: int, holder: Holder) -> requests.Batch:
        """Lease up to `most` requests."""
        self.warn_now_and_then()
        with self.writing():
            self.catch_up()
            batch = requests.hand_out(self.store, most, holder)
        if isinstance(batch, MeasurementError):
            raise batch
        return batch

    def tell(self, ids: Ints, values: Floats, given: Any) -> None:
        """Record all the values or none. `given` holds them as the user gave them."""
        with self.writing():
            error = requests.take_values(self.store, ids, values, given)
        if error:
            raise error

    def add_history(self, history: Any, again: bool = False) -> int:
        """Record all the values of a mapping by arm or of a `Replay`, or none. Return how many."""
        arms, values = self._history(history)
        unasked, order = np.zeros(len(arms), np.int64), np.lexsort((values, arms))
        content = np.concatenate([arms[order], values[order] + 0.0]).astype("<f8")
        digest = hashlib.sha256(content.tobytes()).hexdigest()
        with self.writing() as engine:
            if again or digest not in engine.imports or not len(values):
                self.store.append(unasked, arms, values)
                engine.record(unasked, arms, values)
                engine.imports += (digest,)
                return len(values)
        warnings.warn(_IMPORTED_BEFORE, DataWarning, stacklevel=_callers_level())
        return 0

    def rows(self) -> Iterator[tuple[int | None, int, float]]:
        """Return the request, arm and value of every measurement so far, lazily."""
        with self._lock, self.store.transaction(write=False):
            stored = self.store.stored()
        return (row for start in range(0, stored, BLOCK) for row in self._page(start, stored))

    def close(self) -> None:
        """Let go of the file."""
        with self._lock:
            self.store.close()

    def warn(self, found: dict[int, str]) -> None:
        """Warn of each kind of concern once."""
        for kind in sorted(found.keys() - self._warned):
            self._warned.add(kind)
            warnings.warn(found[kind], DataWarning, stacklevel=_callers_level())

    def warn_now_and_then(self) -> None:
        """Check the data each time that the pulls have doubled."""
        engine = self.store.engine
        pulls = engine.inbox.round.first + engine.inbox.told
        if pulls > 2 * self._checked_at + 100:
            self._checked_at = pulls
            with self._lock:
                found = concerns(engine)
            self.warn(found)

    def _page(self, start: int, stored: int) -> list[tuple[int | None, int, float]]:
        with self._lock, self.store.transaction(write=False):
            return self.store.rows(start, min(start + BLOCK, stored))

    def _history(self, history: Any) -> tuple[Ints, Floats]:
        settings = self.settings
        logs = history if hasattr(history, "items") else getattr(history, "values", None)
        if logs is None or not hasattr(logs, "items"):
            raise InputError(
                "history must be a mapping of arms to lists of values, or a cpe.Replay; "
                f"got {type(history).__name__}"
            )
        if logs is not history:
            # A log may cover more than the space, but one that misses it whole is a mistake.
            logs = {arm: log for arm, log in logs.items() if arm in settings.arms.positions} or logs
        arms, values = [np.empty(0, np.int64)], [np.empty(0)]
        for label, log in logs.items():
            arm, log = settings.arms.position(label), listed(label, log)
            arms.append(np.full(len(log), arm))
            values.append(settings.admit(arms[-1], as_numbers(log)))
            for at in np.flatnonzero(np.isnan(values[-1]))[:1].tolist():
                raise MeasurementError(settings.refusal(arm, log[at]), settings.arms[arm])
        return np.concatenate(arms), np.concatenate(values)


def _callers_level() -> int:
    """Return the `stacklevel` of the first frame outside this package."""
    package = str(Path(__file__).parents[1]) + os.sep
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    return level
