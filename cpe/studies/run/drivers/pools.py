"""Where calls run side by side, and how many of them to send there."""

from __future__ import annotations

import math
from collections.abc import Collection
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeAlias

from cpe.core.errors import InputError, MeasurementError
from cpe.studies.interrupts import starting_workers
from cpe.studies.run.calls import Call, Timed, timed, timed_in_worker

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

CallFuture: TypeAlias = "Future[Timed | None]"

DEPTH = 2
"""The calls that are sent for each worker, so that its next one is there when it is free."""

_LEAST_WINDOW, _LARGEST_WINDOW = 4, 1 << 13

_WRITE_SECONDS = 0.1
"""Calls quicker than this need a deeper queue, to last while the driver waits for the disk."""

_PROMPT = 0.1
"""A call that queued for under this part of its own time found a free worker."""


def ended_by_pool(future: CallFuture) -> bool:
    """Whether a finished call was ended by its pool, which says nothing of the measurement."""
    error = None if future.cancelled() else future.exception()
    by_dask = type(error).__module__.partition(".")[0] == "distributed"
    return future.cancelled() or by_dask or isinstance(error, BrokenExecutor)


def pool_error(cause: BaseException | None) -> MeasurementError:
    """Return the error for a pool that takes or finishes no more calls."""
    why = "it was closed" if cause is None else f"{type(cause).__name__}: {cause}"
    error = MeasurementError(
        f"the executor has stopped working ({why}). Run the study again with a new one"
    )
    error.__cause__ = cause
    return error


class WorkerPool:
    """An executor or a Dask client, and a fixed number of calls to keep on it.

    Attributes:
        window: How many calls to have sent and unfinished.
        queues: Whether the window is deeper than the workers, so that it can be refilled in bulk.
    """

    queues = False

    def __init__(self, executor: Any, window: int, loop: AbstractEventLoop | None = None) -> None:
        is_client = hasattr(executor, "get_executor")
        self._client = executor if is_client else None
        self._executor = executor.get_executor(pure=False) if is_client else executor
        self.window, self._loop = window, loop
        # Dask's futures look unstarted to the end, and cancelling one drops its value.
        self._marks_running = isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor)

    @property
    def closed(self) -> bool:
        """Whether a Dask client was closed. Its calls then never end."""
        client = getattr(self._executor, "_client", None)
        return getattr(client, "status", None) in ("closing", "closed")

    def submit(self, call: Call, until: float, token: str) -> CallFuture:
        """Send a call. `calls.timed` describes the arguments."""
        call.context = copy_context()
        in_processes = isinstance(self._executor, ProcessPoolExecutor)
        function = timed_in_worker if in_processes else timed
        try:
            with starting_workers() if in_processes else nullcontext():
                future: CallFuture = self._executor.submit(function, call, until, token, self._loop)
        except TypeError as error:
            raise InputError(
                "the executor cannot send measure to its workers; it must be picklable, so make "
                "any lock, client or connection inside the function"
            ) from error
        except Exception as error:
            raise pool_error(error) from error
        return future

    def observe_running(self, futures: Collection[CallFuture]) -> None:
        """Look at unfinished calls, to learn whether and how many are marked as running."""
        self._marks_running = self._marks_running or any(each.running() for each in futures)

    def observe_finished(self, ahead: int, waited: float, seconds: float) -> None:
        """Learn from a call that was sent behind `ahead` others, waited, and took `seconds`."""

    def cancel_unstarted(self, futures: list[CallFuture]) -> list[CallFuture]:
        """Cancel the calls that have surely not begun, the latest first, and return them."""
        self.observe_running(futures)
        safe = self._marks_running or (self._client is not None and not self._workers())
        return [future for future in reversed(futures) if safe and future.cancel()]

    def close(self) -> None:
        """Give up the calls that are still out."""

    def _workers(self) -> int:
        """Return the threads of a Dask client, or 0 for a pool that does not report them."""
        try:
            return 0 if self._client is None else sum(self._client.nthreads().values())
        except Exception:  # It has lost its scheduler, and each version says so in another way.
            return 0


class OwnPool(WorkerPool):
    """A pool of the run's own, which makes `concurrency` calls at a time and queues the rest."""

    queues = True

    def __init__(self, executor: Any, concurrency: int, loop: AbstractEventLoop | None) -> None:
        super().__init__(executor, DEPTH * concurrency, loop)
        self._concurrency, self._marks_running = concurrency, True

    def observe_finished(self, ahead: int, waited: float, seconds: float) -> None:
        self.window = self._concurrency * (DEPTH**2 if seconds < _WRITE_SECONDS else DEPTH)


class ThreadPool(OwnPool):
    """Threads, for a plain function."""

    def __init__(self, concurrency: int, loop: AbstractEventLoop | None) -> None:
        super().__init__(ThreadPoolExecutor(concurrency, "cpe-measure"), concurrency, loop)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class UnsizedPool(WorkerPool):
    """An executor whose size is found out: the window grows until calls have to queue.

    Args:
        executor: The executor.
        hold: The seconds for which a call may queue, however quick it is.
    """

    queues = True

    def __init__(self, executor: Any, hold: float) -> None:
        super().__init__(executor, _LEAST_WINDOW)
        self._widen(self._workers())
        self._least, self._hold, self._transit = self.window, hold, math.inf

    def observe_running(self, futures: Collection[CallFuture]) -> None:
        running = sum(each.running() for each in futures)
        self._marks_running = self._marks_running or running > 0
        self._widen(running)

    def observe_finished(self, ahead: int, waited: float, seconds: float) -> None:
        self._transit = min(self._transit, waited)
        queued = waited - self._transit
        if queued < max(self._hold / DEPTH**2, _PROMPT * seconds):
            self._widen(ahead + 1)
        elif queued > self._hold + DEPTH * seconds:
            self.window = max(min(self.window, ahead), self._least)

    def _widen(self, workers: int) -> None:
        self.window = max(self.window, min(DEPTH * workers, _LARGEST_WINDOW))
