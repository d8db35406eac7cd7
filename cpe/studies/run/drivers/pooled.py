"""Keeping many calls in flight. The thread that drives them does all planning and writing."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from typing import NamedTuple

from cpe.core.errors import MeasurementError
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.run.drivers.pools import DEPTH, CallFuture, WorkerPool, ended_by_pool, pool_error
from cpe.studies.run.loop import TICK, StudyRun
from cpe.studies.run.measuring import Job


class _Sent(NamedTuple):
    job: Job
    at: float
    ahead: int


class Driver:
    """A run's calls on a pool. A job waits, is in flight, or pauses before a retry."""

    def __init__(self, run: StudyRun, pool: WorkerPool) -> None:
        self._run, self._pool = run, pool
        self._waiting: deque[Job] = deque()
        self._in_flight: dict[CallFuture, _Sent] = {}
        self._paused: list[tuple[float, Job]] = []
        self._ended: deque[tuple[CallFuture, float]] = deque()
        self._wake_up = threading.Event()
        self._errors: list[BaseException] = []
        self._until = time.time() + run.deadline.left
        self._sent = 0
        self._seconds_each = math.inf
        self._ask_at = self._observe_at = 0.0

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
                self._wait_for_calls()
            finally:
                self._pool.close()
                self._collect(0)
        if self._errors:
            raise self._errors[0]

    def _fill(self) -> bool:
        """Send calls until the window is full. Return False if there will be no more."""
        now = time.monotonic()
        if now > self._observe_at:
            self._pool.observe_running(self._in_flight)
            self._observe_at = now + TICK / 2
        if self._paused:
            self._waiting.extendleft(job for due, job in self._paused if due <= now)
            self._paused = [(due, job) for due, job in self._paused if due > now]
        # A paused job counts toward the window, so that a failing server gets fewer calls.
        while (room := self._pool.window - len(self._in_flight) - len(self._paused)) > 0:
            if self._run.over or not (self._waiting or self._take(room)):
                return bool(self._in_flight or self._paused)
            if job := self._run.still_wanted(self._waiting.popleft()):
                self._send(job)
        return True

    def _take(self, room: int) -> bool:
        run, measurer = self._run, self._run.measurer
        calls = max(room, run.calls_to_take(self._seconds_each / self._pool.window))
        most = BLOCK if measurer.samples else measurer.size * calls
        if not (self._in_flight or self._paused):
            batch, self._ask_at = run.wait_and_take(most), 0.0
        elif time.monotonic() < self._ask_at:
            return False
        elif not (batch := run.take(most)):  # Others hold the rest of the round.
            self._ask_at = time.monotonic() + TICK
        self._waiting.extend(measurer.jobs(batch) if batch else ())
        return batch is not None

    def _send(self, job: Job) -> None:
        with self._run.uninterrupted:
            self._sent += 1
            sent = _Sent(job, time.monotonic(), len(self._in_flight))
            future = self._pool.submit(job.call, self._until, f"{self._run.holder.run}{self._sent}")
            self._in_flight[future] = sent
            future.add_done_callback(self._on_done)

    def _on_done(self, future: CallFuture) -> None:
        """Note a call's end, from any thread. Wake the driver if a worker could run out of work."""
        self._ended.append((future, time.monotonic()))
        few = self._pool.window // DEPTH**2 if self._pool.queues else 1
        ended = len(self._ended)
        if ended >= min(few, len(self._in_flight)) or future.cancelled() or future.exception():
            self._wake_up.set()

    def _wait_for_calls(self) -> None:
        """Wait for every call that may have begun: to drop the slow ones would bias the rest."""
        while self._in_flight and not self._run.abandoned:
            with self._run.uninterrupted:
                for future in self._pool.cancel_unstarted(list(self._in_flight)):
                    del self._in_flight[future]
            self._collect(TICK if self._in_flight else 0)
            try:
                self._run.flush()
            except Exception as error:  # The values stay set aside, and the others are still due.
                self._errors.append(error)

    def _collect(self, timeout: float) -> None:
        """Wait for a call to end, and deal with all that have."""
        self._wake_up.wait(timeout)
        self._wake_up.clear()
        with self._run.uninterrupted:
            while self._ended:
                future, at = self._ended.popleft()
                if sent := self._in_flight.pop(future, None):
                    try:
                        self._receive(future, sent, at)
                    except MeasurementError as error:
                        self._errors.append(error)
            if self._in_flight and self._pool.closed:
                self._in_flight.clear()
                self._errors.append(pool_error(None))

    def _receive(self, future: CallFuture, sent: _Sent, at: float) -> None:
        job, run = sent.job, self._run
        if ended_by_pool(future):
            self._errors.append(pool_error(None if future.cancelled() else future.exception()))
            return
        try:
            outcome = future.result()
        except Exception as error:
            if not run.interrupted and (pause := run.pause_after(job, error)) is not None:
                self._paused.append((at + pause, job._replace(failures=job.failures + 1)))
            return
        except BaseException as error:
            self._errors.append(error)
            return
        if outcome is None:  # It was too late to begin, unless that worker's clock is ahead.
            self._until = self._until if run.over else math.inf
            self._waiting.appendleft(job)
            return
        self._seconds_each = outcome.seconds
        self._pool.observe_finished(sent.ahead, at - sent.at - outcome.seconds, outcome.seconds)
        run.accept(job, outcome.answer)
