"""A study's operations on arrays, each one atomic among threads and processes."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import DataWarning, MeasurementError, StorageError
from cpe.core.labels import as_number
from cpe.deadlines import Deadline
from cpe.studies.engine import answers, handout
from cpe.studies.engine.concerns import concerns
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Holder
from cpe.studies.engine.requests import Measurement, as_measurements, require_cases
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import Rows
from cpe.studies.history import importing
from cpe.studies.result import Result
from cpe.studies.result.reporting import report
from cpe.studies.settings import Settings
from cpe.studies.storage.lock_timeout import hurried_once
from cpe.studies.storage.protocol import ReadOnlyError, Store
from cpe.studies.storage.spill import Parking

_HAS_A_VALUE = (
    "Request {0} has a value, so it cannot fail, and the value stays. If it is wrong, call "
    "study.correct({0}, value), or cpe study correct on the command line."
)
_PARKED = (
    "The study's file cannot be written, so finished values wait in {1} ({0:,} in all). Keep "
    "that folder beside the file: the next use of the study takes them in."
)


class Session:
    """One process's access to a store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._parking = store.path and Parking(store.path)
        self._ended: set[Holder] = set()
        self._lock = threading.RLock()
        self._warned: set[str] = set()
        self._checked_at = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.store,)

    @property
    def settings(self) -> Settings:
        """The settings, as they were at the last transaction."""
        return self.store.engine.settings

    @contextmanager
    def writing(self) -> Iterator[Engine]:
        """Yield the engine, to change it."""
        with self._lock:
            ended, parked = set(self._ended), []
            with self.store.transaction(write=True):
                if self._parking and (parked := self._parking.files()):
                    self._parking.take_in(self.store, parked)
                for holder in ended:
                    self.store.leases.release(holder)
                yield self.store.engine
            self._ended -= ended
            if self._parking:
                self._parking.clear(parked)

    @contextmanager
    def reading(self, close_round: bool = True) -> Iterator[Engine]:
        """Yield the engine, by default with nothing due. It only writes to close a round."""
        with self._lock:
            if close_round:
                self._take_in_parked()
            with self.store.transaction(write=False):
                if not (close_round and self.store.engine.due):
                    yield self.store.engine
                    return
            with suppress(ReadOnlyError), self.writing():
                self.catch_up()
            with self.store.transaction(write=False):
                while self.store.engine.due:
                    self.store.preview()
                yield self.store.engine

    def settle(self) -> None:
        """Close a complete round."""
        with self.reading():
            pass

    def result(self, study: Any, deadline: Deadline | None = None) -> Result:
        """Return where things stand. With a deadline, a complete round is left as it is."""
        with self.reading(deadline is None) as engine, (deadline or Deadline(None)).in_force():
            found = concerns(engine)
            result = report(engine, study, found)
        self.warn(found)
        return result

    def catch_up(self) -> None:
        """Close a complete round, while writing."""
        while self.store.engine.due:
            self.store.advance()

    def hand_out(self, most: int, holder: Holder, arms: Mask | None = None) -> Rows:
        """Lease up to `most` requests, only for `arms` if they are given."""
        require_cases(self.store.engine)
        self.warn_now_and_then()
        with self.writing():
            self.catch_up()
            rows = handout.hand_out(self.store, most, holder, arms)
        if isinstance(rows, MeasurementError):
            raise rows
        return rows

    def release(self, holder: Holder) -> None:
        """Let a finished run's requests go out again. If that cannot be written, it is later."""
        self._ended.add(holder)
        with suppress(StorageError), self.writing():
            pass

    def park(self, holder: Holder, ids: Ints, values: Any) -> bool:
        """Put values beside a file that cannot take them. Return whether that could be done."""
        if not self._parking:
            return False
        try:
            self._parking.put(holder, ids, values.tolist())
        except OSError:
            return False
        import logging

        logging.getLogger("cpe").warning(_PARKED.format(len(ids), self._parking.folder))
        return True

    def tell(self, ids: Ints, values: Any, failed: Ints | None = None) -> None:
        """Record all the values, and reissue the `failed` requests, or do none of it."""
        with self.writing():
            if len(ids) == 1 and failed is None and self._took_plainly(ids, values[0]):
                return
            lost = None if failed is None else handout.resolve(self.store, failed)
            error = answers.take_values(self.store, ids, values) if len(ids) else None
            told = () if error or lost is None else handout.fail(self.store, lost)
        if error:
            raise error
        for request in told[:1]:
            _warn(_HAS_A_VALUE.format(request))

    def add_history(self, history: Any, again: bool = False, random: bool = False) -> int:
        """Record all of a history, or none. Return how many values that is."""
        with self.writing():
            return importing.take_history(self.store, history, again, random, _warn)

    def add_study(self, other: Session, again: bool) -> int:
        """Record the values of another study, as far as they fit. Return how many that is."""
        old, rows = other.in_order()
        assert other.store.path, "only a file has every value"
        with self.writing():
            return importing.take_study(self.store, old, rows, other.store.path, again, _warn)

    def drop(self, arms: Ints) -> None:
        """Go on without some arms. The values of their requests that are out are still kept."""
        with self.writing() as engine:
            out = handout.pending(self.store)
            engine.drop(arms)
            handout.remember(self.store, out.only(~engine.open_round.lacks(out.pulls)))

    def measurements(self) -> Iterator[Measurement]:
        """Return every measurement so far, lazily."""
        self._take_in_parked()
        with self._lock, self.store.transaction(write=False):
            stored = self.store.stored()
        pages = (self._page(start, min(start + BLOCK, stored)) for start in range(0, stored, BLOCK))
        return chain.from_iterable(pages)

    def in_order(self) -> tuple[Engine, Rows]:
        """Return the engine and every value: history first, and then in the order of the pulls."""
        self._take_in_parked()
        with self._lock, self.store.transaction(write=False):
            rows = self.store.rows(0, self.store.stored())
            return self.store.engine, rows.only(np.lexsort((rows.ids, rows.pulls)))

    def close(self) -> None:
        """Let go of the file."""
        with self._lock:
            self.store.close()

    def warn(self, found: dict[str, str]) -> None:
        """Warn of each kind of concern once."""
        for kind in sorted(found.keys() - self._warned):
            self._warned.add(kind)
            _warn(found[kind])

    def warn_now_and_then(self) -> None:
        """Check the data each time that the pulls have doubled."""
        engine = self.store.engine
        pulls = engine.open_round.plan.first + engine.open_round.told
        if pulls > 2 * self._checked_at + 100:
            self._checked_at = pulls
            with self._lock:
                found = concerns(engine)
            self.warn(found)

    def _took_plainly(self, ids: Ints, answer: Any) -> bool:
        """Take a good number for a first request that lacks one: `take_values`, but quicker."""
        store, engine = self.store, self.store.engine
        settings, plan = engine.settings, engine.open_round.plan
        if settings.whole or not 0 <= ids.item() - plan.first < store.leases.cursor:
            return False
        row = plan.requests(ids - plan.first)
        low, high = settings.plain_range(row.targets.item())
        row.values[0] = number = as_number(answer)
        if not (low <= number <= high and engine.open_round.lacks(ids).item()):
            return False
        store.append(row)
        engine.record(row)
        return True

    def _take_in_parked(self) -> None:
        """Write the values that wait beside the file, unless a reader would have to wait too."""
        if self._parking and self._parking.files():
            with suppress(StorageError), hurried_once(lambda: True), self.writing():
                pass

    def _page(self, start: int, stop: int) -> list[Measurement]:
        with self._lock, self.store.transaction(write=False):
            return as_measurements(self.store.engine, self.store.rows(start, stop))


def _warn(message: str) -> None:
    """Warn at the first frame outside this package."""
    package = str(Path(__file__).parents[2]) + os.sep
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)
