"""Where calls run side by side, and how many of them to send there."""

from __future__ import annotations

import math
from collections.abc import Collection
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeAlias

from cpe.core.errors import InputError
from cpe.studies.run.calls import Call, Timed, timed

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Flight: TypeAlias = "Future[Timed | None]"

DEPTH = 2
"""The calls that are sent for each worker, so that its next one is there when it is free."""

_LEAST_WINDOW, _LARGEST_WINDOW = 4, 1 << 13

_WRITE_SECONDS = 0.1
"""Calls quicker than this need a deeper queue, to last while the driver waits for the disk."""

_PROMPT = 0.1
"""A call that queued for under this part of its own time found a free worker."""


class Pool:
    """An executor or a Dask client, and a fixed number of calls to keep on it.

    Attributes:
        window: How many calls to have sent and unfinished.
        queues: Whether the window is deeper than the workers, so that it can be refilled in bulk.
    """

    queues = False

    def __init__(self, executor: Any, window: int, loop: AbstractEventLoop | None = None) -> None:
        self._client = executor if hasattr(executor, "get_executor") else None
        self._executor = executor if self._client is None else executor.get_executor(pure=False)
        self.window, self._loop = window, loop
        # Dask's futures look unstarted to the end, and cancelling one drops its value.
        self._marks_running = isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor)

    def submit(self, call: Call, until: float, token: str) -> Flight:
        """Send a call. `calls.timed` describes the arguments."""
        try:
            flight: Flight = self._executor.submit(timed, call, until, token, self._loop)
        except TypeError as error:
            raise InputError(
                "the executor cannot send measure to its workers; it must be picklable, so make "
                "any lock, client or connection inside the function"
            ) from error
        return flight

    def look_at(self, flights: Collection[Flight]) -> None:
        """Learn what can be learnt from the calls that are out."""
        self._marks_running = self._marks_running or any(each.running() for each in flights)

    def note(self, ahead: int, waited: float, seconds: float) -> None:
        """Learn from a call that was sent behind `ahead` others, waited, and took `seconds`."""

    def recall(self, flights: list[Flight]) -> list[Flight]:
        """Cancel the calls that have surely not begun, the latest first, and return them."""
        self.look_at(flights)
        safe = self._marks_running or (self._client is not None and not self._workers())
        return [flight for flight in reversed(flights) if safe and flight.cancel()]

    def close(self) -> None:
        """Give up the calls that are still out."""

    def _workers(self) -> int:
        """Return the threads of a Dask client, which is the one kind of pool that tells."""
        return 0 if self._client is None else sum(self._client.nthreads().values())


class Own(Pool):
    """A pool of the run's own, which makes `concurrency` calls at a time and queues the rest."""

    queues = True

    def __init__(self, executor: Any, concurrency: int, loop: AbstractEventLoop | None) -> None:
        super().__init__(executor, DEPTH * concurrency, loop)
        self._concurrency, self._marks_running = concurrency, True

    def note(self, ahead: int, waited: float, seconds: float) -> None:
        self.window = self._concurrency * (DEPTH**2 if seconds < _WRITE_SECONDS else DEPTH)


class Threads(Own):
    """Threads, for a plain function."""

    def __init__(self, concurrency: int, loop: AbstractEventLoop | None) -> None:
        super().__init__(ThreadPoolExecutor(concurrency, "cpe-measure"), concurrency, loop)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class Unsized(Pool):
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

    def look_at(self, flights: Collection[Flight]) -> None:
        running = sum(each.running() for each in flights)
        self._marks_running = self._marks_running or running > 0
        self._widen(running)

    def note(self, ahead: int, waited: float, seconds: float) -> None:
        self._transit = min(self._transit, waited)
        queued = waited - self._transit
        if queued < max(self._hold / DEPTH**2, _PROMPT * seconds):
            self._widen(ahead + 1)
        elif queued > self._hold + DEPTH * seconds:
            self.window = max(min(self.window, ahead), self._least)

    def _widen(self, workers: int) -> None:
        self.window = max(self.window, min(DEPTH * workers, _LARGEST_WINDOW))
