"""What every run does, however it calls the user's code: take requests, keep values, and stop."""

from __future__ import annotations

import math
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, TypeVar

import numpy as np

from cpe.core.arguments import checked_count
from cpe.core.arrays import Ints
from cpe.core.errors import InputError, MeasurementError, StorageError
from cpe.core.labels import as_number
from cpe.data.sources import Stream
from cpe.deadlines import Deadline, OutOfTimeError
from cpe.studies.engine.handout import MOST_FAILURES, awaits_the_caller, note_failure
from cpe.studies.engine.leases import FIRST_RETRY, Holder
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import Rows
from cpe.studies.interrupts import DeferInterrupt, deferring_termination
from cpe.studies.result import Result
from cpe.studies.run.measuring import Job, Measurer
from cpe.studies.run.progress import Bar
from cpe.studies.session import Session
from cpe.studies.storage.protocol import LockedError, stop_waiting_when

FUNCTION_PULLS = 10**5
SAMPLER_PULLS = 10**8
"""So that ties end, a run with no limit of any kind stops after this many pulls."""

_SAMPLER_PULLS_AN_ARM = 2000
"""Or after this many for each arm, if that is more."""

TICK = 0.05
"""The seconds between looks at the clock, the bar and other processes."""

_HOLD = 0.25
"""A run takes about this many seconds' worth of requests ahead of its calls."""

_MOST_AHEAD = 256

_GRACE = 1.0
"""The seconds that are left for closing a round, and again for the result, when time is up."""

MOST_RETRIES = 1000

_FIRST_FAILURES = 10
"""A measure is broken if a study's first calls fail so often, or later `MOST_FAILURES` in a row."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
"""The seconds before a call that raised is tried again. They double with each failure."""

_Outcome = TypeVar("_Outcome")


class StudyRun:
    """One call of `Study.run`, which documents the arguments. A driver makes its calls.

    Attributes:
        measurer: The user's code.
        holder: Names this run in its leases.
        uninterrupted: Holds Ctrl-C back while values or requests change hands.
        deadline: When no more calls are begun.
        hold: The seconds for which a request may wait here, while other workers may want it.
        stopped: Whether the run is ending, whatever time and pulls are left.
        interrupted: Whether a signal ends it. A call that then raises may have had the signal too,
            so it has not failed.
        abandoned: Whether it is ending without the calls that are under way.
        losses: How many calls have lost a value, and left that to the study.
    """

    def __init__(
        self,
        session: Session,
        measure: Any,
        pulls: int | None,
        seconds: float | None,
        retries: int,
        progress: bool | None,
    ) -> None:
        for name, limit in (("pulls", pulls), ("seconds", seconds)):
            if limit is not None and not as_number(limit) >= 0:
                raise InputError(f"{name} must be a number of at least 0, or None; got {limit!r}")
        self._retries = checked_count("retries", retries, 0, MOST_RETRIES)
        self._session, self._progress, settings = session, progress, session.settings
        self.measurer = Measurer(measure, session)
        self._durable = session.state.shared
        self._left = math.inf if pulls is None else float(np.floor(pulls))
        ends = session.state.engine.budget is not None or settings.feedback.table_size < math.inf
        if pulls is None and seconds is None and not ends:
            sampled = max(SAMPLER_PULLS, _SAMPLER_PULLS_AN_ARM * len(settings.arms))
            self._left = sampled if self.measurer.samples else FUNCTION_PULLS
        self.deadline = Deadline(seconds)
        self.hold = min(_HOLD, (settings.expire_after or math.inf) / 4)
        self.holder = Holder.here(os.urandom(8).hex())
        self.uninterrupted = DeferInterrupt()
        self.stopped = self.interrupted = self.abandoned = self._planning_cut_short = False
        self._numbers: dict[int, float] = {}
        self._finished: list[tuple[Ints, Any]] = []
        self._flush_at = 0.0
        self.losses = self._failures = 0
        self._no_value_yet = not session.state.engine.pulls_told

    @contextmanager
    def under_way(self, slots: int) -> Iterator[None]:
        """Wrap a driver's work. However that ends, values are kept and requests given back.

        Args:
            slots: How many requests the driver can measure at once.
        """
        self._session.state.slots = slots
        self._bar = Bar(self._session, self._progress)
        with (
            self.uninterrupted.installed(),
            deferring_termination(self._terminate) if self._durable else nullcontext(),
            stop_waiting_when(lambda: self.over or self.uninterrupted.pending),
        ):
            try:
                yield
            finally:
                with self.uninterrupted:
                    self.stopped = True
                    self._bar.close()
                    try:
                        self._flush_or_spill()
                    finally:
                        self._session.release(self.holder)

    def result(self, study: Any) -> Result:
        """Return where the study stands, soon after the deadline at the latest."""
        session = self._session
        with stop_waiting_when(lambda: self.deadline.passed):
            if not self._planning_cut_short:
                with (
                    suppress(OutOfTimeError, LockedError),
                    self._grace().in_force(),
                    session.reading(),
                ):
                    pass  # That closes a complete round.
            session.state.slots = 1
            return session.result(study, self._grace())

    @property
    def over(self) -> bool:
        """Whether no more calls may begin."""
        return self.stopped or self.deadline.passed

    def calls_to_take(self, seconds_each: float) -> int:
        """Return for how many calls to take requests, so that no other worker waits for them."""
        return int(min(max(self.hold / max(seconds_each, 1e-9), 1), _MOST_AHEAD))

    def take(self, most: int) -> Rows | None:
        """Return up to `most` requests, or None if there are none for now."""
        if self.over or not self._left:
            return None
        count = int(min(most, self._left))
        batch = self._planning(lambda: self._session.hand_out(count, self.holder))
        self._left -= batch.size if batch else 0
        return batch if batch and batch.size else None

    def wait_and_take(self, most: int) -> Rows | None:
        """As `take` with no call under way, but wait for other holders. None is the end."""
        self.flush()
        while self._left and not self.over:
            if batch := self.take(most):
                return batch
            if self.over or bool(self._planning(self._is_at_an_end)):
                break
            if self._all_are_out:
                time.sleep(TICK / 5)
        return None

    def give_back(self, unused: int) -> None:
        """With no call under way, let the `unused` requests that are left go out again."""
        self.flush()
        if not self.over:
            with self.uninterrupted, suppress(LockedError), self._session.writing() as state:
                state.leases.release(self.holder)
            self._left += unused

    def simulate(self, stream: Stream) -> None:
        """Draw from a built-in source until the run ends."""
        state = self._session.state
        sweeps = not state.shared and state.engine.feedback.summable
        while not self.over:
            if sweeps and self._left and self._planning(lambda: self._sweep(stream)):
                continue
            # Up to the end of a block, after which sweeping can go on.
            if not (batch := self.wait_and_take(BLOCK - state.leases.cursor % BLOCK)):
                return
            # A source draws by the pull's number, and would lose the same value again.
            drawn = batch._replace(pulls=batch.ids) if state.leases.failed else batch
            with self.uninterrupted:
                self._keep(batch, self.measurer.simulated(drawn))
            self.flush()

    def still_wanted(self, job: Job) -> Job | None:
        """Return a call that is about to begin, less what an edit has made needless meanwhile."""
        engine = self._session.state.engine
        if engine.answer is not None and engine.done:
            self.stopped = True
            return None
        if not (engine.settings.dropped and (gone := engine.is_dropped(job.rows.targets)).any()):
            return job
        self._left += int(gone.sum())
        return None if gone.all() else next(self.measurer.jobs(job.rows.only(~gone)))

    def accept(self, job: Job, answer: Any) -> None:
        """Set a call's good values aside, and then raise for a bad one. Call it `uninterrupted`."""
        if (number := self.measurer.plain_number(job, answer)) is not None:
            self._numbers[job.batch.ids.item(job.places[0])] = number
        if number is not None or self._keep(job.rows, self.measurer.answers(job, answer)):
            self._failures, self._no_value_yet = 0, False
        # Retries of a table's gaps fail one after another, which shows no fault.
        elif (self._no_value_yet or job.rows.ids.min() < FIRST_RETRY) and self._is_broken():
            cause = MeasurementError(f"it gave no value, time after time ({answer!r:.40})")
            raise self.measurer.failure(job, cause)

    def pause_after(self, job: Job, error: BaseException) -> float | None:
        """Record a failed call. Return the seconds before it is tried again, or raise the error.

        It is None if the run goes on, and the study decides what becomes of those requests.
        """
        session, tries_again = self._session, job.failures < self._retries
        goes_on = not (tries_again or session.settings.failures == "unknown" or self._is_broken())
        with self.uninterrupted:
            if goes_on:
                session.tell(job.rows.ids[:0], [], job.rows.ids)
                self.losses += 1
                return None
            with session.writing() as state:
                note_failure(state, job.rows)
        if not tries_again:
            raise self.measurer.failure(job, error)
        pause = min(_FIRST_PAUSE * 2.0**job.failures, _LONGEST_PAUSE)
        return pause * random.SystemRandom().uniform(0.5, 1)

    def flush_if_due(self) -> None:
        """Record the values that are set aside: in a file at once, in memory now and then."""
        if self._durable or time.monotonic() > self._flush_at:
            self.flush()
            self._planning(lambda: None)

    def flush(self) -> None:
        """Record the values that are set aside, unless the file is locked and the run is ending."""
        with self.uninterrupted, suppress(LockedError):
            self._flush()

    def _planning(self, work: Callable[[], _Outcome]) -> _Outcome | None:
        """Do work of our own under the deadline. If that cuts it short, stop and return None."""
        with self.uninterrupted:
            try:
                with self.deadline.in_force():
                    self._bar.refresh()
                    return work()
            except (OutOfTimeError, LockedError):
                if not (self.over or self.uninterrupted.pending):
                    raise
                self.stopped = self._planning_cut_short = True
                return None

    def _sweep(self, stream: Stream) -> bool:
        """Simulate whole blocks for a moment, with no requests. Return whether any could be."""
        pause = time.monotonic() + TICK
        with self._session.writing() as state:
            before = self._left, state.engine.revision, state.leases.cursor
            while time.monotonic() < pause and not (self.over or self.uninterrupted.pending):
                state.close_rounds()
                if not (pulls := state.sweep(stream.draw, self._left)):
                    break
                self._left -= pulls
            return before != (self._left, state.engine.revision, state.leases.cursor)

    def _terminate(self) -> None:
        self.stopped = self.interrupted = True

    def _grace(self) -> Deadline:
        return Deadline(max(self.deadline.left, _GRACE))

    @property
    def _all_are_out(self) -> bool:
        state = self._session.state
        return state.leases.cursor >= state.engine.limit

    def _is_at_an_end(self) -> bool:
        with self._session.reading() as engine:
            if engine.done:
                return True
            waits_for_ever = self._all_are_out and self.deadline.seconds == math.inf
            return waits_for_ever and awaits_the_caller(self._session.state)

    def _is_broken(self) -> bool:
        """Count a call that gave no value, and say whether too many in a row have done that."""
        self._failures += 1
        return self._failures >= (_FIRST_FAILURES if self._no_value_yet else MOST_FAILURES)

    def _keep(self, rows: Rows, answers: Any) -> bool:
        """Set the values aside, and the empty answers too. Return whether there was a value."""
        engine = self._session.state.engine
        rows, error, raw = engine.feedback.admit(engine.log, rows, answers)
        refused = np.isnan(rows.values) & (rows.losses == 0)
        good = rows.only(~refused) if error else rows
        self._finished.append((good.ids, engine.feedback.answers(engine.log, good)))
        if error:
            with suppress(LockedError), self._session.writing() as state:
                state.engine.note_refusals(*raw)
                note_failure(state, rows.only(refused))
            raise error
        self.losses += bool(rows.losses.any())
        return not rows.losses.all()

    def _set_aside(self) -> tuple[Ints, Any]:
        if numbers := self._numbers:
            ids = np.fromiter(numbers, np.int64, len(numbers))
            self._finished.append((ids, np.fromiter(numbers.values(), float, len(numbers))))
            self._numbers = {}
        ids, answers = map(np.concatenate, zip(*self._finished, strict=True))
        return ids, answers

    def _flush(self) -> None:
        if self._numbers or self._finished:
            self._session.tell(*self._set_aside())
            self._finished = []
        self._flush_at = time.monotonic() + TICK

    def _flush_or_spill(self) -> None:
        try:
            self._flush()
        except (StorageError, KeyboardInterrupt) as error:
            ids, answers = (column.tolist() for column in self._set_aside())
            by_arm = not self._session.settings.feedback.single_value
            values = [[*each.values()] if by_arm else each for each in answers]
            safe = self._session.spill.put(self.holder.run, dict(zip(ids, values, strict=True)))
            if not (safe and isinstance(error, LockedError)):
                raise
