"""A study's operations on arrays, each one atomic among threads and processes."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import DataWarning, InputError, MeasurementError, StorageError
from cpe.core.labels import as_number
from cpe.deadlines import Deadline
from cpe.studies.engine import answers, handout
from cpe.studies.engine.concerns import capped_shares, concerns
from cpe.studies.engine.engine import Engine
from cpe.studies.engine.leases import Holder
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import Rows
from cpe.studies.feedback import Measurement
from cpe.studies.history import importing
from cpe.studies.history.studies import EarlierStudy
from cpe.studies.interrupts import DeferInterrupt
from cpe.studies.result import Result
from cpe.studies.result.reporting import report
from cpe.studies.settings import Settings
from cpe.studies.state import State
from cpe.studies.storage.protocol import ReadOnlyError, stop_waiting_when
from cpe.studies.storage.spill import Spill

_HAS_A_VALUE = (
    "Request {0} has a value, so it cannot fail, and the value stays. If it is wrong, call "
    "study.correct({0}, value), or cpe study correct on the command line."
)
_NOT_KEPT = (
    "a study in memory keeps running statistics only; pass path= to keep every measurement, "
    "or see result().to_frame() for each arm's count and mean"
)


class Session:
    """One process's access to a study.

    Attributes:
        state: The study. It is current inside `reading` and `writing`.
        spill: Values that the store could not take. The next write takes them in.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self.spill = Spill(state.store.path)
        self._ended: set[Holder] = set()
        self._lock = threading.RLock()
        self._warned: set[str] = set()
        self._checked_at = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.state,)

    @property
    def settings(self) -> Settings:
        """The settings, as they were at the last transaction."""
        return self.state.engine.settings

    @contextmanager
    def writing(self) -> Iterator[State]:
        """Yield the state, to change it."""
        with self._lock:
            ended, state = set(self._ended), self.state
            with state.transaction(write=True):
                spilled = self.spill.waiting()
                for run, values in spilled.items():
                    self._take_in(run, values)
                for holder in ended:
                    state.leases.release(holder)
                yield state
            for run in spilled:
                self.spill.clear(run)
            for holder in ended:
                state.store.end_run(holder)
            self._ended -= ended

    @contextmanager
    def editing(self) -> Iterator[State]:
        """As `writing`, but the block is undone if anything ends it, in memory too."""
        with self.writing() as state, state.all_or_nothing():
            yield state

    @contextmanager
    def reading(self, close_round: bool = True) -> Iterator[Engine]:
        """Yield the engine, by default with nothing due. It only writes to close a round."""
        with self._lock:
            if close_round:
                self._take_in_spilled()
            with self.state.transaction(write=False):
                if not (close_round and self.state.engine.due):
                    yield self.state.engine
                    return
            with suppress(ReadOnlyError), self.writing():
                self.state.close_rounds()
            with self.state.transaction(write=False):
                while self.state.engine.due:
                    self.state.preview()
                yield self.state.engine

    def result(self, study: Any, deadline: Deadline | None = None) -> Result:
        """Return where things stand. With a deadline, a complete round is left as it is."""
        with self.reading(deadline is None) as engine, (deadline or Deadline(None)).in_force():
            found = concerns(engine)
            result = report(engine, study, found, capped_shares(self.state))
        self._warn_once(found)
        return result

    def hand_out(self, most: int, holder: Holder, arms: Mask | None = None) -> Rows:
        """Lease up to `most` requests, only for `arms` if they are given."""
        self.settings.feedback.require_labels()
        self._warn_now_and_then()
        with self.writing():
            self.state.close_rounds()
            if holder.run:
                self.state.store.start_run(holder)
            rows = handout.hand_out(self.state, most, holder, arms)
        if isinstance(rows, MeasurementError):
            raise rows
        return rows

    def release(self, holder: Holder) -> None:
        """Let a finished run's requests go out again. If that cannot be written, it is later."""
        self._ended.add(holder)
        with suppress(StorageError), self.writing():
            pass
        if holder.run not in self.spill.in_memory:
            self.state.store.end_run(holder)

    def tell(self, ids: Ints, values: Any, failed: Ints | None = None) -> None:
        """Record all the values, and reissue the `failed` requests, or do none of it."""
        deferral = DeferInterrupt()
        # To copy the engine for `editing` would cost far more than a tell.
        with nullcontext() if self.state.shared else deferral.installed(), deferral, self.writing():
            if len(ids) == 1 and failed is None and self._told_one_number(ids, values[0]):
                return
            lost = None if failed is None else handout.resolve(self.state, failed)
            error = answers.take_values(self.state, ids, values) if len(ids) else None
            told = () if error or lost is None else handout.fail(self.state, lost)
        if error:
            raise error
        for request in told[:1]:
            _warn(_HAS_A_VALUE.format(request))

    def add_history(self, history: Any, again: bool = False, random: bool = False) -> int:
        """Record all of a history, or none. Return how many values that is."""
        with self.editing() as state:
            return importing.take_history(state, history, again, random, _warn)

    def as_history(self) -> EarlierStudy:
        """Return this study's values, to export them or for another study to import."""
        if not self.state.store.has_all_values:
            raise InputError(_NOT_KEPT)
        self._take_in_spilled()
        with self.reading(close_round=False) as engine:
            return EarlierStudy(engine, self.state.traced_rows())

    def measurements(self) -> Iterator[Measurement]:
        """Return every measurement so far, lazily."""
        self.require_a_file()
        self._take_in_spilled()
        with self.reading(close_round=False):
            stored = self.state.store.count()
        pages = (self._page(start, min(start + BLOCK, stored)) for start in range(0, stored, BLOCK))
        return chain.from_iterable(pages)

    def require_a_file(self) -> None:
        """Refuse a study in memory, which may forget values at any time."""
        if not self.state.shared:
            raise InputError(_NOT_KEPT)

    def close(self) -> None:
        """Let go of the file."""
        with self._lock:
            if self.spill.in_memory:
                self._take_in_spilled()
            self.state.store.close()

    def _warn_once(self, found: dict[str, str]) -> None:
        """Warn of each kind of concern once."""
        for kind in sorted(found.keys() - self._warned):
            self._warned.add(kind)
            _warn(found[kind])

    def _warn_now_and_then(self) -> None:
        """Check the data each time that the pulls have doubled."""
        engine = self.state.engine
        if (pulls := engine.pulls_told + 1) > 2 * self._checked_at + 100:
            self._checked_at = pulls
            with self._lock:
                found = concerns(engine)
            self._warn_once(found)

    def _told_one_number(self, ids: Ints, answer: Any) -> bool:
        """Take a good number for a first request that lacks one: `take_values`, but quicker."""
        state, engine = self.state, self.state.engine
        settings, plan = engine.settings, engine.open_round.plan
        if not 0 <= ids.item() - plan.first < state.leases.cursor:
            return False
        row = plan.requests(ids - plan.first)
        low, high = settings.feedback.plain_range(row.targets.item())
        row.values[0] = number = as_number(answer)
        if state.leases.failed or not (low <= number <= high and engine.open_round.lacks(ids)[0]):
            return False
        state.keep(row)
        return True

    def _take_in(self, run: str, values: dict[int, Any]) -> None:
        """Record spilled values, unless they are in already or of an earlier study of this name."""
        state = self.state
        runs = {lease.holder.run for lease in state.leases.items if lease.holder}
        if run in runs or run in self.spill.in_memory:
            rows = handout.resolve(state, np.array(list(values), np.int64))
            feedback = state.engine.feedback
            subjects = feedback.subjects(state.engine.log, rows)
            given = [
                dict(zip(feedback.arms_of(subject), value, strict=True))
                if isinstance(value, list)
                else value
                for subject, value in zip(subjects, values.values(), strict=True)
            ]
            answers.take_values(state, rows.ids, given)

    def _take_in_spilled(self) -> None:
        """Write the spilled values, unless a reader would have to wait for that."""
        if self.spill.waiting():
            with suppress(StorageError), stop_waiting_when(lambda: True), self.writing():
                pass

    def _page(self, start: int, stop: int) -> list[Measurement]:
        with self.reading(close_round=False) as engine:
            return engine.feedback.measurements(engine.log, self.state.rows(start, stop))


def _warn(message: str) -> None:
    """Warn at the first frame outside this package."""
    package = str(Path(__file__).parents[1]) + os.sep
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)
