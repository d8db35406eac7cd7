"""Measuring with coroutines. The event loop runs nothing else of ours, so it never stalls."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from cpe.studies.run.calls import Call, Timed
from cpe.studies.run.drivers.pools import CallFuture, OwnPool
from cpe.studies.run.loop import StudyRun

_Outcome = TypeVar("_Outcome")


class Coroutines(OwnPool):
    """Tasks on an event loop that runs in another thread, `concurrency` at a time."""

    def __init__(self, loop: asyncio.AbstractEventLoop, concurrency: int) -> None:
        super().__init__(None, concurrency, None)
        self._events, self._slots = loop, asyncio.Semaphore(concurrency)
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(self, call: Call, until: float, token: str) -> CallFuture:
        future: CallFuture = concurrent.futures.Future()
        self._events.call_soon_threadsafe(self._start, call, future)
        return future

    def close(self) -> None:
        with suppress(RuntimeError):  # The loop is closed, and its tasks with it.
            self._events.call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _start(self, call: Call, future: CallFuture) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            future.cancel()

        task = self._events.create_task(self._work(call, future))
        self._tasks.add(task)
        task.add_done_callback(forget)

    async def _work(self, call: Call, future: CallFuture) -> None:
        async with self._slots:
            if future.set_running_or_notify_cancel():
                began = time.monotonic()
                try:
                    future.set_result(Timed(await call.awaited(), time.monotonic() - began))
                except asyncio.CancelledError:
                    future.set_exception(concurrent.futures.CancelledError("it was cancelled"))
                except BaseException as error:
                    future.set_exception(error)


async def in_thread(
    run: StudyRun, work: Callable[[asyncio.AbstractEventLoop], _Outcome]
) -> _Outcome:
    """Do a run's work in a thread. A cancellation stops it, and a second abandons its calls."""
    loop = asyncio.get_running_loop()
    outcome: concurrent.futures.Future[_Outcome] = concurrent.futures.Future()
    ended = asyncio.Event()

    def drive() -> None:
        try:
            outcome.set_result(work(loop))
        except BaseException as error:
            outcome.set_exception(error)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(ended.set)

    # Not the loop's own executor, which the user's coroutines may need all of.
    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(drive,), name="cpe-run", daemon=True).start()
    cancellation = None
    try:
        while not outcome.done():
            try:
                await ended.wait()
            except asyncio.CancelledError as error:
                run.abandoned = cancellation is not None
                run.stopped, cancellation = True, error
    finally:
        run.stopped = run.abandoned = True
    if cancellation is not None:
        raise cancellation from outcome.exception()
    return outcome.result()
