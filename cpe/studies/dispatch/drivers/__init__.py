"""The ways in which a run calls the user's code, and the choice among them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cpe.errors import InputError
from cpe.studies.dispatch.batching import checked_count
from cpe.studies.dispatch.calls import shared_loop
from cpe.studies.dispatch.drivers import plain
from cpe.studies.dispatch.loop import Run

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MOST_IN_FLIGHT = 10_000


def drive(
    run: Run, executor: Any, concurrency: int | None, loop: AbstractEventLoop | None = None
) -> None:
    """Measure until the run ends. Coroutines go on `loop`, which must be in another thread."""
    if concurrency is not None:
        concurrency = checked_count("concurrency", concurrency, 1, MOST_IN_FLIGHT)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise InputError(
            f"executor must be a concurrent.futures.Executor or a Dask client; got {executor!r}. "
            "For a number of calls at a time, pass concurrency="
        )
    with run.under_way():
        if run.measurer.simulation is not None:
            return plain.simulate(run, run.measurer.simulation.stream)
        if executor is None and concurrency in (None, 1) and not run.measurer.awaits:
            return plain.measure(run, loop)
        from cpe.studies.dispatch.drivers.pooled import Driver
        from cpe.studies.dispatch.drivers.pools import Pool, Threads, Unsized

        if executor is not None:
            pool = Pool(executor, concurrency) if concurrency else Unsized(executor, run.hold)
        elif run.measurer.awaits:
            from cpe.studies.dispatch.drivers.awaiting import Coroutines

            pool = Coroutines(loop or shared_loop(), concurrency or 1)
        else:
            pool = Threads(concurrency or 1, loop)
        return Driver(run, pool).measure()
