"""The loop that asks, measures and tells, here or on an executor."""

from __future__ import annotations

import math
import os
import time
from typing import Any

import numpy as np

from cpe.arrays import Ints
from cpe.data.sources import Stream
from cpe.errors import InputError, MeasurementError
from cpe.labels import as_number
from cpe.studies.dispatch.admitting import admit
from cpe.studies.dispatch.interrupts import Shield
from cpe.studies.dispatch.leases import Holder
from cpe.studies.dispatch.measuring import Job, Measurer, call
from cpe.studies.dispatch.progress import Bar
from cpe.studies.dispatch.requests import awaits_the_caller
from cpe.studies.dispatch.session import Session
from cpe.studies.dispatch.simulating import Simulation
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.engine.rows import Rows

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
        self._measurer = Measurer(measure, session)
        self._left = math.inf if pulls is None else float(np.floor(pulls))
        lists = session.settings.lists
        ends = session.store.engine.budget is not None or (lists and lists.sizes.max() < math.inf)
        if pulls is None and seconds is None and not ends:
            self._left = SAMPLER_PULLS if self._measurer.samples else FUNCTION_PULLS
        self._deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        self._holder = Holder.here(os.urandom(8).hex())
        self._shield = Shield()
        self._finished: list[tuple[Ints, Any]] = []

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
        with self._shield.installed():
            try:
                if self._measurer.simulation is not None:
                    self._simulate(self._measurer.simulation)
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
        finally:
            self._session.release(self._holder)

    @property
    def _may_go_on(self) -> bool:
        return self._left > 0 and time.monotonic() < self._deadline

    def _take(self, most: int) -> Rows:
        with self._shield:
            self._bar.refresh()
            batch = self._session.hand_out(int(min(most, self._left)), self._holder)
        self._left -= len(batch.ids)
        return batch

    def _next(self, most: int) -> Rows | None:
        """Return requests, after waiting for other holders if need be; None at the end."""
        while self._may_go_on:
            batch = self._take(most)
            if len(batch.ids):
                return batch
            with self._shield, self._session.reading() as engine:
                if engine.done:
                    return None
                store = self._session.store
                others_hold_all = store.leases.cursor >= engine.limit
                if others_hold_all and self._deadline == math.inf and awaits_the_caller(store):
                    return None
            if others_hold_all:
                time.sleep(_TICK / 5)
        return None

    def _simulate(self, simulation: Simulation) -> None:
        while self._may_go_on:
            single = self._session.settings.feedback == "arm"
            if single and not self._durable and self._sweep(simulation.stream):
                continue
            # Up to the end of a block, after which sweeping can go on.
            batch = self._next(BLOCK - self._session.store.leases.cursor % BLOCK)
            if batch is None:
                return
            with self._shield:
                self._keep(batch, simulation.answers(self._session.store.engine, batch))
                self._flush()

    def _sweep(self, stream: Stream) -> bool:
        """Simulate whole blocks for a moment, with no requests. Return whether any could be."""
        pause = min(time.monotonic() + _TICK, self._deadline)
        swept = False
        with self._shield:
            with self._session.writing():
                while time.monotonic() < pause and not self._shield.pending:
                    self._session.catch_up()
                    if not (pulls := self._session.store.sweep(stream.draw, self._left)):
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
                    answer = call(*self._arguments(job))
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
                        token = f"{self._holder.run}-{job.batch.ids[job.places[0]]}"
                        flying[executor.submit(call, *self._arguments(job), token)] = job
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

    def _arguments(self, job: Job) -> tuple[Any, ...]:
        return self._measurer.measure, self._measurer.samples, job.arguments, job.seed

    def _accept(self, job: Job, answer: Any) -> None:
        if self._measurer.is_plain(job, answer):
            self._finished.append((job.batch.ids[job.places], [float(answer)]))
        else:
            self._keep(job.rows, self._measurer.answers(job, answer))

    def _keep(self, rows: Rows, answers: Any) -> None:
        """Set the good values aside for `_flush`, and then raise for the first bad one."""
        rows, error, raw = admit(self._session.store.engine, rows, answers)
        good = np.flatnonzero(~np.isnan(rows.values))
        kept = rows.values[good] if rows.parts is None else np.array([answers[at] for at in good])
        self._finished.append((rows.ids[good], kept))
        if error:
            with self._session.writing() as engine:
                engine.note_refusals(*raw)
            raise error

    def _flush(self) -> None:
        if self._finished:
            ids, answers = map(np.concatenate, zip(*self._finished, strict=True))
            self._session.tell(ids, answers)
            self._finished = []
