"""The loop that asks, measures and tells, here or on an executor."""

from __future__ import annotations

import math
import os
import time
from contextlib import suppress
from typing import Any

import numpy as np

from cpe.arguments import as_numbers
from cpe.arrays import Floats, Ints
from cpe.data.sources import Stream
from cpe.errors import InputError, MeasurementError, StorageError
from cpe.labels import as_number
from cpe.studies.dispatch import requests
from cpe.studies.dispatch.interrupts import Shield
from cpe.studies.dispatch.leases import Holder
from cpe.studies.dispatch.measuring import Job, Measurer, call
from cpe.studies.dispatch.progress import Bar
from cpe.studies.dispatch.session import Session
from cpe.studies.engine.rounds import BLOCK

FUNCTION_PULLS = 10**5
SAMPLER_PULLS = 10**8
"""So that ties end, a run with no limit of any kind stops after this many pulls."""

_TICK = 0.05
"""The seconds between looks at the clock, the bar and other processes."""

_HOLD = 0.25
"""A run takes about this many seconds' worth of a function's requests at a time."""

_CALLS_AT_ONCE = 256
"""The most requests that a run takes for a function, or for an executor of unknown size."""


class Loop:
    """One call of `Study.run`, which documents the arguments."""

    def __init__(
        self, session: Session, measure: Any, pulls: int | None, seconds: float | None
    ) -> None:
        for name, limit in (("pulls", pulls), ("seconds", seconds)):
            if limit is not None and not as_number(limit) >= 0:
                raise InputError(f"{name} must be a number of at least 0, or None; got {limit!r}")
        self._session = session
        self._durable = session.store.path is not None
        self._measurer = Measurer(measure, session.settings)
        self._left = math.inf if pulls is None else float(np.floor(pulls))
        if pulls is None and seconds is None and session.store.engine.budget is None:
            self._left = SAMPLER_PULLS if self._measurer.samples else FUNCTION_PULLS
        self._deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        self._holder = Holder.here(os.urandom(8).hex())
        self._shield = Shield()
        self._finished: list[tuple[list[int] | Ints, list[float] | Floats]] = []

    def run(self, executor: Any, progress: bool | None) -> None:
        """Measure until the study is done or a limit is reached. Finished values are kept."""
        workers = getattr(executor, "_max_workers", _CALLS_AT_ONCE // 2)
        if hasattr(executor, "get_executor"):  # A Dask client.
            workers = max(workers, sum(executor.nthreads().values()))
            executor = executor.get_executor()
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise InputError(
                f"executor must be a concurrent.futures.Executor or a Dask client; got {executor!r}"
            )
        self._bar = Bar(self._session, progress)
        requests.running.add(self._holder.run)
        with self._shield.installed():
            try:
                if self._measurer.stream is not None:
                    self._simulate(self._measurer.stream)
                elif executor is None:
                    self._measure_here()
                else:
                    self._measure_on(executor, window=2 * workers)
            finally:
                with self._shield:
                    self._finish()

    def _finish(self) -> None:
        self._bar.close()
        try:
            self._flush()
            # If this cannot be written, the next ask finds that the run is gone.
            with suppress(StorageError), self._session.writing() as engine:
                engine.desk.release(self._holder)
        finally:
            requests.running.discard(self._holder.run)

    @property
    def _may_go_on(self) -> bool:
        return self._left > 0 and time.monotonic() < self._deadline

    def _take(self, most: int) -> requests.Batch:
        with self._shield:
            self._bar.refresh()
            batch = self._session.hand_out(int(min(most, self._left)), self._holder)
        self._left -= len(batch.ids)
        return batch

    def _next(self, most: int) -> requests.Batch | None:
        """Return requests, after waiting for other holders if need be; None at the end."""
        while self._may_go_on:
            batch = self._take(most)
            if len(batch.ids):
                return batch
            with self._shield, self._session.reading() as engine:
                if engine.done:
                    return None
                others_hold_all = engine.desk.cursor >= engine.limit
            if others_hold_all:
                time.sleep(_TICK / 5)
        return None

    def _simulate(self, stream: Stream) -> None:
        while self._may_go_on:
            if not self._durable and self._sweep(stream):
                continue
            # Up to the end of a block, after which sweeping can go on.
            batch = self._next(BLOCK - self._session.store.engine.desk.cursor % BLOCK)
            if batch is None:
                return
            with self._shield:
                self._keep(batch.ids, batch.arms, self._measurer.draw(batch, stream))
                self._flush()

    def _sweep(self, stream: Stream) -> bool:
        """Simulate whole blocks for a moment, with no requests. Return whether any could be."""
        pause = min(time.monotonic() + _TICK, self._deadline)
        swept = False
        with self._shield:
            with self._session.writing() as engine:
                while time.monotonic() < pause and not self._shield.pending:
                    while engine.due:
                        engine.advance()
                    if not (pulls := engine.sweep(stream.draw, self._left)):
                        break
                    self._left -= pulls
                    swept = True
            self._bar.refresh()
        return swept

    def _measure_here(self) -> None:
        calls = 1
        while (batch := self._next(BLOCK if self._measurer.samples else calls)) is not None:
            began = flushed = time.monotonic()
            for job in self._measurer.jobs(batch):
                try:
                    answer = call(*self._measurer.arguments(job))
                except Exception as error:
                    raise self._measurer.failure(job, error) from error
                with self._shield:
                    self._accept(job, answer)
                    now = time.monotonic()
                    if self._durable or now > flushed + _TICK:
                        self._flush()
                        self._bar.refresh()
                        flushed = now
                if now >= self._deadline:
                    return
            with self._shield:
                self._flush()
            calls = self._share((time.monotonic() - began) / len(batch.ids))

    def _share(self, seconds_each: float) -> int:
        """Return how many requests to take next: few enough that no other worker waits for them."""
        expire_after = self._session.settings.expire_after
        seconds = _HOLD if expire_after is None else min(_HOLD, expire_after / 4)
        return int(np.clip(seconds / max(seconds_each, 1e-9), 1, _CALLS_AT_ONCE))

    def _measure_on(self, executor: Any, window: int) -> None:
        from concurrent.futures import FIRST_COMPLETED, wait

        flying: dict[Any, Job] = {}
        try:
            while True:
                batch = None
                most = BLOCK if self._measurer.samples else window - len(flying)
                if not flying:
                    batch = self._next(most)
                elif len(flying) < window and self._may_go_on:
                    batch = self._take(most)
                for job in () if batch is None else self._measurer.jobs(batch):
                    with self._shield:
                        token = f"{self._holder.run}-{job.ids[0]}"
                        flying[executor.submit(call, *self._measurer.arguments(job), token)] = job
                if not flying or time.monotonic() >= self._deadline:
                    break
                wait(flying, _TICK, FIRST_COMPLETED)
                if error := self._collect(flying):
                    raise error
        finally:
            error = self._land(flying)
        if error:
            raise error

    def _land(self, flying: dict[Any, Job]) -> BaseException | None:
        """Cancel the calls that have not begun, and keep the values of the others as they end."""
        from concurrent.futures import FIRST_COMPLETED, wait

        for future in [future for future in flying if future.cancel()]:
            del flying[future]
        first = self._collect(flying)
        while flying:
            wait(flying, _TICK, FIRST_COMPLETED)
            error = self._collect(flying)
            first = first or error
        return first

    def _collect(self, flying: dict[Any, Job]) -> BaseException | None:
        """Keep the value of every finished call, and return the first error among them."""
        errors: list[BaseException] = []
        with self._shield:
            for future in [future for future in flying if future.done()]:
                job = flying.pop(future)
                try:
                    answer = future.result()
                except BaseException as error:
                    ordinary = isinstance(error, Exception)
                    errors.append(self._measurer.failure(job, error) if ordinary else error)
                    continue
                try:
                    self._accept(job, answer)
                except MeasurementError as error:
                    errors.append(error)
            self._flush()
            self._bar.refresh()
        return errors[0] if errors else None

    def _accept(self, job: Job, answer: Any) -> None:
        if self._measurer.is_plain(job.arm, answer):
            self._finished.append((job.ids, [float(answer)]))
        else:
            answers = self._measurer.answers(job, answer)
            self._keep(np.asarray(job.ids), np.full(len(job.ids), job.arm), answers)

    def _keep(self, ids: Ints, arms: Ints, answers: Any) -> None:
        """Set the good values aside for `_flush`, and then raise for the first bad one."""
        values, error = self._measurer.checked(arms, answers)
        good = ~np.isnan(values)
        self._finished.append((ids[good], values[good]))
        if error:
            with self._session.writing() as engine:
                engine.note_refusals(arms, as_numbers(answers))
            raise error

    def _flush(self) -> None:
        if self._finished:
            ids, values = map(np.concatenate, zip(*self._finished, strict=True))
            self._session.tell(ids, values, values)
            self._finished = []
