"""Choosing how a run calls the user's code, and the plainest way: one call after another."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from cpe.core.arguments import checked_count
from cpe.core.errors import InputError
from cpe.studies.engine.rounds import BLOCK
from cpe.studies.run.calls import shared_loop
from cpe.studies.run.loop import TICK, StudyRun
from cpe.studies.run.measuring import Job

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MOST_IN_FLIGHT = 10_000


def drive(
    run: StudyRun, executor: Any, concurrency: int | None, loop: AbstractEventLoop | None = None
) -> None:
    """Measure until the run ends. Coroutines go on `loop`, which must be in another thread."""
    if concurrency is not None:
        concurrency = checked_count("concurrency", concurrency, 1, MOST_IN_FLIGHT)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client; got {executor!r}. "
            "For a number of calls at a time, pass concurrency="
        )
    # The standard library's pools have no public way to tell their size.
    measurer, workers = run.measurer, concurrency or getattr(executor, "_max_workers", None) or 1
    with run.under_way(1 if measurer.samples else workers * measurer.size):
        if measurer.stream is not None:
            run.simulate(measurer.stream)
        elif executor is None and workers == 1 and not measurer.awaits:
            _serially(run, loop)
        else:
            from cpe.studies.run.drivers.pooled import Driver
            from cpe.studies.run.drivers.pools import ThreadPool, UnsizedPool, WorkerPool

            pool: WorkerPool
            if executor is None and measurer.awaits:
                from cpe.studies.run.drivers.awaiting import Coroutines

                pool = Coroutines(loop or shared_loop(), workers)
            elif executor is None:
                pool = ThreadPool(workers, loop)
            elif concurrency:
                pool = WorkerPool(executor, concurrency)
            else:
                pool = UnsizedPool(executor, run.hold)
            Driver(run, pool).measure()


def _serially(run: StudyRun, loop: AbstractEventLoop | None) -> None:
    """Make the calls that taking one call's requests at a time would, whatever the clock says."""
    measurer = run.measurer
    most = BLOCK if measurer.samples else measurer.size
    takes_ahead = not (measurer.samples or measurer.batched)  # Their calls are cut by arm.
    while batch := run.wait_and_take(most):
        began, losses = time.monotonic(), run.losses
        for calls, job in enumerate(measurer.jobs(batch), 1):
            if run.over:
                return
            _call(run, job, loop)
            run.flush_if_due()
            if takes_ahead and run.losses > losses and calls < batch.size:
                run.give_back(batch.size - calls)  # The reissue comes before them.
                break
        if takes_ahead:
            most = run.calls_to_take((time.monotonic() - began) / calls)


def _call(run: StudyRun, job: Job, loop: AbstractEventLoop | None) -> None:
    while wanted := run.still_wanted(job):
        job = wanted
        try:
            answer = job.call.answer(loop)
        except Exception as error:
            if run.interrupted or (pause := run.pause_after(job, error)) is None:
                break
            due = time.monotonic() + pause
        else:
            with run.uninterrupted:
                return run.accept(job, answer)
        job = job._replace(failures=job.failures + 1)
        while not run.over and (pause := due - time.monotonic()) > 0:
            time.sleep(min(pause, TICK))
        if run.over:
            break
    return None
