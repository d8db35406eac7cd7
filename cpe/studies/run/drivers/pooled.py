"""Keeping many calls in flight. The thread that drives them does all planning and writing."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from typing import NamedTuple

from cpe.core.errors import MeasurementError
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.run.drivers.pools import DEPTH, CallFuture, WorkerPool, broke, broken
from cpe.studies.run.loop import TICK, StudyRun
from cpe.studies.run.measuring import Job


class _Sent(NamedTuple):
    job: Job
    at: float
    ahead: int


class Driver:
    """A run's calls on a pool. A job waits, is in flight, and after a failure may rest."""

    def __init__(self, run: StudyRun, pool: WorkerPool) -> None:
        self._run, self._pool = run, pool
        self._waiting: deque[Job] = deque()
        self._flying: dict[CallFuture, _Sent] = {}
        self._resting: list[tuple[float, Job]] = []
        self._ended: deque[tuple[CallFuture, float]] = deque()
        self._bell = threading.Event()
        self._errors: list[BaseException] = []
        self._until = time.time() + run.deadline.left
        self._sent = 0
        self._seconds_each = math.inf
        self._ask_at = self._look_at = 0.0

    def measure(self) -> None:
        """Measure until the run ends, and then wait for the calls under way."""
        run = self._run
        try:
            while not (run.over or self._errors) and self._fill():
                run.flush_if_due()
                self._collect(min(TICK, run.deadline.left))
        except KeyboardInterrupt:
            run.interrupted = True
            raise
        finally:
            run.stopped = True
            try:
                self._land()
            finally:
                self._pool.close()
                self._collect(0)
        if self._errors:
            raise self._errors[0]

    def _fill(self) -> bool:
        """Send calls until the window is full. Return False if there will be no more."""
        now = time.monotonic()
        if now > self._look_at:
            self._pool.look_at(self._flying)
            self._look_at = now + TICK / 2
        if self._resting:
            self._waiting.extendleft(job for due, job in self._resting if due <= now)
            self._resting = [(due, job) for due, job in self._resting if due > now]
        # A job that rests keeps its place, so that a server that refuses is asked less.
        while (room := self._pool.window - len(self._flying) - len(self._resting)) > 0:
            if self._run.over or not (self._waiting or self._take(room)):
                return bool(self._flying or self._resting)
            if job := self._run.still_wanted(self._waiting.popleft()):
                self._send(job)
        return True

    def _take(self, room: int) -> bool:
        run, measurer = self._run, self._run.measurer
        calls = max(room, run.share(self._seconds_each / self._pool.window))
        most = BLOCK if measurer.samples else measurer.size * calls
        if not (self._flying or self._resting):
            batch, self._ask_at = run.next(most), 0.0
        elif time.monotonic() < self._ask_at:
            return False
        elif not (batch := run.take(most)):  # The round is out, but for what others give back.
            self._ask_at = time.monotonic() + TICK
        self._waiting.extend(measurer.jobs(batch) if batch else ())
        return batch is not None

    def _send(self, job: Job) -> None:
        with self._run.uninterrupted:
            self._sent += 1
            sent = _Sent(job, time.monotonic(), len(self._flying))
            flight = self._pool.submit(job.call, self._until, f"{self._run.holder.run}{self._sent}")
            self._flying[flight] = sent
            flight.add_done_callback(self._ring)

    def _ring(self, flight: CallFuture) -> None:
        """Note a call's end, from any thread. Wake the driver if a worker could run out of work."""
        self._ended.append((flight, time.monotonic()))
        few = self._pool.window // DEPTH**2 if self._pool.queues else 1
        ended = len(self._ended)
        if ended >= min(few, len(self._flying)) or flight.cancelled() or flight.exception():
            self._bell.set()

    def _land(self) -> None:
        """Wait for every call that may have begun: to drop the slow ones would bias the rest."""
        while self._flying and not self._run.abandoned:
            with self._run.uninterrupted:
                for flight in self._pool.recall(list(self._flying)):
                    del self._flying[flight]
            self._collect(TICK if self._flying else 0)
            try:
                self._run.flush()
            except Exception as error:  # The values stay set aside, and the others are still due.
                self._errors.append(error)

    def _collect(self, timeout: float) -> None:
        """Wait for a call to end, and deal with all that have."""
        self._bell.wait(timeout)
        self._bell.clear()
        with self._run.uninterrupted:
            while self._ended:
                flight, at = self._ended.popleft()
                if sent := self._flying.pop(flight, None):
                    try:
                        self._receive(flight, sent, at)
                    except MeasurementError as error:
                        self._errors.append(error)
            if self._flying and self._pool.closed:
                self._flying.clear()
                self._errors.append(broken(None))

    def _receive(self, flight: CallFuture, sent: _Sent, at: float) -> None:
        job = sent.job
        if broke(flight):
            return self._errors.append(broken(None if flight.cancelled() else flight.exception()))
        try:
            outcome = flight.result()
        except Exception as error:
            if self._run.interrupted or (pause := self._run.pause_after(job, error)) is None:
                return None
            return self._resting.append((at + pause, job._replace(failures=job.failures + 1)))
        except BaseException as error:
            return self._errors.append(error)
        if outcome is None:  # It was too late to begin, unless that worker's clock is ahead.
            self._until = self._until if self._run.over else math.inf
            return self._waiting.appendleft(job)
        self._seconds_each = outcome.seconds
        self._pool.note(sent.ahead, at - sent.at - outcome.seconds, outcome.seconds)
        return self._run.accept(job, outcome.answer)
