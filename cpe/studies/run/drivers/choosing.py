"""Choosing how a run calls the user's code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cpe.core.arguments import checked_count
from cpe.core.errors import InputError
from cpe.studies.run.calls import shared_loop
from cpe.studies.run.drivers import serial
from cpe.studies.run.loop import StudyRun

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
    workers = concurrency or getattr(executor, "_max_workers", None) or 1
    with run.under_way(1 if run.measurer.samples else workers * run.measurer.size):
        if run.measurer.simulation is not None:
            return serial.simulate(run, run.measurer.simulation.stream)
        if executor is None and concurrency in (None, 1) and not run.measurer.awaits:
            return serial.measure(run, loop)
        from cpe.studies.run.drivers.pooled import Driver
        from cpe.studies.run.drivers.pools import ThreadPool, UnsizedPool, WorkerPool

        if executor is not None:
            pool = (
                WorkerPool(executor, concurrency)
                if concurrency
                else UnsizedPool(executor, run.hold)
            )
        elif run.measurer.awaits:
            from cpe.studies.run.drivers.awaiting import Coroutines

            pool = Coroutines(loop or shared_loop(), concurrency or 1)
        else:
            pool = ThreadPool(concurrency or 1, loop)
        return Driver(run, pool).measure()
